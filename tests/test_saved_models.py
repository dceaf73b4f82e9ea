"""Models saved by released versions must keep working. Never regenerate them; add new ones.

Beside each model directory, NAME.json holds the float32 predictions of the version that saved it.
NAME.candidates.json holds its predictions for records with `entities` and for raw text.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import predict_probabilities, write_records

from relkeep import Extractor
from relkeep.cli import main
from relkeep.model.storage import FORMAT_VERSION

SAVED_MODELS = Path(__file__).parent / "saved_models"
MODEL_DIRECTORIES = [path.parent for path in sorted(SAVED_MODELS.glob("*/*/model.json"))]
RELEASED_FORMAT_VERSIONS = {1, 2, 3, 4}
TOLERANCE = 2e-4


def format_test_id(path):
    return f"{path.parent.name}-{path.name}"


def read_json(path):
    return json.loads(path.read_text())


def round_trip_json(value):
    return json.loads(json.dumps(value))


def approximate_scores(prediction):
    candidates = [
        candidate | {"score": pytest.approx(candidate["score"], abs=TOLERANCE)}
        for candidate in prediction["candidates"]
    ]
    score = pytest.approx(prediction["score"], abs=TOLERANCE)
    return prediction | {"score": score, "candidates": candidates}


for_each_model = pytest.mark.parametrize("directory", MODEL_DIRECTORIES, ids=format_test_id)


@pytest.fixture(autouse=True)
def use_float32(monkeypatch):
    monkeypatch.setattr("relkeep.encoders.network.has_bfloat16", lambda: False)


def test_every_format_has_a_model():
    versions = {read_json(path / "model.json")["format_version"] for path in MODEL_DIRECTORIES}
    assert versions >= RELEASED_FORMAT_VERSIONS


@for_each_model
def test_released_model_reproduces_its_predictions(directory):
    recorded = read_json(directory.with_suffix(".json"))
    expected = [[c["score"] for c in sorted(row["candidates"], key=str)] for row in recorded]
    assert np.ptp(expected, axis=0).min() > 20 * TOLERANCE  # constant scores would fail
    extractor = Extractor.load(directory)
    np.testing.assert_allclose(predict_probabilities(extractor, recorded), expected, atol=TOLERANCE)
    relations = [prediction["relation"] for prediction in extractor.predict(recorded)]
    assert relations == [row["relation"] for row in recorded]


@pytest.mark.parametrize(
    "path", sorted(SAVED_MODELS.glob("*/*.candidates.json")), ids=format_test_id
)
def test_released_model_reproduces_its_entities_and_candidate_scores(path):
    extractor = Extractor.load(path.with_name(path.name.removesuffix(".candidates.json")))
    for case in read_json(path):
        predictions = round_trip_json(extractor.predict(case["records"], **case["options"]))
        assert predictions == [approximate_scores(row) for row in case["predictions"]]


@for_each_model
def test_released_model_learns_another_task_from_the_command_line(directory, sample, tmp_path):
    model_directory = shutil.copytree(directory, tmp_path / "model")
    old_relations = Extractor.load(directory).relations
    task_path = write_records(tmp_path / "task.jsonl", sample["treats"][:2])
    main(["learn", str(model_directory), str(task_path)])
    extractor = Extractor.load(model_directory)
    assert set(extractor.relations) == {*old_relations, "treats"}
    assert extractor.manifest.format_version == FORMAT_VERSION


@pytest.mark.parametrize("version", sorted(RELEASED_FORMAT_VERSIONS))
def test_editing_an_old_model_needs_no_torch_and_preserves_its_scores(version, tmp_path):
    directory = SAVED_MODELS / f"version-{version}" / "cloze"
    model_directory = shutil.copytree(directory, tmp_path / "model")
    records = read_json(directory.with_suffix(".json"))
    original = Extractor.load(directory)
    relation = original.relations[0]
    commands = [
        ["rename", str(model_directory), relation, "renamed"],
        ["show", str(model_directory)],
    ]
    code = (
        "import sys; from relkeep.cli import main\n"
        f"for command in {commands}: main(command)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    edited = Extractor.load(model_directory)
    assert edited.manifest.format_version == FORMAT_VERSION
    assert edited.predict(records) == original.rename(relation, "renamed").predict(records)


def test_repeated_record_scores_as_it_does_alone():
    directory = SAVED_MODELS / "version-3" / "cloze"
    extractor = Extractor.load(directory)
    records = read_json(directory.with_suffix(".json"))[:2]
    expected = np.tile(predict_probabilities(extractor, records), (40, 1))
    actual = predict_probabilities(extractor, records * 40)
    np.testing.assert_allclose(actual, expected, atol=TOLERANCE)


def test_saving_an_old_erda_model_removes_directories_from_its_settings(tmp_path):
    directory = shutil.copytree(SAVED_MODELS / "version-3/erda-bilstm-corpus", tmp_path / "model")
    manifest = read_json(directory / "model.json")
    expected = dict(manifest["settings"])
    for key in ("corpus", "similarity_encoder"):
        manifest["settings"][key] = str(tmp_path / expected[key])
    (directory / "model.json").write_text(json.dumps(manifest))
    Extractor.load(directory).save(directory)
    assert read_json(directory / "model.json")["settings"] == expected

"""`show`, `forget`, `rename` and relabelling on a model's example store."""

import csv
import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT
from helpers import make_annotated_texts, predict_probabilities, write_records

from relkeep import Extractor, InputError
from relkeep.cli import main
from relkeep.model.confusion import find_label_typos


@pytest.fixture(autouse=True)
def disable_bfloat16(monkeypatch):
    monkeypatch.setattr("relkeep.encoders.network.has_bfloat16", lambda: False)


@pytest.fixture
def load_model(saved_model_directory):
    return lambda: Extractor.load(saved_model_directory)


def relabel(label, records):
    return [record | {"relation": label} for record in records]


def assert_same_predictions(model, expected_model, records):
    assert model.relations == expected_model.relations
    np.testing.assert_allclose(
        predict_probabilities(model, records),
        predict_probabilities(expected_model, records),
        atol=2e-3,
    )


def copy_released_model(version, directory):
    return shutil.copytree(
        ROOT / f"tests/saved_models/version-{version}/cloze", directory / "model"
    )


def test_forget_undoes_a_task_exactly(load_model, tasks, unseen):
    model = load_model()
    before = model.predict(unseen)
    records = tasks[1][:5] + relabel(tasks[0][0]["relation"], tasks[0][5:7])
    assert model.learn(records).predict(unseen) != before
    assert model.forget(records).predict(unseen) == before
    model.learn(tasks[1][:5]).forget(relation=tasks[1][0]["relation"])
    assert model.predict(unseen) == before
    assert len(model._state.example_store.features) == 10


def test_forget_removes_a_single_row_of_a_task(load_model, tasks, unseen):
    model = load_model().learn(tasks[1]).forget(tasks[1][:1])
    assert_same_predictions(model, load_model().learn(tasks[1][1:]), unseen)
    with pytest.raises(InputError, match="none of these rows"):
        model.forget(tasks[1][:1])


def test_learning_a_pair_again_replaces_its_label(load_model, tasks, unseen, caplog):
    label = tasks[1][0]["relation"]
    typo = label + "x"
    model = load_model().learn(relabel(typo, tasks[1][:1]) + tasks[1][1:])
    assert f"is {label!r} a typo for {typo!r}" in caplog.text
    model.learn(tasks[1][:1])
    assert f"labels replaced: 1, the first being {typo!r} by {label!r}" in caplog.text
    assert_same_predictions(model, load_model().learn(tasks[1]), unseen)


def test_corrected_annotation_equals_a_correct_one(make_adapter_extractor):
    texts, queries = make_annotated_texts(6), make_annotated_texts(3, 1)
    mislabelled = [texts[0] | {"links": [{"h": 0, "t": 3, "relation": "wrote"}]}, *texts[1:]]
    corrected = make_adapter_extractor().learn(mislabelled).learn(texts)
    model = make_adapter_extractor().learn(texts)
    assert_same_predictions(corrected, model, queries)

    raw_texts = [{"text": query["text"]} for query in queries]
    before = model.predict(raw_texts, all_pairs=True)
    model.learn(make_annotated_texts(4, 2)).forget(make_annotated_texts(4, 2))
    assert model.predict(raw_texts, all_pairs=True) == before


def test_one_file_may_give_a_pair_two_labels(load_model, tasks):
    model = load_model().learn(relabel("one", tasks[1][:1]) + relabel("two", tasks[1][:1]))
    assert {"one", "two"} < set(model.relations)


def test_merging_relations_equals_learning_them_as_one(load_model, tasks, unseen):
    records = relabel("made", tasks[1][:3]) + relabel("built", tasks[1][3:6])
    merged = load_model().learn(records).rename("built", "made")
    assert_same_predictions(merged, load_model().learn(relabel("made", records)), unseen)


def test_command_line_edits_need_no_torch_and_match_the_python_api(
    saved_model_directory, load_model, tasks, unseen, tmp_path
):
    old_name = tasks[0][0]["relation"]
    path = write_records(tmp_path / "mislabelled.jsonl", tasks[0][-1:])
    expected = load_model().rename(old_name, "wrote the music").forget(path)
    commands = [
        ["rename", str(saved_model_directory), old_name, "wrote the music"],
        ["forget", str(saved_model_directory), str(path)],
        ["show", str(saved_model_directory), "--json"],
    ]
    code = f"import sys; from relkeep.cli import main; [main(c) for c in {commands}]; assert 'torch' not in sys.modules"
    assert json.loads(subprocess.check_output([sys.executable, "-c", code])) == expected.show()
    assert load_model().predict(unseen) == expected.predict(unseen)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_old_model_is_complete_after_a_command_line_edit(version, tmp_path, unseen):
    directory = copy_released_model(version, tmp_path)
    original = Extractor.load(directory)
    main(["rename", str(directory), original.relations[0], "temporary"])
    main(["rename", str(directory), "temporary", original.relations[0]])
    assert_same_predictions(Extractor.load(directory), original, unseen)
    Extractor.load(directory).save(directory)
    assert "calibration" in Extractor.load(directory).manifest.files


def test_model_can_forget_everything_and_learn_again(
    saved_model_directory, load_model, tasks, unseen
):
    original = load_model()
    options = [f"--relation={name}" for name in original.relations]
    main(["forget", str(saved_model_directory), *options])
    model = load_model()
    assert model.relations == model.show()["relations"] == []
    with pytest.raises(InputError, match="knows no relation yet"):
        model.predict(unseen)
    assert model.learn(tasks[0]).predict(unseen) == original.predict(unseen)


def test_invalid_edits_are_rejected(load_model, tiny_encoder, tasks):
    model, name = load_model(), tasks[0][0]["relation"]
    with pytest.raises(InputError, match=f"is {name!r} meant"):
        model.forget(relation=name + "s")
    with pytest.raises(InputError, match="Spell it one way"):
        model.rename(tasks[0][-1]["relation"], name.upper())
    finetuned = Extractor("finetune", tiny_encoder, adapt_epochs=1).learn(tasks[0])
    assert [entry["relation"] for entry in finetuned.show()["relations"]] == finetuned.relations
    with pytest.raises(InputError, match="cannot be corrected"):
        finetuned.rename(name, "other")


def test_forgetting_rows_that_adapted_the_encoder_warns(tiny_encoder, tasks, caplog):
    model = Extractor(encoder=tiny_encoder, adaptation={"min_rows": 2})
    model.learn(tasks[0]).learn(tasks[1]).forget(tasks[1][:1])
    assert "adapted" not in caplog.text
    model.forget(tasks[0][:2])
    assert "rows that also adapted the encoder, whose weights do not change: 2" in caplog.text


def test_model_with_legacy_statistics_can_be_edited(tmp_path, unseen, caplog):
    directory = copy_released_model(2, tmp_path)
    model = Extractor.load(directory)
    first, second, third, *_ = model.relations
    counts = [entry["examples"] for entry in model.show()["relations"]]
    before = model.predict(unseen)
    records = relabel(first, unseen[-3:])
    assert model.learn(records).forget(records).predict(unseen) == before
    model.rename(second, first).forget(relation=third).save(directory)
    relations = Extractor.load(directory).show()["relations"]
    assert (len(relations), relations[0]["examples"]) == (len(counts) - 2, sum(counts[:2]))
    assert "still shapes" in caplog.text


def test_show_reports_mislabelled_examples_and_confusable_relations(
    make_adapter_extractor, tmp_path, capfd
):
    texts = make_annotated_texts(20)
    link = texts[3]["links"][0]
    link["relation"] = "married" if link["relation"] == "wrote" else "wrote"
    path = write_records(tmp_path / "may.jsonl", texts)
    model = make_adapter_extractor().learn(path, descriptions={"wrote": "authorship"})
    summary = model.show()
    sources = [(entry["id"], entry["file"], entry["place"]) for entry in summary["mislabelled"]]
    assert sources == [("0-3", "may.jsonl", "line 4")]
    assert (summary["estimated_accuracy"], summary["lookalikes"]) == (39 / 40, [])

    synonym_texts = [
        text | {"links": relabel("began", text["links"])}
        for text in make_annotated_texts(4, 5, ["founded"])
    ]
    model.learn(synonym_texts).save(tmp_path / "model")
    assert model.show()["lookalikes"] == [["began", "founded"]]
    main(["show", str(tmp_path / "model")])
    assert "authorship" in capfd.readouterr().out


def test_known_relation_accepts_a_new_description(load_model, tasks):
    name = tasks[0][0]["relation"]
    summary = load_model().learn(tasks[1], descriptions={name: "where"}).show()
    descriptions = {entry["relation"]: entry["description"] for entry in summary["relations"]}
    assert descriptions[name] == "where"


def test_label_typos_differ_by_one_letter_and_never_by_a_digit():
    new_labels = ["auhtor", "spouses", "type 2", "son", "employs", "employer"]
    typos = find_label_typos(["author", "spouse", "type 1", "sun"], new_labels)
    assert list(typos) == [("auhtor", "author"), ("spouses", "spouse")]


@pytest.mark.parametrize("keep_text", [False, True])
def test_explain_returns_example_sources_and_their_text_only_with_keep_text(
    saved_model_directory, load_model, tasks, tmp_path, keep_text
):
    records = [record | {"id": index} for index, record in enumerate(tasks[1])]
    path = write_records(tmp_path / "june.jsonl", records)
    load_model().learn(path, keep_text=keep_text).save(saved_model_directory)
    model = load_model()
    nearest = model.predict(tasks[1][2:3], explain=True)[0]["examples"][0]
    expected = {"id": "2", "file": "june.jsonl", "place": "line 3", "similarity": 1}
    assert {key: nearest[key] for key in expected} == expected
    assert nearest.get("text") == (tasks[1][2]["text"] if keep_text else None)
    stored = str([table.to_dicts() for table in model._state.example_store.get_tables().values()])
    assert (tasks[1][2]["text"][:12] in stored) == keep_text and str(tmp_path) not in stored


def test_suggestions_can_be_learnt_and_are_not_repeated(make_adapter_extractor, tmp_path, capfd):
    directory = tmp_path / "model"
    make_adapter_extractor().learn(make_annotated_texts(3), partial=True).save(directory)
    texts = [text | {"text": "=" + text["text"][1:]} for text in make_annotated_texts(10, 1)]
    pool_path = write_records(tmp_path / "pool.jsonl", texts)

    def run_suggest():
        main(["suggest", str(directory), str(pool_path), "-n", "12"])
        output = capfd.readouterr().out
        (tmp_path / "next.csv").write_text(output, newline="")
        return list(csv.DictReader(io.StringIO(output)))

    def get_unordered_pairs(rows):
        return {(row["id"], *sorted([row["head_start"], row["tail_start"]])) for row in rows}

    rows = run_suggest()
    assert len(rows) == 12 and all(row["text"].startswith("'=") for row in rows)
    assert {row["relation"] for row in rows} <= {"(none)", "founded", "married", "wrote"}
    main(["learn", str(directory), str(tmp_path / "next.csv")])
    summary = Extractor.load(directory).show()
    example_count = sum(entry["examples"] for entry in summary["relations"])
    assert example_count + summary["unlinked_pairs"] == 6 + 12
    assert len(get_unordered_pairs(rows)) == 12
    assert not get_unordered_pairs(rows) & get_unordered_pairs(run_suggest())

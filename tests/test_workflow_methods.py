"""Every method's plan on a user's task files, compared with `Extractor` on the same files.

The stage jobs run in one process; Snakemake builds the DAG and runs the rules that follow them.
"""

import csv

import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from helpers import FAST_SETTINGS, write_records
from project import Project, build_plan

from relkeep import Extractor
from relkeep.data.candidates import to_explicit_pairs
from relkeep.data.pairs import read_pairs
from relkeep.experiment.plan import RunTask
from relkeep.methods import METHODS
from relkeep.scores import Scores

pytestmark = pytest.mark.xdist_group("workflow methods")

WORD_VECTOR_METHODS = {"proto", "gnn", "cecf", "erda", "emr", "emar", "seqrun", "joint_training"}
DESCRIPTIONS_PATH = ROOT / "resources/sample/descriptions.csv"
SUPPLEMENTED_RUN = "supplemented"  # cloze with additional examples and descriptions
RUN_NAMES = [*METHODS, SUPPLEMENTED_RUN]


def write_data_files(directory, sample):
    """Write three 2-way 4-shot tasks, their test rows, additional examples and a corpus."""
    record_groups = list(sample.values())

    def write_slice(name, groups, start, stop):
        records = [record for group in groups for record in group[start:stop]]
        write_records(directory / f"{name}.jsonl", records)

    for index in range(3):
        write_slice(f"task{index + 1}", record_groups[2 * index : 2 * index + 2], 0, 4)
    write_slice("test", record_groups[:6], 4, 7)
    write_slice("scored", record_groups[:4], 4, 7)  # the test rows of the first two tasks
    write_slice("examples", record_groups[:6], 9, 10)
    write_slice("task2-examples", record_groups[2:4], 9, 10)
    write_slice("corpus", record_groups, 6, 9)  # 6 of its 60 rows are also test rows
    corpus_without_test_rows = [
        record
        for index, group in enumerate(record_groups)
        for record in group[7 if index < 6 else 6 : 9]
    ]
    write_records(directory / "corpus-without-test-rows.jsonl", corpus_without_test_rows)


@pytest.fixture(scope="module")
def completed_project(tmp_path_factory, tiny_encoder, tiny_pretrained, word_vectors, sample):
    runs = {
        method: {
            "method": method,
            "encoder": word_vectors if method in WORD_VECTOR_METHODS else tiny_encoder,
            **FAST_SETTINGS.get(method, {}),
        }
        for method in METHODS
    }
    runs["span_pair"]["encoder"] = tiny_pretrained
    runs["cecf"] |= {"corpus": "corpus.jsonl", "similarity_encoder": tiny_encoder}
    supplements = {"examples": "examples.jsonl", "descriptions": str(DESCRIPTIONS_PATH)}
    runs[SUPPLEMENTED_RUN] = runs["cloze"] | supplements
    data = {
        "train": ["task1.jsonl", "task2.jsonl"],
        "test": "test.jsonl",
        "negative": next(iter(sample)),
    }
    project = Project.create(tmp_path_factory.mktemp("methods"), {"data": data, "runs": runs})
    write_data_files(project.directory, sample)
    project.output = project.run_stage_jobs() + project.run_snakemake()
    return project


@pytest.fixture
def project(completed_project, monkeypatch):
    monkeypatch.chdir(completed_project.directory)
    return completed_project


def train_extractor(config, run_name, relations):
    """Train an `Extractor` on the data that the workflow gives to the run `run_name`."""
    settings = config["runs"][run_name]
    task_files = [["task1.jsonl"], ["task2.jsonl"]]
    descriptions = {}
    if run_name == SUPPLEMENTED_RUN:
        del settings["examples"], settings["descriptions"]
        task_files[1].append("task2-examples.jsonl")
        with DESCRIPTIONS_PATH.open(encoding="utf-8") as file:
            descriptions = {row["relation"]: row["description"] for row in csv.DictReader(file)}
    if "corpus" in settings:
        settings["corpus"] = "corpus-without-test-rows.jsonl"

    extractor = Extractor(**settings)
    for files, task_relations in zip(task_files, (relations[:2], relations[2:4]), strict=True):
        extractor.learn(
            *files,
            descriptions={name: descriptions[name] for name in task_relations if descriptions},
            negative=config["data"]["negative"],
        )
    return extractor


def score_pairs(extractor, pairs):
    predictor = extractor.predictor
    return predictor.score_rows(predictor.encode(to_explicit_pairs(pairs)).rows)


@pytest.mark.parametrize("run_name", RUN_NAMES)
def test_workflow_scores_and_exported_model_equal_extractor(run_name, project, sample):
    extractor = train_extractor(project.config, run_name, list(sample))
    pairs = read_pairs(project.directory / "scored.jsonl")
    expected = score_pairs(extractor, pairs)

    plan = build_plan(project.config | {"only": run_name})
    [evaluate_directory] = plan.get_directories("evaluate", RunTask(run_name, 100, 2))
    scores = Scores.load(plan.jobs[evaluate_directory].job.inputs["scores"])
    assert scores.relations == expected.relations
    np.testing.assert_allclose(scores.logits, expected.logits, rtol=1e-4, atol=1e-4)

    # The logits are a function of each pair: not constant, and not seeded noise by row index.
    assert len(np.unique(scores.logits, axis=0)) == len(pairs)
    reversed_logits = score_pairs(extractor, pairs.reverse()).logits
    np.testing.assert_allclose(scores.logits, reversed_logits[::-1], rtol=1e-4, atol=1e-4)

    exported = Extractor.load(project.results_directory / "models" / run_name)
    assert exported.predict("test.jsonl") == extractor.predict("test.jsonl")
    assert exported.learn("task3.jsonl").evaluate("test.jsonl")["rows_of_unknown_relations"] == 0


def test_every_run_has_metrics(project):
    metrics = pl.read_parquet(project.results_directory / "metrics.parquet")
    assert metrics.filter(task=2)["run"].to_list() == RUN_NAMES
    assert metrics["positive_macro_f1"].is_between(0, 1).all()


def test_run_reports_how_corpus_was_used(project):
    assert "erda: corpus is not set" in (project.results_directory / "report.html").read_text()
    assert "using 54 of 60 rows" in project.output
    assert "no similarity model is trained" in project.output


def test_additional_examples_join_later_task_of_their_relation(project, sample):
    results = project.results_directory

    def read_description_vectors(run_name):
        path = next(results.glob(f"models/{run_name}/relations-*"))
        return pl.read_parquet(path)["description"].to_numpy()

    summary = Extractor.load(results / "models" / SUPPLEMENTED_RUN).show()
    example_counts = {row["relation"]: row["examples"] for row in summary["relations"]}
    assert example_counts == dict(zip(sample, [4, 4, 5, 5], strict=False))
    assert read_description_vectors(SUPPLEMENTED_RUN).any(axis=1).all()
    assert not read_description_vectors("cloze").any()
    assert (SUPPLEMENTED_RUN, 2) in pl.read_csv(results / "tables/augmentation.csv").rows()


def test_added_task_file_trains_only_that_task(project):
    three_tasks = "data={train: [task1.jsonl, task2.jsonl, task3.jsonl]}"
    pending = project.count_pending_jobs("--config", "only=cloze,emr,cecf", three_tasks)
    assert (pending["adapt"], pending["consolidate"], pending["update"]) == (2, 2, 1)


def test_task_orders_and_seeds_share_cloze_encoder_and_features(completed_project, tmp_path):
    project = completed_project.copy_to(tmp_path / "copy")

    def set_task_order(*task_numbers):
        files = [f"task{number}.jsonl" for number in task_numbers]
        project.update_config(only="cloze", data=project.config["data"] | {"train": files})

    set_task_order(1, 2, 3)
    assert "embed" in project.count_pending_jobs()
    project.run_stage_jobs()

    set_task_order(1, 3, 2)
    pending = project.count_pending_jobs("--config", "seeds=[100,200]")
    assert pending["update"] == 2
    assert not {"load_encoder", "adapt", "embed"} & pending.keys()


def test_changed_adapter_file_reruns_only_cloze(completed_project, tmp_path):
    project = completed_project.copy_to(tmp_path / "copy")
    project.update_config(only="cloze,emr")
    project.run_snakemake("--touch", "--forceall")  # records each job's source hash
    with (project.directory / "src/relkeep/fewshot/cloze/adapter.safetensors").open("ab") as file:
        file.write(b" ")
    output = project.run_snakemake("--dry-run")
    assert "load_encoder: cloze" in output and "embed: cloze" in output
    assert "adapt: emr" not in output


def test_sweep_selects_on_dev_rows_and_test_run_retrains_nothing(tmp_path, splits, word_vectors):
    data = {"benchmark": "tacred", "folder": str(splits), "rows": "dev", "tasks": 2}
    runs = {"proto": FAST_SETTINGS["proto"] | {"sweep": {"support_size": [1, 2]}}}
    config = {"data": data, "encoder": word_vectors, "protocol": "current", "runs": runs}
    project = Project.create(tmp_path, config)
    project.run_stage_jobs()
    project.run_snakemake()
    metrics = pl.read_parquet(project.results_directory / "metrics.parquet")
    assert metrics["protocol", "rows"].rows() == [("current", 1)] * 4

    (project.results_directory / "tiny-selected.yaml").replace(tmp_path / "tiny.yaml")
    assert list(project.config["runs"]) == ["proto+support_size=1"]
    pending = project.count_pending_jobs()
    assert pending["score"] == 2 and "adapt" not in pending

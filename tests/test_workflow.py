"""SCKD and finetune on a tiny encoder, with every job run by Snakemake."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from project import SAMPLE_DATA, SCKD_SETTINGS, Project, build_plan, get_error_lines

from relkeep import Extractor
from relkeep.data.splits import SampledSplitSource
from relkeep.encoders.tokens import to_tokenized_pairs
from relkeep.experiment.disk import check_disk_space, estimate_checkpoint_bytes
from relkeep.experiment.plan import RunTask

pytestmark = pytest.mark.xdist_group("workflow")

REPORT_JOBS = {"metrics": 1, "plots": 1, "report": 1}
TRAINING_RULES = {"adapt", "select_memory", "augment", "consolidate"}


@pytest.fixture(scope="module")
def completed_project(tmp_path_factory, tiny_encoder):
    """Read-only; tests that write use `project`."""
    finetune_settings = {"optimizer": SCKD_SETTINGS["optimizer"], "adapt_epochs": 5}
    runs = {"sckd": SCKD_SETTINGS, "finetune": finetune_settings}
    config = {"data": SAMPLE_DATA, "encoder": tiny_encoder, "seeds": [1], "runs": runs}
    project = Project.create(tmp_path_factory.mktemp("with space"), config)
    project.output = project.run_snakemake("--resources", "gpu=2")
    return project


@pytest.fixture
def project(completed_project, tmp_path):
    return completed_project.copy_to(tmp_path / "copy")


@pytest.fixture
def plan(completed_project, monkeypatch):
    monkeypatch.chdir(completed_project.directory)
    return build_plan(completed_project.config)


def test_run_writes_metrics_figures_report_and_models(completed_project):
    results = completed_project.results_directory
    metrics = pl.read_parquet(results / "metrics.parquet")
    assert metrics.select("run", "seed", "task", "protocol", "rows").rows() == [
        (run, 1, task, "strict", 15 * task) for run in ("sckd", "finetune") for task in (1, 2)
    ]
    assert pl.read_csv(results / "metrics.csv")["accuracy"].equals(metrics["accuracy"])
    assert (results / "report.html").read_text().count("data:image/png;base64,iVBOR") >= 2
    assert (results / "models/sckd/model.json").exists()
    assert "Report: results/tiny/report.html" in completed_project.output
    assert completed_project.output.count("no GPU is visible") == 1


@pytest.mark.parametrize("method", ["sckd", "finetune"])
def test_exported_model_equals_extractor_and_can_learn_further(
    method, completed_project, monkeypatch, sample
):
    monkeypatch.chdir(completed_project.directory)
    config = completed_project.config
    expected = Extractor(method, config["encoder"], seed=1, **config["runs"][method])
    for task in SampledSplitSource(**SAMPLE_DATA).load([1])[1]:
        expected.learn(task.train.to_dicts())
    exported = Extractor.load(completed_project.results_directory / "models" / method)
    records = [relation_records[0] for relation_records in sample.values()]
    assert exported.predict(records) == expected.predict(records)
    assert len(exported.learn(records).relations) == 20


def test_report_has_tables_and_provenance(completed_project):
    results = completed_project.results_directory
    assert "finetune & strict & sckd" in (results / "tables/differences.tex").read_text()
    costs = pl.read_csv(results / "tables/costs.csv")
    assert (costs["memory_MB"] > 0).to_list() == [True, False]
    assert "<li>torch: 2." in (results / "report.html").read_text()


def test_snakemake_report_includes_figures(project):
    project.run_snakemake("--report", "packed.html")
    assert "accuracy.png" in (project.directory / "packed.html").read_text()


def test_every_job_writes_log_that_records_its_failure(completed_project, project):
    log_directory = project.directory / "results/_logs"
    job_count = completed_project.output.count("%) done") - 1  # the rule `all` has no log
    assert len(list(log_directory.rglob("*.log"))) == job_count
    (project.directory / "src/relkeep/experiment/reporting/report.html").write_text("{{ unclosed")
    project.run_snakemake(expect_success=False)
    assert "TemplateSyntaxError" in (log_directory / "tiny/report.log").read_text()


def test_runs_share_first_adapt_job(completed_project):
    assert len(list(completed_project.work_directory.glob("adapt/*"))) == 3


def test_changed_mtime_alone_reruns_nothing(project):
    for path in [*project.directory.glob("src/**/*.py"), project.directory / SAMPLE_DATA["file"]]:
        path.touch()
    assert "Nothing to be done" in project.run_snakemake()


def test_changed_threshold_reruns_augment_and_downstream_jobs(project):
    project.update_config(
        runs=project.config["runs"] | {"sckd": SCKD_SETTINGS | {"threshold": 0.9}}
    )
    expected = {"augment": 1, "consolidate": 1, "score": 1, "evaluate": 1, "export_model": 1}
    assert project.count_pending_jobs() == expected | REPORT_JOBS


def test_changed_plot_style_retrains_nothing(project):
    project.update_config(plot={"context": "talk"})
    assert project.count_pending_jobs() == {"plots": 1, "report": 1}


@pytest.mark.parametrize(
    ("source_file", "expected"),
    [
        ("experiment/reporting/plots.py", {"plots": 1, "report": 1}),
        ("learning/augmentation.py", {"augment": 1, "consolidate": 1, "score": 1, "evaluate": 1}),
        ("methods/finetune.py", {"adapt": 1, "score": 1, "evaluate": 1}),
        ("methods/joint.py", {}),
    ],
)
def test_edited_source_file_reruns_dependent_jobs(project, source_file, expected):
    with (project.directory / "src/relkeep" / source_file).open("a") as source:
        source.write("# edited\n")
    downstream_jobs = REPORT_JOBS | {"export_model": 1} if "evaluate" in expected else {}
    assert project.count_pending_jobs() == expected | downstream_jobs


def test_added_seed_runs_only_its_own_jobs(project):
    project.update_config(seeds=[2])
    expected = project.count_pending_jobs()
    del expected["export_model"]  # only the first seed's models are exported
    project.update_config(seeds=[1, 2])
    assert project.count_pending_jobs() == expected
    assert expected["adapt"] == 3


def test_added_task_runs_only_its_own_jobs(project):
    pending = project.count_pending_jobs("--config", "only=sckd", "data={tasks: 3}")
    assert {rule: pending[rule] for rule in TRAINING_RULES} == dict.fromkeys(TRAINING_RULES, 1)
    assert pending["score"] == 1


def test_stages_have_readable_targets(project):
    results = project.results_directory
    project.run_snakemake("results/tiny/stages/sckd/1/2/augment")
    added_rows = pl.read_parquet(results / "stages/sckd/1/2/augment/*/added_*.parquet")
    assert len(added_rows) > 0
    assert pl.read_csv(results / "tables/augmentation.csv").rows() == [("sckd", len(added_rows))]

    project.update_config(seeds=[2])
    pending = project.count_pending_jobs("all_select_memory", "--config", "data={tasks: 1}")
    assert "select_memory" in pending and "consolidate" not in pending


def test_run_killed_during_training_resumes_to_same_results(completed_project, project, plan):
    [job_directory] = plan.get_directories("consolidate", RunTask("sckd", 1, 2))
    log_path = project.directory / "results/_logs/consolidate" / f"{job_directory.name}.log"
    log_path.unlink()
    shutil.rmtree(project.directory / job_directory)
    shutil.rmtree(project.results_directory)
    targets = [f"results/tiny/{name}" for name in ("metrics.csv", "models/sckd", "models/finetune")]
    arguments = [*targets, "--resources", "gpu=2"]

    process = project.start_snakemake(*arguments, start_new_session=True, stdout=subprocess.DEVNULL)
    while not log_path.exists():
        assert process.poll() is None
        time.sleep(0.05)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert len(list(project.work_directory.glob("consolidate/*/model.safetensors"))) == 1

    output = project.run_snakemake(*arguments)
    assert "consolidate: sckd, seed 1, task 2" in output and "adapt:" not in output
    assert project.read_results() == completed_project.read_results()


def test_training_reads_only_current_task_and_memory(plan):
    first_task = RunTask("sckd", 1, 1)
    [first_rows_path] = [
        directory / "rows.parquet"
        for directory in plan.get_directories("encode", first_task)
        if "relation" in pl.read_parquet_schema(directory / "rows.parquet")
    ]
    first_rows = to_tokenized_pairs(pl.read_parquet(first_rows_path))
    memory = to_tokenized_pairs(pl.read_parquet(plan.state_files[first_task]["memory"]))
    assert len(first_rows) == 12 and len(memory) == 3
    discarded_rows = [row for row in first_rows if row not in memory]

    def get_upstream_parts(directory):
        """Return the `part` of every split job that the job depends on."""
        job = plan.jobs[directory].job
        return {job.values.get("part")}.union(*map(get_upstream_parts, job.input_directories)) - {
            None
        }

    for directory, planned_job in plan.jobs.items():
        if planned_job.rule not in TRAINING_RULES:
            continue
        assert get_upstream_parts(directory) == {"train"}
        if planned_job.run_tasks[0].task == 1:
            continue
        for path in planned_job.job.inputs.values():
            if path.suffix == ".parquet" and "tokens" in pl.read_parquet_schema(path):
                input_rows = to_tokenized_pairs(pl.read_parquet(path))
                assert not any(row in discarded_rows for row in input_rows)

    [evaluate_directory] = plan.get_directories("evaluate", first_task)
    assert "test_labels" in get_upstream_parts(evaluate_directory)
    for directory in plan.get_directories("score"):
        assert "test_labels" not in get_upstream_parts(directory)


def test_jobs_without_encoder_do_not_import_torch(plan):
    rules = {"split", "encode", "select_memory", "augment", "evaluate"}
    modules = {entry.job.module for entry in plan.jobs.values() if entry.rule in rules}
    modules |= {
        "relkeep.experiment.job",
        "relkeep.experiment.reporting.plots",
        "relkeep.experiment.export",
    }
    code = f"import sys, {', '.join(modules)}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"runs": {"sckd": {"treshold": 0.9}}}, "runs.sckd.treshold: unknown key"),
        ({"data": SAMPLE_DATA | {"shots": 40}}, "has 26 rows, too few for 40"),
        ({"data": SAMPLE_DATA | {"file": "absent.jsonl"}}, "absent.jsonl: No such file"),
        ({"tsne": ["unheard of"]}, "no test row has the relation 'unheard of'"),
        ({"encoder": "nobody/nothing"}, "encoder 'nobody/nothing' is not a directory"),
    ],
)
def test_invalid_config_fails_with_one_error_line_before_any_job(project, change, message):
    mtimes = project.get_result_mtimes()
    project.update_config(**change)
    output = project.run_snakemake(expect_success=False)
    [error] = get_error_lines(output)
    assert message in error
    assert "Traceback" not in output
    assert project.get_result_mtimes() == mtimes


def test_tsne_plots_listed_relations_without_retraining(project):
    results = project.results_directory
    relations = pl.read_parquet(next(results.glob("models/sckd/memory-*")))["relation"]
    project.update_config(tsne=[relations[0], relations[-1]], only="sckd")
    assert project.count_pending_jobs() == {"score": 2, "tsne": 1} | REPORT_JOBS
    project.run_stage_jobs()
    project.run_snakemake()
    points = pl.read_parquet(results / "tsne.parquet")
    assert dict(points["relation"].value_counts().rows()) == {relations[0]: 5, relations[-1]: 5}
    assert (results / "figures/tsne.pdf").exists()


def test_pruned_checkpoints_are_rebuilt_only_when_training_changes(project):
    assert "Freed" in project.run_snakemake("prune")
    # The pretrained encoder remains, and the final checkpoints of finetune and SCKD.
    checkpoint_rules = [path.parts[-3] for path in project.work_directory.glob("*/*/*.safetensors")]
    assert sorted(checkpoint_rules) == ["adapt", "consolidate", "load_encoder"]
    assert project.count_pending_jobs() == {}

    pending = project.count_pending_jobs("--config", "only=sckd", "data={tasks: 3}")
    assert {rule: pending[rule] for rule in TRAINING_RULES} == dict.fromkeys(TRAINING_RULES, 1)
    output = project.run_snakemake("--forcerun", "evaluate")
    assert "evaluate: sckd" in output and "adapt:" not in output and "score:" not in output
    project.update_config(runs={"sckd": SCKD_SETTINGS | {"threshold": 0.9}})
    assert project.count_pending_jobs()["adapt"] == 2


@pytest.mark.parametrize(
    "pattern", ["_work/consolidate/*/model.safetensors", "tiny/metrics.parquet"]
)
def test_truncated_file_error_names_path_to_delete(project, pattern):
    for path in (project.directory / "results").glob(pattern):
        os.truncate(path, path.stat().st_size // 2)
    mtimes = project.get_result_mtimes()
    output = project.run_snakemake("--forcerun", "export_model", "plots", expect_success=False)
    [error] = get_error_lines(output)
    assert f"{Path(pattern).name} is truncated or damaged; delete results/" in error
    assert project.get_result_mtimes() == mtimes


def test_concurrent_experiments_share_jobs(project):
    shutil.rmtree(project.results_directory)
    shutil.rmtree(project.work_directory / "evaluate")
    project.update_config(only="finetune")
    expected_count = project.count_pending_jobs()["evaluate"]
    targets = {name: f"results/{name}/metrics.csv" for name in ("one", "two")}
    processes = [
        project.start_snakemake(target, "--config", f"name={name}")
        for name, target in targets.items()
    ]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert "".join(outputs).count("evaluate: finetune") == expected_count
    first_metrics, second_metrics = (project.directory / target for target in targets.values())
    assert first_metrics.read_text() == second_metrics.read_text()


def test_insufficient_disk_space_gives_warning(completed_project, plan, monkeypatch):
    checkpoints = completed_project.work_directory.rglob("*.safetensors")
    written_bytes = sum(path.stat().st_size for path in checkpoints)
    assert estimate_checkpoint_bytes(plan, plan.jobs) == pytest.approx(written_bytes, rel=0.1)
    assert check_disk_space(plan, plan.jobs) == []
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=written_bytes // 2))
    assert "will not fit" in check_disk_space(plan, plan.jobs)[0]

import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
import yaml
from conftest import ROOT

from relkeep.data.splits import SampledSplitSource
from relkeep.data.supplements import Supplements
from relkeep.errors import InputError
from relkeep.experiment.config import Experiment
from relkeep.experiment.plan import ENCODER_RULES, Plan

CONFIG = {"data": {"benchmark": "fewrel"}, "runs": {"sckd": None, "slow": {"method": "sckd"}}}
EXPERIMENT_CONFIG_FILES = [
    path for path in sorted(ROOT.glob("config/**/*.yaml")) if "runs:" in path.read_text()
]

# The artifacts that each stage rule lists in its inputs and in its docstring.
RULE_DECLARATIONS = {
    name: SimpleNamespace(
        reads=set(re.findall(r'"(\w+)"', inputs)), writes=set(re.findall(r"`(\w+)`", docstring))
    )
    for path in ROOT.glob("workflow/rules/*.smk")
    for name, docstring, inputs in re.findall(
        r'rule (\w+):\s+"""(.*?)"""(.*?)output:', path.read_text(), re.S
    )
}


def parse_experiment(**overrides):
    return Experiment.parse(CONFIG | overrides, Path("config/mine.yaml"))


def test_command_line_strings_are_parsed_as_numbers():
    experiment = parse_experiment(
        seeds="1,2", runs={"sckd": {"optimizer": {"encoder_rate": "3e-5"}}}
    )
    optimizer = experiment.runs[0].settings.model_dump()["optimizer"]
    assert (experiment.name, experiment.seeds) == ("mine", [1, 2])
    assert (optimizer["encoder_rate"], optimizer["batch_size"]) == (3e-5, 16)


def test_only_selects_runs():
    assert [run.name for run in parse_experiment(only="slow").runs] == ["slow"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sedes": [1]}, "sedes: unknown key"),
        ({"runs": {"sckd": {"encodr": "bert"}}}, "runs.sckd.encodr: unknown key.*encoder"),
        ({"only": "fast"}, "no run is named 'fast'"),
        ({"runs": {"mine": None}}, "unknown method 'mine'"),
        ({"runs": {"sckd": {"memory_size": 0}}}, "runs.sckd.memory_size: .* greater than 0"),
        ({"data": {"benchmark": "fewrel", "shots": 3}}, "data.shots"),
        ({"name": "../elsewhere"}, "name: "),
    ],
)
def test_invalid_config_error_names_the_key(overrides, message):
    with pytest.raises(InputError, match=message):
        parse_experiment(**overrides)


def test_sweep_expands_to_one_run_per_combination():
    run_config = {
        "consolidation": {"triplet": 0},
        "sweep": {"threshold": [0.8, 0.9], "consolidation.margin": [0, 2]},
    }
    experiment = parse_experiment(runs={"sckd": run_config}, only="sckd")
    last_run = experiment.runs[-1]
    assert (len(experiment.runs), last_run.name) == (4, "sckd+threshold=0.9+margin=2")
    consolidation = last_run.settings.model_dump()["consolidation"]
    assert (consolidation["margin"], consolidation["triplet"]) == (2, 0)
    assert Experiment.parse(experiment.to_config(), Path("mine.yaml")) == experiment


def test_supplements_are_validated_against_task_relations(caplog):
    file_names = {"examples": "examples.jsonl", "descriptions": "descriptions.csv"}
    for key, name in file_names.items():
        supplements = Supplements(**{key: ROOT / "resources/tacred" / name})
        supplements.check(["person age"])
        assert f"{name}: relations in no task: 40" in caplog.text
        with pytest.raises(InputError, match=f"{name}: none of its relations"):
            supplements.check(["spouse"])


@pytest.mark.parametrize("path", EXPERIMENT_CONFIG_FILES, ids=lambda path: path.stem)
def test_every_shipped_config_plans_its_jobs(path, monkeypatch):
    """The bundled sample replaces each benchmark and corpus."""
    monkeypatch.chdir(ROOT)
    sample_path = "resources/sample/records.jsonl"
    text = re.sub(r"pinned:fewrel/val_wiki.json|\S+/examples.jsonl", sample_path, path.read_text())
    config = yaml.safe_load(text.replace("resources/tacred", "resources/sample"))
    experiment = Experiment.parse(
        config | {"seeds": 100, "tsne": (config.get("tsne") and ["spouse"]) or []}, path
    )
    plan = Plan(replace(experiment, data=SampledSplitSource(file=sample_path, ways=10)))
    assert len(plan.prediction_files) == 2 * len(experiment.runs)
    assert all(
        directory in plan.jobs
        for planned_job in plan.jobs.values()
        for directory in planned_job.job.input_directories
    )
    for planned_job in plan.jobs.values():
        assert set(planned_job.job.inputs) <= RULE_DECLARATIONS[planned_job.rule].reads
        assert set(planned_job.stage.writes) <= RULE_DECLARATIONS[planned_job.rule].writes
    gpu_job_groups = [
        plan.job_groups[directory]
        for rule in ENCODER_RULES
        for directory in plan.get_directories(rule)
    ]
    assert len(gpu_job_groups) == len(set(gpu_job_groups))
    if path.parent.name == "papers" and "table" in path.stem:
        published = pl.read_csv("resources/published.csv").filter(
            benchmark=experiment.data.benchmark, shots=experiment.data.shots
        )
        assert {run.name for run in experiment.runs} <= set(published["run"])

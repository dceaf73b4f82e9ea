"""Converts the plan to the built-in types that Snakemake passes to the report as `params`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from relkeep.data.benchmarks import Benchmark
from relkeep.encoders.hub import get_display_name, parse_hub_name
from relkeep.experiment.plan import Plan, RunTask
from relkeep.experiment.preflight import collect_warnings
from relkeep.experiment.reporting.costs import RunPaths
from relkeep.methods import get_method
from relkeep.utils.hashing import hash_strings


def summarize_experiment(plan: Plan) -> dict[str, Any]:
    """Return the report's template variables. Encoder paths are reduced to display names."""
    experiment = plan.experiment
    config = experiment.to_config()
    for run in experiment.runs:
        run_config = config["runs"][run.name]
        for key in ("encoder", *get_method(run.method).encoder_settings):
            run_config[key] = get_display_name(run_config[key])
    split_hashes = sorted(directory.name for directory in plan.get_directories("split"))
    return {
        "name": experiment.name,
        "settings": yaml.safe_dump(config, sort_keys=False),
        "warnings": collect_warnings(plan),
        "data_checksum": hash_strings(*split_hashes),
    }


def get_benchmark_conditions(plan: Plan) -> dict[str, dict[str, object]]:
    """Return, for each run, the values that a comparable published result must have."""
    data = plan.experiment.data
    if not isinstance(data, Benchmark) or data.rows != "test":
        return {}
    return {
        run.name: {
            "benchmark": data.benchmark,
            "shots": data.shots,
            "encoder": get_published_encoder_name(run.encoder),
        }
        for run in plan.experiment.runs
    }


def get_published_encoder_name(encoder: str) -> str:
    """Return the name that the published results use, which has no owner and no revision."""
    if Path(encoder).is_file():
        return "word vectors"
    repository, _ = parse_hub_name(encoder)
    return Path(repository).name


def get_run_paths(plan: Plan) -> dict[str, RunPaths]:
    seed = plan.experiment.seeds[0]
    task_numbers = range(1, len(plan.tasks[seed]) + 1)
    run_paths = {}
    for run in plan.experiment.runs:
        run_tasks = [RunTask(run.name, seed, task_number) for task_number in task_numbers]
        model_files = plan.state_files[run_tasks[-1]].values()
        evaluation_files = [plan.prediction_files[run_task] for run_task in run_tasks]
        evaluation_files += [
            file for run_task, file in plan.link_files.items() if run_task in run_tasks
        ]
        training_directories = _find_upstream_directories(plan, model_files)
        evaluation_directories = _find_upstream_directories(plan, evaluation_files)
        run_paths[run.name] = RunPaths(
            training_directories=sorted(map(str, training_directories)),
            scoring_directories=sorted(map(str, evaluation_directories - training_directories)),
            model_files=sorted(map(str, model_files)),
        )
    return run_paths


def list_augmentation_jobs(plan: Plan) -> list[dict[str, Any]]:
    """Return the directory of each `augment` job, once for each run, seed and task that uses it."""
    return [
        run_task._asdict() | {"directory": str(directory)}
        for directory in plan.get_directories("augment")
        for run_task in plan.jobs[directory].run_tasks
    ]


def _find_upstream_directories(plan: Plan, files: Iterable[Path]) -> set[Path]:
    """Return the output directories of the jobs that write `files`, and of all their ancestors."""
    visited: set[Path] = set()
    pending = [file.parent for file in files]
    while pending:
        directory = pending.pop()
        if directory not in visited:
            visited.add(directory)
            pending += plan.jobs[directory].job.input_directories
    return visited

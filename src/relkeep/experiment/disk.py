"""Manages the work directory: integrity checks, disk space estimates and pruning."""

import json
import shutil
from collections.abc import Callable, Collection, Iterable
from functools import cache, partial
from pathlib import Path

import polars as pl
from safetensors import SafetensorError, safe_open

from relkeep.encoders.hub import get_weights_size
from relkeep.errors import InputError
from relkeep.experiment.plan import Plan, RunTask

# By suffix, the cheapest read that raises for a truncated file.
FILE_VALIDATORS: dict[str, Callable[[Path], object]] = {
    ".parquet": lambda path: pl.scan_parquet(path, glob=False).collect_schema(),
    ".safetensors": partial(safe_open, framework="numpy"),
    ".json": lambda path: json.loads(path.read_bytes()),
}


def check_file_integrity(paths: Iterable[Path]) -> None:
    """Raise `InputError` if an output file, or a file in an output directory, is truncated."""
    for path in paths:
        for file in path.iterdir() if path.is_dir() else [path]:
            validate = FILE_VALIDATORS.get(file.suffix, Path.stat)
            try:
                validate(file)
            except (pl.exceptions.PolarsError, SafetensorError, ValueError):
                raise InputError(
                    f"{file} is truncated or damaged; delete {path} and run again to rebuild it"
                ) from None


def estimate_checkpoint_bytes(plan: Plan, pending_directories: Collection[Path]) -> int:
    """Estimate the size of the pending jobs' checkpoints from the size of their encoders."""
    get_encoder_bytes = cache(get_weights_size)
    run_encoders = {run.name: run.encoder for run in plan.experiment.runs}
    total_bytes = 0.0
    for directory, planned_job in plan.jobs.items():
        if directory in pending_directories and planned_job.relative_checkpoint_size:
            encoder = run_encoders[planned_job.run_tasks[0].run]
            total_bytes += planned_job.relative_checkpoint_size * get_encoder_bytes(encoder)
    return int(total_bytes)


def check_disk_space(plan: Plan, pending_directories: Collection[Path]) -> list[str]:
    """Return a warning if the pending jobs' checkpoints exceed the free disk space."""
    required_gigabytes = estimate_checkpoint_bytes(plan, pending_directories) / 1e9
    free_gigabytes = shutil.disk_usage("results").free / 1e9
    if required_gigabytes <= free_gigabytes:
        return []
    return [
        f"this run will not fit: its checkpoints require about {required_gigabytes:.1f} GB, and "
        f"the disk has {free_gigabytes:.1f} GB free; free disk space, or run the target `prune` "
        "for a few seeds at a time"
    ]


def find_prunable_directories(plan: Plan) -> list[Path]:
    """Return the checkpoint directories, except pretrained encoders and each seed's final model."""
    final_directories = {
        file.parent
        for run in plan.experiment.runs
        for seed, tasks in plan.tasks.items()
        for file in plan.state_files[RunTask(run.name, seed, len(tasks))].values()
    }
    return [
        directory
        for directory, planned_job in plan.jobs.items()
        if planned_job.relative_checkpoint_size
        and planned_job.rule != "load_encoder"
        and directory not in final_directories
    ]


def prune_directories(directories: Iterable[Path]) -> int:
    """Delete the directories that exist, and return the number of bytes freed."""
    freed_bytes = 0
    for directory in filter(Path.exists, directories):
        freed_bytes += sum(file.stat().st_size for file in directory.iterdir())
        # Rename first: Snakemake would accept a partly deleted directory as a complete output.
        trash_directory = directory.with_name("pruned")
        shutil.rmtree(trash_directory, ignore_errors=True)
        shutil.rmtree(directory.rename(trash_directory))
    return freed_bytes

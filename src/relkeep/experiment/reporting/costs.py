"""Each run's wall time, model size and package versions, from the metadata of its jobs."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import polars as pl

from relkeep.experiment.job import get_metadata_path
from relkeep.tables import Table


class RunPaths(TypedDict):
    """The outputs of one run's first seed."""

    training_directories: list[str]
    scoring_directories: list[str]  # of the jobs that only evaluation requires
    model_files: list[str]


def compute_costs(run_paths: Mapping[str, RunPaths]) -> Table:
    """Sum wall times and file sizes by run. A shared job counts for every run that requires it."""
    return pl.DataFrame(
        {
            "run": run,
            "learning_seconds": _sum_seconds(paths["training_directories"]),
            "scoring_seconds": _sum_seconds(paths["scoring_directories"]),
            "weights_MB": _sum_megabytes(paths["model_files"], ".safetensors"),
            "memory_MB": _sum_megabytes(paths["model_files"], ".parquet"),
        }
        for run, paths in run_paths.items()
    )


def collect_versions(run_paths: Mapping[str, RunPaths]) -> dict[str, str]:
    """Return the training jobs' encoder revisions and package versions, comma-joined if several."""
    versions: dict[str, set[str]] = defaultdict(set)
    for paths in run_paths.values():
        for metadata in _read_metadata(paths["training_directories"]):
            for name, version in metadata["versions"].items():
                versions[name].add(version)
    return {name: ", ".join(sorted(versions[name])) for name in sorted(versions)}


def _read_metadata(directories: Sequence[str]) -> list[dict[str, Any]]:
    return [json.loads(get_metadata_path(Path(path)).read_text()) for path in directories]


def _sum_seconds(directories: Sequence[str]) -> int:
    seconds: float = sum(metadata["seconds"] for metadata in _read_metadata(directories))
    return round(seconds)


def _sum_megabytes(files: Sequence[str], suffix: str) -> float:
    return round(sum(Path(file).stat().st_size for file in files if file.endswith(suffix)) / 1e6, 3)

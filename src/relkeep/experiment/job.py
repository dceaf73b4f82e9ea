"""One workflow job: loads a stage's input files, runs the stage, and saves its outputs."""

import json
import logging
import os
import time
from collections.abc import Iterable
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any, get_args, get_origin

import polars as pl
from pydantic import BaseModel, TypeAdapter

from relkeep.encoders.hub import get_display_name, get_revision
from relkeep.errors import exit_on_error
from relkeep.experiment.gpus import VISIBLE_DEVICES_ENV_VAR, assign_gpu, has_slurm_gpu
from relkeep.stage import AnyStage
from relkeep.utils.artifacts import get_file_name, load_artifact, save_artifact

WORK_DIRECTORY = Path("results/_work")
RECORDED_PACKAGES = [
    "relkeep",
    "torch",
    "transformers",
    "tokenizers",
    "faiss-cpu",
    "polars",
    "numpy",
]


class Job(BaseModel):
    """A stage call that can be passed to another process as JSON."""

    module: str
    stage: str  # the name of the stage function in `module`
    values: dict[str, Any]  # the arguments that are not artifacts
    inputs: dict[str, Path | list[Path]]  # the artifact files
    encoder_keys: list[str] = []  # the keys of `values` that name an encoder

    @property
    def input_directories(self) -> list[Path]:
        """The output directories of the upstream jobs."""
        return self.get_input_directories(self.inputs)

    @property
    def encoder_names(self) -> list[str]:
        return [self.values[key] for key in self.encoder_keys]

    def get_input_directories(self, artifact_names: Iterable[str]) -> list[Path]:
        """Return the directories of the named inputs, ignoring names that the job does not read."""
        files: list[Path] = []
        for name in artifact_names:
            paths = self.inputs.get(name, [])
            files += paths if isinstance(paths, list) else [paths]
        return sorted({file.parent for file in files})

    def run(self, output_directory: Path) -> None:
        start_time = time.perf_counter()
        # Warnings about the data have already been logged during planning.
        logging.getLogger("relkeep").setLevel(logging.ERROR)
        stage: AnyStage = getattr(import_module(self.module), self.stage)
        arguments = {
            name: TypeAdapter(stage.reads[name]).validate_python(value)
            for name, value in self.values.items()
            if value is not None
        }
        for name, paths in self.inputs.items():
            arguments[name] = _load_input(stage.reads[name], paths)
        output_directory.mkdir(parents=True, exist_ok=True)
        for name, artifact in stage.run(arguments).items():
            file_name = get_file_name(name, stage.output_types[name])
            save_artifact(artifact, output_directory / file_name)
        self._write_metadata(get_metadata_path(output_directory), start_time)

    def _write_metadata(self, path: Path, start_time: float) -> None:
        versions = {package: version(package) for package in RECORDED_PACKAGES}
        versions["python"] = python_version()
        versions |= {get_display_name(name): get_revision(name) for name in self.encoder_names}
        metadata = {"seconds": round(time.perf_counter() - start_time, 2), "versions": versions}
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(metadata))


def get_metadata_path(output_directory: Path) -> Path:
    """Return the file with a job's wall time and package versions.

    It is outside `output_directory`, so that `prune` does not delete it.
    """
    rule_directory = output_directory.parent
    file_name = f"{rule_directory.name}-{output_directory.name}.json"
    return rule_directory.with_name("_about") / file_name


def _load_input(artifact_type: Any, paths: Path | list[Path]) -> Any:
    """Load several files as a list if `artifact_type` is a list, and otherwise as one table."""
    if isinstance(paths, Path):
        return load_artifact(artifact_type, paths)
    if get_origin(artifact_type) is list:
        return [load_artifact(get_args(artifact_type)[0], path) for path in paths]
    return pl.concat(load_artifact(artifact_type, path) for path in paths)


def run_job(job_json: str, output_directory: Path, gpu_count: int) -> None:
    """The entry point of a job's process. Selects the GPU before CUDA is initialised."""
    with exit_on_error():
        if not has_slurm_gpu():
            gpu = assign_gpu(WORK_DIRECTORY / "_gpus") if gpu_count else ""
            os.environ[VISIBLE_DEVICES_ENV_VAR] = gpu
        Job.model_validate_json(job_json).run(output_directory)

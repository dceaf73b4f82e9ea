"""Serializes artifacts. Tables are Parquet; any other type defines `suffix`, `save` and `load`."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from relkeep.tables import Table


def get_file_name(name: str, artifact_type: Any) -> str:
    return name + (".parquet" if artifact_type is Table else artifact_type.suffix)


def save_artifact(artifact: Any, path: Path) -> None:
    if isinstance(artifact, Table):
        artifact.write_parquet(path, compression="lz4")
    else:
        artifact.save(path)


def build_writers(artifacts: Mapping[str, Any]) -> dict[str, Callable[[Path], None]]:
    """Map each artifact's file name to a function that writes it to a given path."""
    return {
        get_file_name(name, type(artifact)): partial(save_artifact, artifact)
        for name, artifact in artifacts.items()
    }


def load_artifact(artifact_type: Any, path: Path) -> Any:
    return pl.read_parquet(path, glob=False) if artifact_type is Table else artifact_type.load(path)

"""A saved model: content-addressed artifact files, and the manifest that lists them.

An update adds its files and then replaces the manifest in one rename, so the directory always
holds either the complete old model or the complete new one.
"""

import fcntl
import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from relkeep.errors import InputError
from relkeep.model import migrations
from relkeep.model.migrations import FORMAT_VERSION as FORMAT_VERSION
from relkeep.utils.atomic_write import write_atomically
from relkeep.utils.hashing import hash_file, hash_strings
from relkeep.utils.locks import acquire_lock

MANIFEST_NAME = "model.json"
STAGING_NAME = ".staging"
ARTIFACT_FILE_PATTERN = r"^[a-z_]+-[0-9a-f]{16}\.[a-z]+$"


class ConflictError(InputError):
    """Saving would overwrite a model revision that the caller has not loaded."""


class Manifest(BaseModel):
    """The content of model.json."""

    format_version: int = FORMAT_VERSION
    method: str
    encoder: str
    settings: dict[str, Any]
    seed: int
    tasks: int
    negative: str | None = None
    by_sentence: bool = True  # crop each pair's text to its sentence
    resolves_all_pairs: bool = True  # resolve the direction of links under `all_pairs` too
    files: dict[str, Annotated[str, Field(pattern=ARTIFACT_FILE_PATTERN)]] = {}  # by artifact name

    @property
    def revision(self) -> str:
        return hash_strings(self.model_dump_json())


@contextmanager
def open_model(directory: Path, names: Collection[str] | None = None) -> Iterator[Manifest]:
    """Hold a shared lock, verify the checksums of the artifacts `names` (default: all), and yield
    the manifest.
    """
    read_manifest(directory)  # report a missing model before locking its directory
    with _lock_directory(directory, fcntl.LOCK_SH):
        manifest = read_manifest(directory)
        for name, file_name in manifest.files.items():
            if (names is None or name in names) and not _is_intact(directory / file_name):
                raise InputError(f"{directory} is damaged: {file_name} is missing or has changed")
        yield manifest


def load_artifacts(
    directory: Path, manifest: Manifest, artifact_types: Mapping[str, Any]
) -> dict[str, Any]:
    """Load those of `artifact_types` that the model has, migrated to the current format."""
    artifacts = {
        name: migrations.load_migrated_artifact(artifact_types[name], directory / file_name)
        for name, file_name in manifest.files.items()
        if name in artifact_types
    }
    return migrations.migrate_artifacts(
        artifacts, artifact_types, manifest.method, manifest.format_version
    )


def read_manifest(directory: Path) -> Manifest:
    if manifest := read_manifest_if_exists(directory):
        return manifest
    reason = " holds no model yet" if directory.exists() else ": no such model"
    raise InputError(f"{directory}{reason}; `relkeep learn` creates one")


def read_manifest_if_exists(directory: Path) -> Manifest | None:
    """Return the manifest, or None if a new model may be written to `directory`."""
    path = directory / MANIFEST_NAME
    if not path.is_file():
        if _is_unused(directory):
            return None
        raise InputError(
            f"{directory} holds something other than a model: it has no {MANIFEST_NAME}"
        )
    try:
        content = json.loads(path.read_bytes())
        if (version := content["format_version"]) <= FORMAT_VERSION:
            return Manifest.model_validate(migrations.migrate_manifest(content))
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path} is damaged, or is not a relkeep model") from None
    raise InputError(
        f"{directory} has format version {version}, and this relkeep reads up to "
        f"{FORMAT_VERSION}; upgrade relkeep"
    )


def write_model(
    directory: Path,
    manifest: Manifest,
    writers: Mapping[str, Callable[[Path], object]],
    replaces: Collection[str] | None,
) -> Manifest:
    """Save a model atomically. `writers` maps a name such as memory.parquet to its write function.

    A file that both `manifest` and the saved manifest list is not written again. Unless `replaces`
    is None, it must contain the revision of any model that is already in `directory`.
    """
    directory.parent.mkdir(parents=True, exist_ok=True)
    if not directory.exists():
        directory.mkdir(exist_ok=True)
    with _lock_directory(directory, fcntl.LOCK_EX):
        old = read_manifest_if_exists(directory)
        staging_directory = directory / STAGING_NAME
        staging_directory.mkdir(exist_ok=True)
        files = dict(manifest.files)
        for file_name, write_file in writers.items():
            path = staging_directory / file_name
            name = path.stem
            is_saved = old is not None and name in files and old.files.get(name) == files[name]
            if not is_saved:
                write_file(path)
                files[name] = name + _compute_checksum_suffix(path)
                _fsync_path(path.rename(staging_directory / files[name]))
        new = manifest.model_copy(update={"files": files, "format_version": FORMAT_VERSION})
        try:
            if old and replaces is not None and old.revision not in (*replaces, new.revision):
                raise ConflictError(
                    f"{directory} holds another model, or one updated since this one was loaded; "
                    "load it and learn again, or save with overwrite=True"
                )
            _commit_staged_files(directory, new)
        finally:
            if (directory / MANIFEST_NAME).exists():
                shutil.rmtree(staging_directory)
        return new


def _commit_staged_files(directory: Path, manifest: Manifest) -> None:
    """Move the staged files in, replace the manifest, and delete the files that it omits."""
    manifest_path = directory / MANIFEST_NAME
    commit_marker = directory / STAGING_NAME / MANIFEST_NAME  # read by `_is_unused`
    commit_marker.touch()
    mode_source = manifest_path if manifest_path.exists() else commit_marker
    for file_name in manifest.files.values():
        staged_file = directory / STAGING_NAME / file_name
        if staged_file.exists():
            shutil.copymode(mode_source, staged_file)  # safetensors ignores the umask
            staged_file.replace(directory / file_name)
    with write_atomically(manifest_path) as temporary_path:
        temporary_path.write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    _fsync_path(directory)
    for path in directory.iterdir():
        if re.match(ARTIFACT_FILE_PATTERN, path.name) and path.name not in manifest.files.values():
            path.unlink()


def _is_unused(directory: Path) -> bool:
    """Whether `directory` is absent, empty, or left by an interrupted first save."""
    if not directory.exists() or (directory / STAGING_NAME / MANIFEST_NAME).exists():
        return True
    return directory.is_dir() and all(path.name == STAGING_NAME for path in directory.iterdir())


def _is_intact(path: Path) -> bool:
    return path.is_file() and path.name.endswith(_compute_checksum_suffix(path))


def _compute_checksum_suffix(path: Path) -> str:
    return f"-{hash_file(path)[:16]}{path.suffix}"


@contextmanager
def _open_descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _lock_directory(directory: Path, operation: int) -> Iterator[None]:
    with _open_descriptor(directory) as descriptor:
        acquire_lock(descriptor, operation)
        yield


def _fsync_path(path: Path) -> None:
    with _open_descriptor(path) as descriptor:
        os.fsync(descriptor)

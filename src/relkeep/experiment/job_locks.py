"""Locks jobs, so that concurrent experiments run each shared job once.

This replaces Snakemake's directory lock, which rejects a second experiment and remains after a
killed one. Each process lists its paths in a lock file, which it keeps locked until it exits.
"""

import fcntl
import json
import os
import sys
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from relkeep.experiment.job import WORK_DIRECTORY
from relkeep.utils.hashing import hash_strings
from relkeep.utils.locks import acquire_lock, try_lock

LOCK_DIRECTORY = WORK_DIRECTORY / "_claims"
# Passes a hash of the paths that a process has waited for to its restarted instance.
RESTART_ENV_VAR = "RELKEEP_AWAITED_PATHS"
POLL_INTERVAL_SECONDS = 1


class LockHolder(NamedTuple):
    """A running experiment that has locked paths which this process has to write."""

    experiment_name: str
    lock_file: Path
    shared_paths: list[Path]

    def has_written_shared_paths(self) -> bool:
        try:
            lock_time = self.lock_file.stat().st_mtime
            return all(path.stat().st_mtime > lock_time for path in self.shared_paths)
        except FileNotFoundError:
            return False


def acquire_job_locks(
    experiment_name: str, input_paths: Collection[Path], output_paths: Collection[Path]
) -> None:
    """Lock the paths. If another experiment holds an output, wait, then restart this process."""
    LOCK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with (LOCK_DIRECTORY / "mutex").open("w") as mutex:
        acquire_lock(mutex.fileno(), fcntl.LOCK_EX)
        holder = _find_lock_holder(set(output_paths))
        if holder is None:
            lock_file = LOCK_DIRECTORY / f"{uuid4()}.json"
            try_lock(lock_file)
            paths = map(str, {*input_paths, *output_paths})
            lock_file.write_text(json.dumps([experiment_name, *paths]))
            return
    _wait_and_restart(holder)


def _wait_and_restart(holder: LockHolder) -> None:
    print(
        f"note: waiting for {len(holder.shared_paths)} jobs shared with {holder.experiment_name}",
        file=sys.stderr,
    )
    paths_hash = hash_strings(*map(str, holder.shared_paths))
    # Jobs that are still pending after a restart, as with --forcerun, wait for the holder to exit.
    must_wait_for_exit = os.environ.get(RESTART_ENV_VAR) == paths_hash
    while _is_locked(holder.lock_file):
        if not must_wait_for_exit and holder.has_written_shared_paths():
            break
        time.sleep(POLL_INTERVAL_SECONDS)
    # Snakemake cannot remove jobs from a DAG that it has already built.
    os.execve(sys.executable, sys.orig_argv, os.environ | {RESTART_ENV_VAR: paths_hash})


def _find_lock_holder(output_paths: set[Path]) -> LockHolder | None:
    """Return an experiment that has locked any of `output_paths`. Deletes stale lock files."""
    for lock_file in LOCK_DIRECTORY.glob("*.json"):
        if not _is_locked(lock_file):
            lock_file.unlink(missing_ok=True)
            continue
        experiment_name, *locked_paths = json.loads(lock_file.read_text())
        if shared_paths := output_paths.intersection(map(Path, locked_paths)):
            return LockHolder(experiment_name, lock_file, sorted(shared_paths))
    return None


def _is_locked(lock_file: Path) -> bool:
    descriptor = try_lock(lock_file, fcntl.LOCK_SH)
    if descriptor is None:
        return True
    os.close(descriptor)
    return False

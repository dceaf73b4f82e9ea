"""Thread-safe, copy-on-write access to a model directory. An update is visible once it is saved."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from threading import RLock, get_ident
from typing import NamedTuple

from relkeep.errors import InputError
from relkeep.model import storage
from relkeep.model.extractor import Extractor
from relkeep.model.storage import ConflictError
from relkeep.server.labels import LabelFile
from relkeep.server.threads import run_in_temporary_thread

logger = logging.getLogger("relkeep")

MAX_UNDO_STEPS = 50


class ServerState(NamedTuple):
    model: Extractor  # shared between threads, so never mutated
    labels: LabelFile


class ModelStore:
    def __init__(self, model_directory: Path, untrained_model: Extractor) -> None:
        """`untrained_model` is served for as long as `model_directory` holds no model."""
        self.model_directory = model_directory
        self.undo_stack = deque[ServerState](maxlen=MAX_UNDO_STEPS)
        self._untrained_model = untrained_model
        self._write_lock = RLock()
        self._state = ServerState(untrained_model, LabelFile.load(model_directory))
        self._revision: str | None = None  # as last loaded or saved by this store
        self.get_state()

    def get_state(self) -> ServerState:
        """Reload first if another process has saved the model, which clears the undo stack.

        While another thread holds the write lock, return the previous state without blocking.
        """
        if self._is_stale() and self._write_lock.acquire(blocking=False):
            try:
                if self._is_stale():
                    self._reload_state()
            finally:
                self._write_lock.release()
        return self._state

    @run_in_temporary_thread
    def apply_update(self, update: Callable[[Extractor, LabelFile], LabelFile]) -> list[str]:
        """Call `update` on a copy of the model and save it, retrying on a write conflict.

        `update` mutates the model and returns the new labels. Return the warnings that it logged.
        """
        with self._write_lock:
            while True:
                previous_state = self.get_state()
                model = copy(previous_state.model)
                with _capture_warnings() as warnings:
                    labels = update(model, previous_state.labels)
                try:
                    self._commit_state(ServerState(model, labels))
                except ConflictError:
                    continue
                self.undo_stack.append(previous_state)
                return warnings

    @run_in_temporary_thread
    def undo_update(self) -> None:
        with self._write_lock:
            model = self.get_state().model
            if not self.undo_stack:
                raise InputError("there is nothing to undo")
            previous_state = self.undo_stack[-1]
            if previous_state.model is self._untrained_model:  # which cannot be saved
                empty_model = copy(model).forget(relation=model.relations)
                previous_state = ServerState(empty_model, previous_state.labels)
            self._commit_state(previous_state)
            self.undo_stack.pop()

    def _reload_state(self) -> None:
        revision = storage.read_manifest(self.model_directory).revision
        model = run_in_temporary_thread(Extractor.load)(self.model_directory)
        self._state = ServerState(model, LabelFile.load(self.model_directory))
        self._revision = revision
        self.undo_stack.clear()

    def _commit_state(self, state: ServerState) -> None:
        state.model.save(self.model_directory)
        self._state = state
        self._revision = state.model.manifest.revision
        state.labels.save()

    def _is_stale(self) -> bool:
        manifest = storage.read_manifest_if_exists(self.model_directory)
        return manifest is not None and manifest.revision != self._revision


@contextmanager
def _capture_warnings() -> Iterator[list[str]]:
    """Yield a list that collects the messages logged by the current thread."""
    warnings: list[str] = []
    thread_id = get_ident()

    def capture_record(record: logging.LogRecord) -> bool:
        if record.thread == thread_id:
            warnings.append(record.getMessage())
        return True

    logger.addFilter(capture_record)
    try:
        yield warnings
    finally:
        logger.removeFilter(capture_record)

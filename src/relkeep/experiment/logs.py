"""Logging for the workflow's scripts. Stage jobs are logged by run_stage.sh."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from relkeep.errors import exit_on_error


@contextmanager
def log_to_file(path: str) -> Iterator[None]:
    """Log warnings to standard error and to `path`, which also receives any traceback."""
    with exit_on_error():
        file_handler = logging.FileHandler(path, "w", encoding="utf-8")
        handlers: list[logging.Handler] = [file_handler, logging.StreamHandler()]
        logging.basicConfig(format="note: %(message)s", handlers=handlers)
        logging.captureWarnings(True)
        try:
            yield
        except Exception:
            traceback.print_exc(file=file_handler.stream)
            raise

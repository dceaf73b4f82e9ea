"""Errors that the user can correct, and how a program reports them."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Invalid data, settings or model directory. The message is one line that names the cause."""


class MethodDefinitionError(InputError):
    """A method whose stages have inconsistent inputs and outputs."""


def get_first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Exit with a one-line message and no traceback on an input, resource or OS error."""
    try:
        yield
    except InputError as error:
        sys.exit(f"error: {error}")
    except Exception as error:
        if description := _describe_resource_error(error):
            sys.exit(f"error: {description}; finished work is kept")
        if not isinstance(error, OSError):
            raise
        path_prefix = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {path_prefix}{error.strerror or get_first_line(error)}")


def _describe_resource_error(error: Exception) -> str | None:
    """Match on the message, because each library raises its own exception type for these."""
    message = f"{type(error).__name__} {error}"
    if re.search("No space left on device|quota exceeded", message):
        return "the disk is full; free some space and run again"
    if re.search("MemoryError|allocate memory|out of memory|bad_alloc", message):
        return "out of memory; run again with fewer jobs at once, or a smaller batch or encoder"
    return None

"""Reading of text files, which may be compressed."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from relkeep.errors import InputError

MAX_LINE_CHARS = 2**28
MAX_MARKUP_SIZE = 2**26  # in characters or bytes, of markup that is parsed as a whole
MARKUP_SIZE_MESSAGE = "more than 64 MiB of markup; split the document"
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SURROGATE = re.compile("[\ud800-\udfff]")


class LocatedInputError(InputError):
    """An error whose message starts with its location in the file, such as "line 3"."""


class RelkeepOutputError(InputError):
    """The input is a table or page of facts that relkeep wrote, and not a document."""

    def __init__(self) -> None:
        super().__init__("this is an output of relkeep, not a document")


def get_suffix(path: Path) -> str:
    """Return the lower-case suffix, ignoring compression: ".csv" for "a.CSV.gz"."""
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def iter_lines(path: Path, encoding: str) -> Iterator[str]:
    """Yield lines without newline translation, since character offsets may count CRLF."""
    decode_message = (
        f"not {encoding} text; name the file's encoding with --encoding, such as cp1252 or utf-16"
    )
    try:
        # Undecodable bytes become surrogates, so that the error can name their line.
        with _open_file(
            path, "rt", encoding=encoding, errors="surrogateescape", newline=""
        ) as file:
            for line_number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARS), ""), 1):
                if not line.isascii() and SURROGATE.search(line):
                    raise LocatedInputError(f"line {line_number}: {decode_message}")
                if "\0" in line:
                    raise LocatedInputError(
                        f"line {line_number}: {decode_message}, or remove the NUL character"
                    )
                if len(line) == MAX_LINE_CHARS:
                    raise LocatedInputError(
                        f"line {line_number}: longer than {MAX_LINE_CHARS:,} characters"
                    )
                yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(decode_message) from None
    except LookupError:
        raise InputError(f"--encoding: {encoding!r} is not a known encoding") from None


def read_text(path: Path, encoding: str) -> str:
    """Read a whole file of at most MAX_MARKUP_SIZE characters."""
    lines = []
    char_count = 0
    for line in iter_lines(path, encoding):
        lines.append(line)
        char_count += len(line)
        if char_count > MAX_MARKUP_SIZE:
            raise InputError(MARKUP_SIZE_MESSAGE)
    return "".join(lines)


def read_bytes(path: Path) -> bytes:
    """Read a whole file of at most MAX_MARKUP_SIZE bytes."""
    with _open_file(path, "rb") as file:
        content: bytes = file.read(MAX_MARKUP_SIZE + 1)
    if len(content) > MAX_MARKUP_SIZE:
        raise InputError(MARKUP_SIZE_MESSAGE)
    return content


@contextmanager
def _open_file(path: Path, mode: str, **options: str) -> Iterator[IO[Any]]:
    try:
        with OPENERS.get(path.suffix.lower(), open)(path, mode, **options) as file:
            yield file
    except (OSError, lzma.LZMAError, zlib.error, EOFError) as error:
        if isinstance(error, OSError) and error.errno:  # bz2 and gzip raise OSError without one
            raise
        raise InputError(f"the compressed file is damaged: {error}") from None

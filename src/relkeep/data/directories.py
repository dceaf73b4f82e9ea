"""Listing of the document files under a directory."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from relkeep.data.read import FORMATS_BY_SUFFIX, JSON_LINES_SUFFIXES, DataFile, Records
from relkeep.errors import InputError
from relkeep.text.files import get_suffix
from relkeep.text.readers.formats import DOCUMENT_FORMATS_BY_SUFFIX

log = logging.getLogger("relkeep")

ANNOTATION_SUFFIX = ".ann"  # such a file is read with its .txt file
READABLE_SUFFIXES = {*DOCUMENT_FORMATS_BY_SUFFIX, *FORMATS_BY_SUFFIX, *JSON_LINES_SUFFIXES, ".json"}
HIDDEN_PREFIXES = (".", "~$")  # Office names its lock files with the latter


def expand_directories(sources: Iterable[Records]) -> list[Records]:
    """Replace each directory with the document files under it. Raise if a path does not exist."""
    expanded: list[Records] = []
    for source in sources:
        file = DataFile(source) if isinstance(source, Path | str) else source
        if not isinstance(file, DataFile):
            expanded.append(file)
        elif Path(file.path).is_dir():
            expanded += [replace(file, path=path) for path in _list_documents(Path(file.path))]
        elif Path(file.path).exists():
            expanded.append(file)
        else:
            raise InputError(f"{file.path}: No such file or directory")
    return expanded


def _list_documents(directory: Path) -> list[Path]:
    paths = sorted(path for path in _iter_files(directory) if get_suffix(path) != ANNOTATION_SUFFIX)
    if unsupported := [path for path in paths if get_suffix(path) not in READABLE_SUFFIXES]:
        log.warning(
            "files of unsupported types skipped: %d, the first being %s",
            len(unsupported),
            unsupported[0],
        )
    if len(unsupported) == len(paths):
        raise InputError(
            f"{directory}: the directory contains no text, Markdown, HTML, PDF, DOCX or table file"
        )
    return [path for path in paths if get_suffix(path) in READABLE_SUFFIXES]


def _iter_files(root: Path) -> Iterator[Path]:
    """Follow symbolic links that leave `root`, and visit each directory once."""

    def warn_unreadable(error: OSError) -> None:
        log.warning("skipped the directory %s: %s", error.filename, error.strerror)

    real_root = root.resolve()
    visited = {real_root}
    for parent, directory_names, file_names in os.walk(
        root, onerror=warn_unreadable, followlinks=True
    ):
        names = sorted(name for name in directory_names if not name.startswith(HIDDEN_PREFIXES))
        directory_names.clear()
        for name in names:
            real_path = Path(parent, name).resolve()
            is_alias = Path(parent, name).is_symlink() and real_path.is_relative_to(real_root)
            if not is_alias and real_path not in visited and real_path not in real_root.parents:
                visited.add(real_path)
                directory_names.append(name)
        yield from (Path(parent, n) for n in file_names if not n.startswith(HIDDEN_PREFIXES))

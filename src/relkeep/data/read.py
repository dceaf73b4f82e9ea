"""Reading of records from files and Python objects. docs/data.md describes the formats."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from relkeep.data.formats import containers, parquet, pubtator, tabular, webanno
from relkeep.data.formats.containers import LocatedItems
from relkeep.data.formats.keys import normalize_keys
from relkeep.data.formats.layouts import LAYOUTS, is_fact, parse_corpus_item, parse_item
from relkeep.data.frames import Frame, iter_rows
from relkeep.data.record import Document, Record, clean_label
from relkeep.errors import InputError
from relkeep.text.files import LocatedInputError, RelkeepOutputError, get_suffix, iter_lines
from relkeep.text.readers.formats import DOCUMENT_FORMATS, DOCUMENT_FORMATS_BY_SUFFIX

log = logging.getLogger("relkeep")

FORMATS_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
    ".ann": "brat",
    ".xlsx": "xlsx",
    ".xls": "xlsx",
    ".ods": "xlsx",
}
JSON_LINES_SUFFIXES = {".jsonl", ".ndjson"}
UNSUPPORTED_DOCUMENT_SUFFIXES = {".doc", ".epub", ".mhtml", ".odt", ".pages", ".pptx", ".rtf"}
ARCHIVE_SUFFIXES = {".zip", ".tar", ".tgz"}
DESCRIPTION_COLUMNS = ["relation", "description"]


@dataclass(frozen=True)
class DataFile:
    """A file of records. Its format is detected unless `format` names it."""

    path: Path | str
    format: str | None = None
    encoding: str = "utf-8"

    def detect_document_format(self) -> str | None:
        """Return the format of a file that is one document, or None for a file of records."""
        if self.format:
            return self.format if self.format in DOCUMENT_FORMATS else None
        path = Path(self.path)
        document_format = DOCUMENT_FORMATS_BY_SUFFIX.get(get_suffix(path))
        if document_format == "text" and path.is_file():
            first_line, _ = _read_first_line(iter_lines(path, self.encoding))
            if containers.is_brat_text_file(path) or _detect_annotation_format(first_line):
                return None
        return document_format

    def open_items(self, required_columns: list[str]) -> tuple[str | None, LocatedItems]:
        """Return the layout, or None if it must be detected for each item, and the items.

        `required_columns` identify the header row of a table.
        """
        path = Path(self.path)
        suffix = get_suffix(path)
        if suffix in ARCHIVE_SUFFIXES:
            raise InputError("cannot read an archive; extract it first")
        if suffix in UNSUPPORTED_DOCUMENT_SUFFIXES and not self.format:
            raise InputError(f"cannot read a {suffix} file; save it as DOCX, PDF or HTML")
        file_format = self.format or FORMATS_BY_SUFFIX.get(suffix)
        if not file_format and DOCUMENT_FORMATS_BY_SUFFIX.get(suffix) in ("docx", "html", "pdf"):
            file_format = DOCUMENT_FORMATS_BY_SUFFIX[suffix]
        if (
            file_format == "brat"
            or path.is_dir()
            or (not file_format and containers.is_brat_text_file(path))
        ):
            return "brat", containers.iter_brat_items(path, self.encoding)
        if file_format in DOCUMENT_FORMATS:
            return "text", containers.iter_prose_items(path, file_format, self.encoding)
        if file_format == "xlsx":
            return "table", tabular.iter_workbook_items(path, required_columns)
        if file_format == "parquet":
            return None, parquet.iter_parquet_items(path)

        first_line, lines = _read_first_line(iter_lines(path, self.encoding))
        if not first_line:
            return None, iter([])
        annotation_format = self.format or _detect_annotation_format(first_line)
        if annotation_format == "pubtator":
            return "pubtator", pubtator.iter_pubtator_items(lines)
        if annotation_format == "webanno":
            return "webanno", webanno.iter_webanno_items(lines)
        is_json = first_line.startswith(("{", "[")) or suffix in JSON_LINES_SUFFIXES
        if file_format == "semeval" or (not file_format and re.match(r'\d+\s+".*<e1>', first_line)):
            return "semeval", containers.iter_semeval_items(lines)
        # A headerless CSV is not accepted, since a comma may belong to the sentence.
        may_be_tsv = file_format in (None, "csv", "tsv") and (
            "\t" in first_line or suffix != ".csv"
        )
        if may_be_tsv and "<e1>" in first_line and not is_json:
            return "semeval", containers.iter_tagged_items(lines)
        if file_format == "conll04" or (not file_format and re.fullmatch(r"#doc \S+", first_line)):
            return "conll04", containers.iter_conll04_items(lines)
        if file_format in ("csv", "tsv") or (not file_format and not is_json):
            return "table", tabular.iter_csv_items(path, self.encoding, lines, required_columns)
        return file_format, containers.iter_json_items(path, lines)


Records = DataFile | Path | str | Iterable[dict[str, Any]] | Frame


def read_records(source: Records, *, annotated: bool = False) -> Iterator[Record | Document]:
    """Read `source`. Unless `annotated`, an exported annotated text yields one record per link."""
    for _, record in iter_located_records(source):
        if annotated or isinstance(record, Record) or not record.is_exported:
            yield record
        elif record.links:
            yield from record.get_linked_records()
        else:
            yield replace(record, links=None)


def iter_table_rows(file: DataFile, columns: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row with its location. Raise if one is unreadable or lacks any of `columns`."""
    _, items = file.open_items(columns)
    for location, raw_item in items:
        if isinstance(raw_item, InputError):
            raise LocatedInputError(f"{location}: {raw_item}")
        item = normalize_keys(raw_item) if isinstance(raw_item, dict) else {}
        if not item.keys() >= set(columns):
            raise LocatedInputError(f"{location}: expected the keys {' and '.join(columns)}")
        yield location, item


def read_descriptions(file: DataFile) -> dict[str, str]:
    """Read a map from relation to description, omitting empty descriptions."""
    descriptions: dict[str, str] = {}
    with add_source_to_errors(file):
        for location, item in iter_table_rows(file, DESCRIPTION_COLUMNS):
            relation = clean_label(str(item["relation"] or ""))
            description = clean_label(str(item["description"] or ""))
            if description and descriptions.setdefault(relation, description) != description:
                raise LocatedInputError(f"{location}: {relation!r} already has another description")
    return descriptions


def iter_located_records(
    source: Records, skip: Callable[[InputError], None] | None = None, *, as_corpus: bool = False
) -> Iterator[tuple[str, Record | Document]]:
    """Yield each record with its location in `source`, then log the parsers' warnings.

    The error of an invalid item is passed to `skip`, or raised if `skip` is None. With
    `as_corpus`, an item without entity annotations is a text, whatever its other fields are.
    """
    source_name = get_source_name(source)
    warnings = Counter[str]()
    first_locations: dict[str, str] = {}
    parse = parse_corpus_item if as_corpus else parse_item
    with add_source_to_errors(source):
        layout, items = _open_source(source)
        for location, item in _annotate_fatal_error(items) if skip else items:
            if as_corpus and is_fact(item):
                raise RelkeepOutputError
            try:
                for record in parse(item, layout, warnings):
                    record.location = f"{source_name}, {location}"
                    yield location, record
            except InputError as error:
                if skip is None:
                    raise LocatedInputError(f"{location}: {error}") from None
                skip(InputError(f"{source_name}, {location}: {error}"))
            for message, count in warnings.items():
                if count:
                    first_locations.setdefault(message, location)
    for message, location in first_locations.items():
        log.warning(
            "%s: %s: %d, the first at %s", source_name, message, warnings[message], location
        )


def _annotate_fatal_error(items: LocatedItems) -> LocatedItems:
    """Make an error that ends the iteration say so, since other errors cost only their item."""
    try:
        yield from items
    except LocatedInputError as error:
        raise LocatedInputError(f"{error}; the rest of the file was not read") from None


def _detect_annotation_format(first_line: str) -> str | None:
    if pubtator.TITLE_LINE.match(first_line):
        return "pubtator"
    return "webanno" if webanno.FORMAT_LINE.match(first_line) else None


def _open_source(source: Records) -> tuple[str | None, LocatedItems]:
    if isinstance(source, Path | str):
        source = DataFile(source)
    if isinstance(source, dict):
        raise InputError("expected a list of records, not one record")
    if not isinstance(source, DataFile):
        return None, ((f"item {number}", item) for number, item in enumerate(iter_rows(source), 1))
    if source.format not in (None, "csv", "tsv", "xlsx", "parquet", *DOCUMENT_FORMATS, *LAYOUTS):
        raise InputError(f"unknown format {source.format!r}")
    return source.open_items(["text"])


def _read_first_line(lines: Iterator[str]) -> tuple[str, Iterator[str]]:
    """Return the first non-blank line, stripped, and an iterator that restarts at line 1."""
    consumed_lines = []
    for line in lines:
        consumed_lines.append(line)
        if line.strip():
            return line.strip(), chain(consumed_lines, lines)
    return "", iter(consumed_lines)


@contextmanager
def add_source_to_errors(source: Records) -> Iterator[None]:
    """Re-raise input and file system errors as an InputError that starts with the file name."""
    try:
        yield
    except RelkeepOutputError:
        raise
    except InputError as error:
        separator = "," if isinstance(error, LocatedInputError) else ":"
        raise InputError(f"{get_source_name(source)}{separator} {error}") from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{error.filename or get_source_name(source)}: {error.strerror}") from None


def get_source_name(source: Records) -> str:
    if isinstance(source, DataFile):
        return str(source.path)
    return str(source) if isinstance(source, Path | str) else "records"

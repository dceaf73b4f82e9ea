"""Readers that split CSV, TSV and workbooks into items. Title rows may precede the header."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice, tee
from pathlib import Path
from typing import Any

from relkeep.data.formats.containers import LocatedItems, check_file_size
from relkeep.data.formats.keys import ALIASES, find_duplicate, normalize_spelling
from relkeep.errors import InputError
from relkeep.text.files import MAX_LINE_CHARS, LocatedInputError, iter_lines

HEADER_SEARCH_ROWS = 20
DELIMITERS = ",;\t|"
LocatedRows = Iterator[tuple[str, list[str] | InputError]]


def iter_csv_items(
    path: Path, encoding: str, lines: Iterator[str], required_columns: list[str]
) -> LocatedItems:
    csv.field_size_limit(MAX_LINE_CHARS)
    first_lines = list(islice(lines, HEADER_SEARCH_ROWS))
    header_index, delimiter = _detect_header(first_lines, required_columns)
    lines = chain(first_lines, lines)
    dialect: dict[str, Any] = {
        "delimiter": delimiter,
        "skipinitialspace": f"{delimiter} " in first_lines[header_index],
    }
    if delimiter == "\t":
        # Plain TSV has no quoting, and telling it from quoted TSV takes a pass over the whole file.
        if path.is_file():
            first_pass = iter_lines(path, encoding)
        else:  # a pipe can be read only once
            lines, first_pass = tee(lines)
        if not _has_valid_quoting(_iter_csv_rows(first_pass, header_index, dialect)):
            dialect["quoting"] = csv.QUOTE_NONE
    rows = _iter_csv_rows(lines, header_index, dialect)
    return _iter_row_items(rows, f"quote any text that contains {delimiter!r}")


def iter_workbook_items(path: Path, required_columns: list[str]) -> LocatedItems:
    """Read every sheet whose header has `required_columns`."""
    from python_calamine import CalamineError, load_workbook

    check_file_size(path)
    sheets: dict[str, list[list[str]]] = {}
    try:
        with path.open("rb") as file, load_workbook(file) as workbook:
            for name in workbook.sheet_names:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                raw_rows = sheet.to_python(skip_empty_area=False)
                sheets[name] = [list(map(_format_cell, row)) for row in raw_rows]
    except CalamineError as error:
        raise InputError(f"not a workbook: {error}") from None
    header_indices = {
        name: _find_header_index(rows[:HEADER_SEARCH_ROWS], required_columns)
        for name, rows in sheets.items()
    }
    if all(index is None for index in header_indices.values()):
        first_row: list[str] = next(chain(*sheets.values()), [])
        raise _build_header_error(required_columns, " ".join(first_row))
    for name, header_index in header_indices.items():
        if header_index is not None:
            rows = (
                (f"sheet {name!r}, row {row_number}", row)
                for row_number, row in enumerate(sheets[name], 1)
            )
            yield from _iter_row_items(islice(rows, header_index, None), "give each column a name")


def _iter_row_items(rows: LocatedRows, extra_cells_hint: str) -> LocatedItems:
    """Key each row by the header, which is the first row. Skip blank rows and repeated headers."""
    location, header = next(rows)
    if isinstance(header, InputError):
        raise LocatedInputError(f"{location}: {header}")
    if duplicate := find_duplicate(normalize_spelling(name) for name in header if name.strip()):
        raise LocatedInputError(f"{location}: the column {duplicate!r} occurs twice")
    while not header[-1].strip():
        header = header[:-1]
    for location, cells in rows:
        if isinstance(cells, InputError):
            yield location, cells
        elif "".join(cells[len(header) :]).strip():
            yield location, InputError(f"more cells than columns; {extra_cells_hint}")
        elif "".join(cells).strip() and cells[: len(header)] != header:
            named_cells = zip(header, cells + [""] * len(header), strict=False)
            yield location, {name.strip(): cell for name, cell in named_cells if name.strip()}


def _detect_header(lines: list[str], required_columns: list[str]) -> tuple[int, str]:
    """Return the header's line index and the delimiter.

    A header of several columns is preferred, then the earliest, then the one with most columns.
    """
    candidates = []
    for delimiter in DELIMITERS:
        rows = [line.split(delimiter) for line in lines]
        index = _find_header_index(rows, required_columns)
        if index is not None:
            column_count = len(rows[index])
            sort_key = (column_count == 1, index, -column_count)
            candidates.append((sort_key, index, delimiter))
    if not candidates:
        first_line = next((line.strip() for line in lines if line.strip()), "")
        raise _build_header_error(required_columns, first_line)
    _, index, delimiter = min(candidates, key=lambda candidate: candidate[0])
    return index, delimiter


def _find_header_index(rows: Sequence[list[str]], required_columns: list[str]) -> int | None:
    for index, cells in enumerate(rows):
        names = {normalize_spelling(cell.strip().strip('"')) for cell in cells}
        names |= {ALIASES[name] for name in names & ALIASES.keys()}
        if names.issuperset(required_columns):
            return index
    return None


def _build_header_error(required_columns: list[str], first_line: str) -> InputError:
    return InputError(
        f"no header that names {' and '.join(required_columns)}, nor another known format; "
        f"the file starts with {first_line[:60]!r}"
        + ("; for plain text, pass --format text" if required_columns == ["text"] else "")
    )


def _iter_csv_rows(lines: Iterable[str], header_index: int, dialect: dict[str, Any]) -> LocatedRows:
    """After invalid quoting, resume at the row's second line: an unclosed quote consumes rows."""
    unread_lines = islice(lines, header_index, None)
    replayed_lines = deque[str]()
    row_lines: list[str] = []

    def read_line() -> str | None:
        line = replayed_lines.popleft() if replayed_lines else next(unread_lines, None)
        if line is not None:
            row_lines.append(line)
        return line

    for row_number in count(header_index + 1):
        row_lines.clear()
        try:
            cells = next(csv.reader(iter(read_line, None), strict=True, **dialect), None)
        except csv.Error as error:
            replayed_lines.extendleft(reversed(row_lines[1:]))
            yield f"row {row_number}", InputError(f"invalid quoting: {error}")
            continue
        if cells is None:
            return
        yield f"row {row_number}", cells


def _has_valid_quoting(rows: LocatedRows) -> bool:
    try:
        return not any(isinstance(row, InputError) or _has_unclosed_quote(row) for _, row in rows)
    except LocatedInputError:
        return False


def _has_unclosed_quote(cells: list[str]) -> bool:
    """Whether a multi-line cell contains a line with as many tabs as a whole row."""
    tabs_per_row = len(cells) - 1
    return tabs_per_row > 0 and any(
        line.count("\t") >= tabs_per_row
        for cell_lines in map(str.splitlines, cells)
        if len(cell_lines) > 1
        for line in cell_lines
    )


def _format_cell(cell: Any) -> str:
    """Workbooks store integers as floats; format 12.0 as "12"."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

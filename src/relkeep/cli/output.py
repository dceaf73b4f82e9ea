"""Prints results to standard output, as JSON Lines or as aligned text."""

import json
import re
import sys
from collections.abc import Iterable
from typing import Any

from relkeep.data.frames import to_json_value
from relkeep.tables import format_columns

# Valid inside JSON strings, but str.splitlines and some other readers split lines at them.
LINE_BREAK_ESCAPES = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}
WHITESPACE_OR_CONTROL = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
MAX_CELL_LENGTH = 100


def print_json_lines(items: Iterable[dict[str, Any]]) -> None:
    for item in items:
        try:
            line = json.dumps(item, ensure_ascii=False, allow_nan=False, default=str)
        except ValueError:  # NaN or infinity
            line = json.dumps(to_json_value(item), ensure_ascii=False, default=str)
        for character, escape in LINE_BREAK_ESCAPES.items():
            line = line.replace(character, escape)
        sys.stdout.buffer.write(line.encode(errors="backslashreplace") + b"\n")


def print_summary(summary: dict[str, Any], *, as_json: bool) -> None:
    """As text, the scalar values come first, and then one table per non-empty list."""
    if as_json:
        print_json_lines([summary])
        return
    tables = {key: value for key, value in summary.items() if isinstance(value, list)}
    for key, value in summary.items():
        if key not in tables and value is not None:
            print(f"{key.replace('_', ' '):<28}{_format_cell(value)}")
    for key, rows in tables.items():
        if rows:
            print(f"\n{key.replace('_', ' ').capitalize()}:\n{format_columns(_format_rows(rows))}")


def _format_rows(rows: list[Any]) -> list[list[str]]:
    """Dictionaries get a header row, and their empty columns are dropped."""
    if not isinstance(rows[0], dict):
        return [[_format_cell(value) for value in row] for row in rows]
    non_empty_columns = {key for row in rows for key, value in row.items() if _format_cell(value)}
    header = [key for key in max(rows, key=len) if key in non_empty_columns]
    return [header, *([_format_cell(row.get(key)) for key in header] for row in rows)]


def _format_cell(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, list):
        text = ", ".join(value)
    else:
        text = str(round(value, 3) if isinstance(value, float) else value)
    text = WHITESPACE_OR_CONTROL.sub(" ", text)  # prevents terminal escape injection
    return text if len(text) <= MAX_CELL_LENGTH else text[: MAX_CELL_LENGTH - 3] + "..."

"""CSV output for spreadsheets: cells are bounded, and escaped against formula injection."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

log = logging.getLogger("relkeep")

MAX_CELL_LENGTH = 32_767  # Excel's limit, in UTF-16 code units
# Cells that already start with apostrophes match too, which makes the escaping reversible.
FORMULA = re.compile(r"'*\s*[=+@-]|'*[\t\r]")


def escape_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unescape_formula(cell: Any) -> Any:
    return cell.removeprefix("'") if isinstance(cell, str) and FORMULA.match(cell) else cell


def count_code_units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def to_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> bytes:
    """Encode as UTF-8, with the byte-order mark that Excel needs if the text is not ASCII."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(columns)
    truncated_count = 0
    for row in rows:
        cells = [escape_formula(row.get(name)) for name in columns]
        for index, cell in enumerate(cells):
            if isinstance(cell, str) and count_code_units(cell) > MAX_CELL_LENGTH:
                prefix = cell.encode("utf-16-le", "replace")[: 2 * MAX_CELL_LENGTH]
                cells[index] = prefix.decode("utf-16-le", "ignore")
                truncated_count += 1
        writer.writerow(cells)
    if truncated_count:
        log.warning("cells truncated to %d characters: %d", MAX_CELL_LENGTH, truncated_count)
    text = buffer.getvalue()
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")

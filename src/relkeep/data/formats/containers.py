"""Readers that split a file into items: dictionaries, each with its location in the file."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from relkeep.data.formats.keys import find_duplicate
from relkeep.errors import InputError
from relkeep.text.files import LocatedInputError, iter_lines
from relkeep.text.normalization import normalize_text
from relkeep.text.readers.formats import iter_file_blocks, resolve_format

Item = dict[str, Any]
# A location, such as "line 3", and an unvalidated item or the InputError of an unreadable one.
LocatedItems = Iterator[tuple[str, Any]]

MAX_FILE_BYTES = 2**30  # for a JSON document or a workbook; all other formats are streamed
NEWLINE = re.compile(r"\r\n?|\n")
NON_WHITESPACE = re.compile(r"\S")


def check_file_size(path: Path) -> None:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError("larger than 1 GiB; split it, or use JSON Lines or Parquet")


def iter_json_items(path: Path, lines: Iterator[str]) -> LocatedItems:
    """Stream JSON Lines or, if the first line is not a complete value, parse one JSON document."""
    is_json_lines = False
    first_lines = list(islice(lines, 2))
    second_line = "".join(first_lines[1:])
    lines = chain(first_lines, lines)
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            value = JSON_DECODER.decode(line)
        except json.JSONDecodeError as error:
            if not (is_json_lines or _is_damaged_record(line, second_line)):
                check_file_size(path)
                blank_lines = "\n" * (line_number - 1)  # keeps the line numbers in errors correct
                yield from _iter_json_document_items("".join(chain([blank_lines, line], lines)))
                return
            yield f"line {line_number}", InputError(f"not JSON: {error.msg}")
        except (ValueError, RecursionError) as error:
            yield f"line {line_number}", InputError(str(error))
        else:
            yield from _unpack_json_value(value, f"line {line_number}")
        is_json_lines = True


def _is_damaged_record(line: str, next_line: str) -> bool:
    """Whether `line` is a broken record of JSON Lines, not the start of a multi-line value."""
    is_record = next_line.startswith("{") and next_line.rstrip().endswith("}")
    return is_record and not line.rstrip().endswith(("[", ",", ":"))


def _iter_json_document_items(content: str) -> LocatedItems:
    """Parse one JSON value, or several concatenated ones as `jq` prints them."""
    position = 0
    value_count = 0
    while match := NON_WHITESPACE.search(content, position):
        value_count += 1
        try:
            value, position = JSON_DECODER.raw_decode(content, match.start())
        except json.JSONDecodeError as error:
            raise LocatedInputError(f"line {error.lineno}: not JSON: {error.msg}") from None
        except (ValueError, RecursionError) as error:
            raise LocatedInputError(f"record {value_count}: {error}") from None
        yield from _unpack_json_value(value, f"record {value_count}")


def _unpack_json_value(value: Any, location: str) -> LocatedItems:
    """Yield the items of an array or of FewRel's object of arrays, or else `value` itself."""
    if isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield f"record {number}", item
    elif isinstance(value, dict) and value and all(map(_is_item_list, value.values())):
        for key, items in value.items():
            for number, item in enumerate(items, 1):
                label = {"relation": key} if isinstance(item.get("h"), list) else {}
                yield f"{key!r} record {number}", label | item
    else:
        yield location, value


def _is_item_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _build_json_object(pairs: list[tuple[str, Any]]) -> Item:
    item = dict(pairs)
    if len(item) < len(pairs):
        raise ValueError(f"the key {find_duplicate(key for key, _ in pairs)!r} occurs twice")
    return item


# Rejects duplicate keys, and decodes NaN and Infinity as null.
JSON_DECODER = json.JSONDecoder(object_pairs_hook=_build_json_object, parse_constant=lambda _: None)


def iter_prose_items(path: Path, document_format: str, encoding: str) -> LocatedItems:
    """Read a document as one item per block. Only a block of plain text stays as written."""
    is_plain = resolve_format(path, document_format) == "text"
    line_number = 1  # in the source text
    for source, prose, pages in iter_file_blocks(path, document_format, encoding):
        if not is_plain:
            prose = normalize_text(prose)
        if prose.text and pages:
            yield f"page {pages[0][1]}", {"text": prose.text, "page": pages[0][1]}
        elif prose.text:
            blank_line_count = len(NEWLINE.findall(source, 0, prose.spans[0, 0]))
            yield f"line {line_number + blank_line_count}", {"text": prose.text}
        line_number += len(NEWLINE.findall(source))


def iter_semeval_items(lines: Iterator[str]) -> LocatedItems:
    """Read SemEval-2010 Task 8: a sentence line, then optional label and comment lines."""
    location = ""
    item: Item = {}
    for line_number, line in enumerate(map(str.strip, lines), 1):
        if match := re.fullmatch(r'(\d+)\s+"(.*)"', line):
            if item:
                yield location, item
            location = f"line {line_number}"
            item = {"id": match[1], "tagged": match[2]}
        elif line and not line.startswith("Comment:"):
            if not item or "relation" in item or "<e1>" in line:
                raise LocatedInputError(
                    f"line {line_number}: expected a number, a tab and a quoted sentence"
                )
            item["relation"] = line
    if item:
        yield location, item


def iter_conll04_items(lines: Iterator[str]) -> LocatedItems:
    """Read CoNLL04: a `#doc` line, then one line per token."""
    location = ""
    item: Item = {}
    for line_number, line in enumerate(map(str.strip, lines), 1):
        if line.startswith("#doc"):
            if item:
                yield location, item
            location = f"line {line_number}"
            item = {"id": line.removeprefix("#doc").strip(), "rows": []}
        elif line:
            if not item or line.count("\t") != 4:
                raise LocatedInputError(
                    f"line {line_number}: expected #doc, or five tab-separated columns"
                )
            item["rows"].append(line.split("\t"))
    if item:
        yield location, item


def iter_tagged_items(lines: Iterator[str]) -> LocatedItems:
    """Read a headerless TSV of a label and a sentence with SemEval's tags, in either order."""
    for line_number, line in enumerate(lines, 1):
        cells = map(_strip_quotes, line.strip().split("\t"))
        *labels, tagged_text = sorted(cells, key=lambda cell: "<e1>" in cell)
        if len(labels) > 1:
            raise LocatedInputError(
                f"line {line_number}: expected a label, a tab and a tagged sentence"
            )
        if tagged_text:
            label = labels[0] if labels else None
            yield f"line {line_number}", {"tagged": tagged_text, "relation": label}


def _strip_quotes(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch('"(?:[^"]|"")*"', cell) else cell


def is_brat_text_file(path: Path) -> bool:
    return path.suffix == ".txt" and path.with_suffix(".ann").exists()


def iter_brat_items(path: Path, encoding: str) -> LocatedItems:
    """Read one .ann file with its .txt file, or all such pairs in a directory."""
    if path.is_file() and path.suffix.lower() not in (".ann", ".txt"):
        raise InputError("not a brat file; expected a .ann file, its .txt file or a directory")
    ann_paths = sorted(path.rglob("[!.]*.ann")) if path.is_dir() else [path.with_suffix(".ann")]
    if not ann_paths:
        raise InputError("the directory contains no brat .ann file")
    for ann_path in ann_paths:
        text = "".join(iter_lines(ann_path.with_suffix(".txt"), encoding))
        standoff_lines = list(iter_lines(ann_path, encoding))
        location = str(ann_path.relative_to(path)) if path.is_dir() else "annotations"
        yield location, {"id": ann_path.stem, "text": text, "standoff": standoff_lines}

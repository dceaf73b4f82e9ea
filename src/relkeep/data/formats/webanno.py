"""The reader of WebAnno TSV 3, which INCEpTION exports. Offsets count UTF-16 units."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from relkeep.data.formats.annotations import RawLink, build_document
from relkeep.data.formats.containers import Item, LocatedItems
from relkeep.data.formats.fields import Entity, ParsedRecords, WarningCounts, build_details
from relkeep.data.record import MAX_TEXT_CHARS
from relkeep.errors import InputError

FORMAT_LINE = re.compile(r"#FORMAT=WebAnno TSV 3")
TOKEN_LINE = re.compile(r"\d+-[\d.]+\t(\d+)-(\d+)\t")
STACKED_VALUE = re.compile(r"(?:\\.|[^|\\])+")
SPAN_VALUE = re.compile(r"((?:\\.|[^\\])*?)(?:\[(\d+)\])?")  # a label, and a disambiguation id
SOURCE_VALUE = re.compile(r"([\d.-]+)(?:\[(\d+)_(\d+)\])?")  # a token, and the two ends' ids
SYNTAX_LAYER = re.compile(r"\.api\.(?:lexmorph|segmentation|syntax)\.")
ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}
FIRST_FEATURE_COLUMN = 3

EntityKey = tuple[str, str]  # the layer, and the disambiguation id or else the token id


class Layer(NamedTuple):
    kind: str  # "SP" for spans, "RL" for relations, "CH" for chains
    name: str
    features: dict[str, int]  # the column index of each


def iter_webanno_items(lines: Iterator[str]) -> LocatedItems:
    yield "annotations", {"lines": [line.rstrip("\r\n") for line in lines]}


def parse_webanno(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """A relation is listed on its target's first token, and its source is the head."""
    layers = [
        layer for layer in _parse_layers(item["lines"]) if not SYNTAX_LAYER.search(layer.name)
    ]
    text, rows = _parse_sentences(item["lines"])
    unit_counts = (2 if character > "\uffff" else 1 for character in text)
    char_offsets = {unit: index for index, unit in enumerate(accumulate(unit_counts, initial=0))}
    entities: dict[EntityKey, Entity] = {}
    links: list[RawLink] = []
    for row in rows:
        start, end = (char_offsets[int(offset)] for offset in row[1].split("-"))
        for layer in layers:
            if layer.kind == "RL":
                links += _iter_links(layer, row)
            elif layer.kind == "SP":
                for label, span_id in _iter_span_values(layer, row):
                    key = (layer.name, span_id or row[0])
                    span_start = entities[key][0][0] if key in entities else start
                    entities[key] = ((span_start, end), build_details(label))
    yield build_document(text, entities, links, warnings)


def _parse_layers(lines: list[str]) -> Iterator[Layer]:
    column = FIRST_FEATURE_COLUMN
    for line in lines:
        if match := re.match(r"#T_(SP|RL|CH)=(\S+)", line):
            name, *features = match[2].split("|")
            features = features or [""]  # a layer without features still has a column
            yield Layer(match[1], name, {key: i for i, key in enumerate(features, column)})
            column += len(features)


def _parse_sentences(lines: list[str]) -> tuple[str, list[list[str]]]:
    """Return the text, with newlines in the gaps between sentences, and the token rows."""
    text = ""
    unit_count = 0
    sentence_lines = []
    rows = []
    for line_number, line in enumerate(lines, 1):
        if line.startswith("#Text="):
            sentence_lines.append(_unescape(line.removeprefix("#Text=")))
        elif match := TOKEN_LINE.match(line):
            if sentence_lines:
                gap = min(int(match[1]) - unit_count, MAX_TEXT_CHARS)
                sentence = "\n" * gap + "\n".join(sentence_lines)
                text += sentence
                unit_count += len(sentence.encode("utf-16-le")) // 2
                sentence_lines = []
            if int(match[2]) > unit_count:
                raise InputError(f"line {line_number}: the token ends after its sentence's #Text")
            rows.append(line.split("\t"))
        elif line.strip() and not line.startswith("#"):
            raise InputError(f"line {line_number}: not a WebAnno TSV token")
    return text, rows


def _iter_span_values(layer: Layer, row: list[str]) -> Iterator[tuple[str | None, str | None]]:
    for value in _split_cell(row[_get_label_column(layer)]):
        if match := SPAN_VALUE.fullmatch(value):
            yield _parse_label(match[1]), match[2]


def _iter_links(layer: Layer, row: list[str]) -> Iterator[RawLink]:
    *_, (base_feature, source_column) = layer.features.items()
    base_layer = base_feature.removeprefix("BT_")
    labels = _split_cell(row[_get_label_column(layer)]) if len(layer.features) > 1 else []
    for index, source in enumerate(_split_cell(row[source_column])):
        if not (match := SOURCE_VALUE.fullmatch(source)):
            raise InputError(f"token {row[0]}: {source!r} is not the source of a relation")
        head_id = match[1] if match[2] in (None, "0") else match[2]
        tail_id = row[0] if match[3] in (None, "0") else match[3]
        label = _parse_label(labels[index]) if index < len(labels) else None
        yield RawLink((base_layer, head_id), (base_layer, tail_id), label)


def _get_label_column(layer: Layer) -> int:
    """Return the column of the feature "label" or "value", or else of the first feature."""
    features = layer.features
    return features.get("label") or features.get("value") or min(features.values())


def _split_cell(cell: str) -> list[str]:
    return [] if cell == "_" else STACKED_VALUE.findall(cell)


def _parse_label(value: str) -> str | None:
    return None if value == "*" else _unescape(value)


def _unescape(value: str) -> str:
    return re.sub(r"\\(.)", lambda match: ESCAPES.get(match[1], match[1]), value)

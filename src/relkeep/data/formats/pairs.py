"""Parsers of relkeep's own records, and of the layouts in which an item is one entity pair."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from relkeep.data.evidence import ROLES, locate_mentions
from relkeep.data.formats.containers import Item
from relkeep.data.formats.fields import (
    PTB_BRACKETS,
    Entity,
    ParsedRecords,
    WarningCounts,
    build_details,
    get_entity_span,
    get_label,
    get_text,
    get_tokens,
    parse_inclusive_span,
)
from relkeep.data.record import Document, Link, Record, from_tokens
from relkeep.data.spreadsheets import unescape_formula
from relkeep.errors import InputError
from relkeep.text.offsets import AnnotatedSpan, convert_to_char_offsets
from relkeep.text.spans import Span, is_mention, locate_mention, parse_offset, parse_span

ENTITY_TYPE_KEYS = ("type", "label", "entity_group")  # of relkeep, spaCy and Transformers


def parse_record(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """Parse relkeep's layout: a pair as in OpenNRE, or a text with entities and optional links."""
    text = get_text(item)
    if item.get("entities") is None or item.get("h") or item.get("t"):
        head = _parse_entity(text, item["h"])
        tail = _parse_entity(text, item["t"])
        yield _build_record(text, head, tail, get_label(item))
        return
    entities = [_parse_entity(text, entity) for entity in item["entities"]]
    spans = [span for span, _ in entities]
    links = None
    if item.get("links") is not None:
        links = [_parse_link(link, spans) for link in item["links"]]
    yield Document(text, spans, details=dict(entities), links=links)


def parse_text(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """Parse a text without entities, or a pair if the text has SemEval's tags."""
    text = "" if item["text"] is None else get_text(item)
    if "<e1>" in text and "</e2>" in text:
        yield from parse_semeval(item | {"tagged": text}, warnings)
    elif str(item.get("relation") or "").strip():
        raise InputError("a relation, but no entities; add the keys head and tail, or h and t")
    else:
        yield Document(text, [], needs_ner=True)


def parse_table_row(item: Item, warnings: WarningCounts) -> ParsedRecords:
    if "suggested" in item or "extracted_relation" in item:  # relkeep's own CSV escapes formulas
        item = {key: unescape_formula(cell) for key, cell in item.items()}
    if evidence := _parse_evidence(item):
        yield from _parse_fact(item, evidence)
        return
    if item.keys().isdisjoint({"head", "head_start", "tail", "tail_start"}):
        yield from parse_text(item, warnings)
        return
    text = get_text(item)
    head = _parse_entity_columns(text, item, "head")
    tail = _parse_entity_columns(text, item, "tail")
    yield _build_record(text, head, tail, get_label(item))


def parse_opennre(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """Parse OpenNRE's token layout, in which `pos` counts tokens and the end is exclusive."""
    entities = [item["h"], item["t"]]
    head, tail = (parse_span(entity["pos"]) for entity in entities)
    record = from_tokens(get_tokens(item), head, tail, get_label(item))
    for entity, span in zip(entities, record.entities, strict=True):
        name = entity.get("name")
        if name and not is_mention(record.text, span, str(name)):
            raise InputError(
                f"tokens {entity['pos']} are {record.text[slice(*span)]!r:.60}, not {name!r:.60}; "
                "token offsets count from 0, and the end is exclusive"
            )
    details = [build_details(entity.get("type"), entity.get("id")) for entity in entities]
    yield _attach_details(record, details)


def parse_fewrel(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """Use each entity's first mention. A mention is a list of token indices."""
    entities = [item["h"], item["t"]]
    mention_lists = [
        entity["pos"] if isinstance(entity, dict) else entity[2] for entity in entities
    ]
    if any(len(mentions) > 1 for mentions in mention_lists):
        warnings["rows that list several mentions of an entity, of which the first is used"] += 1
    head, tail = (
        parse_inclusive_span(mentions[0][0], mentions[0][-1]) for mentions in mention_lists
    )
    yield from_tokens(get_tokens(item), head, tail, get_label(item))


def parse_tacred(item: Item, warnings: WarningCounts) -> ParsedRecords:
    tokens = [PTB_BRACKETS.get(token, token) for token in get_tokens(item)]
    head = parse_inclusive_span(item["subj_start"], item["subj_end"])
    tail = parse_inclusive_span(item["obj_start"], item["obj_end"])
    details = [build_details(item.get("subj_type")), build_details(item.get("obj_type"))]
    yield _attach_details(from_tokens(tokens, head, tail, get_label(item)), details)


def parse_semeval(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """The head is always e1. The direction stays in the label, for the model to predict."""
    tagged_text = re.sub(r"(<e[12]>) +| +(</e[12]>)", r"\1\2", get_text(item, "tagged"))
    text = ""
    tag_offsets = {}
    for segment in re.split("(</?e[12]>)", tagged_text):
        if re.fullmatch("</?e[12]>", segment):
            tag_offsets[segment] = len(text)
        else:
            text += segment
    head = (tag_offsets["<e1>"], tag_offsets["</e1>"])
    tail = (tag_offsets["<e2>"], tag_offsets["</e2>"])
    yield Record(text, head, tail, get_label(item))


def _parse_evidence(row: Item) -> list[Item]:
    """Return the evidence if `row` was written by `relkeep extract`, and else an empty list."""
    evidence = row.get("evidence")
    if isinstance(evidence, str) and evidence.startswith('[{"document"'):
        try:
            evidence = json.loads(evidence)
        except ValueError:
            raise InputError("the evidence cell is not valid JSON; restore or clear it") from None
    if not isinstance(evidence, list):
        return []
    return [piece for piece in evidence if isinstance(piece, dict) and "sentence_pos" in piece]


def _parse_fact(row: Item, evidence: list[Item]) -> ParsedRecords:
    """Yield the pair of the best evidence, or of all evidence if the fact was corrected.

    A name stands for the mention that it was extracted from, so `head` and `tail` may be swapped.
    Any other name is searched for in the best sentence. Types are predictions, and so are not read.
    """
    extracted = {key: row.get(f"extracted_{key}") or row.get(key) for key in (*ROLES, "relation")}
    source_roles = {
        role: next((other for other in (role, *ROLES) if row[role] == extracted[other]), None)
        for role in ROLES
    }
    is_corrected = any(row.get(key) != value for key, value in extracted.items())
    if not is_corrected or None in source_roles.values():
        evidence = evidence[:1]
    records = {}
    for piece in evidence:
        text, spans = locate_mentions(piece)
        head, tail = (
            (spans[source], build_details(entity_id=row.get(f"{source}_id")))
            if source
            else _parse_entity(text, str(row[role]))
            for role, source in source_roles.items()
        )
        records[text, head[0], tail[0]] = _build_record(text, head, tail, get_label(row))
    yield from records.values()


def _parse_link(link: Item, spans: list[Span]) -> Link:
    head = get_entity_span(spans, link["h"])
    tail = get_entity_span(spans, link["t"])
    return Link(head, tail, get_label(link))


def _parse_entity(text: str, entity: Any) -> Entity:
    """Parse a mention string, a span, spaCy's [start, end, type], or an object."""
    if isinstance(entity, str):
        return locate_mention(text, None, entity), {}
    if isinstance(entity, list) and len(entity) == 3 and isinstance(entity[2], str):
        return parse_span(entity[:2]), build_details(entity[2])
    if not isinstance(entity, dict):
        return parse_span(entity), {}
    offsets = entity.get("pos")
    if offsets is None and entity.get("start") is not None:
        offsets = [entity["start"], entity["end"]]
    entity_types = [entity[key] for key in ENTITY_TYPE_KEYS if entity.get(key) is not None]
    span = _resolve_span(text, offsets, entity.get("name") or entity.get("text"))
    return span, build_details(entity_types[0] if entity_types else None, entity.get("id"))


def _parse_entity_columns(text: str, row: Item, role: str) -> Entity:
    """Parse the columns of one entity. `role` is "head" or "tail"."""
    details = build_details(row.get(f"{role}_type"), row.get(f"{role}_id"))
    mention = row.get(role)
    if isinstance(mention, list | dict):
        span, nested_details = _parse_entity(text, mention)
        return span, details | nested_details
    start, end, offset = (row.get(f"{role}_{name}") for name in ("start", "end", "offset"))
    offsets = None
    if _has_value(start) or _has_value(end):
        offsets = [start, end]
    elif _has_value(offset):
        offsets = [offset, parse_offset(offset) + len(str(mention or "").strip())]
    return _resolve_span(text, offsets, mention), details


def _has_value(cell: Any) -> bool:
    return cell is not None and bool(str(cell).strip())


def _resolve_span(text: str, offsets: Any, mention: Any) -> Span:
    """Treat `offsets` as characters, unless `mention` shows that they use another convention."""
    if offsets is None:
        return locate_mention(text, None, mention)
    span = parse_span(offsets)
    if not _has_value(mention) or is_mention(text, span, str(mention)):
        return span
    return convert_to_char_offsets(text, [AnnotatedSpan(span, str(mention))])[0]


def _build_record(text: str, head: Entity, tail: Entity, relation: str | None) -> Record:
    return Record(text, head[0], tail[0], relation, details=dict([head, tail]))


def _attach_details(record: Record, details: Iterable[dict[str, Any]]) -> Record:
    return replace(record, details=dict(zip(record.entities, details, strict=True)))

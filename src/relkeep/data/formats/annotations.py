"""Parsers of annotation tools' exports, in which an item is a text with entities and links."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from relkeep.data.formats.containers import Item
from relkeep.data.formats.fields import (
    Entity,
    ParsedRecords,
    WarningCounts,
    build_details,
    get_text,
)
from relkeep.data.record import Document, Link
from relkeep.errors import InputError
from relkeep.text.offsets import AnnotatedSpan, convert_to_char_offsets
from relkeep.text.spans import Span, parse_span

BRAT_ENTITY = re.compile(r"(T\S+)\t(\S+) (\d+ \d+(?: ?; ?\d+ \d+)*)\t(.*)")
BRAT_RELATION = re.compile(r"R\S+\t(\S+) (\S+):(\S+) (\S+):(\S+)")


class RawLink(NamedTuple):
    """A link before validation, which refers to its entities by the format's own identifiers."""

    head_id: Any
    tail_id: Any
    label: str | None


def parse_label_studio(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """Merge a task's annotations, and yield one document for each of its text fields."""
    annotations = item.get("annotations") or item.get("completions") or []
    completed = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    warnings["cancelled annotations skipped"] += len(annotations) - len(completed)
    warnings["tasks without an annotation skipped"] += not annotations

    entities_by_text: dict[str, dict[str, Entity]] = {}
    links: list[RawLink] = []
    for number, annotation in enumerate(completed, 1):
        # Region ids are unique only within one annotation.
        id_suffix = f" of annotation {number}" if number > 1 else ""
        regions = [result for result in annotation["result"] if "start" in result.get("value", {})]
        warnings["annotations without entities skipped"] += not regions
        for text, region_id, entity in _iter_region_entities(item, regions):
            entities_by_text.setdefault(text, {})[f"{region_id}{id_suffix}"] = entity
        links += _iter_label_studio_links(annotation["result"], id_suffix)

    text_by_id = {key: text for text, entities in entities_by_text.items() for key in entities}
    same_text_links = [
        link
        for link in links
        if len({text_by_id[key] for key in (link.head_id, link.tail_id) if key in text_by_id}) < 2
    ]
    warnings["links between two texts of a task skipped"] += len(links) - len(same_text_links)
    for text, entities in entities_by_text.items():
        # A link with an unknown head is included, so that `build_document` reports it.
        text_links = [
            link for link in same_text_links if text_by_id.get(link.head_id, text) == text
        ]
        yield build_document(text, entities, text_links, warnings)


def _iter_region_entities(task: Item, regions: list[Item]) -> Iterator[tuple[str, Any, Entity]]:
    """Yield the text, the id and the entity of each Label Studio region."""
    for field in dict.fromkeys(region.get("to_name") for region in regions):
        text = _get_task_text(task["data"], field)
        field_regions = [region for region in regions if region.get("to_name") == field]
        raw_spans = [_parse_region_span(region["value"]) for region in field_regions]
        spans = convert_to_char_offsets(text, raw_spans)
        for region, span in zip(field_regions, spans, strict=True):
            labels = region["value"].get("labels") or [None]
            yield text, region["id"], (span, build_details(labels[0]))


def _iter_label_studio_links(results: list[Item], id_suffix: str) -> Iterator[RawLink]:
    for result in results:
        if result.get("type") != "relation":
            continue
        forward = (f"{result['from_id']}{id_suffix}", f"{result['to_id']}{id_suffix}")
        backward = forward[::-1]
        pairs_by_direction = {"right": [forward], "left": [backward], "bi": [forward, backward]}
        for head_id, tail_id in pairs_by_direction[result.get("direction") or "right"]:
            for label in result.get("labels") or [None]:
                yield RawLink(head_id, tail_id, label)


def _get_task_text(data: Item, field: str | None) -> str:
    """Return `data[field]`, else `data["text"]`, else the only string: projects choose the key."""
    string_keys = [key for key, value in data.items() if isinstance(value, str)]
    preferred_keys = [key for key in (field, "text") if key in string_keys]
    if not string_keys:
        raise InputError("the task has no text under data")
    if not preferred_keys and len(string_keys) > 1:
        raise InputError(
            f"cannot tell which of {string_keys} under data is the text; name it 'text'"
        )
    text = get_text(data, (preferred_keys or string_keys)[0])
    if re.fullmatch(r"(\w+://|/data/)\S+", text):
        raise InputError("the task contains the text's URL, not the text; export with the text")
    return text


def _parse_region_span(value: Item) -> AnnotatedSpan:
    if "startOffset" in value:
        raise InputError(
            "HTML and paragraph projects are not supported; annotate with the Text tag"
        )
    mention = (value.get("text") or "").strip()
    return AnnotatedSpan(parse_span([value["start"], value["end"]]), mention)


def parse_doccano(item: Item, warnings: WarningCounts) -> ParsedRecords:
    text = get_text(item)
    raw_spans = [
        AnnotatedSpan(parse_span([entity["start_offset"], entity["end_offset"]]))
        for entity in item["entities"]
    ]
    spans = convert_to_char_offsets(text, raw_spans)
    links = [
        RawLink(link["from_id"], link["to_id"], link["type"])
        for link in item.get("relations") or []
    ]
    entities = {
        entity["id"]: (span, build_details(entity.get("label"), entity["id"]))
        for entity, span in zip(item["entities"], spans, strict=True)
    }
    yield build_document(text, entities, links, warnings)


def parse_prodigy(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """Parse an accepted `rel.manual` answer. Entities have no ids, so their spans serve as ids."""
    if item.get("answer", "accept") != "accept":
        warnings["rejected or ignored answers skipped"] += 1
        return

    def get_span(entity: Item) -> Span:
        return parse_span([entity["start"], entity["end"]])

    relations = item.get("relations") or []
    links = [
        RawLink(get_span(link["head_span"]), get_span(link["child_span"]), link["label"])
        for link in relations
    ]
    linked_entities = [link[key] for link in relations for key in ("head_span", "child_span")]
    entities = {
        get_span(entity): (get_span(entity), build_details(entity.get("label")))
        for entity in [*linked_entities, *(item.get("spans") or [])]
    }
    yield build_document(get_text(item), dict(sorted(entities.items())), links, warnings)


def parse_brat(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """Parse the entity (T) and relation (R) lines of brat's standoff format."""
    raw_spans = {}
    details = {}
    links = []
    for line_number, line in enumerate(item["standoff"], 1):
        if match := BRAT_ENTITY.match(line):
            entity_id, entity_type, fragments, mention = match.groups()
            offsets = sorted(map(int, re.findall(r"\d+", fragments)))
            is_discontinuous = ";" in fragments
            raw_spans[entity_id] = AnnotatedSpan(
                (offsets[0], offsets[-1]), None if is_discontinuous else mention.strip()
            )
            details[entity_id] = build_details(entity_type, entity_id)
            warnings["discontinuous entities, read from first fragment to last"] += is_discontinuous
        elif match := BRAT_RELATION.match(line):
            label, _, first_id, second_role, second_id = match.groups()
            if second_role == "Arg1":
                links.append(RawLink(second_id, first_id, label))
            else:
                links.append(RawLink(first_id, second_id, label))
        elif line.startswith(("T", "R")):
            raise InputError(f"line {line_number}: not a brat entity or relation")
        elif line.strip():
            warnings["events, attributes, equivalences and comments skipped"] += 1
    spans = convert_to_char_offsets(item["text"], list(raw_spans.values()))
    entities = {key: (span, details[key]) for key, span in zip(raw_spans, spans, strict=True)}
    entity_links = [link for link in links if "E" not in (link.head_id[0], link.tail_id[0])]
    warnings["relations of events skipped"] += len(links) - len(entity_links)
    yield build_document(item["text"], entities, entity_links, warnings)


def build_document(
    text: str, entities: Mapping[Any, Entity], raw_links: Iterable[RawLink], warnings: WarningCounts
) -> Document:
    """Build an annotated text from entities keyed by id.

    Blank entities, unlabelled links and self-links are skipped and counted in `warnings`.
    """
    blank_ids = {key for key, (span, _) in entities.items() if _is_blank(text, span)}
    warnings["entities that cover no word skipped"] += len(blank_ids)
    links = []
    for head_id, tail_id, label in raw_links:
        for entity_id in (head_id, tail_id):
            if entity_id not in entities:
                raise InputError(f"a relation refers to {entity_id!r}, which is not an entity id")
        head, _ = entities[head_id]
        tail, _ = entities[tail_id]
        if label is None or not str(label).strip():
            warnings["links without a label skipped"] += 1
        elif blank_ids & {head_id, tail_id}:
            warnings["links to an entity that covers no word skipped"] += 1
        elif head == tail:
            warnings["links from an entity to itself skipped"] += 1
        else:
            links.append(Link(head, tail, str(label)))
    warnings["duplicate links skipped"] += len(links) - len(set(links))
    details = dict(entity for key, entity in entities.items() if key not in blank_ids)
    return Document(text, list(details), details=details, links=links, is_exported=True)


def _is_blank(text: str, span: Span) -> bool:
    start, end = span
    return 0 <= start <= end <= len(text) and not text[start:end].strip()

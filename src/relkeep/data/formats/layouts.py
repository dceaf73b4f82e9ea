"""Detection of an item's layout from its keys, and dispatch to that layout's parser."""

import re
from collections.abc import Callable
from typing import Any

from relkeep.data.formats import annotations, corpora, pairs, pubtator, webanno
from relkeep.data.formats.containers import Item
from relkeep.data.formats.fields import ParsedRecords, WarningCounts, get_text
from relkeep.data.formats.keys import ENTITY_COLUMNS, normalize_keys, resolve_keys
from relkeep.data.record import Document
from relkeep.errors import InputError
from relkeep.text.sentences import group_by_sentence, split_sentences
from relkeep.text.spans import Span, has_edge_inside_word

LAYOUTS: dict[str, Callable[[Item, WarningCounts], ParsedRecords]] = {
    "records": pairs.parse_record,
    "text": pairs.parse_text,
    "opennre": pairs.parse_opennre,
    "fewrel": pairs.parse_fewrel,
    "tacred": pairs.parse_tacred,
    "semeval": pairs.parse_semeval,
    "table": pairs.parse_table_row,
    "dygie": corpora.parse_dygie,
    "spert": corpora.parse_spert,
    "docred": corpora.parse_docred,
    "conll04": corpora.parse_conll04,
    "label-studio": annotations.parse_label_studio,
    "doccano": annotations.parse_doccano,
    "prodigy": annotations.parse_prodigy,
    "brat": annotations.parse_brat,
    "pubtator": pubtator.parse_pubtator,
    "webanno": webanno.parse_webanno,
}
MAX_ENTITIES_PER_SENTENCE = 300
# These layouts pass all their other keys through to the output. The rest pass only an id.
CONSUMED_KEYS = {
    "records": {"text", "relation", "h", "t", "entities", "links"},
    "table": {"text", "relation", *ENTITY_COLUMNS},
    "text": {"text", "relation"},
}
ID_KEYS = ("id", "doc_key", "orig_id", "title")
PREDICTION_KEYS = {"h", "t", "score", "candidates", "examples"}
FACT_KEYS = {"head", "relation", "tail", "score", "evidence"}
SPAN_KEYS = {"pos", "start", "start_offset", "name", "text"}  # any of them locates an entity
TAGGED_ENTITY = re.compile(r"<(e[12])>.{1,1000}?</\1>", re.S)


def parse_item(raw_item: Any, layout: str | None, warnings: WarningCounts) -> ParsedRecords:
    """Parse one item as `layout`, which is detected if None. Pass-through keys go to `extra`."""
    if isinstance(raw_item, InputError):
        raise raw_item
    if not isinstance(raw_item, dict):
        raise InputError(f"expected an object, not {raw_item!r:.40}")
    item = normalize_keys(raw_item)
    try:
        layout = layout or detect_layout(item)
        records = list(LAYOUTS[layout](item, warnings))
    except KeyError as error:
        raise InputError(f"{error} is missing from this {layout} item") from None
    except (TypeError, IndexError, AttributeError, UnicodeError) as error:
        raise InputError(f"not a well-formed {layout or 'record'} item ({error})") from None
    if layout in CONSUMED_KEYS:
        extra = _collect_extra_fields(raw_item, layout, warnings)
    else:
        ids = [item[key] for key in ID_KEYS if item.get(key) is not None]
        extra = {"id": ids[0]} if ids else {}
    for record in records:
        record.extra = extra
        _check_entity_count(record.text, record.entities)
        if any(has_edge_inside_word(record.text, span) for span in record.entities):
            message = "rows with an entity that starts or ends inside a word; check the offsets"
            warnings[message] += 1
        yield record


def parse_corpus_item(raw_item: Any, layout: str | None, warnings: WarningCounts) -> ParsedRecords:
    """Parse an item to extract facts from. Without annotations, its other fields are metadata."""
    item = normalize_keys(raw_item) if isinstance(raw_item, dict) else {}
    is_text = "text" in item and layout in (None, *CONSUMED_KEYS) and not _has_annotations(item)
    if is_text:
        text = "" if item["text"] is None else get_text(item)
        extra: Item = {key: item[key] for key in ("id", "format") if key in item}
        yield Document(text, [], extra, needs_ner=True)
    else:
        yield from parse_item(raw_item, layout, warnings)


def is_fact(raw_item: Any) -> bool:
    """Whether the item is a row that `relkeep extract` wrote."""
    return isinstance(raw_item, dict) and raw_item.keys() >= FACT_KEYS


def _has_annotations(item: Item) -> bool:
    text = item["text"]
    if isinstance(text, list) or len(set(TAGGED_ENTITY.findall(str(text)))) == 2:
        return True
    head_keys, tail_keys = ("h", "head", "head_start"), ("t", "tail", "tail_start")
    if all(any(item.get(key) not in (None, "") for key in keys) for keys in (head_keys, tail_keys)):
        return True
    if item.keys() & {"vertexset", "subj_start", "_input_hash"}:
        return True
    return any(
        isinstance(entities := item.get(key), list)
        and any(not isinstance(entity, dict) or entity.keys() & SPAN_KEYS for entity in entities)
        for key in ("entities", "spans")
    )


def _collect_extra_fields(raw_item: Item, layout: str, warnings: WarningCounts) -> Item:
    """Return the fields that `layout` does not consume.

    PREDICTION_KEYS get the prefix "input_", or are dropped if the item is relkeep's own output.
    """
    consumed_keys = CONSUMED_KEYS[layout]
    if "candidates" in raw_item or "suggested" in raw_item or is_fact(raw_item):
        consumed_keys = consumed_keys | PREDICTION_KEYS
    resolved_keys = resolve_keys(tuple(raw_item))
    consumed_raw_keys = {key for name, key in resolved_keys.items() if name in consumed_keys}
    extra = {key: value for key, value in raw_item.items() if key not in consumed_raw_keys}
    for key in sorted(PREDICTION_KEYS & extra.keys()):
        output_key = f"input_{key}"
        while output_key in extra:
            output_key = f"input_{output_key}"
        warnings[f"values of the reserved key {key!r} renamed to {output_key!r}"] += 1
        extra[output_key] = extra.pop(key)
    return extra


def detect_layout(item: Item) -> str:
    """Return the name of the first layout that matches the item's normalized keys."""
    entities = item.get("entities")
    if "text" in item and ("h" in item or ("t" in item and "head" not in item)):
        return "records"
    if "ner" in item and ("sentences" in item or isinstance(item.get("text"), list)):
        return "dygie"
    if "vertexset" in item:
        return "docred"
    if "subj_start" in item:
        return "tacred"
    if "h" in item and ("token" in item or "tokens" in item):
        lists_mentions = isinstance(item["h"], list) or isinstance(item["h"]["pos"][0], list)
        return "fewrel" if lists_mentions else "opennre"
    if "head" in item or "head_start" in item:
        return "table"
    if "data" in item and ("annotations" in item or "completions" in item):
        return "label-studio"
    if entities and isinstance(entities[0], dict) and "start_offset" in entities[0]:
        return "doccano"
    if entities is not None:
        return "spert" if _is_spert(item) else "records"
    if "text" in item and ("spans" in item or "_input_hash" in item or _has_prodigy_links(item)):
        return "prodigy"
    if "annotation_id" in item:
        raise InputError("Label Studio's JSON-MIN export omits relations; export as JSON")
    # A nested list is probably an annotation in an unsupported format, which must not be ignored.
    if "text" in item and not any(map(_is_nested_list, item.values())):
        return "text"
    raise InputError(
        f"no known format has the keys {', '.join(item):.120}; a record has text, h and t"
    )


def _is_spert(item: Item) -> bool:
    """Distinguish SpERT's token offsets from the character offsets of a record with `tokens`."""
    if "tokens" not in item:
        return False
    if "text" not in item:
        return True
    relations = item.get("relations")
    return (
        isinstance(relations, list)
        and all("head" in relation and "tail" in relation for relation in relations)
        and all("start" in entity for entity in item["entities"])
    )


def _has_prodigy_links(item: Item) -> bool:
    if item.get("answer") in ("accept", "reject", "ignore"):
        return True
    relations = item.get("relations")
    return bool(relations and "head_span" in relations[0])


def _is_nested_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)


def _check_entity_count(text: str, entities: list[Span]) -> None:
    if len(entities) <= MAX_ENTITIES_PER_SENTENCE:
        return
    entity_count = max(map(len, group_by_sentence(entities, split_sentences(text, entities))))
    if entity_count > MAX_ENTITIES_PER_SENTENCE:
        raise InputError(
            f"more than {MAX_ENTITIES_PER_SENTENCE} entities in one sentence ({entity_count}); "
            "split the text"
        )

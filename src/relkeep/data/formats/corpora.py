"""Parsers of research corpora, in which an item is a token list with all its entities and links."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, chain, product
from typing import Any

from relkeep.data.formats.annotations import RawLink, build_document
from relkeep.data.formats.containers import Item
from relkeep.data.formats.fields import (
    PTB_BRACKETS,
    ParsedRecords,
    WarningCounts,
    build_details,
    get_entity_span,
    get_tokens,
    parse_inclusive_span,
)
from relkeep.data.record import Document, join_tokens
from relkeep.text.spans import Span, parse_span

CONLL04_ESCAPES = PTB_BRACKETS | {"COMMA": ","}


def parse_dygie(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """Parse a DyGIE++ document or a CrossRE sentence. Token ends are inclusive."""
    if "sentences" in item:
        tokens = list(chain(*item["sentences"] or []))
        entities = list(chain(*item.get("ner") or []))
        relations = list(chain(*item.get("relations") or []))
    else:
        tokens = item["text"]
        entities = item["ner"]
        relations = item.get("relations") or []
    entity_types = {parse_inclusive_span(*entity[:2]): entity[2] for entity in entities}
    links = [
        RawLink(parse_inclusive_span(*link[:2]), parse_inclusive_span(*link[2:4]), link[4])
        for link in relations
    ]
    yield _build_token_document(tokens, entity_types, links, warnings)


def parse_spert(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """Parse a SpERT sentence. Token ends are exclusive; `head` and `tail` index `entities`."""
    entities = item["entities"]
    spans = [parse_span([entity["start"], entity["end"]]) for entity in entities]
    entity_types = {span: entity.get("type") for span, entity in zip(spans, entities, strict=True)}
    links = []
    for link in item.get("relations") or []:
        head = get_entity_span(spans, link["head"])
        tail = get_entity_span(spans, link["tail"])
        links.append(RawLink(head, tail, link["type"]))
    yield _build_token_document(get_tokens(item), entity_types, links, warnings)


def parse_docred(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """Parse a DocRED document, linking the closest pair of mentions of each two related entities.

    Pairs are ranked by sentence distance, then by use of evidence sentences, then token distance.
    """
    sentence_starts = list(accumulate(map(len, item["sents"]), initial=0))

    def get_span(mention: Item) -> Span:
        sentence_start = sentence_starts[mention["sent_id"]]
        start, end = parse_span(mention["pos"])
        return sentence_start + start, sentence_start + end

    def compute_distance(evidence: list[int], pair: tuple[Item, Item]) -> tuple[int, int, int]:
        head, tail = pair
        return (
            abs(head["sent_id"] - tail["sent_id"]),
            len({head["sent_id"], tail["sent_id"]} - set(evidence)),
            abs(get_span(head)[0] - get_span(tail)[0]),
        )

    entities = item["vertexset"]
    links = []
    for link in item.get("labels") or []:
        mention_pairs = product(entities[link["h"]], entities[link["t"]])
        head, tail = min(mention_pairs, key=partial(compute_distance, link.get("evidence") or []))
        links.append(RawLink(get_span(head), get_span(tail), link["r"]))
    entity_types = {get_span(mention): mention.get("type") for mention in chain(*entities)}
    yield _build_token_document(list(chain(*item["sents"])), entity_types, links, warnings)


def parse_conll04(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """Parse token rows of index, word, BIO tag, relations, and each tail's last token index."""
    spans_by_last_token: dict[int, Span] = {}
    types_by_last_token: dict[int, str] = {}
    for index, (_, _, tag, _, _) in enumerate(item["rows"]):
        if tag == "O":
            continue
        start = index
        if tag.startswith("I-") and index - 1 in spans_by_last_token:
            start, _ = spans_by_last_token.pop(index - 1)
        spans_by_last_token[index] = (start, index + 1)
        types_by_last_token[index] = tag[2:]
    links = []
    for index, (*_, relation_cell, tail_cell) in enumerate(item["rows"]):
        labels = re.findall("'(.*?)'", relation_cell)
        tail_indices = map(int, re.findall(r"\d+", tail_cell))
        links += [
            RawLink(spans_by_last_token[index], spans_by_last_token[tail_index], label)
            for label, tail_index in zip(labels, tail_indices, strict=False)
            if label != "N"
        ]
    tokens = [CONLL04_ESCAPES.get(word, word) for _, word, *_ in item["rows"]]
    entity_types = {span: types_by_last_token[last] for last, span in spans_by_last_token.items()}
    yield _build_token_document(tokens, entity_types, links, warnings)


def _build_token_document(
    tokens: Sequence[str],
    entity_types: dict[Span, Any],
    links: list[RawLink],
    warnings: WarningCounts,
) -> Document:
    """Entities are identified by token span. One that only a link mentions has no type."""
    linked_spans = [span for link in links for span in (link.head_id, link.tail_id)]
    token_spans = list(dict.fromkeys([*entity_types, *linked_spans]))
    text, char_spans = join_tokens(tokens, token_spans)
    entities = {
        token_span: (char_span, build_details(entity_types.get(token_span)))
        for token_span, char_span in zip(token_spans, char_spans, strict=True)
    }
    return build_document(text, entities, links, warnings)

"""The reader of PubTator files, in which relations link concept ids rather than mentions."""

import re
from collections.abc import Iterator
from itertools import product

from relkeep.data.formats.annotations import RawLink, build_document
from relkeep.data.formats.containers import Item, LocatedItems
from relkeep.data.formats.fields import Entity, ParsedRecords, WarningCounts, build_details
from relkeep.errors import InputError
from relkeep.text.offsets import AnnotatedSpan, convert_to_char_offsets
from relkeep.text.sentences import find_sentence, split_sentences

TITLE_LINE = re.compile(r"([^\s|]*\d)\|t\|")
PASSAGE_LINE = re.compile(r"[^\s|]+\|[ta]\|(.*)")
ENTITY_LINE = re.compile(r"\S+\t(\d+)\t(\d+)\t([^\t]*)\t([^\t]*)\t?([^\t]*)")
RELATION_LINE = re.compile(r"\S+\t([^\t]+)\t([^\t]+)\t([^\t]+)")
UNKNOWN_CONCEPTS = ("", "-", "-1")


def iter_pubtator_items(lines: Iterator[str]) -> LocatedItems:
    """Yield the lines of each document, which starts with its title."""
    location = ""
    item: Item = {}
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if (title := TITLE_LINE.match(line)) or not item:
            if item:
                yield location, item
            location = f"line {line_number}"
            item = {"id": title[1] if title else None, "lines": []}
        item["lines"].append((line_number, line.rstrip("\r\n")))
    if item:
        yield location, item


def parse_pubtator(item: Item, warnings: WarningCounts) -> ParsedRecords:
    """Link the related concepts' mentions that share a sentence, or else their closest pair."""
    passages, mentions, relations = [], [], []
    for line_number, line in item["lines"]:
        if match := PASSAGE_LINE.match(line):
            passages.append(match[1])
        elif match := ENTITY_LINE.match(line):
            mentions.append(match)
        elif match := RELATION_LINE.match(line):
            relations.append(match.groups())
        else:
            raise InputError(f"line {line_number}: not a PubTator passage, entity or relation")
    text = " ".join(passages)
    raw_spans = [AnnotatedSpan((int(match[1]), int(match[2])), match[3]) for match in mentions]
    spans = convert_to_char_offsets(text, raw_spans)
    entities: dict[tuple[int, int], Entity] = {}
    spans_by_concept: dict[str, list[tuple[int, int]]] = {}
    for span, match in zip(spans, mentions, strict=True):
        concept = None if match[5].strip() in UNKNOWN_CONCEPTS else match[5].strip()
        entities[span] = (span, build_details(match[4], concept))
        for concept_id in {match[5].strip(), *re.split("[|,;]", match[5].strip())}:
            spans_by_concept.setdefault(concept_id, []).append(span)

    sentences = split_sentences(text, spans)
    links = []
    for label, *concepts in relations:
        pairs = list(product(*(spans_by_concept.get(c.strip(), []) for c in concepts)))
        warnings["relations of a concept without a mention skipped"] += not pairs
        local_pairs = [p for p in pairs if len({find_sentence(sentences, s) for s in p}) == 1]
        closest_pairs = sorted(pairs, key=lambda pair: abs(pair[0][0] - pair[1][0]))[:1]
        links += [RawLink(head, tail, label) for head, tail in local_pairs or closest_pairs]
    document = build_document(text, entities, links, warnings)
    document.has_entity_ids = True
    yield document

"""Re-DocRED (Tan et al., 2022): the sentences of its training documents."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

from relkeep.fewshot.span_pair.corpora.sentence import Pair, Sentence, TokenizedText, sort_pair
from relkeep.fewshot.span_pair.corpora.sources import read_json
from relkeep.fewshot.span_pair.corpora.wikidata import read_property_names

COREFERENCE_RELATION = "same as"


def read_redocred() -> Iterator[Sentence]:
    property_names = read_property_names()
    for document in read_json("redocred/train_revised.json"):
        yield from parse_document(document, property_names)


def parse_document(document: dict[str, Any], property_names: dict[str, str]) -> Iterator[Sentence]:
    """A link joins the nearest mentions. If its evidence lies elsewhere, the pair is unknown."""
    labels = _group_labels(document)
    for sentence_index in range(len(document["sents"])):
        sentence, mentions = _mark_mentions(document, sentence_index)
        unlinked: set[Pair] = set()
        for entities in combinations(mentions, 2):
            pairs = list(product(*(mentions[entity] for entity in entities)))
            pair_labels = labels[sort_pair(*entities)]
            if not pair_labels:
                unlinked.update(sort_pair(*pair) for pair in pairs)
            distances = [len(sentence.get_text_between(*pair)) for pair in pairs]
            nearest = dict(zip(entities, pairs[distances.index(min(distances))], strict=True))
            for label in pair_labels:
                if sentence_index in label["evidence"]:
                    relation = property_names[label["r"]]
                    sentence.add_link(nearest[label["h"]], nearest[label["t"]], relation)
        for indices in mentions.values():
            for first, second in combinations(indices, 2):
                if sentence.get_mention(first) != sentence.get_mention(second):
                    sentence.add_link(first, second, COREFERENCE_RELATION)
        sentence.unlinked = [pair for pair in sentence.get_unlabelled_pairs() if pair in unlinked]
        yield sentence


def _group_labels(document: dict[str, Any]) -> dict[tuple[int, int], list[dict[str, Any]]]:
    """Group by entity pair. Missing evidence defaults to the only sentence with both entities."""
    sentence_indices = [
        {mention["sent_id"] for mention in entity} for entity in document["vertexSet"]
    ]
    labels = defaultdict(list)
    for label in document["labels"]:
        shared = sentence_indices[label["h"]] & sentence_indices[label["t"]]
        evidence = label["evidence"] or (shared if len(shared) == 1 else [])
        labels[sort_pair(label["h"], label["t"])].append(label | {"evidence": evidence})
    return labels


def _mark_mentions(
    document: dict[str, Any], sentence_index: int
) -> tuple[Sentence, dict[int, list[int]]]:
    """Return the sentence, and the span indices of each entity in it."""
    tokens = TokenizedText(document["sents"][sentence_index])
    sentence = tokens.create_sentence(is_exhaustive=True)
    span_indices = defaultdict(list)
    for entity, mentions in enumerate(document["vertexSet"]):
        for mention in mentions:
            if mention["sent_id"] == sentence_index:
                span = tokens.get_span(*mention["pos"])
                if span[0] < span[1] and span not in sentence.spans:
                    span_indices[entity].append(sentence.add_span(span, mention["type"]))
    return sentence, span_indices

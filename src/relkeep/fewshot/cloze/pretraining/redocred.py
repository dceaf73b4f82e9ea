"""Re-DocRED's documents (Tan et al., 2022) as sentences with all their entities and links."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

from relkeep.data.downloads import PINS_PATH, fetch_file
from relkeep.fewshot.cloze.pretraining.sentence import Sentence

FILES = ["redocred/dev_revised.json", "redocred/test_revised.json"]
SAME = "same as"


def sentences(inferred: bool) -> Iterator[Sentence]:
    """With `inferred`, a link without evidence counts in the one sentence that has both ends."""
    for name in FILES:
        for document in json.loads(fetch_file(name, PINS_PATH).read_bytes()):
            yield from _of_document(document, inferred)


def _of_document(document: dict[str, Any], inferred: bool) -> Iterator[Sentence]:
    homes = [{mention["sent_id"] for mention in entity} for entity in document["vertexSet"]]
    links = defaultdict(list)
    for link in document["labels"]:
        shared = homes[link["h"]] & homes[link["t"]]
        evidence = link["evidence"] or (shared if inferred and len(shared) == 1 else [])
        links[frozenset((link["h"], link["t"]))].append(link | {"evidence": evidence})

    for number, words in enumerate(document["sents"]):
        marked = {
            tuple(mention["pos"]): (entity, mention["type"])
            for entity, mentions in enumerate(document["vertexSet"])
            for mention in mentions
            if mention["sent_id"] == number and "".join(words[slice(*mention["pos"])]).strip()
        }
        sentence = Sentence(words, list(marked), [kind for _, kind in marked.values()])
        mentions = defaultdict(list)
        for i, (entity, _) in enumerate(marked.values()):
            mentions[entity].append(i)
        for one, other in combinations(mentions, 2):
            ends = {entity: mentions[entity] for entity in (one, other)}
            _label(sentence, ends, links[frozenset(ends)], number)
        for one, other in (pair for each in mentions.values() for pair in combinations(each, 2)):
            if sentence.mention(one) != sentence.mention(other):
                sentence.label(one, other, [SAME])
        if marked:
            yield sentence


def _label(
    sentence: Sentence, ends: dict[int, list[int]], links: list[dict[str, Any]], number: int
) -> None:
    """A link goes to the nearest mentions. If its evidence lies elsewhere, the pair is left out."""
    pairs = list(product(*ends.values()))
    if not links:
        for head, tail in pairs:
            sentence.label(head, tail, [])
    nearest = min(
        pairs, key=lambda pair: abs(sentence.spans[pair[0]][0] - sentence.spans[pair[1]][0])
    )
    mention = dict(zip(ends, nearest, strict=True))
    for link in links:
        if number in link["evidence"]:
            sentence.label(mention[link["h"]], mention[link["t"]], [link["r"]])

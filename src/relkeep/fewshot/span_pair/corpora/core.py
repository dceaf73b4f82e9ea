"""CORE (Borchert et al., 2023): relations between companies."""

from collections.abc import Iterator
from typing import Any

from relkeep.fewshot.span_pair.corpora.sentence import Sentence, TokenizedText
from relkeep.fewshot.span_pair.corpora.sources import read_json


def read_core() -> Iterator[Sentence]:
    for split in ("train", "test"):
        yield from map(parse_row, read_json(f"core/{split}.json"))


def parse_row(row: dict[str, Any]) -> Sentence:
    tokens = TokenizedText(row["context"])
    sentence = tokens.create_sentence()
    head, tail = (
        sentence.add_span(tokens.get_span(row[f"{entity}_start"], row[f"{entity}_end"] + 1))
        for entity in (("e2", "e1") if row["invert_relation"] else ("e1", "e2"))
    )
    if row["relation"] == "undefined":
        sentence.unlinked = sentence.get_unlabelled_pairs()
    else:
        sentence.add_link(head, tail, row["relation"])
    return sentence

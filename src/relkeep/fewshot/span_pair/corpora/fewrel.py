"""FewRel (Han et al., 2018): one Wikidata relation per sentence."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from relkeep.fewshot.span_pair.corpora.sentence import Sentence, TokenizedText
from relkeep.fewshot.span_pair.corpora.sources import read_json
from relkeep.fewshot.span_pair.corpora.wikidata import read_property_names


def read_fewrel() -> Iterator[Sentence]:
    property_names = read_property_names()
    for split in ("train", "val"):
        for property_id, rows in read_json(f"fewrel/{split}_wiki.json").items():
            yield from (parse_row(row, property_names[property_id]) for row in rows)


def parse_row(row: dict[str, Any], relation: str) -> Sentence:
    """Where the head or tail has several mentions, link the nearest two."""
    tokens = TokenizedText(row["tokens"])
    sentence = tokens.create_sentence()
    nearest = min(product(row["h"][2], row["t"][2]), key=lambda pair: abs(pair[0][0] - pair[1][0]))
    head, tail = (
        sentence.add_span(tokens.get_span(indices[0], indices[-1] + 1)) for indices in nearest
    )
    sentence.add_link(head, tail, relation)
    return sentence

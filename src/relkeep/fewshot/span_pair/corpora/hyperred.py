"""HyperRED (Chia et al., 2022): Wikidata relations with qualifiers."""

import random
from collections import Counter
from collections.abc import Iterator
from typing import Any

from relkeep.fewshot.span_pair.corpora.sentence import Sentence, TokenizedText
from relkeep.fewshot.span_pair.corpora.sources import read_json_lines

MAX_TRAINING_ROWS_PER_RELATION = 700
# As qualifiers of the tail, these do not mean what the relations of the same name mean.
RENAMED_QUALIFIERS = {"replaces": "previous holder", "position held": "position in organization"}


def read_hyperred(rng: random.Random) -> Iterator[Sentence]:
    training_rows = read_json_lines("hyperred/train.json")
    rng.shuffle(training_rows)
    row_counts: Counter[str] = Counter()
    for row in training_rows:
        relations = {statement[4] for statement in row["relations"][0]}
        if any(row_counts[relation] < MAX_TRAINING_ROWS_PER_RELATION for relation in relations):
            row_counts.update(relations)
            yield parse_row(row)
    for split in ("dev", "test"):
        yield from map(parse_row, read_json_lines(f"hyperred/{split}.json"))


def parse_row(row: dict[str, Any]) -> Sentence:
    """A qualifier becomes a link from the statement's tail to the qualifier's value."""
    tokens = TokenizedText(row["sentences"][0])
    sentence = tokens.create_sentence()

    def add_entity(first_token: int, last_token: int) -> int:
        return sentence.add_span(tokens.get_span(first_token, last_token + 1))

    for *offsets, relation, qualifiers in row["relations"][0]:
        head = add_entity(*offsets[:2])
        tail = add_entity(*offsets[2:])
        sentence.add_link(head, tail, relation.removeprefix("[r]"))
        for first_token, last_token, qualifier in qualifiers:
            name = qualifier.removeprefix("[k]")
            value = add_entity(first_token, last_token)
            sentence.add_link(tail, value, RENAMED_QUALIFIERS.get(name, name))
    return sentence

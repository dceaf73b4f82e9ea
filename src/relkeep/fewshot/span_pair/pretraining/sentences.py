"""The tokenized sentences of a pretraining corpus."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Self

import polars as pl

from relkeep.encoders.tokens import Tokenizer
from relkeep.fewshot.span_pair.words import build_description_pair, tokenize_words
from relkeep.stage import stage
from relkeep.tables import Table

EntityPair = tuple[int, int]  # indices of a sentence's spans
SPAN_LIST = pl.List(pl.List(pl.Int16))


@dataclass(slots=True)
class Sentence:
    """Spans count tokens. `labels` has ordered pairs, and the lists have unordered ones."""

    tokens: list[int]
    spans: list[list[int]]
    types: list[str | None] = field(default_factory=list)
    words: list[list[int]] = field(default_factory=list)  # only if all entities are marked
    labels: dict[EntityPair, set[str]] = field(default_factory=dict)
    unlinked: list[EntityPair] = field(default_factory=list)
    distractors: list[EntityPair] = field(default_factory=list)
    unasserted: list[EntityPair] = field(default_factory=list)

    @classmethod
    def from_row(cls, row: dict[str, Any], symmetric: set[str]) -> Self:
        labels: dict[EntityPair, set[str]] = defaultdict(set)
        for link in row["links"]:
            labels[link["head"], link["tail"]].add(link["relation"])
            if link["relation"] in symmetric:
                labels[link["tail"], link["head"]].add(link["relation"])
        pair_lists = (
            [(first, second) for first, second in row[column]]
            for column in ("unlinked", "distractors", "unasserted")
        )
        return cls(
            row["tokens"], row["spans"], row["types"], row["words"], dict(labels), *pair_lists
        )

    def get_linked_pairs(self) -> list[EntityPair]:
        return sorted({(min(pair), max(pair)) for pair in self.labels})

    def get_mention(self, index: int) -> tuple[int, ...]:
        return tuple(self.tokens[slice(*self.spans[index])])

    def join(self, other: Self, conjunction: list[int]) -> "Sentence":
        """Return both as one sentence, in which no entity of the first links to the second."""
        opening_length = max(len(self.tokens) - 1, *(end for _, end in self.spans))
        opening = self.tokens[:opening_length] + conjunction
        shift = len(self.spans)
        joined = Sentence(
            opening + other.tokens,
            self.spans + [[edge + len(opening) for edge in span] for span in other.spans],
            labels=self.labels
            | {(head + shift, tail + shift): names for (head, tail), names in other.labels.items()},
        )
        firsts = self.get_linked_pairs()[0]
        seconds = [index + shift for index in other.get_linked_pairs()[0]]
        if set(map(joined.get_mention, firsts)).isdisjoint(map(joined.get_mention, seconds)):
            joined.unlinked = [(first, second) for first in firsts for second in seconds]
        return joined


@stage("encode", writes="tokenized")
def tokenize_sentences(sentences: Table, tokenizer: Tokenizer) -> Table:
    """Replace `text` by `tokens`, count `spans` in tokens, and add the `words` where needed."""
    tokens, spans, words = [], [], []
    for batch in sentences.iter_slices(4096):
        tokenized = tokenize_words(batch["text"].to_list(), tokenizer)
        for sentence, (entities, is_exhaustive) in zip(
            tokenized, batch["spans", "is_exhaustive"].iter_rows(), strict=True
        ):
            tokens.append(sentence.tokens)
            spans.append(sentence.to_token_spans(entities).tolist())
            words.append(sentence.token_spans.tolist() if is_exhaustive else [])
    return sentences.drop("text").with_columns(
        tokens=pl.Series(tokens, dtype=pl.List(pl.Int32)),
        spans=pl.Series(spans, dtype=SPAN_LIST),
        words=pl.Series(words, dtype=SPAN_LIST),
    )


def tokenize_description(name: str, description: str, tokenizer: Tokenizer) -> Sentence:
    text, *spans = build_description_pair(name, description)
    [words] = tokenize_words([text], tokenizer)
    return Sentence(words.tokens, words.to_token_spans(spans).tolist())

"""A batch of sentences with the pairs and candidate spans that one step encodes."""

from typing import NamedTuple

import numpy as np

from relkeep.fewshot.span_pair.pretraining.sentences import EntityPair, Sentence
from relkeep.fewshot.span_pair.words import list_word_ranges
from relkeep.tables import Array

UNKNOWN = -1  # a target that takes no part in its loss
NOT_AN_ENTITY = 0  # the type of a span; entity types count from 1


class EncoderBatch(NamedTuple):
    sentences: list[list[int]]
    pairs: Array  # [unordered pair, 5], as the encoder takes them
    pair_targets: Array  # [unordered pair, 2]: is linked, is asserted
    spans: Array  # [span, 3], as the encoder takes them
    span_types: Array  # [span]
    span_targets: Array  # [span, 2]: is a mention, is a named entity


class BatchBuilder:
    def __init__(self) -> None:
        self.sentences: list[list[int]] = []
        self.pairs: list[list[int]] = []
        self.pair_targets: list[tuple[int, int]] = []
        self.pair_labels: list[set[str]] = []  # of each ordered pair
        self.spans: list[Array] = []
        self.span_types: list[Array] = []
        self.is_named: list[Array] = []
        self.span_count = 0
        self.type_ids: dict[str | None, int] = {}

    def add_sentence(self, sentence: Sentence, pairs: list[EntityPair]) -> range:
        """Returns the indices of the ordered pairs. Each pair's reverse is `index ^ 1`."""
        first_pair = len(self.pair_labels)
        unlinked, unasserted = set(sentence.unlinked), set(sentence.unasserted)
        for head, tail in pairs:
            labels = [sentence.labels.get(pair, set()) for pair in ((head, tail), (tail, head))]
            self.pairs.append([len(self.sentences), *sentence.spans[head], *sentence.spans[tail]])
            self.pair_labels += labels
            if any(labels) or (head, tail) in unasserted:
                self.pair_targets.append((1, int(any(labels))))
            else:
                self.pair_targets.append((0 if (head, tail) in unlinked else UNKNOWN, UNKNOWN))
        self.sentences.append(sentence.tokens)
        return range(first_pair, len(self.pair_labels))

    def add_spans(self, sentence: Sentence, *, is_named: bool) -> range:
        """Add the candidate spans of the latest sentence, and return their indices."""
        words = np.array(sentence.words)
        first, last = list_word_ranges(len(words))
        starts, ends = words[first, 0], words[last, 1]
        types = np.full(len(first), NOT_AN_ENTITY)
        for (start, end), entity_type in zip(sentence.spans, sentence.types, strict=True):
            type_id = self.type_ids.setdefault(entity_type, len(self.type_ids) + 1)
            types[(starts == start) & (ends == end)] = type_id
        sentence_indices = np.full(len(first), len(self.sentences) - 1)
        self.spans.append(np.column_stack([sentence_indices, starts, ends]))
        self.span_types.append(types)
        self.is_named.append(np.full(len(first), is_named))
        self.span_count += len(first)
        return range(self.span_count - len(first), self.span_count)

    def build(self) -> EncoderBatch:
        span_types = np.concatenate(self.span_types)
        is_mention = span_types != NOT_AN_ENTITY
        is_named_entity = np.where(np.concatenate(self.is_named), is_mention, UNKNOWN)
        return EncoderBatch(
            self.sentences,
            np.array(self.pairs),
            np.array(self.pair_targets, np.float32),
            np.concatenate(self.spans),
            span_types,
            np.column_stack([is_mention, is_named_entity]).astype(np.float32),
        )

"""Few-shot entity recognition: logistic word tagging, decoded to spans by dynamic programming."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from relkeep.data.record import MAX_MENTION, SPAN_DTYPE
from relkeep.errors import InputError
from relkeep.fewshot.calibration import Calibration
from relkeep.fewshot.example_store import ExampleStore
from relkeep.fewshot.logistic import fit_logistic_with_offset
from relkeep.stage import Bundle, stage
from relkeep.tables import Array, Table, to_matrix
from relkeep.utils.blas import limit_blas_threads

MAX_ENTITY_WORDS = 14


class EntityTagger(Bundle):
    """One logistic regression per `group` of word examples, with the adapter's logits as offset.

    A span takes its best score over the groups, so the non-entities of one annotation scheme do
    not suppress the entity types of another.
    """

    def __init__(self, store: ExampleStore, calibration: Calibration) -> None:
        words = store.words
        if words.is_empty():
            raise InputError(
                "this model has learnt no entities; pass a token classifier, as in "
                "--entities dslim/bert-base-NER"
            )
        self.parameters = calibration.tagger
        self.center = to_matrix(words, "vector").mean(0)
        self.coefficients = np.stack([self._fit(group) for group in words.partition_by("group")])
        entity_words = words.filter(pl.col("marks").arr.last())
        self.entity_types = entity_words["type"].to_list() if entity_words["type"].count() else []
        self.entity_inputs = self.build_inputs(entity_words)

    def build_inputs(self, words: Table) -> Array:
        """Center and L2-normalize the word vectors, and append the intercept feature."""
        vectors = to_matrix(words, "vector") - self.center
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        intercept = np.full(len(words), self.parameters.intercept_scale, np.float32)
        return np.column_stack([vectors, intercept])

    def compute_offsets(self, words: Table) -> Array:
        return self.parameters.prior_weight * to_matrix(words, "prior")

    def _fit(self, words: Table) -> Array:
        return fit_logistic_with_offset(
            self.build_inputs(words),
            to_matrix(words, "marks"),
            self.compute_offsets(words),
            to_matrix(words, "weight")[:, None],
            self.parameters.l2_penalty,
        )


@stage("classify", writes="entities")
@limit_blas_threads()
def find_entities(tagger: EntityTagger, rows: Table) -> Table:
    """Decode the words of some sentences to entities: the sentence `text`, `span` and `type`.

    The type is that of the nearest example word, or the adapter's if no example has a type.
    """
    inputs = tagger.build_inputs(rows)
    logits = tagger.compute_offsets(rows) + inputs @ tagger.coefficients  # [group, word, tag]
    word_spans = rows["span"].to_numpy()
    adapter_types = rows["kind"].to_list()
    entities = []
    offset = 0
    for word_count, text in rows["text"].rle().struct.unnest().rows():
        sentence_logits = logits[:, offset : offset + word_count]
        for start, end in decode_spans(sentence_logits, tagger.parameters.span_bonus):
            first, last = offset + start, offset + end - 1
            entity_type = adapter_types[last]
            if tagger.entity_types:
                similarities = tagger.entity_inputs @ inputs[first : last + 1].mean(0)
                entity_type = tagger.entity_types[similarities.argmax()]
            span = word_spans[first, 0].item(), word_spans[last, 1].item()
            if span[1] - span[0] <= MAX_MENTION:
                entities.append((text, span, entity_type))
        offset += word_count
    schema = pl.Schema({"text": pl.String(), "span": SPAN_DTYPE, "type": pl.String()})
    return pl.DataFrame(entities, schema, orient="row")


def decode_spans(logits: Array, span_bonus: float) -> Iterator[tuple[int, int]]:
    """Return the non-overlapping word spans with the highest total score (semi-Markov Viterbi).

    `logits` is [group, word, tag], with the tags start, end and inside. A span's score is
    `span_bonus` plus its start, end and inside logits, maximised over the groups.
    """
    start_logits, end_logits, inside_logits = logits.transpose(2, 0, 1)
    cumulative_inside = inside_logits.cumsum(1)
    start_scores = span_bonus + start_logits + inside_logits - cumulative_inside
    end_scores = end_logits + cumulative_inside
    word_count = start_logits.shape[1]
    best_scores = np.zeros(word_count + 1)  # over each prefix of the sentence
    start_by_end = {}
    for end in range(1, word_count + 1):
        min_start = max(0, end - MAX_ENTITY_WORDS)
        span_scores = (start_scores[:, min_start:end] + end_scores[:, end - 1 : end]).max(0)
        totals = best_scores[min_start:end] + span_scores
        best_scores[end] = max(best_scores[end - 1], totals.max())
        if best_scores[end] > best_scores[end - 1]:
            start_by_end[end] = min_start + int(totals.argmax())

    spans: list[tuple[int, int]] = []
    end = word_count
    while end:
        if end in start_by_end:
            spans.append((start_by_end[end], end))
        end = start_by_end.get(end, end - 1)
    return reversed(spans)

"""The pairs that a model scores: explicit pairs, and all ordered pairs within each sentence."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from relkeep.data.record import (
    PAIR_COLUMNS,
    TYPE_COLUMNS,
    Document,
    Record,
    to_table,
    to_type_table,
)
from relkeep.data.schemas import CANDIDATE_SCHEMA, PAIR_CONTEXT_SCHEMA, cast_to_schema
from relkeep.tables import Array, Table
from relkeep.text.sentences import find_sentence, group_by_sentence, split_sentences
from relkeep.text.spans import Span

MAX_CONTEXT_CHARS = 2048  # on each side of an entity; exceeds every encoder's maximum length


class CandidatePair(NamedTuple):
    """An explicit pair, as one record, or two entities of a sentence, as a record per order."""

    records: tuple[Record, ...]  # with the offsets of the input text
    cropped_records: tuple[Record, ...]  # the model's input
    entity_count: int | None  # entities in the sentence; None for an explicit pair


class PairContext(NamedTuple):
    """A row of PAIR_CONTEXT_SCHEMA."""

    pair_id: int | None
    reverse_id: int | None
    sentence_id: int | None
    is_candidate: bool
    entity_count: int | None
    location: str


class OrderedPair(NamedTuple):
    record: Record
    cropped_record: Record
    context: PairContext


def iter_candidate_pairs(
    item: Record | Document, by_sentence: bool = True
) -> Iterator[list[CandidatePair]]:
    """Yield the pairs of each sentence. Without `by_sentence`, the whole text is one sentence."""
    sentences = split_sentences(item.text, item.entities) if by_sentence else [(0, len(item.text))]

    def build_pair(records: tuple[Record, ...], entity_count: int | None) -> CandidatePair:
        cropped = tuple(crop_to_sentence(r, sentences) for r in records) if by_sentence else records
        return CandidatePair(records, cropped, entity_count)

    if isinstance(item, Record):
        yield [build_pair((item,), None)]
    else:
        for entities in group_by_sentence(item.entities, sentences):
            yield [build_pair(both, len(entities)) for both in iter_ordered_pairs(item, entities)]


def assign_pair_ids(
    sentences: Iterable[Sequence[CandidatePair]], first_id: int = 0
) -> list[OrderedPair]:
    """Number the ordered pairs from `first_id`. A sentence takes the id of its first pair."""
    pairs: list[OrderedPair] = []
    for sentence in sentences:
        sentence_id = first_id + len(pairs)
        for records, cropped_records, entity_count in sentence:
            pair_ids = [first_id + len(pairs) + offset for offset in range(len(records))]
            is_candidate = entity_count is not None
            for record, cropped_record, pair_id, reverse_id in zip(
                records, cropped_records, pair_ids, reversed(pair_ids), strict=True
            ):
                context = PairContext(
                    pair_id,
                    reverse_id if is_candidate else None,
                    sentence_id if is_candidate else None,
                    is_candidate,
                    entity_count,
                    record.location,
                )
                pairs.append(OrderedPair(record, cropped_record, context))
    return pairs


def to_candidate_table(pairs: Sequence[OrderedPair]) -> Table:
    """Return a table of CANDIDATE_SCHEMA."""
    records = [pair.cropped_record for pair in pairs]
    contexts = pl.DataFrame([pair.context for pair in pairs], PAIR_CONTEXT_SCHEMA, orient="row")
    return to_table(records)[PAIR_COLUMNS].hstack(to_type_table(records)).hstack(contexts)


def to_explicit_pairs(table: Table, first_id: int = 0) -> Table:
    """Convert any table of pairs to CANDIDATE_SCHEMA, as independent explicit pairs."""
    content = cast_to_schema(table, CANDIDATE_SCHEMA)[*PAIR_COLUMNS, *TYPE_COLUMNS, "place"]
    content = content.with_columns(pair_id=first_id + pl.int_range(pl.len()), is_candidate=False)
    return cast_to_schema(content, CANDIDATE_SCHEMA)


def add_reverse_pairs(pairs: Table) -> Table:
    """Append the reverse of each pair that has none in `pairs`, and link the two by id."""
    first_id = (pairs.select(pl.max("pair_id")).item() or 0) + 1
    lacks_reverse = pl.col("reverse_id").is_null()
    originals = pairs.filter(lacks_reverse)
    swapped = originals.with_columns(
        head="tail", tail="head", head_type="tail_type", tail_type="head_type"
    )
    reverses = to_explicit_pairs(swapped, first_id).with_columns(reverse_id=originals["pair_id"])
    new_ids = first_id + lacks_reverse.cum_sum().cast(pl.Int64) - 1
    return pl.concat([pairs.with_columns(pl.col("reverse_id").fill_null(new_ids)), reverses])


def get_pair_indices(pairs: Table, pair_ids: pl.Series) -> Array:
    """Return the row index in `pairs` of each of `pair_ids`."""
    ids = pairs["pair_id"].to_numpy()
    order = np.argsort(ids)
    return order[np.searchsorted(ids, pair_ids.to_numpy(), sorter=order)]


def get_reverse_indices(pairs: Table) -> Array:
    """Return the row index of each pair's reverse, or its own index if `reverse_id` is null."""
    indices = np.arange(len(pairs))
    has_reverse = pairs["reverse_id"].is_not_null().to_numpy()
    indices[has_reverse] = get_pair_indices(pairs, pairs["reverse_id"].drop_nulls())
    return indices


def crop_to_sentence(record: Record, sentences: Sequence[Span] | None = None) -> Record:
    """Reduce the text to the sentence of each entity, and shift the offsets to match."""
    sentences = sentences or split_sentences(record.text, record.entities)
    segments: list[Span] = []
    for span in sorted(record.entities):
        sentence_start, sentence_end = find_sentence(sentences, span)
        start = max(sentence_start, span[0] - MAX_CONTEXT_CHARS)
        end = min(sentence_end, span[1] + MAX_CONTEXT_CHARS)
        if segments and start < segments[-1][1]:
            segments[-1] = (segments[-1][0], max(end, segments[-1][1]))
        else:
            segments.append((start, end))

    text = ""
    shifted_spans: dict[Span, Span] = {}
    for segment_start, segment_end in segments:
        spans = [span for span in record.entities if segment_start <= span[0] < segment_end]
        segment = record.text[segment_start:segment_end]
        # Strip surrounding whitespace, except where an entity includes it.
        start = min(segment_end - len(segment.lstrip()), *(span[0] for span in spans))
        end = max(segment_start + len(segment.rstrip()), *(span[1] for span in spans))
        if text:
            text += " "
        shift = len(text) - start
        shifted_spans |= {span: (span[0] + shift, span[1] + shift) for span in spans}
        text += record.text[start:end]
    details = {
        new: record.details[old] for old, new in shifted_spans.items() if old in record.details
    }
    head, tail = shifted_spans[record.head], shifted_spans[record.tail]
    return Record(text, head, tail, record.relation, record.extra, details)


def iter_ordered_pairs(document: Document, entities: list[Span]) -> Iterator[tuple[Record, Record]]:
    for first, second in combinations(entities, 2):
        yield document.make_record(first, second), document.make_record(second, first)

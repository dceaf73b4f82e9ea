"""Reads labelled files into tables of positive and negative pairs."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from relkeep.data.candidates import (
    OrderedPair,
    PairContext,
    assign_pair_ids,
    crop_to_sentence,
    iter_candidate_pairs,
    to_candidate_table,
)
from relkeep.data.read import Records, get_source_name, iter_located_records
from relkeep.data.record import NO_RELATION, PAIR_COLUMNS, Document, Record
from relkeep.data.schemas import CANDIDATE_SCHEMA, GOLD_LINK_SCHEMA, LABELLED_SCHEMA
from relkeep.errors import InputError
from relkeep.tables import Table
from relkeep.text.sentences import split_sentences
from relkeep.utils.hashing import hash_strings

log = logging.getLogger("relkeep")

MAX_ROWS = 1_000_000  # per task or test set
LABELLED_COLUMNS = [*PAIR_COLUMNS, "relation"]


class LabelledDataset(NamedTuple):
    """Two tables of LABELLED_SCHEMA."""

    records: Table
    # Pairs that hold no relation of their file except those in `records`: every candidate of an
    # annotated text, with a null `relation`, and every pair labelled NO_RELATION.
    negative_pairs: Table

    def get_candidate_pairs(self) -> tuple[Table, Table]:
        """Return the candidates (CANDIDATE_SCHEMA) and their links (GOLD_LINK_SCHEMA)."""
        candidates = self.negative_pairs.filter(pl.col("relation").is_null())
        links = self.records.filter("is_candidate")
        return candidates[CANDIDATE_SCHEMA.names()], links[GOLD_LINK_SCHEMA.names()]


@dataclass(frozen=True)
class ReadOptions:
    known: Iterable[str] = ()  # a label may not differ from one of these only in case or separators
    partial: bool = False  # the annotation is not exhaustive: unlinked pairs are not negatives
    by_sentence: bool = True  # crop each pair's text to its sentence


def read_labelled(*sources: Records, known: Iterable[str] = ()) -> Table:
    """Read only the pairs that have a relation, as LABELLED_COLUMNS."""
    dataset = read_labelled_dataset(sources, ReadOptions(known, partial=True))
    return dataset.records[LABELLED_COLUMNS]


def read_labelled_dataset(sources: Iterable[Records], options: ReadOptions) -> LabelledDataset:
    spellings = {normalize_label(name): name for name in options.known}
    datasets = [_build_dataset("", [], [])]
    row_count = 0
    for source in sources:
        name = get_source_name(source)
        positives: list[OrderedPair] = []
        negatives: list[OrderedPair] = []
        skipped_text_count = 0
        for location, item in iter_located_records(source):
            origin = f"{name}, {location}"
            if isinstance(item, Document) and item.needs_ner:
                raise InputError(f"{origin}: a text alone, without head and tail or links")
            labelled, candidates = _extract_pairs(item, location, options, first_id=row_count)
            skipped_text_count += not labelled and not candidates
            for pair in labelled:
                check_label(pair.record.relation, spellings, origin)
                (negatives if pair.record.relation == NO_RELATION else positives).append(pair)
            negatives += candidates
            row_count += len(labelled) + len(candidates)
            if row_count > MAX_ROWS:
                raise InputError(f"{origin}: more than {MAX_ROWS:,} pairs; split the task")
        if not positives and not any(pair.record.relation for pair in negatives):
            hint = ", only texts with entities; were the relations exported?"
            has_texts = skipped_text_count or negatives
            raise InputError(f"{name}: no labelled pairs{hint if has_texts else ''}")
        if skipped_text_count and (options.partial or not negatives):
            log.warning("%s: texts without a relation passed over: %d", name, skipped_text_count)
        datasets.append(_build_dataset(Path(name).name, positives, negatives))
    return LabelledDataset(
        pl.concat(dataset.records for dataset in datasets),
        pl.concat(dataset.negative_pairs for dataset in datasets),
    )


def normalize_label(label: str) -> str:
    return label.casefold().replace("_", " ")


def _extract_pairs(
    item: Record | Document, location: str, options: ReadOptions, first_id: int
) -> tuple[list[OrderedPair], list[OrderedPair]]:
    """Return the item's labelled pairs, and its candidates if it is exhaustively annotated."""
    is_document = isinstance(item, Document)
    candidates = []
    if isinstance(item, Document) and item.links is not None and not options.partial:
        candidates = [
            pair._replace(context=pair.context._replace(location=location))
            for pair in assign_pair_ids(iter_candidate_pairs(item, options.by_sentence), first_id)
        ]
    contexts = {(pair.record.head, pair.record.tail): pair.context for pair in candidates}
    default_context = PairContext(None, None, None, is_document, None, location)

    records = item.get_linked_records() if isinstance(item, Document) else [item]
    cropped_records = records
    if options.by_sentence:
        sentences = split_sentences(item.text, item.entities)
        cropped_records = [crop_to_sentence(record, sentences) for record in records]
    labelled = [
        OrderedPair(record, cropped, contexts.get((record.head, record.tail), default_context))
        for record, cropped in zip(records, cropped_records, strict=True)
    ]
    return labelled, candidates


def _build_dataset(
    file_name: str, positives: list[OrderedPair], negatives: list[OrderedPair]
) -> LabelledDataset:
    tables = []
    for pairs in (positives, negatives):
        ids = [pair.record.extra.get("id") for pair in pairs]
        table = to_candidate_table(pairs).with_columns(
            relation=pl.Series([pair.record.relation for pair in pairs], dtype=pl.String),
            file=pl.lit(file_name),
            id=pl.Series([None if value is None else str(value) for value in ids], dtype=pl.String),
        )
        tables.append(table)
    row_hashes = {
        hash_strings(str(row)) for table in tables for row in table[LABELLED_COLUMNS].rows()
    }
    source_hash = pl.lit(hash_strings(*sorted(row_hashes)))
    return LabelledDataset(
        *(table.with_columns(batch=source_hash)[LABELLED_SCHEMA.names()] for table in tables)
    )


def check_label(label: str | None, spellings: dict[str, str], origin: str) -> None:
    """Reject a missing label, or a second spelling of one. Adds `label` to `spellings`."""
    if label is None:
        raise InputError(
            f"{origin}: the pair has no relation label; write {NO_RELATION} if it holds none"
        )
    if (other := spellings.setdefault(normalize_label(label), label)) != label:
        raise InputError(f"{origin}: is {label!r} the same as {other!r}? Spell it one way")

"""Reads the corpus, dropping its labels and every held-out sentence."""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from relkeep.data.downloads import resolve_data_path
from relkeep.data.read import read_records
from relkeep.data.record import PAIR_COLUMNS, Record, to_table
from relkeep.errors import InputError
from relkeep.methods.matching.corpus.batches import ROWS_PER_BATCH, BatchedTable
from relkeep.stage import stage
from relkeep.tables import Table


def _normalize_text(text: pl.Expr) -> pl.Expr:
    """Lowercase and remove whitespace, so that casing and tokenisation do not affect matching."""
    return text.str.to_lowercase().str.replace_all(r"\s", "")


def add_match_keys(records: Table) -> Table:
    """Add the normalised text and mentions as `sentence`, `head_key` and `tail_key`."""

    def get_mention(role: str) -> pl.Expr:
        start, end = pl.col(role).arr.first(), pl.col(role).arr.last()
        return pl.col("text").str.slice(start, end - start)

    return records.with_columns(
        sentence=_normalize_text(pl.col("text")),
        head_key=_normalize_text(get_mention("head")),
        tail_key=_normalize_text(get_mention("tail")),
    )


@stage("split", writes="corpus_rows", optional=True)
def read_corpus(corpus: Path, held_out: Table | None) -> BatchedTable:
    if held_out is not None:
        held_out = held_out.select(sentence=_normalize_text(pl.col("text")))
    items = read_records(resolve_data_path(str(corpus)))
    records = (item for item in items if isinstance(item, Record))
    head, tail = pl.col("head").arr, pl.col("tail").arr
    are_spans_disjoint = (head.last() <= tail.first()) | (tail.last() <= head.first())

    def iter_batches() -> Iterator[Table]:
        input_count = output_count = 0
        while len(batch := to_table(islice(records, ROWS_PER_BATCH))):
            input_count += len(batch)
            batch = add_match_keys(batch[PAIR_COLUMNS])
            batch = batch.filter(are_spans_disjoint, pl.col("head_key") != pl.col("tail_key"))
            if held_out is not None:
                batch = batch.join(held_out, on="sentence", how="anti", maintain_order="left")
            output_count += len(batch)
            if len(batch):
                yield batch
        if not output_count:
            raise InputError(
                f"{corpus}: none of the corpus's {input_count} entity pairs is usable for "
                "augmentation; a pair needs distinct, non-overlapping entities and a sentence "
                "that is not in the test or development data"
            )
        print(  # workflow jobs suppress the logger's warnings
            f"note: {corpus}: using {output_count} of {input_count} rows; the others have a test "
            "or development sentence, or overlapping or identical entities",
            file=sys.stderr,
        )

    return BatchedTable.from_tables(iter_batches())

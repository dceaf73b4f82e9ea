"""Measures the time and peak memory of corpus retrieval at two sizes, on random vectors."""

import resource
import time
from collections.abc import Iterator

import numpy as np
import polars as pl
from memory import get_peak_megabytes

from relkeep.data.record import Record, to_table
from relkeep.methods.matching.corpus.batches import ROWS_PER_BATCH, BatchedTable
from relkeep.methods.matching.corpus.retrieval import RetrievalSettings, retrieve
from relkeep.methods.matching.corpus.text import add_match_keys
from relkeep.tables import Table

VECTOR_SIZE = 1536  # two marker states of BERT-base
QUERY_COUNT = 50


def iter_random_batches(row_count: int) -> Iterator[Table]:
    rng = np.random.default_rng(row_count)
    for start in range(0, row_count, ROWS_PER_BATCH):
        rows = range(start, min(start + ROWS_PER_BATCH, row_count))
        records = (
            Record(f"{i % 997:03} and {i % 991:03} in row {i}", (0, 3), (8, 11)) for i in rows
        )
        vectors = rng.random((len(rows), VECTOR_SIZE), np.float32) - 0.5
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        yield add_match_keys(to_table(records)).with_columns(vector=vectors.astype(np.float16))


def main() -> None:
    queries = next(iter_random_batches(QUERY_COUNT)).with_columns(relation=pl.lit("any"))
    for row_count in (100_000, 1_000_000):
        corpus = BatchedTable.from_tables(iter_random_batches(row_count))
        start_time = time.perf_counter()
        retrieved = retrieve(queries, corpus, RetrievalSettings())
        seconds = time.perf_counter() - start_time
        file_megabytes = corpus.path.stat().st_size / 2**20
        peak_megabytes = get_peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))
        print(
            f"{row_count:>9,} rows, {file_megabytes:.0f} MB: retrieved {len(retrieved)} in "
            f"{seconds:.1f} s; peak {peak_megabytes:.0f} MB"
        )


if __name__ == "__main__":
    main()

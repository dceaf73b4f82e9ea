"""Retrieves corpus sentences for a task's rows, by entity matching or else similarity search."""

import numpy as np
import polars as pl
from pydantic import Field, PositiveInt

from relkeep.data.record import PAIR_COLUMNS
from relkeep.methods.matching.corpus.batches import BatchedTable
from relkeep.settings import Settings
from relkeep.stage import stage
from relkeep.tables import Table, to_matrix
from relkeep.utils.neighbors import find_nearest_neighbors

EXTRA_NEIGHBOR_COUNT = 8  # replaces neighbours that are dropped for having the query's sentence


class RetrievalSettings(Settings):
    match_threshold: float = Field(default=0.65, ge=-1, le=1)
    max_matches: PositiveInt = 16
    search_threshold: float = Field(default=-1, ge=-1, le=1)
    search_count: PositiveInt = 1


@stage("augment", writes="retrieved", optional=True)
def retrieve(queries: Table, corpus_vectors: BatchedTable, retrieval: RetrievalSettings) -> Table:
    """Scan the corpus once, and label each retrieved row with its query's relation.

    A query gets similarity search results only if it has no entity match.
    """
    queries = queries.with_row_index("query")
    neighbor_count = retrieval.search_count + EXTRA_NEIGHBOR_COUNT
    # The best results so far: empty before the first batch, and one table afterwards.
    best_matches: list[Table] = []
    best_neighbors: list[Table] = []
    for batch in corpus_vectors:
        matches, neighbors = _find_candidates(queries, batch, neighbor_count)
        matches = matches.filter(pl.col("cosine") > retrieval.match_threshold)
        neighbors = neighbors.filter(pl.col("cosine") >= retrieval.search_threshold)
        best_matches = [_select_top_k([*best_matches, matches], retrieval.max_matches)]
        best_neighbors = [_select_top_k([*best_neighbors, neighbors], retrieval.search_count)]
    fallbacks = best_neighbors[0].join(
        best_matches[0], on="query", how="anti", maintain_order="left"
    )
    return pl.concat([best_matches[0], fallbacks]).select(*PAIR_COLUMNS, "relation")


def _find_candidates(queries: Table, batch: Table, neighbor_count: int) -> tuple[Table, Table]:
    """Return the rows of `batch` with a query's two entities, and each query's neighbours."""
    query_vectors = to_matrix(queries, "vector")
    batch_vectors = to_matrix(batch, "vector")

    def build_candidates(query_indices: pl.Series, row_indices: pl.Series) -> Table:
        cosines = np.einsum("ij,ij->i", query_vectors[query_indices], batch_vectors[row_indices])
        candidates = batch[PAIR_COLUMNS][row_indices].with_columns(
            query=query_indices, relation=queries["relation"][query_indices], cosine=cosines
        )
        is_other_sentence = batch["sentence"][row_indices] != queries["sentence"][query_indices]
        return candidates.filter(is_other_sentence)

    keys = ["head_key", "tail_key"]
    matches = (
        batch[keys]
        .with_row_index("row")
        .join(queries[["query", *keys]], on=keys, maintain_order="left")
    )
    _, neighbor_indices = find_nearest_neighbors(
        query_vectors, batch_vectors, neighbor_count, by_product=True
    )
    query_indices = np.arange(len(queries)).repeat(neighbor_indices.shape[1])
    return (
        build_candidates(matches["query"], matches["row"]),
        build_candidates(
            queries["query"].gather(query_indices), pl.Series(neighbor_indices.ravel())
        ),
    )


def _select_top_k(tables: list[Table], count: int) -> Table:
    """Keep each query's `count` rows with the highest `cosine`."""
    ranked = pl.concat(tables).sort(
        "query", "cosine", descending=[False, True], maintain_order=True
    )
    return ranked.group_by("query", maintain_order=True).head(count).select(ranked.columns)

"""Selects the episodic memory: the exemplars of each relation that later tasks may replay."""

import numpy as np
import polars as pl

from relkeep.encoders.tokens import ROW_COLUMNS
from relkeep.stage import stage
from relkeep.tables import Array, Table, to_matrix
from relkeep.utils import neighbors


def select_exemplar_indices(vectors: Array, count: int, seed: int) -> list[int]:
    """Return `count` distinct indices: of the vector nearest to each k-means centroid."""
    if len(vectors) <= count:
        return list(range(len(vectors)))
    selected_indices: list[int] = []
    for centroid in neighbors.compute_kmeans_centroids(vectors, count, seed):
        distances = np.linalg.norm(vectors - centroid, axis=1)
        distances[selected_indices] = np.inf
        selected_indices.append(int(distances.argmin()))
    return selected_indices


@stage("select_memory", writes="memory")
def select_memory(features: Table, memory_size: int, seed: int) -> Table:
    """Select `memory_size` rows per relation. `features` includes the previous memory's rows."""
    exemplars = [
        group[select_exemplar_indices(to_matrix(group, "vector"), memory_size, seed)]
        for group in features.partition_by("relation")
    ]
    return pl.concat(exemplars).select(*ROW_COLUMNS, "relation")

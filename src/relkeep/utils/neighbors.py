"""Exact k-nearest-neighbour search and k-means, with FAISS.

On macOS, the FAISS and torch wheels each bundle an OpenMP runtime, and a process that loads both
may crash. FAISS therefore runs in a subprocess there.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from relkeep.tables import Array

T = TypeVar("T")
RUN_FAISS_IN_SUBPROCESS = sys.platform == "darwin"


def find_nearest_neighbors(
    queries: Array, vectors: Array, count: int, *, by_product: bool = False
) -> tuple[Array, Array]:
    """Return squared L2 distances (inner products if `by_product`) and indices: [query, count]."""
    return _call_faiss(_search_knn, queries, vectors, min(count, len(vectors)), by_product)


def compute_kmeans_centroids(vectors: Array, count: int, seed: int) -> Array:
    return _call_faiss(_train_kmeans, vectors, count, seed)


def _call_faiss(function: Callable[..., T], *arguments: Any) -> T:
    if not RUN_FAISS_IN_SUBPROCESS:
        return function(*arguments)
    from joblib.externals.loky import get_reusable_executor

    result: T = get_reusable_executor(1).submit(function, *arguments).result()
    return result


def _search_knn(
    queries: Array, vectors: Array, count: int, by_product: bool
) -> tuple[Array, Array]:
    import faiss

    metric = faiss.METRIC_INNER_PRODUCT if by_product else faiss.METRIC_L2
    values, indices = faiss.knn(queries, vectors, count, metric)
    return values, indices


def _train_kmeans(vectors: Array, count: int, seed: int) -> Array:
    import faiss

    limits = {"min_points_per_centroid": 1, "max_points_per_centroid": len(vectors)}
    kmeans = faiss.Kmeans(vectors.shape[1], count, seed=seed, nredo=5, **limits)
    kmeans.train(vectors)
    return np.asarray(kmeans.centroids)

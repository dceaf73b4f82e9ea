"""The sufficient statistics of LDA: class counts, class means and within-class scatter."""

from typing import NamedTuple

import numpy as np

from relkeep.fewshot.example_store import ExampleStore, to_slot_major
from relkeep.tables import Array


class ClassStatistics(NamedTuple):
    counts: Array  # [relation]
    means: Array  # [slot, relation, hidden size]
    scatter: Array  # [slot, hidden size, hidden size]


def compute_class_statistics(store: ExampleStore) -> ClassStatistics:
    """Pool the features of the current labels with the store's legacy statistics."""
    vectors = to_slot_major(store.join_features(store.labels), "vector")
    classes = store.label_indices  # sorted, as reduceat requires
    legacy_counts = store.active_relations["count"].to_numpy()
    legacy_means = to_slot_major(store.active_relations, "mean")

    present, starts, sizes = np.unique(classes, return_index=True, return_counts=True)
    example_counts = np.zeros_like(legacy_counts)
    example_means = np.zeros_like(legacy_means)
    if len(present):
        example_counts[present] = sizes
        example_means[:, present] = np.add.reduceat(vectors, starts, 1) / sizes[:, None]

    means, corrections = merge_class_means(
        legacy_counts, legacy_means, example_counts, example_means
    )
    deviations = np.concatenate(
        [vectors - example_means[:, classes], corrections[:, legacy_counts > 0]], 1
    )
    scatter = np.stack([slot.T @ slot for slot in deviations])
    if len(store.scatter):
        scatter += to_slot_major(store.scatter, "row")
    return ClassStatistics(legacy_counts + example_counts, means, scatter)


def merge_class_means(
    counts: Array, means: Array, other_counts: Array, other_means: Array
) -> tuple[Array, Array]:
    """Merge two samples per class, by Chan's parallel variance update.

    Returns the pooled means, and the vectors whose outer products must be added to the scatter.
    """
    fraction = (other_counts / np.maximum(counts + other_counts, 1)).astype(np.float32)[:, None]
    difference = other_means - means
    corrections = difference * np.sqrt(counts[:, None] * fraction, dtype=np.float32)
    return means + difference * fraction, corrections

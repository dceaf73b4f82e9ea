"""SCKD's memory selection, augmentation and pseudo samples."""

import numpy as np
import polars as pl
import torch

from relkeep.encoders.tokens import TokenizedPair, to_row_table
from relkeep.learning.augmentation import augment
from relkeep.memory import select_exemplar_indices
from relkeep.methods.sckd import build_triplet_bank, compute_feature_stds


def test_exemplars_are_nearest_to_the_cluster_centroids():
    points = np.array([[0], [1], [2], [10], [11], [12], [4]], dtype=np.float32)
    assert select_exemplar_indices(points, 1, seed=0) == [6]
    assert sorted(select_exemplar_indices(points[:6], 2, seed=0)) == [1, 4]
    assert len(set(select_exemplar_indices(np.zeros((5, 2), dtype=np.float32), 3, seed=0))) == 3


def test_augmentation_is_bidirectional_and_ordered_by_similarity():
    rows = [
        TokenizedPair([1, 0, 2], (0, 1), (2, 3)),
        TokenizedPair([3, 0, 4], (0, 1), (2, 3)),
        TokenizedPair([5, 0, 2], (0, 1), (2, 3)),
    ]
    features = to_row_table(rows).with_columns(
        relation=pl.Series(["new", "old", "older"]),
        new=pl.Series([True, False, False]),
        head_state=np.array([[1, 0, 0], [1, 0.3, 0], [1, -0.1, 0]], dtype=np.float32),
        tail_state=np.array([[0, 0, 1], [0, 1, 0], [0, 0, 1]], dtype=np.float32),  # equal mentions
    )
    task, memory = augment(features, features[1], threshold=0.95, max_swaps=5)
    assert task["tokens"].to_list() == [[5, 0, 2], [3, 0, 2]]
    assert memory.select("tokens", "relation").rows() == [([1, 0, 4], "old")]
    capped, _ = augment(features, features[1], threshold=0.95, max_swaps=1)
    assert capped["tokens"].to_list() == [[5, 0, 2]]


def test_pseudo_samples_lie_along_each_relations_standard_deviation():
    vectors = np.array([[0, 0], [2, 4], [7, 7]], dtype=np.float32)
    features = pl.DataFrame(
        {"relation": list("aab"), "vector": vectors, "new": [True, True, False]}
    )
    bank = build_triplet_bank(features, compute_feature_stds(features), ["b", "a"], sample_count=4)
    assert bank.labels.tolist() == [1, 0] * 4 + [1, 1]
    offsets = bank.vectors[0:8:2] - torch.tensor([1, 2])
    assert offsets.std() > 0
    torch.testing.assert_close(offsets[:, 1], 2 * offsets[:, 0])
    assert bank.vectors[1:8:2].tolist() == [[7, 7]] * 4

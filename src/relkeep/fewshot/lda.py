"""Shrinkage linear discriminant analysis (LDA), as cosine similarity in a whitened space.

Arrays are [slot, relation or row, hidden size]. Each slot is whitened separately.
"""

import numpy as np
import scipy  # imports its submodules lazily
from pydantic import Field, NonNegativeFloat, PositiveFloat

from relkeep.fewshot.example_store import ExampleStore, to_slot_major
from relkeep.fewshot.statistics import compute_class_statistics
from relkeep.settings import Settings
from relkeep.tables import Array, Table, to_matrix

EPSILON = 1e-12
HALF_WEIGHT_RELATION_COUNT = 40  # with this many relations, `between` has half its weight


class LdaSettings(Settings):
    shrinkage: PositiveFloat = 1.5  # the weight of the identity in the covariance
    between: NonNegativeFloat = 0.375  # the weight of the between-class scatter in the covariance
    smoothing: NonNegativeFloat = 5.0  # the noise variance of one example in `smooth_class_means`
    text_weight: float = Field(default=0.5, ge=0, lt=1)  # of names and descriptions in smoothing
    temperature: PositiveFloat = 0.055  # logit = cosine / temperature


class LdaWhitening:
    """Whitens by the Cholesky factor of the regularised within-class covariance."""

    def __init__(self, store: ExampleStore, settings: LdaSettings) -> None:
        self.counts, means, within_scatter = compute_class_statistics(store)
        centered_means = means - means.mean(1, keepdims=True)
        between_scatter = centered_means.mT @ centered_means
        # With few relations the between-class scatter has low rank, and at full weight whitening
        # would suppress exactly the directions that separate them.
        between_weight = settings.between / (
            1 + (HALF_WEIGHT_RELATION_COUNT / len(self.counts)) ** 2
        )
        self.scatter_weight = 1 / _compute_mean_diagonal(within_scatter)
        covariance = (
            within_scatter * self.scatter_weight
            + between_weight * between_scatter / _compute_mean_diagonal(between_scatter)
            + settings.shrinkage * np.eye(means.shape[-1], dtype=np.float32)
        )
        self.center = _compute_center(means)
        self.cholesky_factor = scipy.linalg.cholesky(covariance, lower=True)
        self.means = self.whiten(means)

    def transform_rows(self, rows: Table) -> Array:
        """Return [row, slot * hidden size], whose dot products are mean cosines over the slots."""
        return normalize_and_concat(self.whiten(to_slot_major(rows, "vector")))

    def whiten(self, vectors: Array) -> Array:
        whitened = scipy.linalg.solve_triangular(
            self.cholesky_factor, (vectors - self.center).mT, lower=True, check_finite=False
        )
        return np.asarray(whitened.mT)


def normalize_and_concat(vectors: Array) -> Array:
    """L2-normalize each slot, and concatenate the slots into one unit vector per row."""
    return np.asarray(np.concatenate(_normalize(vectors), 1) / np.float32(len(vectors) ** 0.5))


def smooth_class_means(
    means: Array, counts: Array, relations: Table, settings: LdaSettings
) -> Array:
    """Shrink each mean towards those of relations with similar means, names and descriptions.

    The result is the posterior mean of a Gaussian process over the relations, with a linear kernel
    and noise variance `smoothing / count`.
    """
    if not settings.smoothing:
        return means
    names = to_matrix(relations, "name")
    descriptions = to_matrix(relations, "description")
    has_description = descriptions.any(1)
    if has_description.any():
        descriptions[has_description] -= _compute_center(descriptions[has_description])
    texts = _normalize(_normalize(names - _compute_center(names)) + _normalize(descriptions))
    weight = settings.text_weight
    kernel_features = np.hstack(
        [normalize_and_concat(means) * (1 - weight) ** 0.5, texts * weight**0.5]
    )
    noise = (settings.smoothing / counts).astype(np.float32)
    factor = scipy.linalg.cho_factor(
        kernel_features @ kernel_features.T + np.diag(noise), check_finite=False
    )
    residuals = noise[:, None] * scipy.linalg.cho_solve(
        factor, np.hstack(list(means)), check_finite=False
    )
    return np.asarray(means - np.stack(np.hsplit(residuals, len(means))))


def _compute_center(vectors: Array) -> Array:
    """Average the vectors and the origin, so that a single vector is not centered to zero."""
    return np.asarray(vectors.sum(-2, keepdims=True) / (vectors.shape[-2] + 1))


def _normalize(vectors: Array) -> Array:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + EPSILON))


def _compute_mean_diagonal(matrices: Array) -> Array:
    return np.asarray(matrices.diagonal(0, 1, 2).mean(1)[:, None, None] + EPSILON)

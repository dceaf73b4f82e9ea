"""The verifier: a logit, per pair and relation, that the sentence states the relation.

It is a logistic regression over the LDA log-probability, the adapter's link logit, a kernel ridge
regression per relation, and entity type compatibility. Its weights come from the calibration.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy

from relkeep.fewshot import label_log
from relkeep.fewshot.calibration import KernelParameters, VerifierParameters
from relkeep.fewshot.example_store import ExampleStore, to_slot_major
from relkeep.fewshot.lda import normalize_and_concat
from relkeep.fewshot.targets import Targets
from relkeep.tables import Array, Table


class KernelInputs(NamedTuple):
    vectors: Array  # [row, feature], of unit length
    signed_distances: Array  # [row]

    def select_rows(self, indices: Array) -> "KernelInputs":
        return KernelInputs(self.vectors[indices], self.signed_distances[indices])


class KernelRegression(NamedTuple):
    support_indices: Array  # into `Verifier.training_inputs`
    dual_coefficients: Array


def compute_signed_log_distances(rows: Table) -> Array:
    """Return log(1 + tokens between the entities), negated if the tail precedes the head."""
    head_start, head_end = rows["head"].to_numpy().T.astype(int)
    tail_start, tail_end = rows["tail"].to_numpy().T.astype(int)
    token_counts = np.maximum(head_start - tail_end, tail_start - head_end).clip(0)
    signs = np.where(head_start < tail_start, 1, -1)
    # The offset preserves the sign of adjacent entities.
    return np.asarray(signs * (np.log1p(token_counts) + 0.01), np.float32)


def add_signed_log_distances(rows: Table) -> Table:
    return rows.with_columns(gap=compute_signed_log_distances(rows))


def compute_kernel(left: KernelInputs, right: KernelInputs, parameters: KernelParameters) -> Array:
    """Multiply an RBF kernel on the vectors by terms for the entities' distance and order."""
    left_distances = left.signed_distances[:, None]
    differences = np.abs(np.abs(left_distances) - np.abs(right.signed_distances))
    order_factors = np.where(
        left_distances * right.signed_distances > 0,
        np.float32(1),
        np.float32(parameters.opposite_order_factor),
    )
    cosines = left.vectors @ right.vectors.T
    exponents = parameters.gamma * (cosines - 1) - parameters.distance_decay * differences
    return np.asarray(order_factors * np.exp(exponents))


class Verifier:
    """Each relation's regression is fitted on first use, so `learn` does not pay for it."""

    def __init__(
        self, store: ExampleStore, unrelated: Table, parameters: VerifierParameters
    ) -> None:
        self.store = store
        self.parameters = parameters
        self.unrelated = add_signed_log_distances(unrelated)
        self.center = to_slot_major(unrelated, "vector").mean(1, keepdims=True)
        self.targets = Targets(store)
        self._regressions: dict[int, KernelRegression] = {}

    @staticmethod
    def is_applicable(store: ExampleStore) -> bool:
        """It needs link logits or negative pairs, and no relation with legacy statistics."""
        has_link_logits = store.features["link"].count() > 0
        has_negatives = len(label_log.get_negative_pairs(store.examples)) > 0
        return (has_link_logits or has_negatives) and not store.active_relations["count"].sum()

    def compute_logits(self, rows: Table, lda_logits: Array) -> Array:
        """Return [row, relation]. A label in the store overrides the regression."""
        weights = dict(self.parameters.weights)
        features = self.compute_features(rows, lda_logits)
        logits = np.asarray(sum(weights[name] * features[name] for name in features), np.float32)
        known_logit = self.parameters.known_label_logit
        known = self.targets.lookup_labels(rows)
        return np.where(known, np.float32(known_logit) * known, logits)

    def compute_features(self, rows: Table, lda_logits: Array) -> dict[str, Array]:
        """Return an array that broadcasts to [row, relation] for each of `VerifierWeights`."""
        log_probabilities = lda_logits - np.logaddexp.reduce(lda_logits, 1, keepdims=True)
        head_scores, tail_scores = self.targets.score_types(rows)
        type_penalties = head_scores.clip(max=0) + tail_scores.clip(max=0)
        ranking = np.argsort(-log_probabilities - type_penalties, 1)
        top_columns = ranking[:, : self.parameters.kernel.top_relation_count]

        inputs = KernelInputs(self._normalize_vectors(rows), compute_signed_log_distances(rows))
        kernel_scores = np.zeros_like(lda_logits)
        for column in np.unique(top_columns).tolist():
            is_top = (top_columns == column).any(1)
            kernel_scores[is_top, column] = self._predict_kernel_scores(
                inputs.select_rows(is_top), column
            )
        return {
            "intercept": np.ones(1),
            "log_probability": log_probabilities,
            "link_logit": rows["link"].fill_null(0).to_numpy()[:, None],
            "kernel_score": kernel_scores,
            "covered_kernel_score": kernel_scores * self.negative_coverage,
            "negative_coverage": self.negative_coverage,
            "type_match": head_scores.clip(0) + tail_scores.clip(0),
            "type_mismatch": -type_penalties,
        }

    @cached_property
    def training_inputs(self) -> KernelInputs:
        """The rows of the store's `features`, followed by the unrelated pairs."""
        tables = self.store.features, self.unrelated
        return KernelInputs(
            np.concatenate([self._normalize_vectors(table) for table in tables]),
            np.concatenate([table["gap"].to_numpy() for table in tables]),
        )

    @cached_property
    def negative_coverage(self) -> Array:
        """n / (n + `negative_count_prior`) for each relation, which has n negative pairs."""
        columns = self.targets.table.filter(~pl.col("is_positive"))["column"]
        counts = np.bincount(columns.to_numpy(), minlength=len(self.store.relation_names))
        return (counts / (counts + self.parameters.negative_count_prior)).astype(np.float32)

    def _predict_kernel_scores(self, inputs: KernelInputs, column: int) -> Array:
        if column not in self._regressions:
            self._regressions[column] = self._fit_regression(column)
        support_indices, dual_coefficients = self._regressions[column]
        support = self.training_inputs.select_rows(support_indices)
        kernel = compute_kernel(inputs, support, self.parameters.kernel)
        return np.asarray(kernel @ dual_coefficients)

    def _fit_regression(self, column: int) -> KernelRegression:
        """Fit kernel ridge regression with target 1 for a relation's examples and 0 for negatives.

        The negatives are those nearest to the examples' mean among the other relations' examples,
        this relation's negative pairs and the unrelated pairs.
        """
        parameters = self.parameters.kernel
        vectors = self.training_inputs.vectors
        is_positive, is_this_relation = pl.col("is_positive"), pl.col("column") == column
        positives = self.targets.table.filter(is_positive & is_this_relation)[
            "feature_index"
        ].to_numpy()
        labelled = self.targets.table.filter(is_positive | is_this_relation)[
            "feature_index"
        ].to_numpy()
        unrelated = np.arange(len(self.store.features), len(vectors))
        negatives = np.setdiff1d(np.concatenate([labelled, unrelated]), positives)

        positives = positives[: parameters.max_examples]
        similarities = (vectors @ vectors[positives].mean(0))[negatives]
        negatives = negatives[np.argsort(-similarities, stable=True)[: parameters.max_examples]]
        indices = np.concatenate([positives, negatives])
        support = self.training_inputs.select_rows(indices)
        ridge = parameters.ridge_alpha * np.eye(len(indices), dtype=np.float32)
        gram = compute_kernel(support, support, parameters) + ridge
        targets = (np.arange(len(indices)) < len(positives)).astype(np.float32)
        coefficients = scipy.linalg.solve(gram, targets, assume_a="pos", check_finite=False)
        return KernelRegression(indices, coefficients)

    def _normalize_vectors(self, rows: Table) -> Array:
        return normalize_and_concat(to_slot_major(rows, "vector") - self.center)

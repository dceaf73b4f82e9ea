"""span_pair's inference stages: kernel ridge regression per relation, and its calibration."""

from functools import cached_property

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn import functional as F

from relkeep.encoders.network import to_device
from relkeep.fewshot.diagnostics import list_nearest_examples
from relkeep.fewshot.example_store import ExampleStore
from relkeep.fewshot.span_pair.calibration import (
    SpanPairCalibration,
    Weights,
    apply_weights,
)
from relkeep.fewshot.span_pair.relation_features import (
    RelationFeatures,
    SentenceGroups,
    compute_candidate_features,
    compute_explicit_features,
    compute_rejection_features,
)
from relkeep.fewshot.span_pair.relation_regression import (
    KernelScores,
    to_flat_vectors,
)
from relkeep.scores import Scores
from relkeep.stage import Bundle, stage
from relkeep.tables import Table, to_matrix

ASSERTION_SHARPNESS = 2  # the gate should leave clear assertions as they are
REGRESSION_LOGIT_SCALE = 10


class RelationScorer(Bundle):
    """The fitted head of one model revision. A predictor builds it once, for all its stages."""

    def __init__(self, store: ExampleStore, calibration: SpanPairCalibration) -> None:
        self.store = store
        self.calibration = calibration.relations
        self.features = RelationFeatures(store, self.calibration.kernel.build_kernel())
        self.regression = self.features.regression

    def compute_probabilities(self, logits: Tensor, scores: KernelScores, rows: Table) -> Tensor:
        """Rejections apply last, and only lower a score, so a rejection raises no other pair."""
        calibration = self.calibration
        is_candidate = rows["is_candidate"].to_numpy()
        candidates, explicit = (to_device(np.flatnonzero(m)) for m in (is_candidate, ~is_candidate))
        probabilities = torch.empty_like(logits)
        probabilities[candidates] = normalize_candidates(
            logits[candidates],
            SentenceGroups.from_rows(rows.filter(is_candidate)),
            calibration.candidate_weights,
            self.features.is_symmetric,
        )
        explicit_logits = apply_weights(
            compute_explicit_features(logits[explicit]), calibration.explicit_weights
        )
        probabilities[explicit] = F.pad(explicit_logits, (1, 0)).softmax(1)[:, 1:]
        penalties = apply_weights(compute_rejection_features(scores), calibration.rejection_weights)
        probabilities = (probabilities.double().logit(1e-12) + penalties).sigmoid()
        probabilities *= self._compute_assertion_gate(rows)
        known = to_device(self.features.targets.lookup_labels(rows))
        return probabilities.masked_fill(known > 0, 1).masked_fill(known < 0, 0)

    def _compute_assertion_gate(self, rows: Table) -> Tensor:
        """From 0 to 1: whether a pair is asserted as its relation's examples are."""
        asserted = self._compute_assertion_probabilities(rows)[:, None]
        expected = self._expected_assertion
        agreement = asserted * expected + (1 - asserted) * (1 - expected)
        return (agreement / expected.maximum(1 - expected)).clamp(max=1)

    def _compute_assertion_probabilities(self, table: Table) -> Tensor:
        logits = to_device(to_matrix(table, "assertion")) - self.calibration.assertion_threshold
        return (ASSERTION_SHARPNESS * logits).sigmoid()

    @cached_property
    def _expected_assertion(self) -> Tensor:
        """Near 1 for most relations, and near 0 for one like "plans to acquire"."""
        tables = self.store.features, self.store.active_relations
        asserted = torch.cat([self._compute_assertion_probabilities(table) for table in tables])
        columns = to_device(self.regression.positive_columns)
        values = asserted[to_device(self.regression.positive_indices)]
        means = values.new_zeros(len(self.store.relation_names)).scatter_reduce(
            0, columns, values, "mean", include_self=False
        )
        return means**3 / (means**3 + (1 - means) ** 3)  # a soft majority vote


def normalize_candidates(
    logits: Tensor, groups: SentenceGroups, weights: Weights, is_symmetric: Tensor
) -> Tensor:
    """Return the probabilities of the candidate pairs, which compete within their sentence."""
    probabilities = apply_weights(compute_candidate_features(logits, groups), weights).sigmoid()
    reverses = probabilities[groups.reverses]
    # The weaker direction holds only if the stronger does not, which leaves it 0.25 at most.
    directed = torch.where(probabilities < reverses, probabilities * (1 - reverses), probabilities)
    return torch.where(is_symmetric, probabilities.maximum(reverses), directed)


@stage("classify", writes="scores")
def score(scorer: RelationScorer, rows: Table) -> Scores:
    features, kernel_scores = scorer.features.compute(rows)
    logits = apply_weights(features, scorer.calibration.pair_weights)
    return Scores(
        scorer.store.relation_names,
        logits.cpu().numpy(),
        symmetric=scorer.store.symmetric,
        probabilities=scorer.compute_probabilities(logits, kernel_scores, rows).cpu().numpy(),
        candidate_threshold=scorer.calibration.threshold,
    )


@stage("classify", writes="scores")
def score_features(scorer: RelationScorer, rows: Table) -> Scores:
    """Score by the regressions alone, which read only the `vector` column."""
    logits = REGRESSION_LOGIT_SCALE * scorer.regression.score(to_flat_vectors(rows)).regression
    return Scores(scorer.store.relation_names, logits.cpu().numpy())


@stage("classify", writes="vectors")
def represent(rows: Table) -> Table:
    return rows.with_columns(vector=pl.Series(to_flat_vectors(rows).cpu().numpy()))


@stage("classify", writes="nearest")
def find_nearest_examples(store: ExampleStore, rows: Table) -> Table:
    examples = to_flat_vectors(store.join_features(store.labels))
    return list_nearest_examples(store, (to_flat_vectors(rows) @ examples.T).cpu().numpy())

"""The rule that fits the relation calibrators, the assertion gate and the default threshold."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relkeep.encoders.network import to_device
from relkeep.fewshot.span_pair.calibration import (
    Features,
    KernelParameters,
    RelationCalibration,
    Weights,
    apply_weights,
)
from relkeep.fewshot.span_pair.calibration_fitting.episodes import DevelopmentSet
from relkeep.fewshot.span_pair.calibration_fitting.regression import Sample, fit_weights
from relkeep.fewshot.span_pair.kernel import KernelRegression
from relkeep.fewshot.span_pair.relation_features import (
    RelationFeatures,
    SentenceGroups,
    compute_candidate_features,
    compute_explicit_features,
    compute_rejection_features,
)
from relkeep.fewshot.span_pair.relation_regression import KernelScores, to_flat_vectors
from relkeep.fewshot.span_pair.scoring import normalize_candidates
from relkeep.tables import Array

# Above 0.25, which is the most that the weaker direction of a pair can score.
THRESHOLDS = np.arange(26, 51, 2) / 100
LOST_LINK_FRACTION = 0.01  # of the true links, whose probability the assertion gate may halve
UNLINKED_EXPLICIT_RATIO = 0.5  # unlinked per linked pair, among those that a user specifies
REJECTION_COUNT = 10


class Episode(NamedTuple):
    development: DevelopmentSet
    mode: str
    features: Features
    scores: KernelScores
    groups: SentenceGroups
    targets: Array  # [pair, relation]

    @property
    def cell(self) -> tuple[str, str]:
        return self.development.family, self.mode

    @property
    def is_linked(self) -> Array:
        return np.asarray(self.targets.any(1))

    def predict(self, pair_weights: Weights, candidate_weights: Weights) -> Tensor:
        logits = apply_weights(self.features, pair_weights)
        is_symmetric = torch.zeros_like(logits[0], dtype=torch.bool)
        return normalize_candidates(logits, self.groups, candidate_weights, is_symmetric)


def build_episodes(development: DevelopmentSet, kernel: KernelRegression) -> list[Episode]:
    groups = SentenceGroups.from_rows(development.pairs)
    episodes = []
    for mode, store in development.support_sets:
        targets = development.get_link_targets(store.relation_names)
        if targets.any():
            features, scores = RelationFeatures(store, kernel).compute(development.pairs)
            episodes.append(Episode(development, mode, features, scores, groups, targets))
    return episodes


def fit_relation_calibration(
    episodes: list[Episode], kernel: KernelRegression
) -> RelationCalibration:
    """Each family and mode has the same weight, however many episodes and links it has."""
    link_counts = Counter[tuple[str, str]]()
    for episode in episodes:
        link_counts[episode.cell] += int(episode.targets.sum())
    weights = [1 / link_counts[episode.cell] for episode in episodes]
    pair_weights = fit_weights(
        [Sample(e.features, e.targets, w) for e, w in zip(episodes, weights, strict=True)]
    )
    candidate_samples, explicit_samples = [], []
    for episode, weight in zip(episodes, weights, strict=True):
        logits = apply_weights(episode.features, pair_weights)
        features = compute_candidate_features(logits, episode.groups)
        candidate_samples.append(Sample(features, episode.targets, weight))
        explicit_weights = weight * _compute_explicit_weights(episode.development)
        explicit_samples.append(
            Sample(compute_explicit_features(logits), episode.targets, explicit_weights)
        )
    candidate_weights = fit_weights(candidate_samples)
    probabilities = [episode.predict(pair_weights, candidate_weights) for episode in episodes]
    rejection_samples = [
        _simulate_rejections(*arguments, kernel)
        for arguments in zip(episodes, probabilities, weights, strict=True)
    ]
    linked_pairs = (
        e.development.pairs.filter(e.is_linked) for e in episodes if e.mode == "annotated"
    )
    assertion_logits = np.concatenate([pairs["assertion"] for pairs in linked_pairs])
    f1_scores = [
        np.mean(list(compute_f1_by_cell(episodes, probabilities, t).values())) for t in THRESHOLDS
    ]
    return RelationCalibration(
        kernel=KernelParameters.from_kernel(kernel),
        pair_weights=pair_weights,
        candidate_weights=candidate_weights,
        explicit_weights=fit_weights(explicit_samples),
        rejection_weights=fit_weights(rejection_samples, max_weight=0),
        assertion_threshold=round(
            min(0, float(np.quantile(assertion_logits, LOST_LINK_FRACTION))), 2
        ),
        threshold=THRESHOLDS[np.argmax(f1_scores)],
    )


def compute_f1_by_cell(
    episodes: list[Episode], probabilities: list[Tensor], threshold: float
) -> dict[tuple[str, str], float]:
    """The mean F1 of the episodes of each family and mode."""
    f1_scores = defaultdict(list)
    for episode, values in zip(episodes, probabilities, strict=True):
        is_predicted = (values >= threshold).cpu().numpy()
        hit_count = (is_predicted & episode.targets).sum()
        f1_scores[episode.cell].append(2 * hit_count / (is_predicted.sum() + episode.targets.sum()))
    return {cell: float(np.mean(values)) for cell, values in f1_scores.items()}


def _compute_explicit_weights(development: DevelopmentSet) -> Array:
    """[pair, 1]. A pair that is linked by a relation outside the episode keeps its full weight."""
    is_linked = np.isin(development.pairs["pair_id"], development.links["pair_id"].drop_nulls())
    unlinked_weight = UNLINKED_EXPLICIT_RATIO * is_linked.sum() / (~is_linked).sum()
    return np.where(is_linked, 1, unlinked_weight)[:, None]


def _simulate_rejections(
    episode: Episode, probabilities: Tensor, weight: float, kernel: KernelRegression
) -> Sample:
    """Reject the most probable false links of half of the sentences, and score the other half."""
    is_reviewed = episode.groups.sentences % 2 == 0
    is_false = to_device(~episode.is_linked)
    rejected = (probabilities.amax(1) * (is_reviewed & is_false)).topk(REJECTION_COUNT).indices
    vectors = to_flat_vectors(episode.development.pairs)
    similarities = kernel.compute_kernel(vectors, vectors[rejected]).amax(1, keepdim=True)
    features = compute_rejection_features(
        episode.scores._replace(rejection_similarity=similarities)
    )
    weights = weight * (~is_reviewed).cpu().numpy()[:, None]
    return Sample(features, episode.targets, weights, probabilities.logit(1e-6).cpu().numpy())

"""The rule that fits the entity calibrators and their thresholds."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from torch import Tensor

from relkeep.fewshot.span_pair.calibration import (
    EntityCalibration,
    Features,
    KernelParameters,
    Weights,
    apply_weights,
)
from relkeep.fewshot.span_pair.calibration_fitting.episodes import DevelopmentSet
from relkeep.fewshot.span_pair.calibration_fitting.regression import Sample, fit_weights
from relkeep.fewshot.span_pair.entity_recognition import (
    GroupRegression,
    compute_prior_features,
    select_disjoint_spans,
)
from relkeep.fewshot.span_pair.kernel import KernelRegression

THRESHOLDS = np.arange(10, 51, 5) / 100
RECALL_WEIGHT = 1.5  # the beta of the F-score: a missed entity loses links, and a false one may not
UNTYPED_FRACTION = 0.03  # of the entities of a learnt type, which may be left without a type


class EntityEpisode(NamedTuple):
    development: DevelopmentSet
    features: Features
    type_scores: Tensor  # the highest of each entity whose type the examples have

    def compute_f_score(self, weights: Weights, threshold: float, beta: float) -> float:
        spans = self.development.spans
        probabilities = apply_weights(self.features, weights).sigmoid().cpu().numpy()
        is_correct = spans["is_entity"].to_numpy()[
            select_disjoint_spans(spans, probabilities, threshold)
        ]
        return float(
            (1 + beta**2)
            * is_correct.sum()
            / (beta**2 * self.development.entity_count + len(is_correct))
        )


def build_entity_episodes(
    development: DevelopmentSet, kernel: KernelRegression
) -> list[EntityEpisode]:
    episodes = []
    for examples in development.span_examples:
        group = GroupRegression(examples, kernel)
        features, type_scores = group.compute_features(development.spans)
        has_learnt_type = development.spans["type"].is_in(group.types).arg_true().to_list()
        episodes.append(EntityEpisode(development, features, type_scores[has_learnt_type].amax(1)))
    return episodes


def fit_entity_calibration(
    episodes: list[EntityEpisode], kernel: KernelRegression
) -> EntityCalibration:
    """Each family has the same weight."""
    family_sizes = Counter(episode.development.family for episode in episodes)
    episode_weights = [1 / family_sizes[episode.development.family] for episode in episodes]
    samples, prior_samples = [], []
    for (development, features, _), weight in zip(episodes, episode_weights, strict=True):
        sample = Sample(
            features, development.spans["is_entity"].to_numpy(), weight / development.entity_count
        )
        samples.append(sample)
        prior_samples.append(sample._replace(features=compute_prior_features(development.spans)))
    weights = fit_weights(samples)
    f_scores = [
        np.dot(
            episode_weights,
            [e.compute_f_score(weights, threshold, RECALL_WEIGHT) for e in episodes],
        )
        for threshold in THRESHOLDS
    ]
    type_scores = np.concatenate([episode.type_scores.cpu().numpy() for episode in episodes])
    return EntityCalibration(
        kernel=KernelParameters.from_kernel(kernel),
        weights=weights,
        prior_weights=fit_weights(prior_samples),
        threshold=THRESHOLDS[np.argmax(f_scores)],
        type_threshold=round(float(np.quantile(type_scores, UNTYPED_FRACTION)), 3),
    )

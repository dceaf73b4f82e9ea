"""Converts a method's scores to probabilities and accepted relations.

Calibrated `Scores.probabilities` are used as they are. Otherwise "no relation" is one more class
of a softmax over the logits; its logit is the pair's similarity to a set of unrelated pairs, plus
a margin fitted on that set.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from relkeep.data.candidates import get_reverse_indices
from relkeep.scores import Scores
from relkeep.tables import Array, Table, softmax

ABSTENTION_QUANTILE = 0.95  # the fraction of the unrelated pairs on which a model abstains
MAX_RELATIONS_PER_PAIR = 2


def fit_abstention_margin(scores: Scores) -> float:
    """Fit the margin to the `scores` of the unrelated pairs. A margin of -inf never abstains."""
    if scores.unrelated is None:
        return -np.inf
    margins = scores.logits.max(1) - scores.unrelated.astype(float)
    return float(np.quantile(margins, ABSTENTION_QUANTILE))


@dataclass(frozen=True)
class RelationProbabilities:
    relations: list[str]
    probabilities: Array  # [row, relation]
    accepted: Array  # [row, relation]: whether to predict it; never set for the negative class
    negative: str | None

    @classmethod
    def from_scores(
        cls,
        scores: Scores,
        margin: float,
        negative: str | None,
        is_candidate: Array | bool = False,
        threshold: float | None = None,
    ) -> Self:
        """Accept every relation that reaches `threshold`.

        Without one, candidate pairs use the method's `candidate_threshold`, if it has one, and all
        other pairs take their most probable class, which may be "no relation".
        """
        with_null_class = _compute_class_probabilities(scores, margin)
        if negative is not None and negative in scores.relations:
            with_null_class[:, 1 + scores.relations.index(negative)] += with_null_class[:, 0]
            with_null_class[:, 0] = 0
        else:  # a negative class is inactive while it has no example
            negative = None
        probabilities = with_null_class[:, 1:].clip(max=1)

        accepted = with_null_class.argmax(1)[:, None] == np.arange(1, with_null_class.shape[1])
        if threshold is not None:
            accepted = probabilities >= threshold
        elif scores.candidate_threshold is not None:
            reaches_threshold = probabilities >= scores.candidate_threshold
            accepted = np.where(np.asarray(is_candidate)[..., None], reaches_threshold, accepted)
        is_positive = np.array([name != negative for name in scores.relations])
        return cls(scores.relations, probabilities, accepted & is_positive, negative)

    @property
    def predicted_labels(self) -> list[str | None]:
        """Each row's most probable accepted relation, or else the negative class, or None."""
        best_indices = np.where(self.accepted, self.probabilities, -1).argmax(1)
        return [
            self.relations[column] if self.accepted[row, column] else self.negative
            for row, column in enumerate(best_indices)
        ]


def _compute_class_probabilities(scores: Scores, margin: float) -> Array:
    """Return [row, 1 + relation], where column 0 is "no relation"."""
    if scores.probabilities is not None:
        null_probabilities = (1 - scores.probabilities.sum(1)).clip(0)
        return np.column_stack([null_probabilities, scores.probabilities])
    similarities = np.zeros(len(scores.logits)) if scores.unrelated is None else scores.unrelated
    return softmax(np.column_stack([similarities.astype(float) + margin, scores.logits]))


def is_preferred_direction(scores: Array, pairs: Table) -> Array:
    """Return whether each of `scores` [row, column] beats that of the pair's reverse.

    A tie goes to the lower `pair_id`. A pair without a reverse in `pairs` always wins.
    """
    reverse_indices = get_reverse_indices(pairs)
    pair_ids = pairs["pair_id"].to_numpy()
    wins_ties = (pair_ids <= pair_ids[reverse_indices])[:, None]
    reverse_scores = scores[reverse_indices]
    return np.where(wins_ties, scores >= reverse_scores, scores > reverse_scores)


def resolve_directions(
    predictions: RelationProbabilities, pairs: Table, symmetric: Collection[str]
) -> RelationProbabilities:
    """Keep an asymmetric relation in its more probable direction only.

    Each pair then keeps its MAX_RELATIONS_PER_PAIR most probable accepted relations.
    """
    accepted_scores = np.where(predictions.accepted, predictions.probabilities, -1)
    is_symmetric = np.array([name in symmetric for name in predictions.relations])
    accepted_scores[~(is_preferred_direction(accepted_scores, pairs) | is_symmetric)] = -1
    top_indices = np.argsort(-accepted_scores, 1, stable=True)[:, :MAX_RELATIONS_PER_PAIR]
    is_top = np.zeros_like(predictions.accepted)
    np.put_along_axis(is_top, top_indices, True, 1)
    return replace(predictions, accepted=is_top & (accepted_scores >= 0))

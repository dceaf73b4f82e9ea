"""Converts the verifier's logits to calibrated probabilities, given each pair's context."""

import numpy as np

from relkeep.fewshot.calibration import Calibration, CandidateParameters, ExplicitPairParameters
from relkeep.tables import Array, Table, sigmoid, softmax


def compute_probabilities(logits: Array, pairs: Table, calibration: Calibration) -> Array:
    """Map `logits` [row, relation] to probabilities. `pairs` has PAIR_CONTEXT_SCHEMA's columns."""
    logits = logits.astype(float)
    is_candidate = pairs["is_candidate"].to_numpy()
    probabilities = np.empty_like(logits)
    probabilities[is_candidate] = normalize_sentence_candidates(
        logits[is_candidate], pairs.filter(is_candidate), calibration.candidates
    )
    probabilities[~is_candidate] = normalize_explicit_pairs(
        logits[~is_candidate], calibration.explicit_pairs
    )
    return probabilities


def normalize_sentence_candidates(
    logits: Array, candidates: Table, parameters: CandidateParameters
) -> Array:
    """Discount each link by the odds of its sentence's other links, since few can be true."""
    odds = np.exp(logits.clip(max=parameters.max_competitor_logit))
    _, sentence_indices = np.unique(candidates["sentence_id"].to_numpy(), return_inverse=True)
    sentence_odds = np.bincount(sentence_indices, odds.sum(1))[sentence_indices, None]
    entity_counts = candidates["entity_count"].to_numpy()[:, None]
    return sigmoid(
        logits
        - parameters.competition_weight * np.log1p(sentence_odds - odds)
        + parameters.entity_count_weight * np.log(entity_counts - 1)
    )


def normalize_explicit_pairs(logits: Array, parameters: ExplicitPairParameters) -> Array:
    """Apply a softmax over the relations and a "no relation" class with logit 0."""
    with_null_class = np.insert(parameters.scale * logits + parameters.bias, 0, 0, axis=1)
    return softmax(with_null_class)[:, 1:]

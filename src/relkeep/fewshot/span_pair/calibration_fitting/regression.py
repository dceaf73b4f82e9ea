"""Weighted logistic regression over named features."""

from typing import NamedTuple

import numpy as np
import scipy
import torch

from relkeep.fewshot.span_pair.calibration import Features, Weights
from relkeep.tables import Array, sigmoid

L2_PENALTY = 2e-4  # beside a loss that is normalised to one positive
MAX_NEGATIVES = 4000  # per sample; the rest are represented by their weight


class Sample(NamedTuple):
    """One episode's rows. Every feature broadcasts to the shape of `targets`."""

    features: Features
    targets: Array
    weights: Array | float
    offsets: Array | float = 0  # logits that the regression adds to


def fit_weights(samples: list[Sample], *, max_weight: float | None = None) -> Weights:
    names = list(samples[0].features)
    rng = np.random.default_rng(0)
    inputs, targets, weights, offsets = map(
        np.concatenate, zip(*(_flatten_sample(sample, rng) for sample in samples), strict=True)
    )
    weights = weights / (weights @ targets)

    def compute_loss(coefficients: Array) -> tuple[float, Array]:
        logits = offsets + inputs @ coefficients
        loss = weights @ (np.logaddexp(0, logits) - targets * logits)
        gradient = inputs.T @ (weights * (sigmoid(logits) - targets))
        return (
            loss + L2_PENALTY * coefficients @ coefficients / 2,
            gradient + L2_PENALTY * coefficients,
        )

    bounds = [(None, max_weight)] * len(names)
    result = scipy.optimize.minimize(
        compute_loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7
    )
    return dict(zip(names, result.x.round(4).tolist(), strict=True))


def _flatten_sample(sample: Sample, rng: np.random.Generator) -> tuple[Array, ...]:
    shape, targets = sample.targets.shape, sample.targets.ravel()
    keep_fraction = min(1, MAX_NEGATIVES / len(targets))
    is_sampled = targets | (rng.random(len(targets)) < keep_fraction)
    features = torch.stack([value.expand(shape) for value in sample.features.values()], -1)
    weights = np.broadcast_to(sample.weights, shape).ravel() / np.where(targets, 1, keep_fraction)
    return (
        features.flatten(0, -2).cpu().numpy()[is_sampled].astype(float),
        targets[is_sampled].astype(float),
        weights[is_sampled],
        np.broadcast_to(sample.offsets, shape).ravel()[is_sampled],
    )

"""L2-regularised multi-label logistic regression with a fixed offset, fitted by L-BFGS."""

import numpy as np
import scipy

from relkeep.tables import Array, sigmoid


def fit_logistic_with_offset(
    inputs: Array, targets: Array, offsets: Array, sample_weights: Array, l2_penalty: float
) -> Array:
    """Return the coefficients [input, output] of `logits = offsets + inputs @ coefficients`."""
    shape = inputs.shape[1], targets.shape[1]

    def compute_loss_and_gradient(parameters: Array) -> tuple[float, Array]:
        logits = offsets + inputs @ parameters.reshape(shape).astype(np.float32)
        log_loss = (sample_weights * (np.logaddexp(0, logits) - targets * logits)).sum(dtype=float)
        gradient = inputs.T @ (sample_weights * (sigmoid(logits) - targets)).astype(np.float32)
        loss = log_loss + l2_penalty * (parameters @ parameters) / 2
        return loss, gradient.ravel() + l2_penalty * parameters

    result = scipy.optimize.minimize(
        compute_loss_and_gradient,
        np.zeros(np.prod(shape)),
        jac=True,
        method="L-BFGS-B",
        options={"ftol": 1e-6},
    )
    return np.asarray(result.x.reshape(shape), np.float32)

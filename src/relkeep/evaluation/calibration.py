"""Calibration metrics."""

import numpy as np

from relkeep.tables import Array

BIN_COUNT = 10


def compute_calibration_error(confidence: Array, is_correct: Array) -> float:
    """Expected calibration error (ECE) over `BIN_COUNT` equal-width confidence bins."""
    bin_indices = np.minimum(confidence * BIN_COUNT, BIN_COUNT - 1).astype(int)
    bin_errors = np.bincount(bin_indices, confidence - is_correct)
    return float(np.abs(bin_errors).sum() / len(is_correct))

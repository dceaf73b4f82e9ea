"""Kernel ridge regression on a support set: the few-shot head for relations and for entities."""

from enum import IntEnum

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MIN_RIDGE = 0.02
PADDING_RIDGE = 1e5


class SupportRole(IntEnum):
    NEGATIVE = 0
    POSITIVE = 1
    DESCRIPTION = 2
    PADDING = 3


class KernelRegression(nn.Module):
    """The kernel is exp(gamma * (cosine - 1)), and each support role has a ridge of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.log_gamma = nn.Parameter(torch.tensor(0.7))
        self.log_ridges = nn.Parameter(torch.full((len(SupportRole) - 1,), -1.0))

    def compute_kernel(self, queries: Tensor, support: Tensor) -> Tensor:
        """Both are [..., row, size], with rows of unit length."""
        return (self.log_gamma.exp() * (queries @ support.mT - 1)).exp()

    def fit(self, support: Tensor, roles: Tensor, targets: Tensor) -> Tensor:
        """The dual coefficients of `targets` [..., row, output]."""
        ridges = F.pad(self.log_ridges.exp() + MIN_RIDGE, (0, 1), value=PADDING_RIDGE)[roles]
        gram = self.compute_kernel(support, support) + ridges.diag_embed()
        coefficients: Tensor = torch.linalg.solve_ex(gram, targets)[0]
        return coefficients

"""Multi-head attention over packed sequences, which are padded for the attention call alone."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import sdpa_kernel

from relkeep.encoders.network import get_compute_dtype, to_device
from relkeep.encoders.packed import SDPA_BACKENDS
from relkeep.tables import Array

MASKED_LOGIT = -1e4  # finite, so that a padding query with no visible key gives no NaN


class PackedLayout:
    """Maps between packed rows [item, ...] and padded ones [sequence, position, ...]."""

    def __init__(self, lengths: Array) -> None:
        self.shape = len(lengths), int(lengths.max())
        is_present = np.arange(self.shape[1]) < lengths[:, None]
        self.is_present = to_device(is_present)
        self.padded_indices = to_device(np.flatnonzero(is_present))
        self.positions = self.padded_indices % self.shape[1]

    def pad(self, packed: Tensor) -> Tensor:
        padded = packed.new_zeros(self.shape[0] * self.shape[1], *packed.shape[1:])
        return torch.unflatten(padded.index_copy_(0, self.padded_indices, packed), 0, self.shape)

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.padded_indices)


def to_attention_bias(is_visible: Tensor) -> Tensor:
    return torch.where(is_visible, 0, MASKED_LOGIT).to(get_compute_dtype())


@sdpa_kernel(SDPA_BACKENDS)
def attend(queries: Tensor, key_values: Tensor, bias: Tensor, head_count: int) -> Tensor:
    """`queries` is [sequence, query, hidden], and `key_values` [sequence, key, 2 * hidden]."""
    parts = (queries, *key_values.chunk(2, -1))
    query, key, value = (part.unflatten(2, (head_count, -1)).transpose(1, 2) for part in parts)
    return F.scaled_dot_product_attention(query, key, value, bias).transpose(1, 2).flatten(2)

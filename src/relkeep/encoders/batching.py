"""Length bucketing: batches of rows of similar length, to minimize padding."""

from collections.abc import Callable, Sequence
from math import ceil

import torch
from torch import Tensor

from relkeep.encoders.network import get_device
from relkeep.encoders.tokens import TokenizedPair, get_lengths, to_tokenized_pairs
from relkeep.tables import Table
from relkeep.utils.progress import track_progress

LENGTH_NOISE = 0.2  # the standard deviation of log length noise, so that epochs' batches differ
TOKENS_PER_BATCH = {"cpu": 2048, "cuda": 32768}
QUADRATIC_COST_LENGTH = 64  # beyond this many tokens, attention dominates a row's cost

Forward = Callable[[list[TokenizedPair]], Tensor]


def shuffle_batches(lengths: Sequence[int], size: int) -> list[list[int]]:
    """Return one epoch's batches of at most `size` row indices, bucketed by noisy length."""
    noisy_lengths = torch.tensor(lengths) * (LENGTH_NOISE * torch.randn(len(lengths))).exp()
    batches = noisy_lengths.argsort().tensor_split(ceil(len(lengths) / size))
    return [batches[index].tolist() for index in torch.randperm(len(batches))]


def batch_by_length(lengths: Sequence[int]) -> list[list[int]]:
    """Return the row indices, shortest first, in batches of about TOKENS_PER_BATCH tokens."""
    batches: list[list[int]] = []
    token_limit = TOKENS_PER_BATCH[get_device().type]
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        row_cost = lengths[index] * max(1, lengths[index] / QUADRATIC_COST_LENGTH)
        if not batches or len(batches[-1]) * row_cost >= token_limit:
            batches.append([])
        batches[-1].append(index)
    return batches


@torch.no_grad()
def infer(forward: Forward, rows: Sequence[TokenizedPair]) -> Tensor:
    """Apply `forward` in length-bucketed batches, and return its outputs in input order."""
    if not rows:  # a dummy row gives the empty result its shape
        return forward([TokenizedPair([0, 0], (0, 1), (1, 2))])[:0]
    batches = batch_by_length(get_lengths(rows))
    outputs = [forward([rows[i] for i in batch]) for batch in track_progress(batches, "encoding")]
    batch_order = torch.tensor([index for batch in batches for index in batch])
    return torch.cat(outputs)[batch_order.argsort()]


def add_vectors(rows: Table, forward: Forward) -> Table:
    """Add the output of `forward` as the column `vector`."""
    return rows.with_columns(vector=infer(forward, to_tokenized_pairs(rows)).cpu().numpy())

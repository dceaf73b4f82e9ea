"""The training loop of every method, and the only module that builds an optimizer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

import torch
from torch import Tensor, nn

from relkeep.encoders.batching import Forward, shuffle_batches
from relkeep.encoders.network import get_device
from relkeep.encoders.tokens import TokenizedPair, get_lengths, to_tokenized_pairs
from relkeep.errors import InputError
from relkeep.tables import Table
from relkeep.utils.progress import track_progress

Step = TypeVar("Step")


class Examples(NamedTuple):
    rows: list[TokenizedPair]
    labels: Tensor

    @classmethod
    def from_table(cls, table: Table, relations: Sequence[str]) -> Self:
        return cls(to_tokenized_pairs(table), to_label_indices(table, relations))


class Batch(NamedTuple):
    features: Tensor
    labels: Tensor
    indices: Tensor  # into the `Examples`, for looking up precomputed per-example values


Loss = Callable[[Batch], Tensor]


@dataclass(frozen=True)
class AdamSettings:
    """AdamW's hyperparameters. Every call of `fit` or `run_training_loop` resets its state."""

    learning_rate: float
    # Overrides of `learning_rate`. A module listed here is trained even if it is outside the model.
    module_learning_rates: Mapping[nn.Module, float] = field(default_factory=dict)
    max_grad_norm: float | None = None  # clips the gradient of the model's parameters
    weight_decay: float = 0
    use_linear_schedule: bool = False  # warm-up for 10% of the steps, then decay to zero


def fit(
    model: nn.Module,
    examples: Examples,
    forward: Forward,
    loss: Loss,
    adam: AdamSettings,
    *,
    epochs: int,
    batch_size: int,
) -> None:
    """Minimise `loss` over shuffled batches of `examples`, whose features `forward` computes."""
    rows, labels = examples

    def compute_batch_loss(indices: list[int]) -> Tensor:
        # Copy to the device before the forward pass, since the copy synchronises with the GPU.
        index_tensor = torch.tensor(indices, device=get_device())
        features = forward([rows[i] for i in indices])
        return loss(Batch(features, labels[index_tensor], index_tensor))

    batches = build_epoch_batches(rows, epochs, batch_size)
    run_training_loop(model, batches, compute_batch_loss, adam)


def build_epoch_batches(
    rows: Sequence[TokenizedPair], epochs: int, batch_size: int
) -> list[list[int]]:
    """Return the row indices of every batch of all `epochs`, reshuffled for each epoch."""
    lengths = get_lengths(rows)
    return [batch for _ in range(epochs) for batch in shuffle_batches(lengths, batch_size)]


def run_training_loop(
    model: nn.Module,
    steps: Sequence[Step],
    compute_loss: Callable[[Step], Tensor],
    adam: AdamSettings,
) -> None:
    """Take an optimizer step on `compute_loss(step)` for each of `steps`, and end in eval mode."""
    optimizer = _build_optimizer(model, adam)
    step_count = max(len(steps), 1)

    def get_learning_rate_factor(step_index: int) -> float:
        if not adam.use_linear_schedule:
            return 1
        warmup = (step_index + 1) / 0.1
        decay = (step_count - step_index) / 0.9
        return min(warmup, decay, step_count) / step_count

    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, get_learning_rate_factor)
    model.train()
    for step in track_progress(steps, "training"):
        compute_loss(step).backward()
        if adam.max_grad_norm:
            nn.utils.clip_grad_norm_(model.parameters(), adam.max_grad_norm)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
    model.eval()

    parameter_sums = torch.stack([parameter.detach().sum() for parameter in model.parameters()])
    if not parameter_sums.isfinite().all():
        raise InputError(
            f"training diverged: the weights contain NaN or infinity after {len(steps)} steps; "
            f"lower the learning rate (now {adam.learning_rate:g})"
        )


def _build_optimizer(model: nn.Module, adam: AdamSettings) -> torch.optim.Optimizer:
    groups: list[dict[str, Any]] = [
        {"params": list(module.parameters()), "lr": learning_rate}
        for module, learning_rate in adam.module_learning_rates.items()
    ]
    grouped = {parameter for group in groups for parameter in group["params"]}
    remaining = [parameter for parameter in model.parameters() if parameter not in grouped]
    groups.append({"params": remaining})
    return torch.optim.AdamW(groups, adam.learning_rate, weight_decay=adam.weight_decay, fused=True)


def to_label_indices(labels: Table | Sequence[str], relations: Sequence[str]) -> Tensor:
    """Map relation names, or a table's `relation` column, to their indices in `relations`."""
    names = labels["relation"] if isinstance(labels, Table) else labels
    index_by_name = {name: index for index, name in enumerate(relations)}
    return torch.tensor([index_by_name[name] for name in names], device=get_device())

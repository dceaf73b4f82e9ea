"""RP-CRE: refining sample embeddings with relation prototypes (Cui et al., 2021)."""

from dataclasses import replace
from functools import partial

import polars as pl
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from relkeep.classifier import (
    Classifier,
    ClassifierSettings,
    Optimizer,
    describe,
    train_classifier,
)
from relkeep.encoders.backbone import Backbone, load_encoder
from relkeep.encoders.batching import add_vectors, infer
from relkeep.encoders.network import get_device, to_device
from relkeep.encoders.tokens import encode, to_tokenized_pairs
from relkeep.learning.prototypes import compute_prototypes, stack_prototypes
from relkeep.learning.training import Batch
from relkeep.memory import select_memory
from relkeep.scores import Scores
from relkeep.stage import Method, stage
from relkeep.tables import Table

HEAD_COUNT = 4
KEY_SIZE = 256


class RpCreSettings(ClassifierSettings):
    optimizer: Optimizer = Optimizer(clip=10)
    adapt_epochs: NonNegativeInt = 10
    replay_epochs: NonNegativeInt = 10
    refiner_rate: PositiveFloat = 1e-4
    memory_size: PositiveInt = 1


def _build_head_projection(input_size: int, head_size: int) -> nn.Module:
    """[row, input_size] to [row, head, head_size]"""
    return nn.Sequential(
        nn.Linear(input_size, HEAD_COUNT * head_size),
        nn.LayerNorm(HEAD_COUNT * head_size),
        nn.Unflatten(1, (HEAD_COUNT, head_size)),
    )


class Refiner(nn.Module):
    """A multi-head attention block in which a row attends to itself and to the prototypes."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.query = _build_head_projection(hidden_size, KEY_SIZE)
        self.key = _build_head_projection(hidden_size, KEY_SIZE)
        self.value = _build_head_projection(hidden_size, hidden_size)
        self.join = nn.Sequential(
            nn.Flatten(),
            nn.Linear(HEAD_COUNT * hidden_size, hidden_size),
            nn.LayerNorm(hidden_size),
        )
        self.feed = nn.Linear(hidden_size, hidden_size)
        self.first_norm = nn.LayerNorm(hidden_size)
        self.last_norm = nn.LayerNorm(hidden_size)

    def forward(self, hidden: Tensor, prototypes: Tensor) -> Tensor:
        queries = self.query(hidden) / KEY_SIZE**0.5  # [batch, head, key]
        self_logits = (queries * self.key(hidden)).sum(-1, keepdim=True)
        prototype_logits = torch.einsum("bhk,phk->bhp", queries, self.key(prototypes))
        weights = torch.cat([self_logits, prototype_logits], -1).softmax(-1)
        attended = weights[..., :1] * self.value(hidden)
        attended = attended + torch.einsum("bhp,phw->bhw", weights[..., 1:], self.value(prototypes))
        attention_output = self.first_norm(self.join(attended) + hidden)
        refined: Tensor = self.last_norm(F.gelu(self.feed(attention_output)) + attention_output)
        return refined


class RpCre(Classifier):
    def __init__(self, backbone: Backbone, relations: list[str]) -> None:
        super().__init__(backbone, relations)
        self.refiner = Refiner(backbone.hidden_size)

    def project(self, features: Tensor) -> Tensor:
        return self.compute_hidden(features)

    def compute_refined_logits(self, features: Tensor, prototypes: Tensor) -> Tensor:
        logits: Tensor = self.output(self.refiner(self.compute_hidden(features), prototypes))
        return logits


def compute_replay_loss(model: RpCre, prototypes: Tensor, batch: Batch) -> Tensor:
    return F.cross_entropy(model.compute_refined_logits(batch.features, prototypes), batch.labels)


@stage("adapt", writes="model, features")
def adapt(
    pretrained: Backbone | None,
    model: RpCre | None,
    rows: Table,
    memory: Table | None,
    optimizer: Optimizer,
    adapt_epochs: int,
    seed: int,
) -> tuple[RpCre, Table]:
    """Train on `rows` with cross-entropy, without the refiner."""
    torch.manual_seed(seed)
    model = RpCre.from_task(pretrained, model, rows)
    train_classifier(model, rows, optimizer, adapt_epochs)
    return model, describe(model, rows, memory)


@stage("consolidate", writes="model, features")
def consolidate(
    model: RpCre,
    rows: Table,
    memory: Table,
    prototypes: Table,
    old_memory: Table | None,
    old_prototypes: Table | None,
    optimizer: Optimizer,
    refiner_rate: float,
    replay_epochs: int,
    seed: int,
) -> tuple[RpCre, Table]:
    """Replay `memory` through a reinitialised refiner. Old relations use `old_prototypes`."""
    torch.manual_seed(seed)
    if old_prototypes is not None:
        prototypes = pl.concat([old_prototypes, prototypes])
    prototype_matrix = to_device(stack_prototypes(prototypes, model.relations))
    loss = partial(compute_replay_loss, model, prototype_matrix)
    model.refiner = Refiner(model.backbone.hidden_size).to(get_device())
    adam = model.adam(optimizer)
    adam = replace(
        adam, module_learning_rates={**adam.module_learning_rates, model.refiner: refiner_rate}
    )
    model.fit(memory, loss, adam, replay_epochs, optimizer.batch_size)
    return model, describe(model, rows, old_memory)


@stage("score", writes="scores")
def score(model: RpCre, prototypes: Table, rows: Table) -> Scores:
    prototype_matrix = to_device(stack_prototypes(prototypes, model.relations))
    logits = infer(
        lambda batch: model.compute_refined_logits(model.encode_rows(batch), prototype_matrix),
        to_tokenized_pairs(rows),
    )
    return Scores(model.relations, logits.cpu().numpy())


@stage("score", writes="vectors")
def represent(model: RpCre, rows: Table) -> Table:
    return add_vectors(rows, lambda batch: model.project(model.encode_rows(batch)))


MEMORY_STAGES = (select_memory, compute_prototypes)
STAGES = (encode, adapt, *MEMORY_STAGES, consolidate, *MEMORY_STAGES)
METHOD = Method(
    settings=RpCreSettings,
    load=load_encoder,
    first_task=STAGES,
    later_tasks=STAGES,
    keeps=("tokenizer", "model", "memory", "prototypes"),
    prepare=(encode,),
    score=score,
    represent=represent,
)

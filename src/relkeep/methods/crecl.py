"""CRECL: prototypical contrastive learning (Hu et al., 2022)."""

from dataclasses import replace
from functools import partial

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from relkeep.classifier import Classifier, ClassifierSettings, Optimizer, describe, train_classifier
from relkeep.encoders.backbone import Backbone, load_encoder
from relkeep.encoders.batching import add_vectors, infer
from relkeep.encoders.network import to_device
from relkeep.encoders.tokens import encode, to_tokenized_pairs
from relkeep.learning import losses
from relkeep.learning.prototypes import compute_prototypes, stack_prototypes
from relkeep.learning.training import AdamSettings, Batch
from relkeep.memory import select_memory
from relkeep.scores import Scores
from relkeep.settings import Settings
from relkeep.stage import Method, stage
from relkeep.tables import Table

DROPOUT_PASSES = 10
TEMPERATURE = 0.08


class ConsistencySettings(Settings):
    epochs: NonNegativeInt = 15
    batch_size: PositiveInt = 64


class ContrastSettings(Settings):
    task_epochs: NonNegativeInt = 15
    memory_epochs: NonNegativeInt = 10
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = Field(default=4e-5, alias="rate")


class CreclSettings(ClassifierSettings):
    consistency: ConsistencySettings = ConsistencySettings()
    contrast: ContrastSettings = ContrastSettings()
    memory_size: PositiveInt = 1


class Crecl(Classifier):
    DROPOUT = 0.2

    def __init__(self, backbone: Backbone, relations: list[str]) -> None:
        super().__init__(backbone, relations)
        hidden_size = backbone.hidden_size
        self.projector = nn.Sequential(
            nn.Linear(hidden_size, hidden_size),
            nn.GELU(),
            nn.LayerNorm(hidden_size),
            nn.Linear(hidden_size, hidden_size // 2),
        )

    def embed(self, vectors: Tensor) -> Tensor:
        """Map projected `vectors` to unit vectors in the contrastive space."""
        return F.normalize(self.projector(vectors))

    def compute_prototype_logits(self, features: Tensor, prototypes: Tensor) -> Tensor:
        """Cosine similarities to `prototypes` in the contrastive space, over `TEMPERATURE`."""
        vectors = self.project(F.dropout(features, self.DROPOUT, self.training))
        return self.embed(vectors) @ self.embed(prototypes).T / TEMPERATURE


def compute_consistency_loss(model: Crecl, batch: Batch) -> Tensor:
    logits = model.compute_logits(batch.features.expand(DROPOUT_PASSES, -1, -1))
    return losses.compute_consistent_classification(logits, batch.labels)


def compute_contrastive_loss(model: Crecl, prototypes: Tensor, batch: Batch) -> Tensor:
    return F.cross_entropy(model.compute_prototype_logits(batch.features, prototypes), batch.labels)


@stage("adapt", writes="model, features")
def adapt(
    pretrained: Backbone | None,
    model: Crecl | None,
    rows: Table,
    memory: Table | None,
    optimizer: Optimizer,
    adapt_epochs: int,
    consistency: ConsistencySettings,
    seed: int,
) -> tuple[Crecl, Table]:
    """Train with cross-entropy, and then with the dropout consistency loss added."""
    torch.manual_seed(seed)
    model = Crecl.from_task(pretrained, model, rows)
    train_classifier(model, rows, optimizer, adapt_epochs)
    loss = partial(compute_consistency_loss, model)
    adam = replace(model.adam(optimizer), max_grad_norm=None)
    model.fit(rows, loss, adam, consistency.epochs, consistency.batch_size)
    return model, describe(model, rows, memory)


@stage("consolidate", writes="model, features")
def consolidate(
    model: Crecl,
    rows: Table,
    memory: Table,
    prototypes: Table,
    contrast: ContrastSettings,
    seed: int,
) -> tuple[Crecl, Table]:
    """Train on `rows`, and then on `memory`, with a contrastive loss against fixed `prototypes`."""
    torch.manual_seed(seed)
    prototype_matrix = to_device(stack_prototypes(prototypes, model.relations))
    loss = partial(compute_contrastive_loss, model, prototype_matrix)
    adam = AdamSettings(contrast.learning_rate)
    for table, epochs in ((rows, contrast.task_epochs), (memory, contrast.memory_epochs)):
        model.fit(table, loss, adam, epochs, contrast.batch_size)
    return model, describe(model, memory, None)


@stage("score", writes="scores")
def score(model: Crecl, prototypes: Table, rows: Table) -> Scores:
    prototype_matrix = to_device(stack_prototypes(prototypes, model.relations))
    logits = infer(
        lambda batch: model.compute_prototype_logits(model.encode_rows(batch), prototype_matrix),
        to_tokenized_pairs(rows),
    )
    return Scores(model.relations, logits.cpu().numpy())


@stage("score", writes="vectors")
def represent(model: Crecl, rows: Table) -> Table:
    return add_vectors(rows, lambda batch: model.embed(model.project(model.encode_rows(batch))))


STAGES = (encode, adapt, select_memory, compute_prototypes, consolidate, compute_prototypes)
METHOD = Method(
    settings=CreclSettings,
    load=load_encoder,
    first_task=STAGES,
    later_tasks=STAGES,
    keeps=("tokenizer", "model", "memory", "prototypes"),
    prepare=(encode,),
    score=score,
    represent=represent,
)

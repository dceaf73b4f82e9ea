"""CRL: consistent representation learning (Zhao et al., 2022)."""

from collections.abc import Sequence
from functools import partial

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from relkeep.classifier import Classifier, describe
from relkeep.encoders.backbone import Backbone, load_encoder
from relkeep.encoders.batching import add_vectors, infer
from relkeep.encoders.network import to_device
from relkeep.encoders.tokens import TokenizedPair, encode, to_tokenized_pairs
from relkeep.learning import losses
from relkeep.learning.prototypes import compute_prototypes, stack_prototypes
from relkeep.learning.training import AdamSettings, Batch, Examples, fit
from relkeep.memory import select_memory
from relkeep.scores import Scores
from relkeep.settings import Settings
from relkeep.stage import Method, stage
from relkeep.tables import Table

EMBEDDING_SIZE = 64
MAX_GRAD_NORM = 10


class ContrastSettings(Settings):
    epochs: NonNegativeInt = 10
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = Field(default=5e-6, alias="rate")
    temperature: PositiveFloat = 0.1
    bank_sample_size: PositiveInt = Field(default=500, alias="bank_sample")


class CrlSettings(Settings):
    contrast: ContrastSettings = ContrastSettings()
    memory_size: PositiveInt = 1
    replay: bool = True


class Crl(Classifier):
    """A contrastive head on the projection. The inherited output layer is unused."""

    def __init__(self, backbone: Backbone, relations: list[str]) -> None:
        super().__init__(backbone, relations)
        hidden_size = backbone.hidden_size
        self.head = nn.Sequential(
            nn.Linear(hidden_size, hidden_size), nn.ReLU(), nn.Linear(hidden_size, EMBEDDING_SIZE)
        )

    def forward(self, rows: Sequence[TokenizedPair]) -> Tensor:
        return F.normalize(self.head(self.project(self.encode_rows(rows))))


def compute_loss(
    bank: Tensor,
    bank_labels: Tensor,
    teacher_cosines: Tensor | None,
    settings: ContrastSettings,
    batch: Batch,
) -> Tensor:
    """Supervised contrastive loss against `bank`, whose rows for this batch are then overwritten.

    In memory replay, `teacher_cosines` holds the similarities between the old relations'
    prototypes, and is distilled. Old relations have the lowest label indices.
    """
    embeddings, labels, indices = batch
    sample_size = settings.bank_sample_size if teacher_cosines is None else len(bank)
    sampled = torch.randperm(len(bank))[:sample_size]
    loss = losses.compute_bank_contrast(
        embeddings, labels, bank[sampled], bank_labels[sampled], settings.temperature
    )
    if teacher_cosines is not None and (is_old := labels < len(teacher_cosines)).any():
        relation_sums = F.one_hot(bank_labels).T.to(bank) @ bank
        prototypes = F.normalize(relation_sums[: len(teacher_cosines)])
        loss = loss + losses.compute_similarity_distillation(
            embeddings[is_old] @ prototypes.T, teacher_cosines[labels[is_old]]
        )
    bank[indices] = embeddings.detach()
    return loss


def train_contrastive(
    model: Crl, table: Table, teacher_cosines: Tensor | None, settings: ContrastSettings
) -> None:
    """Train on `table`, with a memory bank initialised from its rows' embeddings."""
    examples = Examples.from_table(table, model.relations)
    bank = infer(model, examples.rows)
    loss = partial(compute_loss, bank, examples.labels, teacher_cosines, settings)
    adam = AdamSettings(settings.learning_rate, max_grad_norm=MAX_GRAD_NORM)
    fit(model, examples, model, loss, adam, epochs=settings.epochs, batch_size=settings.batch_size)


@stage("adapt", writes="model, features")
def adapt(
    pretrained: Backbone | None,
    model: Crl | None,
    rows: Table,
    memory: Table | None,
    contrast: ContrastSettings,
    seed: int,
) -> tuple[Crl, Table]:
    torch.manual_seed(seed)
    model = Crl.from_task(pretrained, model, rows)
    train_contrastive(model, rows, None, contrast)
    return model, describe(model, rows, memory)


@stage("consolidate", writes="model, features")
def consolidate(
    model: Crl,
    rows: Table,
    memory: Table,
    old_memory: Table,
    old_prototypes: Table,
    contrast: ContrastSettings,
    replay: bool,
    seed: int,
) -> tuple[Crl, Table]:
    """If `replay`, train on `memory` and distill the similarities between `old_prototypes`."""
    torch.manual_seed(seed)
    if replay:
        old_relations = model.relations[: len(old_prototypes)]
        unit_prototypes = F.normalize(to_device(stack_prototypes(old_prototypes, old_relations)))
        train_contrastive(model, memory, unit_prototypes @ unit_prototypes.T, contrast)
    return model, describe(model, rows, old_memory)


@stage("score", writes="scores")
def score(model: Crl, prototypes: Table, rows: Table) -> Scores:
    """Nearest-class-mean classification: a logit is the negative distance to a prototype."""
    vectors = infer(lambda batch: model.project(model.encode_rows(batch)), to_tokenized_pairs(rows))
    distances = torch.cdist(vectors, to_device(stack_prototypes(prototypes, model.relations)))
    return Scores(model.relations, -distances.cpu().numpy())


@stage("score", writes="vectors")
def represent(model: Crl, rows: Table) -> Table:
    return add_vectors(rows, lambda batch: model.project(model.encode_rows(batch)))


METHOD = Method(
    settings=CrlSettings,
    load=load_encoder,
    first_task=(encode, adapt, select_memory, compute_prototypes),
    later_tasks=(encode, adapt, select_memory, consolidate, select_memory, compute_prototypes),
    keeps=("tokenizer", "model", "memory", "prototypes"),
    prepare=(encode,),
    score=score,
    represent=represent,
)

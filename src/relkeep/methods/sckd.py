"""SCKD: serial contrastive knowledge distillation (Wang, Wang and Hu, 2023).

Equation numbers are the paper's. docs/methods.md lists the details that follow the reference
implementation instead.
"""

from functools import partial
from typing import NamedTuple

import polars as pl
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from relkeep.classifier import (
    Classifier,
    ClassifierSettings,
    Optimizer,
    adapt_pretrained,
    describe,
    represent,
    score,
    train_classifier,
)
from relkeep.encoders.backbone import load_encoder
from relkeep.encoders.batching import infer
from relkeep.encoders.network import to_device
from relkeep.encoders.tokens import encode, to_tokenized_pairs
from relkeep.learning import losses
from relkeep.learning.augmentation import augment
from relkeep.learning.training import Batch, to_label_indices
from relkeep.memory import select_memory
from relkeep.settings import Settings
from relkeep.stage import Method, stage
from relkeep.tables import Table, relations_of, to_matrix


class ConsolidationSettings(Settings):
    task_epochs: NonNegativeInt = 15
    memory_epochs: NonNegativeInt = 20
    dropout_passes: PositiveInt = 10
    pseudo_samples: PositiveInt = 10  # n, per relation
    triplet_weight: NonNegativeFloat = Field(default=1.0, alias="triplet")  # beta, for L_dtr
    margin: NonNegativeFloat = 1.0


class DistillationSettings(Settings):
    feature_weight: NonNegativeFloat = Field(default=0.5, alias="feature")  # alpha
    representation_weight: NonNegativeFloat = Field(default=1.0, alias="representation")  # beta
    prediction_weight: NonNegativeFloat = Field(default=0.5, alias="prediction")  # gamma
    temperature: PositiveFloat = 2.0  # T


class SckdSettings(ClassifierSettings):
    memory_size: PositiveInt = 1  # L
    threshold: float = Field(default=0.95, ge=-1, le=1)  # tau
    max_swaps: NonNegativeInt = 5
    consolidation: ConsolidationSettings = ConsolidationSettings()
    distillation: DistillationSettings = DistillationSettings()


class Teacher(NamedTuple):
    model: Classifier
    settings: DistillationSettings


class TripletBank(NamedTuple):
    """The fixed vectors from which hard positives and negatives are mined."""

    vectors: Tensor
    labels: Tensor


@stage("adapt", writes="model, features")
def adapt(
    model: Classifier,
    rows: Table,
    memory: Table,
    optimizer: Optimizer,
    adapt_epochs: int,
    seed: int,
) -> tuple[Classifier, Table]:
    """Reinitialise the output layer, and train on the new task with cross-entropy (section 3.3)."""
    torch.manual_seed(seed)
    model = model.extended(relations_of(rows), inherit=False)
    train_classifier(model, rows, optimizer, adapt_epochs)
    return model, describe(model, rows, memory)


@stage("consolidate", writes="model, feature_stds")
def consolidate_first_task(
    model: Classifier,
    rows: Table,
    memory: Table,
    features: Table,
    optimizer: Optimizer,
    consolidation: ConsolidationSettings,
    seed: int,
) -> tuple[Classifier, Table]:
    """Consolidate without a teacher or augmentation.

    This is a separate stage so that runs that differ only in those settings share its job.
    """
    torch.manual_seed(seed)
    feature_stds = compute_feature_stds(features)
    distill(model, None, rows, memory, features, feature_stds, optimizer, consolidation)
    return model, feature_stds


@stage("consolidate", writes="model, feature_stds")
def consolidate(
    model: Classifier,
    old_model: Classifier,
    rows: Table,
    added_rows: Table,
    memory: Table,
    added_memory: Table,
    features: Table,
    feature_stds: Table,
    optimizer: Optimizer,
    consolidation: ConsolidationSettings,
    distillation: DistillationSettings,
    seed: int,
) -> tuple[Classifier, Table]:
    """Distill `old_model` into `model` on the augmented task and memory (section 3.6)."""
    torch.manual_seed(seed)
    # A relation keeps the standard deviations from the task in which it first appeared.
    feature_stds = pl.concat([feature_stds, compute_feature_stds(features)])
    feature_stds = feature_stds.unique("relation", keep="first", maintain_order=True)
    teacher = Teacher(old_model, distillation)
    rows = pl.concat([rows, added_rows])  # D*
    memory = pl.concat([memory, added_memory])  # M*
    distill(model, teacher, rows, memory, features, feature_stds, optimizer, consolidation)
    return model, feature_stds


def compute_feature_stds(features: Table) -> Table:
    """Compute each relation's per-dimension standard deviation: delta of equation 5."""
    stds = [
        _get_vectors(group).std(0, correction=int(len(group) > 1))  # 0 for one row, not NaN
        for group in features.partition_by("relation")
    ]
    return pl.DataFrame(
        {"relation": relations_of(features), "vector": torch.stack(stds).cpu().numpy()}
    )


def build_triplet_bank(
    features: Table, feature_stds: Table, relations: list[str], sample_count: int
) -> TripletBank:
    """Combine `sample_count` pseudo samples per relation with the new task's real vectors."""
    groups = features.partition_by("relation", as_dict=True)
    names = feature_stds["relation"].to_list()
    prototypes = torch.stack([_get_vectors(groups[name,]).mean(0) for name in names])  # equation 3
    noise = torch.randn(sample_count, len(prototypes), 1).to(prototypes)
    # Equation 5: [sample, relation, hidden]
    pseudo_samples = prototypes + noise * _get_vectors(feature_stds)
    new_rows = features.filter("new")
    vectors = torch.cat([pseudo_samples.flatten(0, 1), _get_vectors(new_rows)])
    labels = names * sample_count + new_rows["relation"].to_list()
    return TripletBank(vectors, to_label_indices(labels, relations))


def distill(
    model: Classifier,
    teacher: Teacher | None,
    rows: Table,
    memory: Table,
    features: Table,
    feature_stds: Table,
    optimizer: Optimizer,
    settings: ConsolidationSettings,
) -> None:
    """Train on `rows`, and then on `memory`: lines 8 to 10 of algorithm 1."""
    bank = build_triplet_bank(features, feature_stds, model.relations, settings.pseudo_samples)
    for table, epochs in ((rows, settings.task_epochs), (memory, settings.memory_epochs)):
        teacher_features = torch.empty(0)
        if teacher:
            teacher_features = infer(teacher.model.encode_rows, to_tokenized_pairs(table))
        loss = partial(compute_loss, model, teacher, teacher_features, bank, settings)
        model.fit(table, loss, model.adam(optimizer), epochs, optimizer.batch_size)


def compute_loss(
    model: Classifier,
    teacher: Teacher | None,
    teacher_features: Tensor,
    bank: TripletBank,
    settings: ConsolidationSettings,
    batch: Batch,
) -> Tensor:
    """Equation 12. `teacher_features` covers all examples, and `batch.indices` selects from it."""
    features, labels, indices = batch
    hidden_by_pass = model.compute_hidden(features.expand(settings.dropout_passes, -1, -1))
    logits = model.output(hidden_by_pass)  # [pass, batch, relation]
    loss = losses.compute_consistent_classification(logits, labels)  # L_csf

    hidden = hidden_by_pass[0]
    mining_anchors = hidden
    if teacher:
        with torch.no_grad():
            teacher_hidden = teacher.model.compute_hidden(features)
            teacher_logits = teacher.model.output(hidden)
        # L_fd, L_rd and L_pd: equations 4, 6 and 9.
        feature_loss = losses.compute_cosine_distillation(features, teacher_features[indices])
        representation_loss = losses.compute_cosine_distillation(hidden, teacher_hidden)
        prediction_loss = losses.compute_prediction_distillation(
            logits[0], teacher_logits, teacher.settings.temperature
        )
        loss = (
            loss
            + teacher.settings.feature_weight * feature_loss
            + teacher.settings.prediction_weight * prediction_loss
            + teacher.settings.representation_weight * representation_loss
        )
        mining_anchors = teacher_hidden

    # L_dtr: equation 7.
    triplet_loss = losses.compute_hard_triplet(
        hidden, mining_anchors, labels, bank.vectors, bank.labels, settings.margin
    )
    return loss + settings.triplet_weight * triplet_loss


def _get_vectors(table: Table) -> Tensor:
    return to_device(to_matrix(table, "vector"))


METHOD = Method(
    settings=SckdSettings,
    load=load_encoder,
    first_task=(encode, adapt_pretrained, select_memory, consolidate_first_task),
    later_tasks=(encode, adapt, select_memory, augment, consolidate),
    keeps=("tokenizer", "model", "memory", "feature_stds"),
    prepare=(encode,),
    score=score,
    represent=represent,
)

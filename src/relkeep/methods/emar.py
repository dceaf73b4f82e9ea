"""EMAR: episodic memory activation and reconsolidation (Han et al., 2020), on ERDA's model."""

from functools import partial

from torch import Tensor
from torch.nn import functional as F

from relkeep.learning.training import Batch
from relkeep.memory import select_memory
from relkeep.methods.matching.matcher import Matcher, compute_features
from relkeep.methods.matching.trainer import (
    ReplaySettings,
    Trainer,
    build_replay_method,
    concat_rows,
)
from relkeep.scores import Scores
from relkeep.stage import stage
from relkeep.tables import Table


def compute_activation_loss(model: Matcher, batch: Batch) -> Tensor:
    """Cross-entropy of the linear classifier, which is used in training only."""
    return F.cross_entropy(batch.features @ model.output.T, batch.labels)


def compute_reconsolidation_loss(model: Matcher, batch: Batch) -> Tensor:
    """Cross-entropy over dot dot_products with the fixed relation vectors."""
    return F.cross_entropy(batch.features @ model.vectors.T, batch.labels)


@stage("adapt", writes="model, features")
def adapt(
    trainer: Trainer, rows: Table, memory: Table | None, adapt_epochs: int
) -> tuple[Matcher, Table]:
    trainer.train(
        concat_rows(rows, memory), partial(compute_activation_loss, trainer.model), adapt_epochs
    )
    return trainer.model, trainer.build_feature_table(rows, memory)


@stage("consolidate", writes="model")
def consolidate(trainer: Trainer, rows: Table, memory: Table, replay_epochs: int) -> Matcher:
    model = trainer.model
    for _ in range(replay_epochs):
        previous_vectors = model.vectors
        trainer.train(concat_rows(rows, memory), partial(compute_activation_loss, model), epochs=1)
        model.vectors = previous_vectors  # reconsolidate towards the vectors before activation
        trainer.train(memory, partial(compute_reconsolidation_loss, model), epochs=1)
    return model


@stage("score", writes="scores")
def score(model: Matcher, rows: Table) -> Scores:
    dot_products = compute_features(model, rows) @ model.vectors.T
    return Scores(model.relations, dot_products.cpu().numpy())


STAGES = (adapt, select_memory, consolidate)
METHOD = build_replay_method(ReplaySettings, first_task=STAGES, later_tasks=STAGES, score=score)

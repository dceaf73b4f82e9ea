"""The training procedure shared by ERDA, CECF and their baselines (Qin and Joty, 2022)."""

from collections.abc import Sequence

import polars as pl
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from relkeep.encoders.batching import add_vectors, infer
from relkeep.encoders.frozen_encoder import FrozenEncoder, HiddenStateCache, embed
from relkeep.encoders.last_layer import LastLayer
from relkeep.encoders.tokens import (
    ROW_COLUMNS,
    TokenizedPair,
    Tokenizer,
    encode,
    to_tokenized_pairs,
)
from relkeep.learning import losses
from relkeep.learning.training import AdamSettings, Batch, Examples, Loss, fit, to_label_indices
from relkeep.methods.matching.matcher import Matcher, load_matcher, score
from relkeep.settings import Settings
from relkeep.stage import AnyStage, Bundle, Method, stage
from relkeep.tables import Table, relations_of

MAX_GRAD_NORM = 1.0


class TrainingSettings(Settings):
    """The defaults of `learning_rate` and `temperature` depend on the encoder: BERT or Bi-LSTM."""

    batch_size: PositiveInt = 4
    learning_rate: PositiveFloat | None = Field(default=None, alias="rate")
    temperature: PositiveFloat | None = None
    margin: NonNegativeFloat = 0.2


class ReplaySettings(Settings):
    recipe: TrainingSettings = TrainingSettings()
    adapt_epochs: NonNegativeInt = 1
    replay_epochs: NonNegativeInt = 2
    memory_size: PositiveInt = 1


def concat_rows(*tables: Table | None) -> Table:
    """Concatenate the token and label columns of `tables`, skipping None."""
    return pl.concat(
        table.select(*ROW_COLUMNS, "relation") for table in tables if table is not None
    )


class Trainer(Bundle):
    """Seeds torch, and trains a copy of `model` to which the relations of `rows` are added."""

    def __init__(
        self,
        trunk: FrozenEncoder,
        tokenizer: Tokenizer,
        model: Matcher,
        rows: Table,
        memory: Table | None,
        recipe: TrainingSettings,
        seed: int,
    ) -> None:
        torch.manual_seed(seed)
        self.model = model.copy_with_relations(relations_of(rows))
        self.state_cache = HiddenStateCache(trunk, rows)
        self.settings = recipe
        self.temperature = recipe.temperature or (
            0.1 if isinstance(model.trainable_layer, LastLayer) else 1.0
        )

        # A relation's vector is the mean feature of its name (with empty spans) and its exemplars.
        name_tokens = tokenizer.tokenize_labels(self.model.relations)
        self.relation_rows = [TokenizedPair(tokens, (0, 0), (0, 0)) for tokens in name_tokens]
        labels = list(self.model.relations)
        if memory is not None:
            self.relation_rows += to_tokenized_pairs(memory)
            labels += memory["relation"].to_list()
        membership = F.one_hot(to_label_indices(labels, self.model.relations)).T
        self.averaging_matrix = membership / membership.sum(1, keepdim=True)  # [relation, row]
        self._update_relation_vectors()

    def encode(self, rows: Sequence[TokenizedPair]) -> Tensor:
        features: Tensor = self.model.trainable_layer(*self.state_cache(rows))
        return features

    def compute_base_loss(self, batch: Batch) -> Tensor:
        """Cross-entropy over the cosines to the relation vectors, plus the margin losses."""
        cosines = self.model.compute_cosines(batch.features)
        cross_entropy = F.cross_entropy(cosines / self.temperature, batch.labels)
        return cross_entropy + self.compute_margin_loss(cosines, batch.labels)

    def compute_margin_loss(self, cosines: Tensor, labels: Tensor) -> Tensor:
        """L_mm + L_pm."""
        multi_margin = losses.compute_multi_margin(cosines, labels, self.settings.margin)
        pairwise_margin = losses.compute_pairwise_margin(cosines, labels, self.settings.margin)
        return multi_margin + pairwise_margin

    def train(self, table: Table, loss: Loss, epochs: int) -> None:
        """Minimise `loss`. Each epoch resets Adam's state and recomputes the relation vectors."""
        examples = Examples.from_table(table, self.model.relations)
        self.state_cache.compute(examples.rows)
        learning_rate = self.settings.learning_rate or self.model.trainable_layer.LEARNING_RATE
        adam = AdamSettings(learning_rate, max_grad_norm=MAX_GRAD_NORM)
        batch_size = self.settings.batch_size
        for _ in range(epochs):
            fit(self.model, examples, self.encode, loss, adam, epochs=1, batch_size=batch_size)
            self._update_relation_vectors()

    def build_feature_table(self, *tables: Table | None) -> Table:
        """Concatenate `tables`, and add the `vector` column that `select_memory` reads."""
        return add_vectors(concat_rows(*tables), self.encode)

    def _update_relation_vectors(self) -> None:
        self.model.vectors = self.averaging_matrix @ infer(self.encode, self.relation_rows)


@stage("adapt", writes="model, features")
def adapt_first_task(trainer: Trainer, rows: Table, adapt_epochs: int) -> tuple[Matcher, Table]:
    """Train on the first task with the base loss: the paper's "simple training"."""
    trainer.train(rows, trainer.compute_base_loss, adapt_epochs)
    return trainer.model, trainer.build_feature_table(rows)


@stage("consolidate", writes="model")
def replay_memory(trainer: Trainer, rows: Table, memory: Table, replay_epochs: int) -> Matcher:
    """Train on `rows` and `memory` together with the base loss."""
    trainer.train(concat_rows(rows, memory), trainer.compute_base_loss, replay_epochs)
    return trainer.model


def build_replay_method(
    settings: type[Settings],
    first_task: tuple[AnyStage, ...],
    later_tasks: tuple[AnyStage, ...],
    keeps: tuple[str, ...] = ("memory",),
    score: AnyStage = score,
    encoder_settings: tuple[str, ...] = (),
) -> Method:
    """Build a method that runs the frozen encoder once per row, ahead of the given stages."""
    return Method(
        settings=settings,
        load=load_matcher,
        first_task=(encode, embed, *first_task),
        later_tasks=(encode, embed, *later_tasks),
        keeps=("tokenizer", "trunk", "model", *keeps),
        prepare=(encode, embed),
        score=score,
        encoder_settings=encoder_settings,
    )

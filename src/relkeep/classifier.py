"""A linear classifier on an entity-marker encoder, and the stages shared by methods that use it."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Self

import polars as pl
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from relkeep.encoders.backbone import Backbone
from relkeep.encoders.batching import add_vectors, infer
from relkeep.encoders.marker import add_marker_embeddings, compute_marker_features
from relkeep.encoders.network import Network, get_device
from relkeep.encoders.tokens import TokenizedPair, to_tokenized_pairs
from relkeep.learning.training import AdamSettings, Batch, Examples, Loss, fit
from relkeep.scores import Scores
from relkeep.settings import Settings
from relkeep.stage import stage
from relkeep.tables import Table, relations_of


class Optimizer(Settings):
    batch_size: PositiveInt = 16
    encoder_learning_rate: PositiveFloat = Field(default=1e-5, alias="encoder_rate")
    classifier_learning_rate: PositiveFloat = Field(default=1e-3, alias="classifier_rate")
    max_grad_norm: PositiveFloat | None = Field(default=None, alias="clip")


class ClassifierSettings(Settings):
    optimizer: Optimizer = Optimizer()
    adapt_epochs: NonNegativeInt = 5


class Classifier(Network):
    """Marker features f, hidden vector h = LN(GELU(W dropout(f) + b)), and logits linear in h.

    f is the concatenation of the encoder's states at the head's and the tail's opening markers.
    """

    DROPOUT = 0.5

    def __init__(self, backbone: Backbone, relations: list[str]) -> None:
        super().__init__()
        self.backbone = backbone
        self.relations = relations
        self.projection = nn.Linear(2 * backbone.hidden_size, backbone.hidden_size)
        self.norm = nn.LayerNorm(backbone.hidden_size)
        self.output = nn.Linear(backbone.hidden_size, len(relations), bias=False)

    def encode_rows(self, rows: Sequence[TokenizedPair]) -> Tensor:
        return compute_marker_features(self.backbone, rows)

    def project(self, features: Tensor) -> Tensor:
        """Map `features` to the space in which exemplars are selected and prototypes computed."""
        vectors: Tensor = self.projection(features)
        return vectors

    def compute_hidden(self, features: Tensor) -> Tensor:
        projected = self.projection(F.dropout(features, self.DROPOUT, self.training))
        hidden: Tensor = self.norm(F.gelu(projected))
        return hidden

    def compute_logits(self, features: Tensor) -> Tensor:
        logits: Tensor = self.output(self.compute_hidden(features))
        return logits

    def forward(self, rows: Sequence[TokenizedPair]) -> Tensor:
        return self.compute_logits(self.encode_rows(rows))

    @classmethod
    def from_task(cls, pretrained: Backbone | None, previous: Self | None, rows: Table) -> Self:
        """Copy `previous` and add the relations of `rows`; if it is None, build on `pretrained`."""
        if previous is not None:
            return previous.extended(relations_of(rows), inherit=True)
        assert pretrained is not None
        return cls(add_marker_embeddings(pretrained), relations_of(rows)).to(get_device())

    def extended(self, relations: list[str], *, inherit: bool) -> Self:
        """Return a copy with `relations` added and a newly initialised output layer.

        With `inherit`, the existing relations keep their output weights.
        """
        model = deepcopy(self)
        model.relations = list(dict.fromkeys(self.relations + relations))
        model.output = nn.Linear(self.backbone.hidden_size, len(model.relations), bias=False)
        if inherit:
            model.output.weight.data[: len(self.relations)] = self.output.weight.data
        return model.to(get_device())

    def adam(self, optimizer: Optimizer) -> AdamSettings:
        """Build Adam's settings, with a separate learning rate for the output layer."""
        return AdamSettings(
            optimizer.encoder_learning_rate,
            module_learning_rates={self.output: optimizer.classifier_learning_rate},
            max_grad_norm=optimizer.max_grad_norm,
        )

    def fit(
        self, table: Table, loss: Loss, adam: AdamSettings, epochs: int, batch_size: int
    ) -> None:
        """Minimise `loss` on the rows of `table`. `Batch.features` holds their marker features."""
        examples = Examples.from_table(table, self.relations)
        fit(self, examples, self.encode_rows, loss, adam, epochs=epochs, batch_size=batch_size)

    def get_config(self) -> dict[str, Any]:
        return {"backbone": self.backbone.get_config(), "relations": self.relations}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(Backbone.from_config(config["backbone"]), config["relations"])


def train_classifier(model: Classifier, table: Table, optimizer: Optimizer, epochs: int) -> None:
    """Train `model` on the rows of `table` with cross-entropy."""

    def compute_loss(batch: Batch) -> Tensor:
        return F.cross_entropy(model.compute_logits(batch.features), batch.labels)

    model.fit(table, compute_loss, model.adam(optimizer), epochs, optimizer.batch_size)


@torch.no_grad()
def describe(model: Classifier, rows: Table, memory: Table | None) -> Table:
    """Concatenate `rows` and `memory`, and add the columns for memory selection and augmentation.

    They are `new` (false for `memory`), `head_state`, `tail_state` and the projected `vector`.
    """
    table = rows.with_columns(new=True)
    if memory is not None:
        table = pl.concat([table, memory.with_columns(new=False)])
    features = infer(model.encode_rows, to_tokenized_pairs(table))
    head_states, tail_states = features.cpu().chunk(2, dim=1)
    return table.with_columns(
        head_state=head_states.numpy(),
        tail_state=tail_states.numpy(),
        vector=model.project(features).cpu().numpy(),
    )


@stage("adapt", writes="model, features")
def adapt_pretrained(
    pretrained: Backbone, rows: Table, optimizer: Optimizer, adapt_epochs: int, seed: int
) -> tuple[Classifier, Table]:
    torch.manual_seed(seed)
    model = Classifier.from_task(pretrained, None, rows)
    train_classifier(model, rows, optimizer, adapt_epochs)
    return model, describe(model, rows, None)


@stage("score", writes="scores")
def score(model: Classifier, rows: Table) -> Scores:
    return Scores(model.relations, infer(model, to_tokenized_pairs(rows)).cpu().numpy())


@stage("score", writes="vectors")
def represent(model: Classifier, rows: Table) -> Table:
    return add_vectors(rows, lambda batch: model.compute_hidden(model.encode_rows(batch)))

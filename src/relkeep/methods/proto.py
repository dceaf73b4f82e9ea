"""Prototypical networks (Snell et al., 2017), for relations as in Gao et al. (2019)."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional as F

from relkeep.encoders.pair_encoder import load_transformer_or_cnn
from relkeep.encoders.tokens import TokenizedPair
from relkeep.methods.episodic.episodes import (
    EpisodeTrainer,
    EpisodicModel,
    EpisodicSettings,
    QueryScorer,
    average_by_relation,
    build_episodic_method,
    score_by_support,
)
from relkeep.scores import Scores
from relkeep.stage import stage
from relkeep.tables import Table

DROPOUT = 0.5


class Proto(EpisodicModel):
    def encode_rows(self, rows: Sequence[TokenizedPair]) -> Tensor:
        return F.dropout(self.encoder(rows), DROPOUT, self.training)

    def build_scorer(self, support: Sequence[TokenizedPair], labels: Tensor) -> QueryScorer:
        """A query's logit is its negative squared distance to the relation's prototype."""
        prototypes = average_by_relation(self.encode_rows(support), labels)
        return lambda queries: -(self.encode_rows(queries)[:, None] - prototypes).square().sum(-1)


@stage("adapt", writes="model, history")
def adapt(trainer: EpisodeTrainer, model: Proto | None) -> tuple[Proto, Table]:
    return trainer.train(model, Proto), trainer.history


@stage("score", writes="scores")
def score(model: Proto, history: Table, support_size: int, rows: Table) -> Scores:
    return score_by_support(model, history, support_size, rows)


METHOD = build_episodic_method(EpisodicSettings, load_transformer_or_cnn, adapt, score)

"""BERT-PAIR (Gao et al., 2019): a cross-encoder scores whether two rows share a relation."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from relkeep.encoders.backbone import Backbone
from relkeep.encoders.marker import get_marked_tokens
from relkeep.encoders.pair_encoder import PairEncoder, load_transformer
from relkeep.encoders.tokens import TokenizedPair
from relkeep.methods.episodic.episodes import (
    EpisodeSettings,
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


class BertPairSettings(EpisodicSettings):
    episodes: EpisodeSettings = EpisodeSettings(ways=5, shots=1, queries=1)


class BertPair(EpisodicModel):
    def __init__(self, encoder: PairEncoder, ways: int) -> None:
        super().__init__(encoder, ways)
        self.same = nn.Linear(self.backbone.hidden_size, 1)

    @property
    def backbone(self) -> Backbone:
        assert isinstance(self.encoder.body, Backbone)
        return self.encoder.body

    def compute_pair_logits(
        self, support_row: TokenizedPair, queries: Sequence[TokenizedPair]
    ) -> Tensor:
        """One logit per query, from the [CLS] state of `[CLS] support_row [SEP] query [SEP]`."""
        backbone = self.backbone
        prefix = get_marked_tokens(backbone, support_row)[0] + backbone.special_tokens.after
        sequences = [prefix + get_marked_tokens(backbone, query)[0] for query in queries]
        cls_positions = [[-1]] * len(sequences)  # positions count from the first text token
        second_starts = [len(prefix)] * len(sequences)
        cls_states = backbone.forward(sequences, cls_positions, second_starts=second_starts)
        logits: Tensor = self.same(cls_states)
        return logits.flatten()

    def build_scorer(self, support: Sequence[TokenizedPair], labels: Tensor) -> QueryScorer:
        def score_queries(queries: Sequence[TokenizedPair]) -> Tensor:
            logits = torch.stack([self.compute_pair_logits(row, queries) for row in support])
            return average_by_relation(logits, labels).T

        return score_queries


@stage("adapt", writes="model, history")
def adapt(trainer: EpisodeTrainer, model: BertPair | None) -> tuple[BertPair, Table]:
    return trainer.train(model, BertPair), trainer.history


@stage("score", writes="scores")
def score(
    model: BertPair, history: Table, support_size: int, rows: Table, ranked: Table | None
) -> Scores:
    """Skip relations absent from `ranked`: each costs `support_size` forward passes per row."""
    if ranked is not None:
        history = history.join(ranked, "relation", "semi", maintain_order="left")
    return score_by_support(model, history, support_size, rows)


METHOD = build_episodic_method(BertPairSettings, load_transformer, adapt, score)

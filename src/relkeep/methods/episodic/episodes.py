"""Episodic N-way K-shot training: classify queries from a support set, on earlier tasks' rows."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Self, TypeVar

import polars as pl
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from relkeep.encoders.batching import infer
from relkeep.encoders.cnn import Cnn
from relkeep.encoders.network import Network, get_device
from relkeep.encoders.pair_encoder import PairEncoder
from relkeep.encoders.tokens import TokenizedPair, encode, to_tokenized_pairs
from relkeep.learning.training import AdamSettings, run_training_loop, to_label_indices
from relkeep.scores import Scores
from relkeep.settings import Settings
from relkeep.stage import AnyStage, Bundle, Method
from relkeep.tables import Table, relations_of

MAX_GRAD_NORM = 10
QueryScorer = Callable[[Sequence[TokenizedPair]], Tensor]  # queries to logits [query, relation]


class EpisodeSettings(Settings):
    ways: int = Field(default=10, ge=2)
    shots: PositiveInt = 5
    queries: PositiveInt = 5
    episodes_per_step: PositiveInt = Field(default=4, alias="per_step")
    steps: NonNegativeInt = 1000
    # The default depends on the encoder: CNN or Transformer.
    learning_rate: PositiveFloat | None = Field(default=None, alias="rate")


class EpisodicSettings(Settings):
    episodes: EpisodeSettings = EpisodeSettings()
    support_size: PositiveInt = 5


class EpisodicModel(Network):
    def __init__(self, encoder: PairEncoder, ways: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.ways = ways

    def build_scorer(self, support: Sequence[TokenizedPair], labels: Tensor) -> QueryScorer:
        """Return a function that scores queries against `support` and its `labels`."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {"encoder": self.encoder.get_config(), "ways": self.ways}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(PairEncoder.from_config(config["encoder"]), config["ways"])


Model = TypeVar("Model", bound=EpisodicModel)


class Episode(NamedTuple):
    """Each field holds one list of rows per relation."""

    support: list[list[TokenizedPair]]
    queries: list[list[TokenizedPair]]


def sample_episode(
    rows_by_relation: list[list[TokenizedPair]], settings: EpisodeSettings
) -> Episode:
    """Sample `ways` relations and split their rows. At most half of a relation's are queries."""
    episode = Episode([], [])
    for relation_index in torch.randperm(len(rows_by_relation))[: settings.ways]:
        rows = rows_by_relation[relation_index]
        shuffled_rows = [rows[i] for i in torch.randperm(len(rows))]
        query_count = min(settings.queries, len(rows) // 2)
        episode.queries.append(shuffled_rows[:query_count])
        episode.support.append(shuffled_rows[query_count : query_count + settings.shots])
    return episode


def _flatten_with_labels(groups: list[list[TokenizedPair]]) -> tuple[list[TokenizedPair], Tensor]:
    labels = [label for label, rows in enumerate(groups) for _ in rows]
    return [row for rows in groups for row in rows], torch.tensor(labels, device=get_device())


def average_by_relation(values: Tensor, labels: Tensor) -> Tensor:
    """Average `values` [support row, n] by their `labels`, giving [relation, n]."""
    membership = F.one_hot(labels).T.to(values)
    return membership @ values / membership.sum(1, keepdim=True)


class EpisodeTrainer(Bundle):
    """Seeds torch, and trains on episodes sampled from `history`, or in task 1 from `rows`."""

    def __init__(
        self,
        pretrained: PairEncoder | None,
        rows: Table,
        history: Table | None,
        episodes: EpisodeSettings,
        seed: int,
    ) -> None:
        torch.manual_seed(seed)
        self.pretrained = pretrained
        self.settings = episodes
        self.training_rows = rows if history is None else history
        self.history = rows if history is None else pl.concat([history, rows])

    def train(self, previous: Model | None, model_class: type[Model]) -> Model:
        """Train a copy of `previous`, or a new `model_class` if it is None."""
        settings = self.settings
        if previous is None:
            assert self.pretrained is not None
            previous = model_class(self.pretrained, settings.ways).to(get_device()).eval()
        model = deepcopy(previous)
        # An episode needs two relations, each with a support row and a query.
        groups = self.training_rows.partition_by("relation")
        rows_by_relation = [to_tokenized_pairs(group) for group in groups if len(group) > 1]
        if len(rows_by_relation) < 2:
            return model

        def compute_episode_loss() -> Tensor:
            episode = sample_episode(rows_by_relation, settings)
            support, support_labels = _flatten_with_labels(episode.support)
            queries, query_labels = _flatten_with_labels(episode.queries)
            score_queries = model.build_scorer(support, support_labels)
            return F.cross_entropy(score_queries(queries), query_labels)

        def compute_step_loss(_step: int) -> Tensor:
            episode_losses = [compute_episode_loss() for _ in range(settings.episodes_per_step)]
            return torch.stack(episode_losses).mean()

        is_cnn = isinstance(model.encoder.body, Cnn)
        adam = AdamSettings(
            settings.learning_rate or (1e-3 if is_cnn else 2e-5),
            max_grad_norm=MAX_GRAD_NORM,
            weight_decay=0.01,
            use_linear_schedule=not is_cnn,
        )
        run_training_loop(model, range(settings.steps), compute_step_loss, adam)
        return model


@torch.no_grad()
def score_by_support(
    model: EpisodicModel, history: Table, support_size: int, rows: Table
) -> Scores:
    """Score `rows` against the first `support_size` rows of each relation in `history`."""
    support = history.group_by("relation", maintain_order=True).head(support_size)
    relations = relations_of(support)
    scorer = model.build_scorer(to_tokenized_pairs(support), to_label_indices(support, relations))
    return Scores(relations, infer(scorer, to_tokenized_pairs(rows)).cpu().numpy())


def build_episodic_method(
    settings: type[EpisodicSettings], load: AnyStage, adapt: AnyStage, score: AnyStage
) -> Method:
    return Method(
        settings=settings,
        load=load,
        first_task=(encode, adapt),
        later_tasks=(encode, adapt),
        keeps=("tokenizer", "model", "history"),
        prepare=(encode,),
        score=score,
    )

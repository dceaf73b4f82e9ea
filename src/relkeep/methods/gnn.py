"""A graph neural network over a query and the support set (Garcia and Bruna, 2018)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from relkeep.encoders.pair_encoder import PairEncoder, load_transformer_or_cnn
from relkeep.encoders.tokens import TokenizedPair
from relkeep.methods.episodic.episodes import (
    EpisodeTrainer,
    EpisodicModel,
    EpisodicSettings,
    QueryScorer,
    build_episodic_method,
    score_by_support,
)
from relkeep.scores import Scores
from relkeep.stage import stage
from relkeep.tables import Table

EDGE_HIDDEN_SIZES = (192, 192, 96, 96)
GROWTH_SIZE = 48  # the features that each hidden layer concatenates to a node
INITIAL_EDGE_SCALE = 4
INITIAL_VOTE_WEIGHT = 5


def _build_activation(size: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm1d(size), nn.LeakyReLU())


class GraphLayer(nn.Module):
    """A graph convolution whose adjacency is the softmax of an MLP on |node_i - node_j|."""

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        self.edge = nn.Sequential()
        for in_features, out_features in pairwise((input_size, *EDGE_HIDDEN_SIZES)):
            self.edge.append(nn.Linear(in_features, out_features))
            self.edge.append(_build_activation(out_features))
        self.edge.append(nn.Linear(EDGE_HIDDEN_SIZES[-1], 1))
        self.join = nn.Linear(2 * input_size, output_size)

    @torch.no_grad()
    def initialize_as_neighbor_vote(self, label_columns: slice) -> None:
        """Initialise as a soft nearest-neighbour vote on the one-hot labels in `label_columns`.

        From random weights, the edge MLP and the label weights each get no useful gradient until
        the other is learnt, and accuracy stays at chance level for hundreds of steps.
        """
        weights = [module.weight for module in self.edge if isinstance(module, nn.Linear)]
        first_weight, *hidden_weights, last_weight = weights
        # With a negative first layer and positive later ones, closer nodes get higher scores.
        first_weight.abs_().neg_()
        first_weight[:, label_columns.start :] = 0  # compare the encoder's features only
        for weight in hidden_weights:
            weight.abs_()
        last_weight.fill_(INITIAL_EDGE_SCALE / last_weight.numel())
        self.join.weight.zero_()
        neighbor_weight = self.join.weight.chunk(2, dim=1)[1]
        neighbor_weight[:, label_columns] = INITIAL_VOTE_WEIGHT * torch.eye(self.join.out_features)

    def forward(self, nodes: Tensor, output_count: int) -> Tensor:
        """Map `nodes` [graph, node, input] to [graph, first `output_count` nodes, output]."""
        graph_count, node_count, _ = nodes.shape
        # Edge scores are symmetric, so compute the upper triangle only.
        sources, targets = torch.triu_indices(output_count, node_count, 1, device=nodes.device)
        differences = (nodes.index_select(1, sources) - nodes.index_select(1, targets)).abs()
        edge_logits = nodes.new_full((graph_count, node_count, node_count), -torch.inf)
        scores = self.edge(differences.flatten(0, 1)).view(graph_count, -1)
        edge_logits[:, sources, targets] = edge_logits[:, targets, sources] = scores
        messages = edge_logits[:, :output_count].softmax(-1) @ nodes
        outputs: Tensor = self.join(torch.cat([nodes[:, :output_count], messages], -1))
        return outputs


class Gnn(EpisodicModel):
    def __init__(self, encoder: PairEncoder, ways: int) -> None:
        super().__init__(encoder, ways)
        node_size = encoder.output_size + ways  # features, then a one-hot label
        self.layers = nn.ModuleList(
            GraphLayer(node_size + i * GROWTH_SIZE, GROWTH_SIZE) for i in range(2)
        )
        self.activations = nn.ModuleList(_build_activation(GROWTH_SIZE) for _ in self.layers)
        self.output = GraphLayer(node_size + 2 * GROWTH_SIZE, ways)
        self.output.initialize_as_neighbor_vote(slice(encoder.output_size, node_size))

    def compute_graph_logits(self, queries: Tensor, support: Tensor, labels: Tensor) -> Tensor:
        """Build one graph per query, with the query as node 0 and an all-zero label."""
        support_nodes = torch.cat([support, F.one_hot(labels, self.ways)], -1)
        query_nodes = F.pad(queries, (0, self.ways))[:, None]
        nodes = torch.cat([query_nodes, support_nodes.expand(len(queries), -1, -1)], 1)
        for layer, activation in zip(self.layers, self.activations, strict=True):
            new_features = activation(layer(nodes, nodes.shape[1]).mT).mT
            nodes = torch.cat([nodes, new_features], -1)
        logits: Tensor = self.output(nodes, 1)[:, 0, : int(labels.max()) + 1]
        return logits

    def build_scorer(self, support: Sequence[TokenizedPair], labels: Tensor) -> QueryScorer:
        """A graph holds at most `ways` relations, so partition them, starting from the newest."""
        support_features = self.encoder(support)
        graph_indices = (labels.max() - labels) // self.ways
        graph_count = int(graph_indices.max()) + 1
        masks = [graph_indices == index for index in reversed(range(graph_count))]

        def score_queries(queries: Sequence[TokenizedPair]) -> Tensor:
            query_features = self.encoder(queries)
            logits = [
                self.compute_graph_logits(
                    query_features, support_features[mask], labels[mask] - labels[mask].min()
                )
                for mask in masks
            ]
            return torch.cat(logits, 1)

        return score_queries


@stage("adapt", writes="model, history")
def adapt(trainer: EpisodeTrainer, model: Gnn | None) -> tuple[Gnn, Table]:
    return trainer.train(model, Gnn), trainer.history


@stage("score", writes="scores")
def score(model: Gnn, history: Table, support_size: int, rows: Table) -> Scores:
    return score_by_support(model, history, support_size, rows)


METHOD = build_episodic_method(EpisodicSettings, load_transformer_or_cnn, adapt, score)

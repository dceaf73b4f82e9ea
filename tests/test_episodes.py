"""The episodic few-shot baselines: Proto, GNN and BERT-PAIR."""

import polars as pl
import pytest
import torch

from relkeep import Extractor, InputError
from relkeep.encoders.cnn import Cnn
from relkeep.encoders.pair_encoder import PairEncoder, load_transformer
from relkeep.encoders.tokens import TokenizedPair, to_row_table
from relkeep.methods import bert_pair
from relkeep.methods.episodic.episodes import EpisodeSettings, sample_episode
from relkeep.methods.gnn import Gnn
from relkeep.methods.proto import Proto


def make_row(*tokens):
    return TokenizedPair(list(tokens), (0, 1), (len(tokens) - 1, len(tokens)))


@pytest.fixture
def cnn():
    torch.manual_seed(0)
    return PairEncoder(Cnn(torch.randn(20, 4)))


def test_episode_support_and_queries_are_disjoint():
    relations = [[make_row(size, i) for i in range(size)] for size in (2, 5, 30)]
    episode = sample_episode(relations, EpisodeSettings(shots=4, queries=3))
    pairs = list(zip(episode.support, episode.queries, strict=True))
    sizes = sorted((len(support), len(queries)) for support, queries in pairs)
    assert sizes == [(1, 1), (3, 2), (4, 3)]
    for support, queries in pairs:
        assert len({pair.tokens[0] for pair in support + queries}) == 1
        assert not any(query in support for query in queries)


def test_cnn_ignores_padding(cnn):
    torch.testing.assert_close(
        cnn([make_row(1, 2), make_row(3, 4, 5, 6, 7)])[0], cnn([make_row(1, 2)])[0]
    )


def test_proto_scores_by_squared_distance_to_the_support_mean(cnn, monkeypatch):
    monkeypatch.setattr(
        PairEncoder, "forward", lambda _, rows: torch.tensor([r.tokens for r in rows]).float()
    )
    support = [make_row(0, 0), make_row(4, 1), make_row(2, 0)]
    scorer = Proto(cnn, 2).eval().build_scorer(support, torch.tensor([0, 1, 0]))
    assert scorer([make_row(1, 2)]).tolist() == [[-4, -10]]  # the means are (1, 0) and (4, 1)


def test_gnn_scores_the_newest_relations_in_one_graph(cnn):
    model = Gnn(cnn, 2).eval()
    support = [make_row(1, 2), make_row(3, 4), make_row(5, 6)]
    queries = [make_row(7, 8)]
    logits = model.build_scorer(support, torch.tensor([0, 1, 2]))(queries)
    assert logits.shape == (1, 3)
    torch.testing.assert_close(
        logits[:, 1:], model.build_scorer(support[1:], torch.tensor([0, 1]))(queries)
    )


@pytest.mark.parametrize(
    ("method", "learning_rate"), [("proto", 0.01), ("gnn", None), ("bert_pair", 2e-3)]
)
def test_training_on_episodes_fits_the_first_task(
    method, learning_rate, sample, word_vectors, tiny_encoder
):
    records = [record for rows in list(sample.values())[:2] for record in rows[:4]]
    encoder = tiny_encoder if method == "bert_pair" else word_vectors

    def get_min_gold_probability(steps):
        episodes = {"steps": steps, "per_step": 2, "shots": 1, "queries": 2, "rate": learning_rate}
        extractor = Extractor(method, encoder, episodes=episodes, support_size=1).learn(records)
        return min(
            candidate["score"]
            for prediction, record in zip(extractor.predict(records), records, strict=True)
            for candidate in prediction["candidates"]
            if candidate["relation"] == record["relation"]
        )

    assert get_min_gold_probability(150) > max(0.6, get_min_gold_probability(0))


def test_bert_pair_skips_unranked_relations_without_changing_other_logits(tiny_encoder):
    model = bert_pair.BertPair(load_transformer(tiny_encoder)[0], 5).eval()
    rows = to_row_table([make_row(i, i + 1, i + 2) for i in range(10, 16)])
    history = rows.with_columns(relation=pl.Series(list("aabbcc")))
    all_scores = bert_pair.score(model, history, 5, rows, ranked=None)
    ranked_scores = bert_pair.score(model, history, 5, rows, ranked=history[2:])
    assert all_scores.relations == ["a", "b", "c"]
    assert ranked_scores.relations == ["b", "c"]
    assert ranked_scores.logits == pytest.approx(all_scores.logits[:, 1:])


def test_gnn_generalizes_to_unseen_relations(cnn):
    """Each episode has new clusters, so the model must use the support labels to beat chance."""
    model = Gnn(cnn, 5)
    labels = torch.arange(5)

    def compute_episode_logits():
        centroids = torch.randn(5, cnn.output_size)
        return model.compute_graph_logits(
            centroids + torch.randn_like(centroids), centroids, labels
        )

    adam = torch.optim.Adam(model.parameters(), 1e-3)
    for _ in range(30):
        adam.zero_grad()
        torch.nn.functional.cross_entropy(compute_episode_logits(), labels).backward()
        adam.step()
    model.eval()
    assert sum((compute_episode_logits().argmax(1) == labels).sum() for _ in range(10)) >= 45


def test_latest_task_does_not_affect_the_weights(sample, word_vectors):
    first, second, other = (
        [r for rows in list(sample.values())[i : i + 2] for r in rows[:3]] for i in (0, 2, 4)
    )

    def train_weights(task):
        extractor = Extractor("proto", word_vectors, episodes={"steps": 3}).learn(first).learn(task)
        return extractor._state.artifacts["model"].state_dict()

    torch.testing.assert_close(train_weights(second), train_weights(other), atol=0, rtol=0)


def test_divergence_raises_an_input_error(sample, word_vectors):
    records = [record for rows in list(sample.values())[:2] for record in rows[:4]]
    with pytest.raises(InputError, match=r"diverged.* 20 steps.*1e\+30"):
        Extractor("proto", word_vectors, episodes={"steps": 20, "rate": 1e30}).learn(records)

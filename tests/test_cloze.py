"""cloze's first-task fine-tuning, LDA statistics and smoothing of class means."""

from math import exp, log

import numpy as np
import polars as pl
import pytest
import torch
from helpers import predict_probabilities

from relkeep import Extractor
from relkeep.data.dataset import read_labelled
from relkeep.encoders.tokens import TokenizedPair, to_row_table
from relkeep.fewshot.cloze.adaptation import AdaptationSettings, adapt, compute_loss
from relkeep.fewshot.diagnostics import compute_leave_one_out_similarities
from relkeep.fewshot.example_store import ExampleStore, to_slot_major
from relkeep.fewshot.lda import LdaSettings, LdaWhitening, normalize_and_concat, smooth_class_means
from relkeep.fewshot.scoring import score_features
from relkeep.fewshot.statistics import compute_class_statistics
from relkeep.fewshot.update import initialize_store
from relkeep.learning.training import Batch

ADAPTATION = {"min_rows": 40, "epochs": 12, "rate": 3e-3}


def make_relation_table(names, descriptions=None):
    names = np.array(names, np.float32)
    descriptions = 0 * names if descriptions is None else np.array(descriptions, np.float32)
    return pl.DataFrame({"name": names, "description": descriptions})


def make_store(vectors, labels):
    pairs = [TokenizedPair([index] * 2, (0, 1), (1, 2)) for index in range(len(labels))]
    rows = to_row_table(pairs).with_columns(
        relation=pl.Series(list(labels)),
        vector=pl.Series(vectors),
        link=None,
        assertion=None,
        adapted=False,
    )
    names = make_relation_table(np.eye(3)).with_columns(
        relation=pl.Series(list("abc")),
        text=pl.lit(""),
        symmetric=False,
        zero_shot=False,
        assertion=None,
    )
    return ExampleStore(*initialize_store(rows, names, None))


def make_clusters(class_count, rows_per_class, noise=0.5, hidden_size=64):
    """Return Gaussian clusters [row, slot, hidden size] that float16 represents exactly."""
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(class_count, 2, hidden_size)).repeat(rows_per_class, 0)
    vectors = centers + noise * rng.normal(size=centers.shape)
    return vectors.astype(np.float16).astype(np.float32)


def test_loss_averages_centered_cosines_over_the_masks():
    # After centering, the two masks point along x and y. Class 0 matches both, and class 1 one.
    features = torch.tensor([[[3.0, 1], [1, 5]]])
    class_vectors = torch.tensor([[[1.0, 0], [0, 1]], [[1, 0], [1, 0]]])
    batch = Batch(features, torch.tensor([1]), torch.tensor([0]))
    loss = compute_loss(torch.ones(2, 2), class_vectors, batch)
    assert loss.item() == pytest.approx(log(1 + exp((1 - 0.5) / 0.1)))


def test_adaptation_trains_the_upper_layers_of_a_copy(backbone_and_tokenizer, sample):
    pretrained, tokenizer = backbone_and_tokenizer
    rows = read_labelled(*list(sample.values())[:2])
    settings = AdaptationSettings(min_rows=len(rows))
    before = pretrained.state_dict()
    after = adapt(pretrained, tokenizer, rows, [-2], settings).state_dict()
    changed_layers = {name.split(".")[3] for name in before if not before[name].equal(after[name])}
    assert changed_layers == {"1"}  # of three layers, the first is frozen and the last is unused
    assert adapt(pretrained, tokenizer, rows[1:], [-2], settings) is pretrained


def test_adaptation_raises_held_out_accuracy(tiny_encoder, make_keyword_records):
    train, test = (make_keyword_records(range(6), 20, seed, noise=50) for seed in (0, 1))

    def measure_accuracy(**overrides):
        extractor = Extractor(encoder=tiny_encoder, adaptation=ADAPTATION | overrides)
        return extractor.learn(train).evaluate(test)["accuracy"]

    assert measure_accuracy() >= measure_accuracy(epochs=0) + 0.1


def test_smoothing_is_a_gaussian_process_posterior_mean():
    # The kernel K is [[1, .6], [.6, 1]] and the noise N is diag(1, 4), so the means are
    # multiplied by K (K + N)^-1 = [[4.64, 0.6], [2.4, 1.64]] / 9.64.
    means = np.array([[[1, 0], [0.6, 0.8]]], np.float32)
    counts, relations = np.array([4, 1]), make_relation_table(np.eye(2))
    smoothed = smooth_class_means(means, counts, relations, LdaSettings(smoothing=4, text_weight=0))
    np.testing.assert_allclose(smoothed, np.array([[4.64, 0.6], [2.4, 1.64]]) / 9.64 @ means, 1e-5)
    assert smooth_class_means(means, counts, relations, LdaSettings(smoothing=0)) is means


@pytest.mark.parametrize("column", ["name", "description"])
@pytest.mark.parametrize("similar_index", [0, 1])
def test_rare_relation_shrinks_towards_the_one_with_similar_text(column, similar_index):
    embeddings = np.eye(3)[[0, 1, similar_index]]
    relations = make_relation_table(
        *([embeddings] if column == "name" else [np.eye(3), embeddings])
    )
    means, counts = np.eye(3, dtype=np.float32)[None], np.array([50, 50, 1])
    smoothed = smooth_class_means(means, counts, relations, LdaSettings())[0, 2]
    assert smoothed[similar_index] > max(0.05, smoothed[1 - similar_index] + 0.1)
    without_text = smooth_class_means(means, counts, relations, LdaSettings(text_weight=0))
    assert not without_text[0, 2, :2].any()


def test_descriptions_affect_the_scores(tiny_encoder, tasks, unseen):
    records = tasks[0] + tasks[1]
    descriptions = {records[0]["relation"]: "who made it", records[-1]["relation"]: "where it is"}

    def measure_effect(**discriminant):
        plain, described = (
            Extractor(encoder=tiny_encoder, discriminant=discriminant).learn(records, **options)
            for options in ({}, {"descriptions": descriptions})
        )
        differences = predict_probabilities(plain, unseen) - predict_probabilities(
            described, unseen
        )
        return abs(differences).max()

    assert measure_effect() > 0.005
    assert measure_effect(text_weight=0) == 0


def test_separated_classes_get_large_margins_and_exact_statistics():
    vectors = make_clusters(2, 6)
    store = make_store(vectors[1:11], "aaaaabbbbb")
    held_out = pl.DataFrame({"vector": pl.Series(vectors[[0, 11]])})
    scope = store.get_tables() | {"discriminant": LdaSettings(), "rows": held_out}
    logits = score_features.run(scope)["scores"].logits
    assert (logits.diagonal() - logits[::-1].diagonal() > 8).all()

    counts, means, scatter = compute_class_statistics(store)
    classes = vectors[1:6], vectors[6:11]
    deviations = np.concatenate([rows - rows.mean(0) for rows in classes])[:, 1]
    assert counts.tolist() == [5, 5]
    np.testing.assert_allclose(means[:, 1], classes[1].mean(0), atol=1e-5)
    np.testing.assert_allclose(scatter[1], deviations.T @ deviations, atol=1e-4)


def test_closed_form_leave_one_out_approximates_refitting():
    store = make_store(make_clusters(3, 8, noise=2), "a" * 8 + "b" * 8 + "c" * 8)
    examples = store.join_features(store.labels)

    def compute_cosines(lda, index):
        return (lda.transform_rows(examples[[index]]) @ normalize_and_concat(lda.means).T)[0]

    lda = LdaWhitening(store, LdaSettings())
    vectors = to_slot_major(examples, "vector")
    similarities = compute_leave_one_out_similarities(lda, vectors, store.label_indices)
    for index in (0, 9, 23):
        other_examples = store.examples.filter(pl.col("key") != examples["key"][index])
        refitted = LdaWhitening(store.replace_tables(examples=other_examples), LdaSettings())
        expected = compute_cosines(refitted, index)
        # Refitting also moves the center, which shifts all cosines and changes no ranking.
        assert np.ptp(similarities[index] - expected) < 0.04
        assert compute_cosines(lda, index).max() > expected.max() + 0.15

"""span_pair's encoder, losses, resumable pretraining and calibration rule."""

from math import exp, log

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_pretraining import pretrain_weights
from transformers import AutoModel

from relkeep import InputError
from relkeep.encoders.backbone import load_encoder
from relkeep.experiment.config import Experiment
from relkeep.experiment.pretraining import build_pretraining_jobs
from relkeep.fewshot.span_pair.calibration_fitting.regression import Sample, fit_weights
from relkeep.fewshot.span_pair.entity_recognition import select_disjoint_spans
from relkeep.fewshot.span_pair.kernel import KernelRegression, SupportRole
from relkeep.fewshot.span_pair.pretraining.batch import UNKNOWN
from relkeep.fewshot.span_pair.pretraining.episodes import EntityEpisode, RelationEpisode
from relkeep.fewshot.span_pair.pretraining.losses import EpisodicLoss, compute_bce_per_positive
from relkeep.fewshot.span_pair.projections import PairFeatures, SpanFeatures, reverse_pair_vectors
from relkeep.fewshot.span_pair.weights import PretrainedWeights
from relkeep.fewshot.span_pair.words import build_description_pair, tokenize_words

SENTENCES = [list(range(10, 40)), [11, 12, 13, 14]]  # the first exceeds the sliding window
PAIRS = np.array([[0, 0, 2, 5, 6], [0, 5, 6, 20, 23], [1, 0, 1, 3, 4]])


@pytest.fixture(autouse=True)
def use_float32(monkeypatch):
    monkeypatch.setattr("relkeep.encoders.network.has_bfloat16", lambda: False)


@pytest.fixture(scope="module")
def base(tiny_modern):
    return load_encoder(tiny_modern)[0]


@pytest.fixture
def loss(base):
    """Both kernels are exp(cosine - 1) with ridge 1, and a logit is 10 * regression - 5."""
    model = EpisodicLoss(PretrainedWeights.initialize(base, range(1), 1, 2)).requires_grad_(False)
    for kernel in (model.weights.relation_kernel, model.weights.entity_kernel):
        kernel.log_gamma.zero_()
        kernel.log_ridges.fill_(log(0.98))
    return model


def softplus(value):
    return log(1 + exp(value))


@torch.no_grad()
def test_sentence_states_equal_those_of_transformers(base, tiny_modern):
    encoder = PretrainedWeights.initialize(base, range(3), 1, 2).build_encoder(base)
    states = encoder.encode_sentences(SENTENCES).split()
    reference = AutoModel.from_pretrained(tiny_modern)
    for tokens, state in zip(SENTENCES, states, strict=True):
        ids = torch.tensor([[encoder.frame_tokens[0], *tokens, encoder.frame_tokens[1]]])
        expected = reference(ids, output_hidden_states=True).hidden_states[2][0]
        torch.testing.assert_close(state.pair_inputs, expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_pairs_are_independent_and_a_reverse_is_a_permutation(base, tiny_pretrained):
    encoder = PretrainedWeights.load(
        f"{tiny_pretrained}/relkeep/weights.safetensors"
    ).build_encoder(base)
    vectors = encoder.encode_pairs(encoder.encode_sentences(SENTENCES), PAIRS).vectors.flatten(1)
    alone = encoder.encode_pairs(encoder.encode_sentences(SENTENCES[:1]), PAIRS[1:2]).vectors
    torch.testing.assert_close(vectors[2:4], alone.flatten(1), atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(reverse_pair_vectors(vectors[::2]), vectors[1::2])


@torch.no_grad()
def test_merged_lora_weights_equal_the_training_hooks(base, tiny_pretrained):
    weights = PretrainedWeights.load(f"{tiny_pretrained}/relkeep/weights.safetensors")
    merged, hooked = weights.build_encoder(base), weights.build_encoder(base, merge=False)
    expected, actual = (e.encode_sentences(SENTENCES).span_inputs for e in (merged, hooked))
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)


def test_kernel_regression_ignores_padding():
    kernel, support = KernelRegression(), torch.eye(3)
    roles = torch.tensor([SupportRole.POSITIVE, SupportRole.NEGATIVE, SupportRole.PADDING])
    padded = kernel.fit(support, roles, torch.tensor([1.0, 0, 0]))
    expected = kernel.fit(support[:2], roles[:2], torch.tensor([1.0, 0]))
    torch.testing.assert_close(padded, torch.cat([expected, torch.zeros(1)]), atol=1e-4, rtol=0)


def test_bce_is_summed_over_known_targets_and_divided_by_the_positives():
    targets = torch.tensor([1.0] * 5 + [0, UNKNOWN])
    logits = torch.tensor([0.0] * 5 + [log(3), 9])
    assert compute_bce_per_positive(logits, targets).item() == pytest.approx(
        (5 * log(2) + log(4)) / 5
    )


def test_relation_loss(loss):
    """One positive has the coefficient 1 / 2. The queries have kernel values 1 and 1 / e."""
    pairs = PairFeatures(torch.eye(2)[[0, 0, 1], None], torch.tensor([0.0, 2, 0]), torch.zeros(3))
    episode = RelationEpisode(
        np.array([[0]]), np.array([[1]]), np.array([1, 2]), np.float32([[1, 0]])
    )
    expected = (softplus(-(5 - 5 + 0.5 * 2)) + softplus(5 / exp(1) - 5)) / 4
    assert loss.compute_relation_loss(pairs, [episode]).item() == pytest.approx(expected, rel=1e-5)


def test_entity_losses(loss):
    """Two orthogonal positives of different types, and one query equal to the first."""
    spans = SpanFeatures(torch.eye(2)[[0, 1, 0]], torch.zeros(3, 2))
    episode = EntityEpisode(
        np.array([0, 1]), np.array([], int), np.array([2]), np.array([1, 2]), True
    )
    kernel = exp(-1)
    own, other = (2 - kernel**2) / (4 - kernel**2), kernel / (4 - kernel**2)
    expected = [softplus(5 - 10 * (own + other)) / 4, softplus(10 * (other - own))]
    losses = loss.compute_entity_losses(spans, torch.tensor([1, 2, 1]), episode)
    assert losses.tolist() == pytest.approx(expected, rel=1e-4)


def test_resumed_pretraining_equals_an_uninterrupted_run(tiny_modern, tmp_path):
    pretrain_weights(tiny_modern, tmp_path / "whole", round_steps=2, max_rounds=2)
    for max_rounds in (1, 2):
        pretrain_weights(tiny_modern, tmp_path / "resumed", round_steps=2, max_rounds=max_rounds)
    whole, resumed = (
        (tmp_path / name / "round-2.safetensors").read_bytes() for name in ("whole", "resumed")
    )
    assert whole == resumed != (tmp_path / "whole/round-1.safetensors").read_bytes()


def test_pretraining_jobs_share_checkpoints_across_round_counts():
    def get_checkpoints(**training):
        jobs = build_pretraining_jobs({"pretraining": {"training": training}})
        *_, weights_job, calibration_job = jobs.values()
        assert calibration_job.inputs["weights"].name == "weights.safetensors"
        return weights_job.values["checkpoint_directory"]

    assert get_checkpoints() == get_checkpoints(max_rounds=99) != get_checkpoints(rank=4)


def test_calibration_rule_recovers_known_odds():
    """One of four rows is positive where the feature is 0, and three of four where it is 1."""
    features = {"intercept": torch.ones(1), "feature": torch.tensor([0.0] * 4 + [1.0] * 4)}
    targets = np.array([1, 0, 0, 0, 1, 1, 1, 0], bool)
    weights = fit_weights([Sample(features, targets, 1.0)])
    assert weights == pytest.approx({"intercept": -log(3), "feature": 2 * log(3)}, abs=0.02)


def test_benchmarks_refuse_the_pretrained_method(tmp_path):
    config = {"data": {"benchmark": "fewrel"}, "runs": {"span_pair": None}}
    with pytest.raises(InputError, match="pretrained on the benchmarks' relations"):
        Experiment.parse(config, tmp_path / "a.yaml")


def test_description_pair_splits_the_name_into_words():
    text, head, tail = build_description_pair("OrgBased_In", "Its seat.")
    assert (text, text[slice(*head)], text[slice(*tail)]) == (
        "X org based in Y. Its seat.",
        "X",
        "Y",
    )


@given(text=st.text("ab1 .,'_é\n", max_size=30))
def test_words_are_ordered_and_map_to_their_own_tokens(tokenizer, text):
    [words] = tokenize_words([text], tokenizer)
    for spans in (words.char_spans, words.token_spans):
        assert (np.diff(spans.ravel()) >= 0).all() and (spans[:, 0] < spans[:, 1]).all()
    assert words.to_token_spans(words.char_spans).tolist() == words.token_spans.tolist()


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 4), st.floats(0, 1)), min_size=1))
def test_selected_spans_are_disjoint_and_maximal(candidates):
    starts, lengths, probabilities = map(np.array, zip(*candidates, strict=True))
    spans = pl.DataFrame({"text": "a", "span": np.column_stack([starts, starts + lengths])})
    selected = select_disjoint_spans(spans, probabilities, 0.5)
    covered = [
        i for index in selected for i in range(starts[index], starts[index] + lengths[index])
    ]
    assert len(covered) == len(set(covered)) and (probabilities[selected] >= 0.5).all()
    for start, length, probability in candidates:
        assert probability < 0.5 or set(range(start, start + length)) & set(covered)

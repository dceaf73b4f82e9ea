"""The LoRA adapter: packed prompts, merging, pretraining and the shipped file."""

from copy import deepcopy
from itertools import permutations
from math import exp, log
from types import SimpleNamespace

import pytest
import torch
from helpers import make_annotated_texts

from relkeep import Extractor, InputError
from relkeep.encoders.backbone import load_encoder
from relkeep.encoders.tokens import TokenizedPair
from relkeep.experiment.config import Experiment
from relkeep.fewshot.cloze import adaptation, prompt_packing
from relkeep.fewshot.cloze.adapter import (
    ADAPTER_PATH,
    LAYERS,
    UNLINKED_CLASSES,
    LoraAdapter,
    hash_encoder_weights,
)
from relkeep.fewshot.cloze.pair_features import build_template, encode_pairs_jointly
from relkeep.fewshot.cloze.pretraining import redocred
from relkeep.fewshot.cloze.pretraining.fewrel import crossed
from relkeep.fewshot.cloze.pretraining.sentence import Sentence
from relkeep.fewshot.cloze.pretraining.training import Training, objective
from relkeep.fewshot.cloze.prompt_packing import PackedPrompt, collate_prompts

PAIRS = list(permutations([(0, 1), (2, 5), (3, 4), (28, 30)], 2))
ROWS = [TokenizedPair(list(range(10, 40)), *pair) for pair in PAIRS] + [
    TokenizedPair([7, 8, 9], (2, 3), (0, 1))
]


@pytest.fixture
def encoders(tiny_modern, make_adapter_extractor, monkeypatch):
    monkeypatch.setattr("relkeep.encoders.network.has_bfloat16", lambda: False)
    pretrained, tokenizer = load_encoder(tiny_modern)
    return pretrained, adaptation.attach_adapter(pretrained, True, LAYERS), tokenizer


def test_pair_features_are_independent_of_packing(encoders, monkeypatch):
    _, encoder, tokenizer = encoders
    alone = torch.cat([encode_pairs_jointly(encoder, tokenizer, LAYERS, [row]) for row in ROWS])
    assert torch.pdist(alone.flatten(1)).min() > 0.01
    for max_pairs in (132, 5):
        monkeypatch.setattr(prompt_packing, "MAX_PAIRS", max_pairs)
        together = encode_pairs_jointly(encoder, tokenizer, LAYERS, ROWS)
        torch.testing.assert_close(together, alone, atol=1e-4, rtol=0)


def test_packed_prompt_attention_and_bias_masks():
    template = prompt_packing.PromptTemplate([1], [2], verb=[3], mask=4, period=[5])
    inputs = collate_prompts(
        [PackedPrompt([10, 11, 12], [((0, 1), (2, 3)), ((2, 3), (0, 1))])], template
    )
    ids, mask = inputs["input_ids"][0], 13
    assert ids[:17].tolist() == [1, 10, 11, 12, 2, 10, 3, 12, 3, 12, 5, 10, 5, 4, 4, 4, 4]
    is_visible = inputs["query_key_mask"][0, 0, mask]
    assert ids[is_visible].tolist() == [1, 10, 11, 12, 2, 10, 3, 12, 5, 4, 4]
    assert inputs["position_ids"][0, is_visible][5:].tolist() == [9, 10, 13, 14, 11, 12]
    assert [ids[bias_mask].tolist() for bias_mask in inputs["bias_masks"][0, :3, mask]] == [
        [10],
        [12],
        [11],
    ]
    assert inputs["query_key_mask"][0, 0, 1].sum() == 5


def test_merged_lora_weights_equal_forward_hooks(encoders, tiny_adapter):
    pretrained, encoder, tokenizer = encoders
    hooked, batch = deepcopy(pretrained.transformer), [PackedPrompt(ROWS[0].tokens, PAIRS)]
    LoraAdapter.load(tiny_adapter).register_lora_hooks(hooked)
    base, trained, merged = (
        encoder.adapter_heads.encode(
            transformer, build_template(encoder, tokenizer), batch, LAYERS
        ).pairs
        for transformer in (pretrained.transformer, hooked, encoder.transformer)
    )
    torch.testing.assert_close(merged, trained, atol=1e-4, rtol=0)
    assert (merged - base).abs().max() > 0.01


def test_adapter_is_merged_only_into_its_base_encoder(encoders, backbone_and_tokenizer):
    pretrained, encoder, _ = encoders
    assert encoder.adapter_heads
    half_precision = deepcopy(pretrained.transformer).half()
    assert hash_encoder_weights(half_precision) == hash_encoder_weights(pretrained.transformer)
    for backbone, use_adapter, layers in [
        (pretrained, False, LAYERS),
        (pretrained, True, [-1]),
        (backbone_and_tokenizer[0], True, LAYERS),
    ]:
        unchanged = adaptation.attach_adapter(backbone, use_adapter, layers)
        assert unchanged.transformer is backbone.transformer
        assert unchanged.adapter_heads is None


def test_saved_model_needs_no_adapter_file(make_adapter_extractor, tmp_path, monkeypatch):
    model = make_adapter_extractor().learn(make_annotated_texts(5))
    model.save(tmp_path)
    monkeypatch.setattr(adaptation, "ADAPTER_PATH", tmp_path / "absent")
    assert Extractor.load(tmp_path).predict(make_annotated_texts(2, 1)) == model.predict(
        make_annotated_texts(2, 1)
    )


def test_shipped_adapter_is_small_and_disabled_on_benchmarks(tmp_path):
    assert ADAPTER_PATH.stat().st_size < 10_000_000
    assert LoraAdapter.load(ADAPTER_PATH).adapter_heads.centre.shape == (2, 768)
    config = {"data": {"benchmark": "fewrel"}, "runs": {"cloze": None}}
    assert not Experiment.parse(config, tmp_path / "a.yaml").runs[0].settings.adapter
    with pytest.raises(InputError, match=r"runs\.cloze\.adapter: must be False"):
        Experiment.parse(config | {"runs": {"cloze": {"adapter": True}}}, tmp_path / "a.yaml")


def test_pretraining_loss():
    # Every class is equally likely, so the linked pair loses log 18 and the other log 18/16.
    adapter_heads = SimpleNamespace(
        compute_class_logits=lambda pairs: torch.zeros(2, UNLINKED_CLASSES + 2),
        compute_link_logits=lambda pairs: torch.ones(2),
        tagger=lambda words: words,
    )
    pairs = torch.tensor([[1.0, 0], [0, 1]])
    soft_targets, weights = torch.tensor([[0.5, 0.5], [0, 0]]), torch.tensor([1, 0.5])
    words, tags = torch.zeros(2, 3), torch.tensor([[1.0, 0, 1], [-1, -1, -1]])
    training = Training(link=2, tags=5)
    loss = objective(adapter_heads, training, pairs, words, soft_targets, weights, tags)
    linked, unlinked = log(18) + 2 * log(1 + exp(-1)), log(18 / 16) + 2 * log(1 + exp(1))
    assert loss.item() == pytest.approx((linked + unlinked / 2) / 1.5 + 5 * 3 * log(2))


def test_concatenated_sentences_link_only_their_own_entities():
    one, other = (Sentence([*words, "."], [(0, 1), (2, 3)]) for words in ("arb", "crd"))
    for sentence in (one, other):
        sentence.label(0, 1, ["r"])
    row = crossed(one, other, [",", "and"]).as_row(typeset=True)
    names = [row["text"][slice(*span)] for span in row["spans"]]
    labels = {
        names[h] + names[t]: label
        for (h, t), label in zip(row["pairs"], row["labels"], strict=True)
    }
    assert row["text"] == "a r b, and c r d."
    assert labels == {
        "ab": ["r"],
        "cd": ["r"],
        "ba": ["reversed r"],
        "dc": ["reversed r"],
        "ad": [],
        "da": [],
        "cb": [],
        "bc": [],
    }


def test_redocred_link_is_labelled_only_in_its_evidence_sentence():
    def make_entity(*positions):
        return [
            {"sent_id": sentence, "pos": [i, i + 1], "type": "PER"} for sentence, i in positions
        ]

    document = {
        "sents": [list("abc"), list("ab")],
        "vertexSet": [
            make_entity((0, 0), (1, 0)),
            make_entity((0, 1), (1, 1)),
            make_entity((0, 2)),
        ],
        "labels": [
            {"h": 0, "t": 1, "r": "r", "evidence": [1]},
            {"h": 2, "t": 1, "r": "s", "evidence": []},
        ],
    }
    first, second = redocred._of_document(document, inferred=True)
    assert first.pairs == {(0, 2): [], (2, 0): [], (2, 1): ["s"], (1, 2): ["reversed s"]}
    assert second.pairs[0, 1] == ["r"]

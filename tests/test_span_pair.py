"""span_pair through `Extractor`, on a tiny encoder that was pretrained on a toy language."""

import json
import random
from itertools import permutations

import numpy as np
import pytest
from helpers import get_gold_links, get_predicted_links, make_annotated_texts
from tiny_pretraining import deny_first_link

from relkeep import Extractor, InputError
from relkeep.cli import main
from relkeep.data.dataset import ReadOptions, read_labelled_dataset
from relkeep.fewshot.span_pair.encoder import SpanPairEncoder

TEXTS = make_annotated_texts(8)
TEST_TEXTS = make_annotated_texts(20, seed=1)
DESCRIPTIONS = {verb: verb for verb in ("founded", "married", "wrote")}


def to_pair(text, head, tail, relation=None):
    entities = text["entities"]
    return {"text": text["text"], "h": entities[head], "t": entities[tail], "relation": relation}


def to_pairs(texts, relation=None):
    pairs = [to_pair(t, k["h"], k["t"], k["relation"]) for t in texts for k in t["links"]]
    return [pair for pair in pairs if relation in (None, pair["relation"])]


def score_all_pairs(model, texts=TEST_TEXTS):
    """Return [pair, relation], with the relations in alphabetical order."""
    predictions = model.predict(texts, all_pairs=True, top=100)
    return np.array([[c["score"] for c in sorted(p["candidates"], key=str)] for p in predictions])


def compute_logits(model, texts=TEST_TEXTS):
    """Unlike the probabilities, these do not saturate on the toy language."""
    pairs, _ = read_labelled_dataset([texts], ReadOptions()).get_candidate_pairs()
    return model.predictor.score_rows(model.predictor.encode(pairs).rows).logits


def compute_f1(model, inputs, relation=None):
    hit_count = total = 0
    for text, item in zip(TEST_TEXTS, inputs, strict=True):
        predicted = set(get_predicted_links(model.predict([item])))
        expected = {link for link in get_gold_links(text) if relation is None or relation in link}
        hit_count += len(predicted & expected)
        total += len(predicted) + len(expected)
    return 2 * hit_count / total


@pytest.mark.parametrize("examples", [TEXTS, to_pairs(TEXTS)], ids=["annotated", "pairs"])
def test_finds_links_between_given_entities_and_in_raw_text(make_span_pair, examples):
    model = make_span_pair().learn(examples)
    assert compute_f1(model, TEST_TEXTS) > 0.9
    assert compute_f1(model, [{"text": text["text"]} for text in TEST_TEXTS]) > 0.9


def test_single_relation_does_not_take_the_links_of_unknown_ones(make_span_pair):
    model = make_span_pair().learn(to_pairs(TEXTS, "wrote"))
    assert compute_f1(model, TEST_TEXTS, "wrote") > 0.9


def test_descriptions_alone_find_links_in_raw_text(make_span_pair):
    model = make_span_pair().learn(descriptions=DESCRIPTIONS)
    assert compute_f1(model, [{"text": text["text"]} for text in TEST_TEXTS]) > 0.8
    assert [entry["examples"] for entry in model.show()["relations"]] == [0, 0, 0]


def test_forgetting_the_examples_restores_a_described_relation(make_span_pair):
    model = make_span_pair().learn(descriptions=DESCRIPTIONS)
    expected = compute_logits(model)
    assert np.abs(compute_logits(model.learn(TEXTS)) - expected).max() > 0.1
    np.testing.assert_allclose(compute_logits(model.forget(TEXTS)), expected, atol=1e-3)
    assert model.forget(relation="wrote").relations == ["founded", "married"]


def test_command_line_starts_from_descriptions_and_renames(
    tiny_pretrained, make_span_pair, tmp_path
):
    (tmp_path / "relations.csv").write_text("relation,description\nplays,wrote\n")
    model, options = (
        str(tmp_path / "model"),
        ["--method", "span_pair", "--encoder", tiny_pretrained],
    )
    main(["learn", model, "--descriptions", str(tmp_path / "relations.csv"), *options])
    main(["rename", model, "plays", "wrote"])
    expected = compute_logits(make_span_pair().learn(descriptions={"wrote": "wrote"}))
    np.testing.assert_allclose(compute_logits(Extractor.load(model)), expected, atol=0.02)


def test_descriptions_are_validated(make_span_pair, tiny_encoder):
    with pytest.raises(InputError, match="needs a file of examples, or descriptions"):
        make_span_pair().learn()
    with pytest.raises(InputError, match="is 'Wrote' the same as 'wrote'"):
        make_span_pair().learn(TEXTS, descriptions={"Wrote": "authorship"})
    with pytest.raises(InputError, match="cloze cannot learn from descriptions alone"):
        Extractor("cloze", tiny_encoder).learn(descriptions=DESCRIPTIONS)


def test_denied_link_is_no_fact_unless_its_relation_was_learnt_so(make_span_pair):
    denied = [deny_first_link(text) for text in TEST_TEXTS]
    model = make_span_pair().learn(TEXTS)
    head_starts = [prediction["h"]["pos"][0] for prediction in model.predict(denied)]
    assert head_starts.count(0) <= 1 and len(head_starts) >= 18  # the second link stays
    model = make_span_pair().learn([to_pair(text, 0, 1, "denies") for text in denied[:10]])
    relations = [p["relation"] for p in model.predict([to_pair(t, 0, 1) for t in denied[10:]])]
    assert relations.count("denies") >= 8
    assert len(model.predict(TEST_TEXTS)) <= 2


@pytest.mark.parametrize("seed", range(3))
def test_rejection_raises_no_other_score(make_span_pair, seed):
    rng = random.Random(seed)
    model = make_span_pair().learn(TEXTS if seed else to_pairs(TEXTS))
    before = score_all_pairs(model)
    for text in rng.sample(TEST_TEXTS, 4):
        rejected = to_pair(text, *rng.choice([(0, 1), *permutations(range(4), 2)]), "(none)")
        after = score_all_pairs(model.learn([rejected]))
        assert (after <= before + 1e-5).all()
        assert model.predict([rejected])[0]["score"] == 0
        before = after


def test_rejected_fact_does_not_return_reversed(make_span_pair):
    model, text = make_span_pair().learn(TEXTS), TEST_TEXTS[0]
    model.learn([to_pair(text, 0, 1, "(none)")])
    assert [p["h"]["pos"] for p in model.predict([text])] == [text["entities"][2]["pos"]]


def test_task_order_and_size_leave_no_trace(make_span_pair):
    tasks = [to_pairs(TEXTS, relation) for relation in DESCRIPTIONS]
    expected = compute_logits(make_span_pair().learn(to_pairs(TEXTS)))
    for order in (tasks, tasks[::-1]):
        model = make_span_pair()
        for task in order:
            model.learn(task)
        np.testing.assert_allclose(compute_logits(model), expected, atol=0.05)


def test_score_does_not_depend_on_the_other_inputs(make_span_pair):
    model = make_span_pair().learn(TEXTS)
    alone = compute_logits(make_span_pair().learn(TEXTS), TEST_TEXTS[:1])
    together = compute_logits(model, TEST_TEXTS[:1] * 3 + TEST_TEXTS)
    np.testing.assert_allclose(together[: len(alone)], alone, atol=0.05)


def test_raw_sentence_is_encoded_once(make_span_pair, monkeypatch):
    model, sentences = make_span_pair().learn(TEXTS), []
    encode_sentences = SpanPairEncoder.encode_sentences

    def record_sentences(encoder, batch):
        sentences.extend(batch)
        return encode_sentences(encoder, batch)

    monkeypatch.setattr(SpanPairEncoder, "encode_sentences", record_sentences)
    assert model.extract([{"text": text["text"]} for text in TEST_TEXTS])
    assert len(sentences) == len(TEST_TEXTS)


def test_saved_model_holds_no_sentence(make_span_pair, tmp_path):
    model = make_span_pair().learn(TEXTS)
    model.save(tmp_path / "model")
    tables = model.predictor.artifacts
    stored = json.dumps([tables[name].to_dicts() for name in ("examples", "features", "words")])
    assert not any(text["text"] in stored for text in TEXTS)
    assert "tokens" not in tables["features"].columns and "span" not in tables["words"].columns
    assert Extractor.load(tmp_path / "model").predict(TEST_TEXTS) == model.predict(TEST_TEXTS)


def test_unreadable_sentences_are_counted_and_symbols_are_no_entities(make_span_pair, caplog):
    model = make_span_pair().learn(TEXTS)
    texts = ["| --- | \u200b \U0001f600 |", "", "北京是中国的首都", "b wrote c and " * 200]
    assert all(not record["entities"] for record in model.entities([{"text": t} for t in texts]))
    assert "knows only English: 1" in caplog.text and "over 1024 bytes: 1" in caplog.text


def test_suggestions_include_confident_facts_and_uncertain_pairs(make_span_pair):
    texts = [
        *TEST_TEXTS,
        *({"text": text["text"].replace(" and", " plays")} for text in TEST_TEXTS),
    ]
    rows = make_span_pair().learn(TEXTS).suggest(texts, count=10)
    assert len({(row["text"], row["head"], row["tail"]) for row in rows}) == 10
    assert all(row["score"] > 0.8 and row["suggested"] != "(none)" for row in rows[:5])
    assert any(row["score"] < 0.8 for row in rows[5:])


def test_encoder_without_pretrained_weights_is_refused(tiny_modern):
    with pytest.raises(InputError, match="no pretrained weights for encoder"):
        Extractor("span_pair", tiny_modern).learn(TEXTS)

"""Link prediction over the candidate pairs of annotated texts, and its metrics."""

import json

import numpy as np
import polars as pl
import pytest
from helpers import (
    get_gold_links,
    get_predicted_links,
    make_annotated_texts,
    predict_probabilities,
    write_records,
)

from relkeep import Extractor, InputError
from relkeep.data.dataset import ReadOptions, read_labelled_dataset
from relkeep.data.schemas import CANDIDATE_SCHEMA, GOLD_LINK_SCHEMA, LABELLED_SCHEMA
from relkeep.data.splits import AnnotatedTextSource
from relkeep.evaluation import links
from relkeep.extraction.decoding import RelationProbabilities, resolve_directions
from relkeep.fewshot.calibration import CALIBRATION_PATH

# Two entity pairs in both orders, and three relations.
PAIRS = pl.DataFrame({"pair_id": [0, 1, 2, 3], "reverse_id": [1, 0, 3, 2]})
PROBABILITIES = np.array([[0.5, 0.4, 0.35], [0.6, 0.1, 0], [0.2, 0, 0], [0.1, 0, 0.9]])
PREDICTIONS = RelationProbabilities(list("abc"), PROBABILITIES, PROBABILITIES > 0.3, None)


def filter_links(relation, texts):
    return [
        text | {"links": [link for link in text["links"] if link["relation"] == relation]}
        for text in texts
    ]


def add_entity_types(text, types="ABAB"):
    entities = [
        entity | {"type": entity_type, "id": index}
        for index, (entity, entity_type) in enumerate(zip(text["entities"], types, strict=True))
    ]
    return text | {"entities": entities}


@pytest.mark.parametrize(
    ("symmetric", "expected"),
    [([], [[0, 1], [0, 2], [1, 0], [3, 2]]), (["a"], [[0, 0], [0, 1], [1, 0], [3, 2]])],
)
def test_asymmetric_relation_keeps_one_direction_and_a_pair_two_relations(symmetric, expected):
    resolved = resolve_directions(PREDICTIONS, PAIRS, symmetric)
    assert np.argwhere(resolved.accepted).tolist() == expected


def test_precision_recall_and_their_curve():
    gold_links = pl.DataFrame({"pair_id": [1, 2, 3, None, 0], "relation": [*"aaca", "unknown"]})
    matched = links.match_links_to_gold(PREDICTIONS, PAIRS, gold_links, [])
    assert links.compute_link_metrics(matched) == pytest.approx(
        {"precision": 2 / 4, "recall": 2 / 5, "f1": 4 / 9}
    )
    curve = {row[0]: row[1:] for row in links.compute_precision_recall_curve(matched).rows()}
    np.testing.assert_allclose(
        [curve[0.15], curve[0.55], curve[0.9]], [(3 / 5, 3 / 5), (1, 2 / 5), (1, 1 / 5)]
    )


def test_dataset_has_its_declared_schemas_and_unique_pair_ids_across_files():
    text = {
        "text": "Al met Bo. Al met Bo.",
        "entities": [{"pos": span} for span in ([0, 2], [7, 9], [11, 13], [18, 20])],
        "links": [{"h": 3, "t": 2, "relation": "met"}, {"h": 0, "t": 3, "relation": "met"}],
    }
    dataset = read_labelled_dataset([[text], [text]], ReadOptions())
    assert dataset.records.schema == dataset.negative_pairs.schema == LABELLED_SCHEMA
    pairs, gold_links = dataset.get_candidate_pairs()
    assert (pairs.schema, gold_links.schema) == (CANDIDATE_SCHEMA, GOLD_LINK_SCHEMA)
    assert (pairs["pair_id"].n_unique(), pairs["sentence_id"].n_unique()) == (8, 4)
    reverses = pairs.join(pairs, left_on="reverse_id", right_on="pair_id")
    assert len(reverses) == 8 and reverses["head"].equals(reverses["tail_right"])
    # The first link labels the repeated sentence, and the second crosses sentences.
    assert gold_links["pair_id"].to_list() == [pairs["pair_id"][3], None, pairs["pair_id"][7], None]


def test_row_order_changes_no_probability_or_metric(make_adapter_extractor):
    predictor = (
        make_adapter_extractor().learn(make_annotated_texts(8), symmetric="married").predictor
    )
    dataset = read_labelled_dataset([make_annotated_texts(3, seed=1)], ReadOptions())
    pairs, gold_links = dataset.get_candidate_pairs()
    encoded = predictor.encode(pairs)
    order = np.random.default_rng(0).permutation(len(pairs))
    shuffled = encoded._replace(pairs=pairs[order], rows=encoded.rows[order[::-1]])

    expected, actual = predictor.predict_proba(encoded), predictor.predict_proba(shuffled)
    np.testing.assert_allclose(actual.probabilities, expected.probabilities[order], atol=1e-4)
    expected_links = links.match_links_to_gold(expected, pairs, gold_links, ["married"])
    actual_links = links.match_links_to_gold(actual, shuffled.pairs, gold_links, ["married"])
    assert links.compute_link_metrics(actual_links) == links.compute_link_metrics(expected_links)


def test_saved_model_keeps_the_calibration_that_it_was_created_with(
    make_adapter_extractor, tmp_path, monkeypatch
):
    training_texts, test_texts = make_annotated_texts(8), make_annotated_texts(2, seed=1)
    model = make_adapter_extractor().learn(training_texts)
    model.save(tmp_path / "model")
    calibration = json.loads(CALIBRATION_PATH.read_bytes())
    calibration["verifier"]["weights"]["intercept"] -= 100
    (tmp_path / "refitted.json").write_text(json.dumps(calibration))
    monkeypatch.setattr("relkeep.fewshot.calibration.CALIBRATION_PATH", tmp_path / "refitted.json")

    assert make_adapter_extractor().learn(training_texts).predict(test_texts) == []
    reloaded = Extractor.load(tmp_path / "model").learn(training_texts)
    assert reloaded.predict(test_texts) == model.predict(test_texts) != []


def test_evaluate_scores_the_links_that_predict_returns(make_adapter_extractor):
    model = make_adapter_extractor().learn(make_annotated_texts(8))
    test_texts = make_annotated_texts(30, seed=1)
    predicted = [get_predicted_links(model.predict([text])) for text in test_texts]
    true_positives = sum(
        len(text_links & get_gold_links(text))
        for text_links, text in zip(predicted, test_texts, strict=True)
    )
    metrics = model.evaluate(test_texts)
    assert metrics["precision"] == true_positives / sum(map(len, predicted))
    assert metrics["recall"] == true_positives / 60
    assert metrics["f1"] > 0.9 and metrics["pairs"] == 360
    assert model.evaluate(test_texts, threshold=0)["precision"] < metrics["precision"]
    with pytest.raises(InputError, match="between 0 and 1, got 50"):
        model.predict(test_texts, threshold=50)


def test_adapter_rejects_unlinked_pairs_without_negative_examples(make_adapter_extractor):
    model = make_adapter_extractor().learn(make_annotated_texts(8), partial=True)
    assert model.evaluate(make_annotated_texts(30, seed=1))["f1"] > 0.85


def test_negative_pairs_raise_precision_without_an_adapter(tiny_encoder):
    texts = make_annotated_texts(12)
    exhaustive = Extractor(encoder=tiny_encoder).learn(texts)
    partial = Extractor(encoder=tiny_encoder).learn(texts, partial=True)
    assert (exhaustive.show()["unlinked_pairs"], partial.show()["unlinked_pairs"]) == (120, 0)
    assert exhaustive.evaluate(texts)["precision"] > partial.evaluate(texts)["precision"] + 0.15


def test_unlinked_pair_may_hold_a_relation_of_a_later_task(make_adapter_extractor):
    verbs = ("founded", "wrote")
    texts, test_texts = make_annotated_texts(12, verbs=verbs), make_annotated_texts(20, 1, verbs)
    founded, wrote = filter_links("founded", texts), filter_links("wrote", texts)
    forward = make_adapter_extractor().learn(founded).learn(wrote)
    backward = make_adapter_extractor().learn(wrote).learn(founded)
    assert forward.evaluate(test_texts)["recall"] > 0.9
    np.testing.assert_allclose(
        predict_probabilities(forward, test_texts),
        predict_probabilities(backward, test_texts),
        atol=0.01,
    )


def test_symmetric_relation_is_predicted_in_both_directions(make_adapter_extractor):
    texts = make_annotated_texts(8)
    [query] = make_annotated_texts(1, 1, ["married"])
    expected = get_gold_links(query) | {link[::-1] for link in get_gold_links(query)}
    declared = make_adapter_extractor().learn(texts, symmetric="married")
    assert get_predicted_links(declared.predict([query])) == expected
    reversed_pair = {"text": query["text"], "h": query["entities"][1], "t": query["entities"][0]}
    assert declared.predict([reversed_pair])[0]["relation"] == "married"

    for text in texts:
        married = [link for link in text["links"] if link["relation"] == "married"]
        text["links"] += [link | {"h": link["t"], "t": link["h"]} for link in married]
    inferred = make_adapter_extractor().learn(texts)
    assert get_predicted_links(inferred.predict([query])) == expected


def test_pair_may_hold_two_relations(make_adapter_extractor):
    texts = make_annotated_texts(10)
    for text in texts:
        founded = [link for link in text["links"] if link["relation"] == "founded"]
        text["links"] += [link | {"relation": "leads"} for link in founded]
    model = make_adapter_extractor().learn(texts)
    predictions = model.predict(make_annotated_texts(1, 1, ["founded"]))
    relations = sorted(prediction["relation"] for prediction in predictions)
    assert relations == ["founded", "founded", "leads", "leads"]
    assert min(prediction["score"] for prediction in predictions) > 0.5


def test_entity_types_are_returned_and_affect_the_score(make_adapter_extractor):
    model = make_adapter_extractor().learn(map(add_entity_types, make_annotated_texts(8)))
    [query] = make_annotated_texts(1, 1)
    matching, untyped, mismatched = (
        model.predict([text], all_pairs=True)[0]
        for text in (add_entity_types(query), query, add_entity_types(query, "BABA"))
    )
    assert (matching["t"]["type"], matching["t"]["id"], matching["id"]) == ("B", 1, query["id"])
    assert matching["score"] >= untyped["score"] > mismatched["score"]


def test_each_task_samples_whole_texts_and_is_scored_on_the_links_so_far(tmp_path):
    train_path = write_records(tmp_path / "train", make_annotated_texts(40, seed=0))
    test_path = write_records(tmp_path / "test", make_annotated_texts(40, seed=1))
    source = AnnotatedTextSource(texts=str(train_path), test=str(test_path), ways=2)
    first, second = source.load([1])[1]
    for task, relation_count in ((first, 2), (second, 1)):
        counts = task.train["relation"].value_counts()["count"]
        assert len(counts) == relation_count and counts.min() >= 5 and counts.max() < 10
        assert len(task.negative_pairs) == 12 * task.train["text"].n_unique()
    assert set(first.candidate_pairs[1]["relation"]) == set(first.train["relation"])
    assert (len(second.candidate_pairs[0]), len(second.candidate_pairs[1])) == (480, 80)


def test_stored_label_overrides_the_verifier(make_adapter_extractor):
    model = make_adapter_extractor().learn(make_annotated_texts(8))
    [text] = make_annotated_texts(1, 1, ["founded"])
    first, second, _, last = text["entities"]
    records = [
        {"text": text["text"], "h": first, "t": tail, "relation": relation}
        for tail, relation in [(second, "(none)"), (last, "wrote")]
    ]
    predictions = model.learn(records).predict(records)
    assert [prediction["relation"] for prediction in predictions] == [None, "wrote"]


@pytest.mark.parametrize("none_link_count", [1, 2])
def test_none_links_do_not_change_link_metrics(make_adapter_extractor, none_link_count):
    model = make_adapter_extractor().learn(make_annotated_texts(8))
    texts = make_annotated_texts(5, seed=1)
    expected = model.evaluate(texts)
    for text in texts[:none_link_count]:
        text["links"].append({"h": 0, "t": 3, "relation": "(none)"})
    metrics = model.evaluate(texts)
    for key in ("pairs", "links", "links_printed", "precision", "recall", "f1"):
        assert metrics[key] == expected[key]
    assert metrics["rows"] == expected["rows"] + none_link_count

"""Decoding scores to predictions, including abstention."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from helpers import make_scores

from relkeep import Extractor
from relkeep.extraction.decoding import RelationProbabilities, fit_abstention_margin
from relkeep.fewshot.calibration import load_calibration
from relkeep.fewshot.competition import compute_probabilities
from relkeep.model.evaluation import compute_classification_report

SCORES = make_scores(a=np.log([6.0, 1, 1]), b=np.log([1.0, 1, 4]))
MARGIN = np.log(3)


def test_no_relation_is_an_extra_softmax_class():
    predictions = RelationProbabilities.from_scores(SCORES, MARGIN, None)
    np.testing.assert_allclose(predictions.probabilities, [[0.6, 0.1], [0.2, 0.2], [0.125, 0.5]])
    assert predictions.predicted_labels == ["a", None, "b"]


def test_negative_class_absorbs_the_null_probability():
    predictions = RelationProbabilities.from_scores(SCORES, MARGIN, "b")
    np.testing.assert_allclose(predictions.probabilities[:, 1], [0.4, 0.8, 0.875])
    assert predictions.predicted_labels == ["a", "b", "b"]


def test_similarity_to_unrelated_pairs_raises_the_null_logit():
    scores = replace(SCORES, unrelated=np.array([1.0, -2, 0]))
    predictions = RelationProbabilities.from_scores(scores, MARGIN, None)
    assert predictions.relations == ["a", "b"]
    assert predictions.predicted_labels == [None, "a", "b"]


def test_margin_is_the_95th_percentile_of_the_unrelated_pairs():
    scores = replace(make_scores(a=np.arange(21.0), b=np.zeros(21)), unrelated=np.full(21, 2.0))
    assert fit_abstention_margin(scores) == pytest.approx(19 - 2)


def test_model_abstains_on_held_out_unrelated_pairs_but_not_on_its_examples(
    saved_model_directory, tasks
):
    extractor = Extractor.load(saved_model_directory)
    predictions = extractor.predict(ROOT / "bench/unrelated.jsonl")
    labels = [prediction["relation"] for prediction in predictions]
    assert labels.count(None) >= 0.85 * len(labels)
    pairs = zip(extractor.predict(tasks[0]), tasks[0], strict=True)
    assert sum(prediction["relation"] == record["relation"] for prediction, record in pairs) >= 7


def test_method_without_abstention_warns(tiny_encoder, tasks, unseen, caplog):
    extractor = Extractor("finetune", tiny_encoder, adapt_epochs=1).learn(tasks[0])
    assert "finetune cannot abstain" in caplog.text
    assert all(prediction["relation"] for prediction in extractor.predict(unseen))


def test_abstaining_on_an_unknown_relation_is_correct():
    predictions = RelationProbabilities.from_scores(SCORES, MARGIN, None)
    report = compute_classification_report(predictions, ["a", "unknown", "a"])
    assert report["accuracy"] == report["abstained"] == pytest.approx(1 / 3)
    assert report["accuracy_with_abstention"] == pytest.approx(2 / 3)
    assert report["most_confused"][0] == {"relation": "a", "predicted": "b", "rows": 1}


@pytest.mark.parametrize("order", [np.arange(9), np.array([8, 0, 5, 2, 3, 7, 1, 4, 6])])
def test_candidates_compete_within_their_sentence_in_any_row_order(order):
    # A sentence of two entities at odds 1 and 3, an explicit pair, and three entities at odds 1.
    odds = np.array([1, 3, 1, *[1] * 6])
    pairs = pl.DataFrame(
        {"sentence_id": [0, 0, None, *[3] * 6], "entity_count": [2, 2, None, *[3] * 6]}
    ).with_columns(is_candidate=pl.col("sentence_id").is_not_null())
    calibration = load_calibration()
    weight = calibration.candidates.competition_weight
    expected_odds = np.array(
        [
            4**-weight,
            3 * 2**-weight,
            np.exp(calibration.explicit_pairs.bias),
            *[6**-weight * 2**calibration.candidates.entity_count_weight] * 6,
        ]
    )
    probabilities = compute_probabilities(np.log(odds)[order, None], pairs[order], calibration)
    np.testing.assert_allclose((probabilities / (1 - probabilities))[:, 0], expected_odds[order])


def test_default_threshold_applies_to_candidates_and_an_explicit_threshold_to_all_pairs():
    probabilities = np.array([[0.3], [0.2], [0.3], [0.8]])
    scores = replace(
        make_scores(a=np.zeros(4)), probabilities=probabilities, candidate_threshold=0.25
    )
    is_candidate = np.array([True, True, False, False])

    def predict_labels(threshold):
        predictions = RelationProbabilities.from_scores(
            scores, -np.inf, None, is_candidate, threshold
        )
        return predictions.predicted_labels

    assert predict_labels(None) == ["a", None, None, "a"]
    assert predict_labels(0.7) == [None, None, None, "a"]
    assert predict_labels(0.1) == ["a"] * 4


def test_model_works_after_last_negative_example_is_relabelled(
    saved_model_directory, tasks, unseen
):
    example = tasks[1][0]
    model = Extractor.load(saved_model_directory)
    model.learn([example | {"relation": "Other"}], negative="Other")
    predictions_with_negative = model.predict(unseen)
    expected = Extractor.load(saved_model_directory).learn([example]).predict(unseen)

    model.learn([example]).save(saved_model_directory)
    model = Extractor.load(saved_model_directory)
    assert model.predict(unseen) == expected
    assert model.show()["negative"] is None

    # Undoing the correction restores the negative class; without the undo, another may replace it.
    assert model.forget([example]).predict(unseen) == predictions_with_negative
    assert model.show()["negative"] == "Other"
    model = Extractor.load(saved_model_directory)
    model.learn([tasks[2][0] | {"relation": "NA"}], negative="NA")
    assert model.show()["negative"] == "NA"

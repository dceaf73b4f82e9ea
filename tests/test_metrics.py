import numpy as np
import polars as pl
import pytest
from helpers import make_scores

from relkeep.evaluation.calibration import compute_calibration_error
from relkeep.evaluation.classification import (
    compute_macro_f1,
    compute_positive_macro_f1,
    predict_labels,
)
from relkeep.evaluation.continual import compute_task_metrics
from relkeep.experiment.evaluation import evaluate_current_task, evaluate_seen_tasks
from relkeep.scores import Scores


def test_tie_or_nan_is_resolved_against_the_gold_label():
    scores = make_scores(a=[1.0, 1.0, 2.0, float("nan")], b=[1.0, 1.0, 1.0, 0.0])
    assert predict_labels(scores, ["a", "b", "a", "a"])["predicted"].to_list() == [
        "b",
        "a",
        "a",
        "b",
    ]


def test_loose_ranks_only_the_listed_candidates_seen_so_far():
    scores = make_scores(a=[1.0] * 3, b=[0.0] * 3, c=[2.0] * 3)
    candidates = [["a", "b"], ["a", "c"], ["a", "unseen"]]
    predictions = evaluate_seen_tasks(
        scores, [pl.DataFrame({"relation": ["a"] * 3, "candidates": candidates})]
    )
    assert predictions.filter(protocol="strict")["predicted"].to_list() == ["c", "c", "c"]
    assert predictions.filter(protocol="loose")["predicted"].to_list() == ["a", "c", "a"]


def test_macro_f1():
    predictions = pl.DataFrame({"relation": list("aaab"), "predicted": list("aabb")})
    assert compute_macro_f1(predictions) == pytest.approx((4 / 5 + 2 / 3) / 2)


def test_continual_metrics_from_accuracy_matrix():
    # Correct predictions by (task, tested_task), out of 4 rows in task 1, and out of 2 in tasks 2 and 3.
    correct_counts = {(1, 1): 3, (2, 1): 4, (2, 2): 2, (3, 1): 1, (3, 2): 1, (3, 3): 2}
    rows = [
        (task, tested_task, "a", "a" if row < count else "b")
        for (task, tested_task), count in correct_counts.items()
        for row in range(4 if tested_task == 1 else 2)
    ]
    predictions = pl.DataFrame(rows, ["task", "tested_task", "relation", "predicted"], orient="row")
    first, _, last = compute_task_metrics(predictions).to_dicts()
    assert first["backward_transfer"] is None
    assert last["accuracy"] == 4 / 8
    assert last["task_mean_accuracy"] == pytest.approx((1 / 4 + 1 / 2 + 1) / 3)
    assert last["backward_transfer"] == ((1 / 4 - 3 / 4) + (1 / 2 - 1)) / 2
    assert last["forgetting"] == ((1 - 1 / 4) + (1 - 1 / 2)) / 2


def test_semeval_f1_merges_directions_but_requires_the_correct_one():
    forward, reverse = "Cause-Effect(e1,e2)", "Cause-Effect(e2,e1)"
    predictions = pl.DataFrame(
        {
            "relation": [forward, reverse, reverse, "Other", "Other"],
            "predicted": [forward, reverse, forward, forward, "Other"],
        }
    )
    # Two true positives, three gold rows and four predictions.
    assert compute_positive_macro_f1(predictions, "Other") == pytest.approx(2 * 2 / (3 + 4))


def test_calibration_error():
    confidence = np.array([0.95, 0.95, 0.25, 0.25])
    is_correct = np.array([True, False, False, False])
    assert compute_calibration_error(confidence, is_correct) == pytest.approx((0.45 + 0.25) / 2)


def test_current_protocol_ranks_only_the_last_tasks_relations():
    scores = make_scores(old=[9.0, 9.0], a=[2.0, 2.0], b=[1.0, 1.0])
    old_task = pl.DataFrame({"relation": ["old"]})
    new_task = pl.DataFrame({"relation": ["a", "b"]})
    predictions = evaluate_current_task(scores, [old_task, new_task], new_task)
    assert predictions.rows() == [("a", "a", 2, "current"), ("b", "a", 2, "current")]


@pytest.mark.parametrize("row_count", [0, 3])
def test_scores_round_trip_with_special_characters_in_labels(tmp_path, row_count):
    logits = np.arange(2 * row_count, dtype=np.float32).reshape(row_count, 2)
    Scores(["*", 'a "b"'], logits, logits[:, 0]).save(tmp_path / "scores.parquet")
    loaded = Scores.load(tmp_path / "scores.parquet")
    assert loaded.relations == ["*", 'a "b"']
    np.testing.assert_equal((loaded.logits, loaded.unrelated), (logits, logits[:, 0]))

"""Catastrophic forgetting: accuracy on the first task after two more tasks."""

import pytest

from relkeep import Extractor
from relkeep.methods import crl

CLASSIFIER = {"optimizer": {"encoder_rate": 1e-3, "classifier_rate": 1e-2}, "adapt_epochs": 15}
MEMORY = {"memory_size": 3}
MATCHER = {"recipe": {"rate": 1e-2}, "adapt_epochs": 10}
REPLAY = MATCHER | MEMORY | {"adapt_epochs": 4, "replay_epochs": 6}
CONTINUAL_SETTINGS = {
    "cloze": {"adaptation": {"min_rows": 16, "epochs": 20, "rate": 1e-3}},
    "sckd": CLASSIFIER | MEMORY | {"consolidation": {"task_epochs": 3, "memory_epochs": 60}},
    "joint": CLASSIFIER,
    "rp_cre": CLASSIFIER | MEMORY | {"replay_epochs": 30, "refiner_rate": 1e-3},
    "crl": MEMORY | {"contrast": {"rate": 3e-3, "epochs": 20}},
    "crecl": CLASSIFIER | MEMORY | {"contrast": {"rate": 3e-3, "memory_epochs": 30}},
    **dict.fromkeys(["erda", "cecf", "emr", "emar", "joint_training"], REPLAY),
}


@pytest.fixture
def measure_first_task_accuracy(tiny_encoder, word_vectors, make_keyword_records):
    """A function that returns the first task's test accuracy after task 1 and after task 3."""

    def measure(method, settings):
        encoder = word_vectors if "recipe" in settings else tiny_encoder
        extractor = Extractor(method, encoder, **settings)
        test_records = make_keyword_records([0, 1], 20, seed=1)
        initial_accuracy = extractor.learn(make_keyword_records([0, 1], 12)).evaluate(test_records)[
            "accuracy"
        ]
        extractor.learn(make_keyword_records([2, 3], 12)).learn(make_keyword_records([4, 5], 12))
        return initial_accuracy, extractor.evaluate(test_records)["accuracy"]

    return measure


@pytest.mark.parametrize(("method", "settings"), [("finetune", CLASSIFIER), ("seqrun", MATCHER)])
def test_sequential_fine_tuning_forgets_first_task(method, settings, measure_first_task_accuracy):
    initial_accuracy, final_accuracy = measure_first_task_accuracy(method, settings)
    assert initial_accuracy >= 0.9 and final_accuracy <= 0.5


@pytest.mark.parametrize("method", CONTINUAL_SETTINGS)
def test_continual_method_retains_first_task(method, measure_first_task_accuracy):
    initial_accuracy, final_accuracy = measure_first_task_accuracy(
        method, CONTINUAL_SETTINGS[method]
    )
    assert initial_accuracy >= 0.9 and final_accuracy >= 0.7


@pytest.mark.parametrize("replay", [True, False])
def test_crl_trains_on_its_memory_only_with_replay(
    replay, tiny_encoder, make_keyword_records, monkeypatch
):
    row_counts = []
    monkeypatch.setattr(crl, "train_contrastive", lambda _, rows, *__: row_counts.append(len(rows)))
    extractor = Extractor("crl", tiny_encoder, replay=replay)
    extractor.learn(make_keyword_records([0, 1], 3)).learn(make_keyword_records([2, 3], 3))
    assert row_counts == [6, 6] + [4] * replay

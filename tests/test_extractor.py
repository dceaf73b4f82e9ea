"""Training and prediction through the Python API."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy
import torch
from helpers import FAST_SETTINGS, predict_probabilities
from threadpoolctl import threadpool_info, threadpool_limits

from relkeep import Extractor, InputError
from relkeep.methods import METHODS


@pytest.mark.parametrize("method", METHODS)
def test_every_method_resumes_training_after_a_save(
    method, method_encoder, tasks, unseen, tmp_path
):
    in_memory = Extractor(method, method_encoder, **FAST_SETTINGS.get(method, {})).learn(tasks[0])
    in_memory.save(tmp_path / "model")
    reloaded = Extractor.load(tmp_path / "model")
    for extractor in (in_memory, reloaded):
        extractor.learn(tasks[1][:1] + tasks[0][:1])  # a one-shot relation, and a known one
    reloaded.save(tmp_path / "model")
    assert len(reloaded.relations) == 3
    assert Extractor.load(tmp_path / "model").predict(unseen) == in_memory.predict(unseen)
    assert np.isfinite(predict_probabilities(in_memory, unseen)).all()
    for path in (tmp_path / "model").iterdir():
        assert path.suffix in {".json", ".parquet", ".safetensors"}
        assert os.path.dirname(method_encoder).encode() not in path.read_bytes()  # noqa: PTH120


def test_later_tasks_commute(saved_model_directory, tasks, unseen):
    forward = Extractor.load(saved_model_directory).learn(tasks[1]).learn(tasks[2])
    backward = Extractor.load(saved_model_directory).learn(tasks[2]).learn(tasks[1])
    np.testing.assert_allclose(
        predict_probabilities(forward, unseen), predict_probabilities(backward, unseen), atol=1e-4
    )


def test_duplicate_examples_count_once_within_and_across_tasks(
    saved_model_directory, tasks, unseen
):
    single_task = Extractor.load(saved_model_directory).learn(tasks[1])
    before = single_task.predict(unseen)
    assert single_task.learn(tasks[1]).predict(unseen) == before
    two_tasks = Extractor.load(saved_model_directory).learn(tasks[1][::2] * 2).learn(tasks[1])
    np.testing.assert_allclose(
        predict_probabilities(two_tasks, unseen),
        predict_probabilities(single_task, unseen),
        atol=0.02,
    )


def test_one_relation_with_one_example(tiny_encoder, tasks, unseen):
    extractor = Extractor(encoder=tiny_encoder).learn(tasks[0][:1])
    same, other = extractor.predict([tasks[0][0], unseen[-1]])
    assert same["relation"] == tasks[0][0]["relation"]
    assert same["score"] > other["score"]


def test_confusable_new_relation_is_reported(saved_model_directory, tasks, caplog):
    Extractor.load(saved_model_directory).learn(tasks[0])
    assert "hard to tell" not in caplog.text
    Extractor.load(saved_model_directory).learn(
        [
            record | {"text": record["text"][:-1] + "!", "relation": "duplicate"}
            for record in tasks[0][:5]
        ]
    )
    assert f"'duplicate' is hard to tell from {tasks[0][0]['relation']!r}" in caplog.text


def test_invalid_record_leaves_the_model_unchanged(saved_model_directory, tasks, unseen):
    extractor = Extractor.load(saved_model_directory)
    before = extractor.predict(unseen)
    with pytest.raises(InputError, match="item 11"):
        extractor.learn([*tasks[1], {"text": "no entities"}])
    assert extractor.predict(unseen) == before


@pytest.mark.parametrize("method", METHODS)
def test_failure_after_the_last_stage_leaves_the_model_unchanged(
    method, method_encoder, tasks, unseen, monkeypatch
):
    """Detects any stage that modifies the previous weights in place."""
    extractor = Extractor(method, method_encoder, **FAST_SETTINGS.get(method, {})).learn(
        tasks[0][3:7]
    )
    before = extractor.predict(unseen), extractor.relations, extractor.manifest

    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("relkeep.model.extractor.find_confusable_relations", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        extractor.learn(tasks[1][3:7])
    assert (extractor.predict(unseen), extractor.relations, extractor.manifest) == before


def test_interrupted_training_can_be_repeated(tiny_encoder, tasks, unseen, monkeypatch):
    interrupted, uninterrupted = (
        Extractor("finetune", tiny_encoder).learn(tasks[0]) for _ in range(2)
    )
    steps, backward = iter(range(3)), torch.Tensor.backward
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(torch.Tensor, "backward", lambda loss: (next(steps), backward(loss)))
        interrupted.learn(tasks[1])
    assert interrupted.predict(unseen) == uninterrupted.predict(unseen)
    assert interrupted.learn(tasks[1]).predict(unseen) == uninterrupted.learn(tasks[1]).predict(
        unseen
    )


def test_stream_uses_the_revision_at_its_start(saved_model_directory, tasks, unseen):
    extractor = Extractor.load(saved_model_directory)
    before, stream = extractor.predict(unseen), extractor.stream(unseen)
    extractor.learn(tasks[1])
    assert list(stream) == before != extractor.predict(unseen)


def test_cloze_computes_one_cholesky_factor_per_revision(
    saved_model_directory, tasks, unseen, monkeypatch
):
    calls, cholesky = [], scipy.linalg.cholesky
    monkeypatch.setattr(
        scipy.linalg, "cholesky", lambda *a, **k: calls.append(1) or cholesky(*a, **k)
    )
    extractor = Extractor.load(saved_model_directory)
    extractor.predict(unseen, explain=True)
    extractor.evaluate(unseen)
    assert len(calls) == 1
    extractor.learn(tasks[1]).predict(unseen)
    assert len(calls) == 2


def test_labels_are_never_interpreted_as_column_selectors(tiny_encoder, tasks):
    labels = ["*", "^a.*$", "logits"]
    records = [task[0] | {"relation": label} for task, label in zip(tasks, labels, strict=True)]
    extractor = Extractor(encoder=tiny_encoder).learn(records)
    assert [output["candidates"][0]["relation"] for output in extractor.predict(records)] == labels
    assert extractor.evaluate(records)["accuracy"] == 1


def test_concurrent_predictions_restore_the_blas_thread_limit(saved_model_directory, unseen):
    model = Extractor.load(saved_model_directory)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        list(pool.map(model.predict, ([record] for record in unseen)))
        assert {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"} == {2}

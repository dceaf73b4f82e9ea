"""Every method on a GPU: `make test-gpu`."""

import numpy as np
import pytest
import torch
from helpers import FAST_SETTINGS, predict_probabilities

from relkeep import Extractor
from relkeep.methods import METHODS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="CUDA is not available")

SETTINGS = FAST_SETTINGS | {"cloze": {"adaptation": {"min_rows": 2}}}
CASES = [(method, "method_encoder") for method in METHODS]
CASES += [(method, "word_vectors") for method in ("cecf", "proto", "gnn")]


def count_cuda_allocations():
    return torch.cuda.memory_stats().get("allocation.all.allocated", 0)


@pytest.mark.parametrize(("method", "encoder_fixture"), CASES)
def test_method_trains_saves_loads_and_scores(
    method, encoder_fixture, request, tasks, unseen, tmp_path
):
    allocation_count = count_cuda_allocations()
    encoder = request.getfixturevalue(encoder_fixture)
    trained = Extractor(method, encoder, **SETTINGS.get(method, {}))
    trained.learn(tasks[0]).learn(tasks[1]).save(tmp_path / "model")
    assert count_cuda_allocations() > allocation_count

    loaded = Extractor.load(tmp_path / "model")
    probabilities = predict_probabilities(loaded, unseen)
    assert probabilities.shape == (len(unseen), 4) and np.isfinite(probabilities).all()
    np.testing.assert_allclose(probabilities, predict_probabilities(trained, unseen), atol=0.02)
    assert loaded.learn(tasks[2]).evaluate(tasks[2])["rows_of_unknown_relations"] == 0

"""Each method's total loss, on a fake model for which it can be derived analytically."""

from math import exp, log, sqrt
from types import SimpleNamespace

import pytest
import torch
from torch import nn, tensor

from relkeep.learning.training import Batch
from relkeep.methods import crecl, crl, emar, rp_cre, sckd


def make_batch(features, label, index=0):
    return Batch(tensor([features]), tensor([label]), tensor([index]))


def compute_sckd_loss(has_teacher=True, triplet=0, **weights):
    """The feature is (3, 4), as is the hidden vector, and the logits are (0, log 3, log 4)."""
    output_weights = tensor([[0, log(3) / 3, log(4) / 3], [0, 0, 0]])
    model = SimpleNamespace(compute_hidden=lambda f: f, output=lambda h: h @ output_weights)
    old_model = SimpleNamespace(
        compute_hidden=lambda f: f * tensor([1, 0]), output=lambda h: h[:, :2] * 0
    )
    defaults = {"feature": 0, "representation": 0, "prediction": 0, "temperature": 1}
    distillation = sckd.DistillationSettings(**defaults | weights)
    teacher = sckd.Teacher(old_model, distillation) if has_teacher else None
    teacher_features = tensor([[0.0, 0], [4, 3]])
    bank = sckd.TripletBank(tensor([[3.0, -1], [3, 2], [3, 7], [3, 0]]), tensor([2, 2, 0, 0]))
    settings = sckd.ConsolidationSettings(triplet=triplet, margin=3)
    batch = make_batch([3.0, 4], label=2, index=1)
    return sckd.compute_loss(model, teacher, teacher_features, bank, settings, batch).item()


@pytest.mark.parametrize(
    ("weights", "term"),
    [
        ({}, 0),
        ({"feature": 2}, 2 * (1 - 24 / 25)),  # against the teacher's (4, 3)
        ({"representation": 3}, 3 * (1 - 3 / 5)),  # against the old projection's (3, 0)
        ({"prediction": 2}, -(log(1 / 4) + log(3 / 4))),  # the teacher predicts (1/2, 1/2)
        # Mined from (3, 0), the farthest positive is (3, 2) and the nearest negative (3, 0).
        ({"triplet": 2}, 2 * (2 - 4 + 3)),
        # Without a teacher they are mined from (3, 4) itself: (3, -1) and (3, 7).
        ({"triplet": 2, "has_teacher": False}, 2 * (5 - 3 + 3)),
    ],
)
def test_sckd_loss_terms(weights, term):
    assert compute_sckd_loss(**weights) == pytest.approx(log(2) + term, abs=1e-5)


def test_crl_contrasts_with_the_bank_distills_old_relations_and_updates_the_bank():
    def compute_crl_loss(label, teacher):
        bank = torch.eye(3)
        batch = make_batch([1.0, 0, 0], label, index=2)
        value = crl.compute_loss(
            bank, tensor([0, 1, 2]), teacher, crl.ContrastSettings(temperature=1), batch
        )
        assert bank[2].tolist() == [1, 0, 0]
        return value.item()

    # The embedding's cosines to the two old relations are (1, 0), which are scaled by 10.
    teacher, student = tensor([[log(3) / 10, 0], [0, 1]]), 1 / (1 + exp(-10))
    distillation = 3 / 4 * log(3 / 4 / student) + 1 / 4 * log(1 / 4 / (1 - student))
    assert compute_crl_loss(0, None) == pytest.approx(log(1 + 2 / exp(1)), rel=1e-3)
    assert compute_crl_loss(0, teacher) == pytest.approx(
        compute_crl_loss(0, None) + distillation, rel=1e-3
    )
    assert compute_crl_loss(2, teacher) == pytest.approx(
        log(2 + exp(1)), rel=1e-3
    )  # a new relation


def test_crecl_contrasts_projected_cosines(backbone_and_tokenizer):
    model = crecl.Crecl(backbone_and_tokenizer[0], ["a", "b"]).eval()
    model.projection = model.projector = nn.Identity()
    loss = crecl.compute_contrastive_loss(
        model, tensor([[2.0, 0], [0, 5]]), make_batch([3.0, 4], 0)
    )
    assert loss.item() == pytest.approx(log(1 + exp((0.8 - 0.6) / 0.08)), rel=1e-5)


def test_crecl_penalizes_inconsistent_dropout_passes():
    # Half of the passes predict (3/4, 1/4), and half (1/4, 3/4).
    def compute_logits(features):
        return tensor([[[log(3), 0]], [[0, log(3)]]]).repeat(len(features) // 2, 1, 1)

    loss = crecl.compute_consistency_loss(
        SimpleNamespace(compute_logits=compute_logits), make_batch([0.0], 0)
    )
    entropy = -(log(3 / 4) + log(1 / 4)) / 2
    assert loss.item() == pytest.approx(entropy + 3 / 4 * log(3 / 2) + 1 / 4 * log(1 / 2))


def test_rp_cre_classifies_the_refined_hidden_vector(backbone_and_tokenizer, monkeypatch):
    monkeypatch.setattr(rp_cre, "KEY_SIZE", 4)
    model, refiner = rp_cre.RpCre(backbone_and_tokenizer[0], ["a", "b"]), rp_cre.Refiner(2)
    model.compute_hidden, model.output, model.refiner = lambda f: f, nn.Identity(), refiner
    refiner.query = refiner.key = refiner.value = nn.Unflatten(1, (1, 2))  # a single identity head
    refiner.join, refiner.feed = nn.Flatten(), nn.Threshold(torch.inf, 0)  # always outputs 0
    refiner.first_norm = refiner.last_norm = nn.Identity()
    # The row (x, 0) has attention logits x² / 2 = log 3 to itself and 0 to the prototype (0, 4),
    # so the weights are 3/4 and 1/4. With the residual, the logits are (7x / 4, 1).
    x = sqrt(2 * log(3))
    loss = rp_cre.compute_replay_loss(model, tensor([[0.0, 4]]), make_batch([x, 0], 1))
    assert loss.item() == pytest.approx(log(1 + exp(7 * x / 4 - 1)))


def test_emar_scores_by_dot_products():
    model = SimpleNamespace(output=tensor([[1.0, 0], [0, 0]]), vectors=tensor([[0.0, 0], [2, 0]]))
    batch = make_batch([log(3), 5], 0)
    assert emar.compute_activation_loss(model, batch).item() == pytest.approx(-log(3 / 4))
    assert emar.compute_reconsolidation_loss(model, batch).item() == pytest.approx(-log(1 / 10))

"""Each loss against a value derived analytically."""

from math import exp, log, sqrt

import pytest
from torch import tensor

from relkeep.learning import losses


def test_cosine_distillation():
    student, teacher = tensor([[3.0, 4.0], [1.0, 0.0]]), tensor([[4.0, 3.0], [0.0, 2.0]])
    assert losses.compute_cosine_distillation(student, teacher).item() == pytest.approx(
        1 - 24 / 25 / 2
    )


def test_prediction_distillation_ignores_new_relations():
    # At temperature 2 the teacher predicts (3/4, 1/4) and the student (1/3, 2/3).
    student, teacher = tensor([[0, 2 * log(2), 50]]), tensor([[2 * log(3), 0]])
    expected = -(3 / 4 * log(1 / 3) + 1 / 4 * log(2 / 3))
    assert losses.compute_prediction_distillation(student, teacher, 2).item() == pytest.approx(
        expected
    )


def test_dropout_consistency_sums_over_the_batch():
    # Two equal rows. The passes give (3/4, 1/4) and (1/4, 3/4), and their mean logits (1/2, 1/2).
    logits = tensor([[[log(3), 0]] * 2, [[0, log(3)]] * 2])
    expected = 2 * (3 / 4 * log(3 / 2) + 1 / 4 * log(1 / 2))
    assert losses.compute_dropout_consistency(logits).item() == pytest.approx(expected)


def test_hard_triplet_mines_from_the_mining_anchor_and_measures_from_the_anchor():
    bank, bank_labels = tensor([[1.0, 0], [4, 0], [0, 2], [4, 4]]), tensor([0, 0, 1, 1])
    # From (0, 0), the farthest positive is (4, 0) and the nearest negative (0, 2).
    anchor, mining_anchor = tensor([[4.0, 3]]), tensor([[0.0, 0]])
    loss = losses.compute_hard_triplet(
        anchor, mining_anchor, tensor([0]), bank, bank_labels, margin=2
    )
    assert loss.item() == pytest.approx(3 - sqrt(17) + 2)
    assert (
        losses.compute_hard_triplet(anchor, mining_anchor, tensor([0]), bank, bank_labels, margin=1)
        == 0
    )
    assert (
        losses.compute_hard_triplet(
            anchor, mining_anchor, tensor([0]), bank[:2], bank_labels[:2], margin=2
        )
        == 0
    )


SCORES, LABELS = tensor([[0.5, 0.6, 0.4], [0.1, 0.9, 0.0]]), tensor([0, 1])


def test_multi_margin():
    assert losses.compute_multi_margin(SCORES, LABELS, 0.2).item() == pytest.approx(
        (0.3 + 0.1) / 3 / 2
    )


def test_pairwise_margin():
    assert losses.compute_pairwise_margin(SCORES, LABELS, 0.2).item() == pytest.approx(0.3 / 2)
    assert losses.compute_pairwise_margin(tensor([[0.1]]), tensor([0]), 0.2) == 0


def test_negative_hinge_penalizes_a_negative_that_outscores_its_row():
    negative_scores = tensor([[0.7, 0, 0], [1, 0.2, 1]])
    assert losses.compute_negative_hinge(
        SCORES, negative_scores, LABELS, 0.01
    ).item() == pytest.approx(0.21 / 2)


def test_joint_prediction():
    # The row predicts (3/4, 1/4), and its neighbours (1/2, 1/2) and (1/4, 3/4).
    joint = losses.compute_joint_prediction(tensor([[log(3), 0]]), tensor([[[0, 0], [0, log(3)]]]))
    assert joint.exp()[0].tolist() == pytest.approx([9 / 16, 7 / 16])


def test_joint_distillation_ignores_new_relations():
    logits, neighbor_logits = tensor([[log(3), 0, 9]]), tensor([[[0.0, 0, 9]]])
    # The joint prediction is (5/8, 3/8).
    loss = losses.compute_joint_distillation(
        logits, neighbor_logits, teacher_logits=tensor([[0, log(3)]])
    )
    assert loss.item() == pytest.approx(1 / 4 * log(2 / 5) + 3 / 4 * log(2))


def test_pair_similarity():
    first, second = tensor([[2.0, 0], [1, 0]]), tensor([[3.0, 0], [0, 1]])
    loss = losses.compute_pair_similarity(first, second, tensor([True, False]))
    assert loss.item() == pytest.approx((log(1 + exp(-1)) + log(2)) / 2)


def test_consistent_classification():
    logits = tensor([[[log(3), 0]], [[0, log(3)]]])
    expected = -(log(3 / 4) + log(1 / 4)) / 2 + 3 / 4 * log(3 / 2) + 1 / 4 * log(1 / 2)
    assert losses.compute_consistent_classification(logits, tensor([0])).item() == pytest.approx(
        expected
    )


def test_bank_contrast():
    bank = tensor([[log(4)], [log(2)], [log(2)]]) / 2  # softmax at T = 1/2: (1/2, 1/4, 1/4)
    loss = losses.compute_bank_contrast(tensor([[1.0]]), tensor([0]), bank, tensor([0, 0, 1]), 0.5)
    assert loss.item() == pytest.approx((log(2) + log(4)) / 2, rel=1e-4)


def test_similarity_distillation():
    loss = losses.compute_similarity_distillation(tensor([[0.2, 0.2]]), tensor([[log(3) / 10, 0]]))
    assert loss.item() == pytest.approx(3 / 4 * log(3 / 2) + 1 / 4 * log(1 / 2), rel=1e-4)

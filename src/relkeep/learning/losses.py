"""Loss functions. A loss is a scalar, averaged over the batch unless its docstring differs."""

import torch
from torch import Tensor
from torch.nn import functional as F


def compute_cosine_distillation(student: Tensor, teacher: Tensor) -> Tensor:
    """One minus the cosine similarity between the `student` and `teacher` vectors."""
    return 1 - F.cosine_similarity(student, teacher.detach(), dim=-1).mean()


def compute_prediction_distillation(
    student_logits: Tensor, teacher_logits: Tensor, temperature: float
) -> Tensor:
    """Cross-entropy to the teacher's soft targets, over the teacher's relations only."""
    soft_targets = (teacher_logits.detach() / temperature).softmax(-1)
    old_relation_count = teacher_logits.shape[1]
    return F.cross_entropy(student_logits[:, :old_relation_count] / temperature, soft_targets)


def compute_dropout_consistency(logits: Tensor) -> Tensor:
    """KL divergence of each dropout pass from the softmax of the mean logits.

    `logits` is [pass, batch, relation]. The loss is summed over the batch and averaged over passes.
    """
    pass_log_probabilities = logits.log_softmax(-1)
    mean_log_probabilities = logits.mean(0).log_softmax(-1)
    divergences = pass_log_probabilities.exp() * (pass_log_probabilities - mean_log_probabilities)
    return divergences.sum() / len(logits)


def compute_consistent_classification(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy over all dropout passes, plus the dropout consistency loss."""
    cross_entropy = F.cross_entropy(logits.flatten(0, 1), labels.repeat(len(logits)))
    return cross_entropy + compute_dropout_consistency(logits)


def compute_hard_triplet(
    anchors: Tensor,
    mining_anchors: Tensor,
    labels: Tensor,
    bank: Tensor,
    bank_labels: Tensor,
    margin: float,
) -> Tensor:
    """Triplet loss of `anchors` with hard example mining.

    The positive is the farthest, and the negative the nearest, `bank` row from `mining_anchors`.
    """
    distances = torch.cdist(mining_anchors.detach(), bank)
    is_positive = labels[:, None] == bank_labels
    positives = bank[distances.masked_fill(~is_positive, -torch.inf).argmax(1)]
    negatives = bank[distances.masked_fill(is_positive, torch.inf).argmin(1)]
    distance_differences = (anchors - positives).norm(dim=1) - (anchors - negatives).norm(dim=1)
    hinge_losses: Tensor = F.relu(distance_differences + margin)
    has_negative = (~is_positive).any(1)  # false if the bank holds a single relation
    return (hinge_losses * has_negative).mean()


def compute_multi_margin(scores: Tensor, labels: Tensor, margin: float) -> Tensor:
    """Multi-class hinge loss: the sum over incorrect relations, divided by the relation count."""
    return F.multi_margin_loss(scores, labels, margin=margin)


def compute_pairwise_margin(scores: Tensor, labels: Tensor, margin: float) -> Tensor:
    """Hinge loss between the gold score and the highest score of an incorrect relation."""
    best_incorrect_scores = scores.scatter(1, labels[:, None], -torch.inf).amax(1)
    return F.relu(margin - _gather_gold_scores(scores, labels) + best_incorrect_scores).mean()


def compute_negative_hinge(
    scores: Tensor, negative_scores: Tensor, labels: Tensor, margin: float
) -> Tensor:
    """Hinge loss between the gold relation's scores for a row and for its hard negative."""
    return F.relu(
        margin - _gather_gold_scores(scores, labels) + _gather_gold_scores(negative_scores, labels)
    ).mean()


def compute_joint_prediction(logits: Tensor, neighbor_logits: Tensor) -> Tensor:
    """Log-probabilities of an equal mixture of a row's softmax and its neighbours' mean softmax.

    `neighbor_logits` is [batch, neighbour, relation], and the result [batch, relation].
    """
    return ((logits.softmax(-1) + neighbor_logits.detach().softmax(-1).mean(1)) / 2).log()


def compute_joint_distillation(
    logits: Tensor, neighbor_logits: Tensor, teacher_logits: Tensor
) -> Tensor:
    """KL(teacher || joint prediction), over the teacher's relations only."""
    old_relation_count = teacher_logits.shape[1]
    log_probabilities = compute_joint_prediction(
        logits[:, :old_relation_count], neighbor_logits[..., :old_relation_count]
    )
    return F.kl_div(log_probabilities, teacher_logits.detach().softmax(-1), reduction="batchmean")


def compute_pair_similarity(first: Tensor, second: Tensor, is_positive: Tensor) -> Tensor:
    """Binary cross-entropy, with the cosine similarity of `first` and `second` as the logit."""
    cosines = F.cosine_similarity(first, second)
    return F.binary_cross_entropy_with_logits(cosines, is_positive.to(cosines))


def compute_bank_contrast(
    embeddings: Tensor, labels: Tensor, bank: Tensor, bank_labels: Tensor, temperature: float
) -> Tensor:
    """Supervised contrastive loss against a memory bank, whose same-label rows are positives."""
    logits = embeddings @ bank.T / temperature
    exponentials = (logits - logits.amax(1, keepdim=True).detach()).exp() + 1e-5
    log_probabilities = (exponentials / exponentials.sum(1, keepdim=True)).log()
    is_positive = labels[:, None] == bank_labels
    return -((log_probabilities * is_positive).sum(1) / is_positive.sum(1).clamp(min=1)).mean()


def compute_similarity_distillation(
    student_cosines: Tensor, teacher_cosines: Tensor, scale: float = 10
) -> Tensor:
    """KL(teacher || student) between the softmaxes of the cosines multiplied by `scale`."""
    soft_targets = (scale * teacher_cosines).softmax(-1)
    return F.kl_div((scale * student_cosines).log_softmax(-1), soft_targets, reduction="batchmean")


def _gather_gold_scores(scores: Tensor, labels: Tensor) -> Tensor:
    return scores.gather(1, labels[:, None])[:, 0]

"""The pretraining loss: binary cross-entropy through the few-shot heads, and on the priors."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from relkeep.encoders.network import to_device
from relkeep.fewshot.span_pair.encoder import SpanPairEncoder
from relkeep.fewshot.span_pair.kernel import KernelRegression, SupportRole
from relkeep.fewshot.span_pair.pretraining.batch import NOT_AN_ENTITY, UNKNOWN, EncoderBatch
from relkeep.fewshot.span_pair.pretraining.episodes import (
    EntityEpisode,
    RelationEpisode,
    TrainingStep,
)
from relkeep.fewshot.span_pair.projections import PairFeatures, SpanFeatures
from relkeep.fewshot.span_pair.weights import PretrainedWeights

LOGIT_SCALE = 10
NEGATIVE_SPANS = 160
QUERY_SPANS = 400
LOSS_WEIGHTS = {
    "relation": 1.0,
    "link": 0.5,
    "assertion": 1.0,
    "entity": 0.4,
    "type": 0.2,
    "mention": 0.2,
}


class BatchFeatures(NamedTuple):
    pairs: PairFeatures
    spans: SpanFeatures


def encode_batch(encoder: SpanPairEncoder, batch: EncoderBatch) -> BatchFeatures:
    states = encoder.encode_sentences(batch.sentences)
    return BatchFeatures(
        encoder.encode_pairs(states, batch.pairs), encoder.encode_spans(states, batch.spans)
    )


class Readout(nn.Module):
    """A logit from the regression output, a prior logit and the size of the support set.

    Only pretraining uses it. A calibrator takes its role in a model.
    """

    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.tensor(1.0))
        self.prior_weight = nn.Parameter(torch.tensor(0.5))
        self.count_weights = nn.Parameter(torch.tensor([-0.5, 0, 0, 0]))

    def forward(self, regression: Tensor, prior: Tensor, roles: Tensor) -> Tensor:
        positives = (roles == SupportRole.POSITIVE).sum(-1, keepdim=True).float()
        negatives = (roles == SupportRole.NEGATIVE).sum(-1, keepdim=True).float()
        counts = [torch.ones_like(positives), positives.log1p() / 2, negatives.log1p() / 4]
        bias = torch.stack([*counts, (positives == 0).float()], -1) @ self.count_weights
        return self.prior_weight * prior + LOGIT_SCALE * (self.scale * regression + bias)


class EpisodicLoss(nn.Module):
    """Holds every trainable parameter."""

    def __init__(self, weights: PretrainedWeights) -> None:
        super().__init__()
        self.weights = weights
        self.relation_readout = Readout()
        self.entity_readout = Readout()

    def forward(self, features: BatchFeatures, step: TrainingStep) -> Tensor:
        pairs, spans = features
        is_linked, is_asserted = to_device(step.batch.pair_targets).repeat_interleave(2, 0).T
        span_targets, span_types = map(to_device, (step.batch.span_targets, step.batch.span_types))
        entity_losses = [
            self.compute_entity_losses(spans, span_types, episode)
            for episode in step.entity_episodes
        ]
        entity_loss, type_loss = torch.stack(entity_losses).mean(0)
        losses = {
            "relation": self.compute_relation_loss(pairs, step.relation_episodes),
            "link": compute_masked_bce(pairs.link_logits, is_linked).mean(),
            "assertion": 4 * compute_masked_bce(pairs.assertion_logits, is_asserted).mean(),
            "entity": entity_loss,
            "type": type_loss,
            "mention": compute_bce_per_positive(spans.priors.flatten(), span_targets.flatten()),
        }
        return torch.stack([LOSS_WEIGHTS[name] * loss for name, loss in losses.items()]).sum()

    def compute_relation_loss(self, pairs: PairFeatures, episodes: list[RelationEpisode]) -> Tensor:
        support, roles, queries, targets = (
            [to_device(array) for array in arrays] for arrays in zip(*episodes, strict=True)
        )
        padded_queries = pad_sequence(queries, batch_first=True)
        padded_targets = pad_sequence([matrix.T for matrix in targets], True, UNKNOWN).mT
        logits = self.score_pairs(pairs, torch.stack(support), torch.stack(roles), padded_queries)
        return compute_bce_per_positive(logits.flatten(1), padded_targets.flatten(1)).mean()

    def score_pairs(
        self, pairs: PairFeatures, support: Tensor, roles: Tensor, queries: Tensor
    ) -> Tensor:
        """[episode, relation, query], from `support` [episode, relation, row] and `queries`."""
        kernel, vectors = self.weights.relation_kernel, pairs.vectors.flatten(1)
        support_vectors = _select_rows(vectors, support)
        is_positive = (roles == SupportRole.POSITIVE) | (roles == SupportRole.DESCRIPTION)
        coefficients = kernel.fit(support_vectors, roles, is_positive.float()[..., None])
        similarities = kernel.compute_kernel(
            support_vectors.flatten(1, 2), _select_rows(vectors, queries)
        )
        regression = (coefficients * similarities.unflatten(1, support.shape[1:])).sum(2)
        priors = _select_rows(pairs.link_logits, queries)[:, None]
        logits: Tensor = self.relation_readout(regression, priors, roles)
        return logits

    def compute_entity_losses(
        self, spans: SpanFeatures, span_types: Tensor, episode: EntityEpisode
    ) -> Tensor:
        """The losses of detection and of typing."""
        priors = spans.priors[:, 0].detach()
        is_entity = span_types != NOT_AN_ENTITY
        positives, support_types = to_device(episode.positives), to_device(episode.support_types)
        negatives = _select_top(to_device(episode.negatives), priors, NEGATIVE_SPANS)
        queries = _select_top(to_device(episode.queries), priors + 100 * is_entity, QUERY_SPANS)
        logits, type_scores = self.score_spans(spans, span_types, positives, negatives, queries)
        is_support_type = (span_types[queries, None] == support_types).any(1)
        # Without annotated sentences, an entity of another type is no error.
        is_unknown = is_entity[queries] & ~is_support_type & (not episode.is_exhaustive)
        detection = compute_bce_per_positive(
            logits, is_support_type.float().masked_fill(is_unknown, UNKNOWN)
        )
        # Each positive stands for its type, and a type's first positive counts for all of them.
        support_types = span_types[positives]
        is_repeat = (support_types[:, None] == support_types).tril(-1).any(1)
        is_gold = (span_types[queries, None] == support_types) & ~is_repeat
        type_logits = (LOGIT_SCALE * type_scores).masked_fill(is_repeat, -1e4)
        typing = -(type_logits.log_softmax(1) * is_gold).sum() / is_gold.sum().clamp(min=1)
        return torch.stack([detection, typing])

    def score_spans(
        self,
        spans: SpanFeatures,
        span_types: Tensor,
        positives: Tensor,
        negatives: Tensor,
        queries: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Each query's logit, and [query, positive]: its regression output for that one's type."""
        kernel: KernelRegression = self.weights.entity_kernel
        support = torch.cat([positives, negatives])
        roles = torch.cat([torch.ones_like(positives), torch.zeros_like(negatives)])
        has_type = (span_types[support, None] == span_types[positives]) & roles.bool()[:, None]
        targets = torch.cat([roles[:, None], has_type], 1).float()
        support_vectors = _select_rows(spans.vectors, support)
        similarities = kernel.compute_kernel(_select_rows(spans.vectors, queries), support_vectors)
        regression = similarities @ kernel.fit(support_vectors, roles, targets)
        priors = _select_rows(spans.priors[:, 0], queries)
        return self.entity_readout(regression[:, 0], priors, roles), regression[:, 1:]


def compute_masked_bce(logits: Tensor, targets: Tensor) -> Tensor:
    """Elementwise binary cross-entropy, which is zero where the target is UNKNOWN."""
    losses = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return losses * (targets != UNKNOWN)


def compute_bce_per_positive(logits: Tensor, targets: Tensor) -> Tensor:
    """Sum over the last axis, and divide by its positives: easy negatives would dilute a mean."""
    return compute_masked_bce(logits, targets).sum(-1) / (targets == 1).sum(-1).clamp(min=4)


def _select_rows(values: Tensor, indices: Tensor) -> Tensor:
    """As `values[indices]`, with a faster backward pass on a GPU."""
    return torch.unflatten(values.index_select(0, indices.flatten()), 0, indices.shape)


def _select_top(indices: Tensor, scores: Tensor, count: int) -> Tensor:
    return indices[scores[indices].topk(min(count, len(indices))).indices]

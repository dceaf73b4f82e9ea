"""The layers that pretraining adds around the Transformer: pair tokens in, features out."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

BIAS_MASK_COUNT = 5
BIAS_SCALE = 5  # lets the attention bias learn faster than the other parameters
CONTEXT_TOKENS = 2  # on either side of an entity
LENGTH_BUCKETS = 16
DISTANCE_BUCKETS = 8
MENTION_SIZE = 192
PRIOR_SIZE = 128
BATCH_NORM_MOMENTUM = 0.03


class SpanFeatures(NamedTuple):
    vectors: Tensor  # [span, hidden], of unit length
    priors: Tensor  # [span, 2]: the logits that it is a mention of any kind, and a named entity


class PairFeatures(NamedTuple):
    vectors: (
        Tensor  # [pair, 4, hidden]: two pair tokens and two span vectors, of unit length in all
    )
    link_logits: Tensor  # [pair]: whether any relation holds, in either direction
    assertion_logits: Tensor  # [pair]: whether the sentence asserts it


def reverse_pair_vectors(vectors: Tensor) -> Tensor:
    """From flat pair vectors to those of the same pairs with head and tail exchanged."""
    return torch.unflatten(vectors, 1, (2, 2, -1)).flip(2).flatten(1)


def swap_partners(values: Tensor) -> Tensor:
    """Exchange rows 2n and 2n + 1, the two entities of pair n."""
    return torch.unflatten(values, 0, (-1, 2)).flip(1).flatten(0, 1)


def build_bias_masks(spans: Tensor, partners: Tensor, length: int) -> Tensor:
    """[entity, key, mask]: the entity, its partner, the tokens between, and each one's context."""
    keys = torch.arange(length, device=spans.device)
    start, end = spans[:, :1], spans[:, 1:]
    partner_start, partner_end = partners[:, :1], partners[:, 1:]
    ranges = [
        (start, end),
        (partner_start, partner_end),
        (end.minimum(partner_end), start.maximum(partner_start)),
        (start - CONTEXT_TOKENS, end + CONTEXT_TOKENS),
        (partner_start - CONTEXT_TOKENS, partner_end + CONTEXT_TOKENS),
    ]
    return torch.stack([(first <= keys) & (keys < stop) for first, stop in ranges], -1)


class Projections(nn.Module):
    def __init__(self, hidden_size: int, head_count: int, pair_layer_count: int) -> None:
        super().__init__()
        self.config = {
            "hidden_size": hidden_size,
            "head_count": head_count,
            "pair_layer_count": pair_layer_count,
        }
        self.pair_layer_count = pair_layer_count
        self.part_size = hidden_size // 3
        self.attention_bias = nn.Parameter(
            torch.zeros(pair_layer_count, head_count, BIAS_MASK_COUNT)
        )
        self.partner = nn.Linear(hidden_size, hidden_size, bias=False)
        nn.init.normal_(self.partner.weight, std=0.005)
        self.distance = nn.Parameter(torch.zeros(2 * DISTANCE_BUCKETS, hidden_size))
        # ModernBERT has a few very large activations, which would dominate every cosine.
        self.token_norm = nn.BatchNorm1d(hidden_size, momentum=BATCH_NORM_MOMENTUM, affine=False)
        self.pair_norm = nn.BatchNorm1d(hidden_size, momentum=BATCH_NORM_MOMENTUM, affine=False)
        self.span_parts = nn.Linear(hidden_size, 3 * (self.part_size + MENTION_SIZE))
        nn.init.orthogonal_(self.span_parts.weight)
        self.span_length = nn.Parameter(torch.zeros(LENGTH_BUCKETS, MENTION_SIZE))
        self.mention = nn.Linear(MENTION_SIZE, 2)
        nn.init.constant_(self.mention.bias, -1.3)  # few spans are mentions
        self.pair_gain = nn.Parameter(torch.ones(hidden_size))
        self.log_span_weight = nn.Parameter(torch.tensor(-0.7))
        self.pair_priors = nn.Sequential(
            nn.Linear(2 * hidden_size, PRIOR_SIZE), nn.GELU(), nn.Linear(PRIOR_SIZE, 2)
        )

    def get_attention_bias_weights(self) -> Tensor:
        return BIAS_SCALE * self.attention_bias

    def project_tokens(self, hidden: Tensor) -> Tensor:
        """[token, 3, size]: a token's part in a span that it starts, ends or lies in."""
        parts: Tensor = self.span_parts(self.token_norm(_normalize_layer(hidden)))
        return torch.unflatten(parts, 1, (3, -1))

    def project_spans(self, span_inputs: Tensor, spans: Tensor) -> SpanFeatures:
        """`spans` is [span, 2], in the packed tokens of `span_inputs`."""
        starts, ends = spans.unbind(1)
        start_inputs, end_inputs, inside_inputs = span_inputs.unbind(1)
        sums = F.pad(inside_inputs.T.double().cumsum(1).T, (0, 0, 1, 0))
        totals = (sums.index_select(0, ends) - sums.index_select(0, starts)).float()
        parts = [
            start_inputs.index_select(0, starts),
            end_inputs.index_select(0, ends - 1),
            totals / (ends - starts)[:, None],
        ]
        vector_parts, mention_parts = torch.stack(parts, 1).split(
            [self.part_size, MENTION_SIZE], -1
        )
        lengths = self.span_length.index_select(0, (ends - starts).clamp(max=LENGTH_BUCKETS) - 1)
        priors = 3 * self.mention(F.gelu(mention_parts.sum(1) + lengths))
        vectors = F.normalize(vector_parts, dim=-1).flatten(1) / 3**0.5
        return SpanFeatures(F.pad(vectors, (0, self.config["hidden_size"] % 3)), priors)

    def initialize_pair_tokens(self, hidden: Tensor, spans: Tensor) -> Tensor:
        """An entity's first and last states, plus embeddings of its partner and their distance."""
        starts, ends = spans.unbind(1)
        states = (hidden.index_select(0, starts) + hidden.index_select(0, ends - 1)) / 2
        partner_starts, partner_ends = swap_partners(spans).unbind(1)
        gaps = (starts - partner_ends).maximum(partner_starts - ends).clamp(min=0)
        buckets = (gaps + 1.5).log2().long().clamp(max=DISTANCE_BUCKETS - 1)
        buckets = buckets + DISTANCE_BUCKETS * (starts > partner_starts)
        offsets = self.partner(_normalize_layer(swap_partners(states)))
        scale = states.detach().square().mean(1, keepdim=True).sqrt()
        tokens: Tensor = states + scale * (offsets + self.distance.index_select(0, buckets))
        return tokens

    def project_pairs(self, hidden: Tensor, span_vectors: Tensor) -> PairFeatures:
        """Row n of the inputs is one entity, and row n of the result has it as the head."""
        states = self.pair_norm(_normalize_layer(hidden))
        states = torch.stack([states, swap_partners(states)], 1)
        entities = torch.stack([span_vectors, swap_partners(span_vectors)], 1)
        slots = [
            F.normalize(states * self.pair_gain, dim=-1),
            entities * self.log_span_weight.exp(),
        ]
        vectors = F.normalize(torch.cat(slots, 1).flatten(1)).unflatten(1, (4, -1))
        priors = self.pair_priors(states.flatten(1))
        return PairFeatures(vectors, *(priors + swap_partners(priors)).unbind(1))


def _normalize_layer(hidden: Tensor) -> Tensor:
    return F.layer_norm(hidden.float(), hidden.shape[-1:])

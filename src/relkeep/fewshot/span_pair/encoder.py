"""The span_pair encoder: one pass over a sentence serves all of its spans and entity pairs.

Each unordered pair adds two pair tokens, one per entity, to the top layers. They attend to the
sentence's keys and values only, so no pair can affect another.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from relkeep.encoders.modernbert import FrozenModernBert
from relkeep.encoders.network import Network, enable_autocast, get_compute_dtype, to_device
from relkeep.encoders.packed import build_rotary_embedding
from relkeep.fewshot.span_pair.attention import PackedLayout, attend, to_attention_bias
from relkeep.fewshot.span_pair.projections import (
    PairFeatures,
    Projections,
    SpanFeatures,
    build_bias_masks,
    swap_partners,
)
from relkeep.tables import Array

DROPOUT = 0.05


class SentenceStates(NamedTuple):
    """The packed per-token tensors that spans and pairs are computed from."""

    lengths: Array
    span_inputs: Tensor
    pair_inputs: Tensor  # the hidden states that enter the first pair layer
    key_values: list[Tensor]  # one per pair layer

    def get_token_offsets(self) -> Array:
        """The packed index of each sentence's first token after [CLS]."""
        return np.asarray(self.lengths.cumsum() - self.lengths + 1)

    def split(self) -> list["SentenceStates"]:
        tensors = [self.span_inputs, self.pair_inputs, *self.key_values]
        parts = zip(*(tensor.split(self.lengths.tolist()) for tensor in tensors), strict=True)
        return [
            SentenceStates(length, span_inputs, pair_inputs, key_values)
            for length, (span_inputs, pair_inputs, *key_values) in zip(
                self.lengths[:, None], parts, strict=True
            )
        ]

    @classmethod
    def concat(cls, parts: Sequence["SentenceStates"]) -> "SentenceStates":
        lengths, span_inputs, pair_inputs, key_values = zip(*parts, strict=True)
        return cls(
            np.concatenate(lengths),
            torch.cat(span_inputs),
            torch.cat(pair_inputs),
            [torch.cat(layer) for layer in zip(*key_values, strict=True)],
        )


class SpanPairEncoder(Network):
    """Token spans are [start, end) within a sentence's own tokens, without [CLS] and [SEP]."""

    def __init__(
        self, transformer: FrozenModernBert, projections: Projections, frame_tokens: list[int]
    ) -> None:
        super().__init__()
        self.transformer: Any = transformer
        self.projections = projections
        self.frame_tokens = frame_tokens  # the ids of [CLS] and [SEP]

    def encode_sentences(self, sentences: Sequence[Sequence[int]]) -> SentenceStates:
        config = self.transformer.config
        first, last = self.frame_tokens
        lengths = np.array([len(tokens) + 2 for tokens in sentences])
        ids = np.fromiter(chain.from_iterable((first, *tokens, last) for tokens in sentences), int)
        layout = PackedLayout(lengths)
        positions = torch.arange(layout.shape[1], device=layout.positions.device)
        is_local = (positions[:, None] - positions).abs() <= config.sliding_window
        is_visible = layout.is_present[:, None, None]
        biases = {
            "full_attention": to_attention_bias(is_visible),
            "sliding_attention": to_attention_bias(is_visible & is_local),
        }
        rotations = self._build_rotations(layout.positions)
        pair_layers = self._get_pair_layers()
        key_values = []
        with enable_autocast():
            hidden = pair_inputs = self.transformer.embeddings(to_device(ids))
            for layer in self.transformer.layers:
                if layer is pair_layers[0]:
                    pair_inputs = hidden
                projected = layer.attn.Wqkv(layer.attn_norm(hidden))
                query_keys, values = projected.split(2 * config.hidden_size, -1)
                queries, keys = rotations[layer.attention_type](query_keys).chunk(2, -1)
                key_values.append(torch.cat([keys, values], -1))
                context = attend(
                    layout.pad(queries),
                    layout.pad(key_values[-1]),
                    biases[layer.attention_type],
                    config.num_attention_heads,
                )
                hidden = self._finish_layer(layer, hidden, layout.pack(context))
        span_inputs = self.projections.project_tokens(hidden)
        return SentenceStates(lengths, span_inputs, pair_inputs, key_values[-len(pair_layers) :])

    def encode_spans(self, states: SentenceStates, spans: Array) -> SpanFeatures:
        """`spans` is [span, 3]: the sentence's index, and the start and end in it."""
        packed_spans = spans[:, 1:] + states.get_token_offsets()[spans[:, :1]]
        return self.projections.project_spans(states.span_inputs, to_device(packed_spans))

    def encode_pairs(self, states: SentenceStates, pairs: Array) -> PairFeatures:
        """`pairs` is [pair, 5], sorted by sentence: the sentence's index and both entities' spans.

        Rows 2n and 2n + 1 of the result are pair n as given and reversed.
        """
        config = self.transformer.config
        sentence_indices = pairs[:, 0].repeat(2)
        entity_spans = pairs[:, 1:].reshape(-1, 2)
        key_layout = PackedLayout(states.lengths)
        layout = PackedLayout(np.bincount(sentence_indices, minlength=len(states.lengths)))
        spans = to_device(entity_spans + 1)
        packed_spans = to_device(entity_spans + states.get_token_offsets()[sentence_indices, None])
        bias_masks = build_bias_masks(spans, swap_partners(spans), key_layout.shape[1])
        bias_masks = layout.pad(bias_masks.to(get_compute_dtype()))
        padding_bias = to_attention_bias(key_layout.is_present[:, None, None])
        rotations = self._build_rotations(spans[:, 1] - 1)
        hidden = self.projections.initialize_pair_tokens(states.pair_inputs, packed_spans)
        with enable_autocast():
            for layer, key_values, bias_weights in zip(
                self._get_pair_layers(),
                states.key_values,
                self.projections.get_attention_bias_weights(),
                strict=True,
            ):
                queries = self._project_queries(layer.attn.Wqkv, layer.attn_norm(hidden))
                bias = torch.einsum("sqkm,hm->shqk", bias_masks, bias_weights) + padding_bias
                context = attend(
                    layout.pad(rotations[layer.attention_type](queries)),
                    key_layout.pad(key_values),
                    bias.contiguous(),
                    config.num_attention_heads,
                )
                hidden = self._finish_layer(layer, hidden, layout.pack(context))
        entities = self.projections.project_spans(states.span_inputs, packed_spans)
        return self.projections.project_pairs(hidden, entities.vectors)

    def _get_pair_layers(self) -> list[Any]:
        return list(self.transformer.layers)[-self.projections.pair_layer_count :]

    def _project_queries(self, qkv_projection: Any, hidden: Tensor) -> Tensor:
        """Pair tokens need no keys or values, but LoRA's training hook needs the whole layer."""
        hidden_size = hidden.shape[1]
        if self.training:
            return torch.narrow(qkv_projection(hidden), 1, 0, hidden_size)
        return F.linear(hidden, qkv_projection.weight[:hidden_size])

    def _build_rotations(self, positions: Tensor) -> dict[str, Any]:
        return {
            layer_type: build_rotary_embedding(
                *self.transformer.rotary_emb(positions, positions, layer_type)
            )
            for layer_type in set(self.transformer.config.layer_types)
        }

    def _finish_layer(self, layer: Any, hidden: Tensor, context: Tensor) -> Tensor:
        """Add the attention output and the feed-forward block to the residual stream."""
        hidden = hidden + F.dropout(layer.attn.Wo(context), DROPOUT, self.training)
        return hidden + F.dropout(layer.mlp(layer.mlp_norm(hidden)), DROPOUT, self.training)

    def get_config(self) -> dict[str, Any]:
        return {
            "transformer": self.transformer.shape,
            "projections": self.projections.config,
            "frame_tokens": self.frame_tokens,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        transformer = FrozenModernBert(config["transformer"])
        return cls(transformer, Projections(**config["projections"]), config["frame_tokens"])

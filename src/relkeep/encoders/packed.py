"""Unpadded forward passes of BERT and ModernBERT, on the modules of a Transformers model.

Only attention sees padding, layers above the highest requested one are skipped, and that layer
computes its output at the requested positions only.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from relkeep.encoders.network import get_compute_dtype

BERT_TYPES = ("bert", "roberta", "xlm-roberta", "camembert")
TOKEN_MULTIPLE = 16  # matmul kernels are cached by shape, so token counts are rounded up
# cuDNN's backend is omitted, because it builds a new execution plan for every shape.
SDPA_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Packing:
    """Converts between padded tensors, [batch, token, ...], and packed ones, [all tokens, ...].

    This class keeps padding tokens: on a GPU, computing them costs less than removing them.
    """

    def __init__(self, attention_mask: Tensor, output_positions: Tensor) -> None:
        self.shape = attention_mask.shape
        self.output_positions = output_positions
        self.key_mask = attention_mask.bool()[:, None, None]

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1)

    def pad(self, packed: Tensor) -> Tensor:
        return packed.view(*self.shape, -1)

    def gather_outputs(self, packed: Tensor) -> Tensor:
        """Select the output positions: [batch, position, hidden]."""
        return self.pad(packed).take_along_dim(self.output_positions[..., None], 1)


class UnpaddedPacking(Packing):
    """Removes padding tokens."""

    def __init__(self, attention_mask: Tensor, output_positions: Tensor) -> None:
        super().__init__(attention_mask, output_positions)
        is_token = attention_mask.bool()
        indices = is_token.flatten().nonzero()[:, 0]
        self.padded_indices = F.pad(indices, (0, -len(indices) % TOKEN_MULTIPLE))
        self.packed_indices = is_token.flatten().cumsum(0).view_as(is_token) - 1

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.padded_indices)

    def pad(self, packed: Tensor) -> Tensor:
        return F.embedding(self.packed_indices, packed)

    def gather_outputs(self, packed: Tensor) -> Tensor:
        return F.embedding(self.packed_indices.gather(1, self.output_positions), packed)


# (model, inputs, packing, layer_count) -> the hidden states of the first `layer_count` layers.
# They are packed, except for the last layer's, which are [batch, output position, hidden].
ForwardPass = Callable[[Any, dict[str, Tensor], Packing, int], Iterator[Tensor]]


@sdpa_kernel(SDPA_BACKENDS)
def compute_packed_states(
    model: Any, inputs: dict[str, Tensor], positions: Tensor, layers: Sequence[int]
) -> Tensor:
    """Return the hidden states at `positions` [batch, position]: [layer, batch, position, hidden].

    `layers` are negative indices.
    """
    packing_type = Packing if positions.is_cuda else UnpaddedPacking
    packing = packing_type(inputs["attention_mask"], positions)
    depths = [model.config.num_hidden_layers + 1 + layer for layer in layers]
    layer_count = max(depths)
    forward_pass = PACKED_FORWARD_PASSES[model.config.model_type]
    states_by_depth = {
        depth: hidden if depth == layer_count else packing.gather_outputs(hidden)
        for depth, hidden in enumerate(forward_pass(model, inputs, packing, layer_count), 1)
        if depth in depths
    }
    return torch.stack([states_by_depth[depth] for depth in depths])


def build_rotary_embedding(cosines: Tensor, sines: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a function that applies RoPE to packed vectors, [token, heads * head_size].

    `cosines` and `sines` are [token, head_size]. Dimension i is paired with i + head_size / 2.
    """
    cos = cosines.view(len(cosines), 1, 2, -1).to(get_compute_dtype())
    sin = sines.view(len(sines), 1, 2, -1).to(get_compute_dtype())
    signed_sin = torch.stack([-sin[:, :, 0], sin[:, :, 1]], 2)

    def apply_rotary_embedding(vectors: Tensor) -> Tensor:
        halves: Tensor = vectors.unflatten(1, (-1, *cos.shape[2:]))
        return (halves * cos).addcmul_(halves.flip(2), signed_sin).flatten(1)

    return apply_rotary_embedding


def _iter_bert_states(
    model: Any, inputs: dict[str, Tensor], packing: Packing, layer_count: int
) -> Iterator[Tensor]:
    embeddings = model.embeddings(inputs["input_ids"], token_type_ids=inputs.get("token_type_ids"))
    hidden = packing.pack(embeddings)
    for depth, layer in enumerate(model.encoder.layer[:layer_count], 1):
        attention = layer.attention.self
        is_last = depth == layer_count
        query_states = packing.gather_outputs(hidden) if is_last else hidden
        queries = attention.query(query_states)
        context = _compute_attention(
            queries if is_last else packing.pad(queries),
            packing.pad(attention.key(hidden)),
            packing.pad(attention.value(hidden)),
            head_count=attention.num_attention_heads,
            attention_mask=packing.key_mask,
            dropout=attention.dropout.p * attention.training,
        )
        hidden = layer.attention.output(context if is_last else packing.pack(context), query_states)
        hidden = layer.output(layer.intermediate(hidden), hidden)
        yield hidden


def _iter_modernbert_states(
    model: Any, inputs: dict[str, Tensor], packing: Packing, layer_count: int
) -> Iterator[Tensor]:
    """`inputs` may have `position_ids`, a boolean `query_key_mask` [batch, 1, query, key], and an
    additive attention bias: `bias_masks` [batch, mask, query, key], weighted by
    `attention_bias_weights` [layer, head, mask].
    """
    config = model.config
    input_ids = inputs["input_ids"]
    batch_size, length = input_ids.shape
    hidden = model.embeddings(packing.pack(input_ids))
    positions = inputs.get("position_ids", torch.arange(length, device=input_ids.device))
    positions = positions.expand_as(input_ids)
    rotary_embeddings = {
        name: build_rotary_embedding(*model.rotary_emb(hidden, packing.pack(positions), name))
        for name in set(config.layer_types)
    }
    masks = _build_additive_masks(inputs, packing, positions, config.sliding_window)
    bias_masks = inputs.get("bias_masks")
    if bias_masks is not None:
        bias_masks = bias_masks.flatten(2).to(get_compute_dtype())
    batch_indices = torch.arange(batch_size, device=input_ids.device)[:, None]

    for depth, layer in enumerate(model.layers[:layer_count], 1):
        attention = layer.attn
        is_last = depth == layer_count
        projected = attention.Wqkv(layer.attn_norm(hidden))
        queries_and_keys, values = projected.split(2 * config.hidden_size, -1)
        rotated = rotary_embeddings[layer.attention_type](queries_and_keys)
        queries, keys = packing.pad(rotated).chunk(2, -1)
        mask = masks[layer.attention_type]
        if bias_masks is not None:
            bias_weights = inputs["attention_bias_weights"][depth - 1].expand(batch_size, -1, -1)
            mask = bias_weights.bmm(bias_masks).unflatten(2, mask.shape[2:]).add_(mask)
        if is_last:
            queries = queries[batch_indices, packing.output_positions]
            mask = mask[batch_indices, :, packing.output_positions].transpose(1, 2)
            hidden = packing.gather_outputs(hidden)
        context = _compute_attention(
            queries,
            keys,
            packing.pad(values),
            head_count=config.num_attention_heads,
            attention_mask=mask,
            dropout=config.attention_dropout * attention.training,
        )
        if not is_last:
            context = packing.pack(context)
        hidden = hidden + attention.out_drop(attention.Wo(context))
        hidden = hidden + layer.mlp(layer.mlp_norm(hidden))
        yield model.final_norm(hidden) if depth == config.num_hidden_layers else hidden


def _build_additive_masks(
    inputs: dict[str, Tensor], packing: Packing, positions: Tensor, sliding_window: int
) -> dict[str, Tensor]:
    """Return each layer type's mask of 0 and -inf. A biased key is within any sliding window."""
    distances = (positions[:, None, :, None] - positions[:, None, None]).abs()
    is_in_window = distances <= sliding_window
    if "bias_masks" in inputs:
        is_in_window = is_in_window | inputs["bias_masks"].any(1, keepdim=True)
    is_visible = inputs.get("query_key_mask", packing.key_mask).expand_as(is_in_window)
    masks = {"full_attention": is_visible, "sliding_attention": is_visible & is_in_window}
    return {
        layer_type: torch.where(mask, 0, -torch.inf).to(get_compute_dtype())
        for layer_type, mask in masks.items()
    }


def _compute_attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    *,
    head_count: int,
    attention_mask: Tensor,
    dropout: float,
) -> Tensor:
    """Multi-head attention. The inputs and the output are [batch, token, hidden]."""

    def split_heads(states: Tensor) -> Tensor:
        heads: Tensor = states.unflatten(2, (head_count, -1))
        return heads.transpose(1, 2)

    context = F.scaled_dot_product_attention(
        split_heads(queries), split_heads(keys), split_heads(values), attention_mask, dropout
    )
    return context.transpose(1, 2).flatten(2)


PACKED_FORWARD_PASSES: dict[str, ForwardPass] = {
    **dict.fromkeys(BERT_TYPES, _iter_bert_states),
    "modernbert": _iter_modernbert_states,
}

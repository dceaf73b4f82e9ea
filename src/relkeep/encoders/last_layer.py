"""BERT's last Transformer layer, computed for the [CLS] position only."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

DROPOUT = 0.1


class LastLayer(nn.Module):
    """With `pooled`, the output also passes through BERT's pooler (a linear layer and tanh)."""

    LEARNING_RATE = 8e-5

    def __init__(
        self, hidden_size: int, heads: int, intermediate_size: int, eps: float, pooled: bool
    ) -> None:
        super().__init__()
        self.config = {
            "hidden_size": hidden_size,
            "heads": heads,
            "intermediate_size": intermediate_size,
            "eps": eps,
            "pooled": pooled,
        }
        self.output_size = hidden_size
        self.head_count = heads
        self.query = nn.Linear(hidden_size, hidden_size)
        self.key = nn.Linear(hidden_size, hidden_size)
        self.value = nn.Linear(hidden_size, hidden_size)
        self.attention_output = nn.Linear(hidden_size, hidden_size)
        self.pool = nn.Linear(hidden_size, hidden_size) if pooled else None
        self.up_proj = nn.Linear(hidden_size, intermediate_size)
        self.down_proj = nn.Linear(intermediate_size, hidden_size)
        self.attention_norm = nn.LayerNorm(hidden_size, eps)
        self.final_norm = nn.LayerNorm(hidden_size, eps)
        self.dropout = nn.Dropout(DROPOUT)

    @classmethod
    def from_bert(cls, bert: Any) -> Self:
        """Copy the weights of `bert`'s last layer."""
        config = bert.config
        layer = cls(
            config.hidden_size,
            config.num_attention_heads,
            config.intermediate_size,
            config.layer_norm_eps,
            pooled=False,
        )
        bert_layer = bert.encoder.layer[-1]
        sources = {
            layer.query: bert_layer.attention.self.query,
            layer.key: bert_layer.attention.self.key,
            layer.value: bert_layer.attention.self.value,
            layer.attention_output: bert_layer.attention.output.dense,
            layer.attention_norm: bert_layer.attention.output.LayerNorm,
            layer.up_proj: bert_layer.intermediate.dense,
            layer.down_proj: bert_layer.output.dense,
            layer.final_norm: bert_layer.output.LayerNorm,
        }
        for module, source in sources.items():
            module.load_state_dict(source.state_dict())
        return layer

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        """[batch, token, hidden] -> [batch, hidden]"""
        cls_state = states[:, 0]
        head_size = self.output_size // self.head_count
        # With one query per sequence, the key and value projections can be applied to the query
        # and to the attention-weighted sum instead of to every token. The key bias adds a constant
        # to all logits, which softmax cancels.
        key_weight = self.key.weight.view(self.head_count, head_size, -1)
        value_weight = self.value.weight.view(self.head_count, head_size, -1)
        queries = self.query(cls_state).view(-1, self.head_count, head_size)
        queries = torch.einsum("bhs,hsw->bhw", queries, key_weight)
        is_padding = (torch.arange(states.shape[1]) >= lengths[:, None, None]).to(states.device)
        logits = (queries @ states.mT / head_size**0.5).masked_fill(is_padding, -torch.inf)
        weighted_sum = self.dropout(logits.softmax(-1)) @ states
        context = torch.einsum("bhw,hsw->bhs", weighted_sum, value_weight).flatten(1)
        context = context + self.value.bias

        hidden = self.attention_norm(cls_state + self.dropout(self.attention_output(context)))
        feed_forward = self.dropout(self.down_proj(F.gelu(self.up_proj(hidden))))
        output: Tensor = self.final_norm(hidden + feed_forward)
        return torch.tanh(self.pool(output)) if self.pool else output

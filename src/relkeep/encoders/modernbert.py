"""ModernBERT's modules, defined without Transformers, whose import takes seconds.

`packed.py` has their forward pass. They are never trained, so linear weights are stored in the
compute dtype.
"""

from collections import OrderedDict
from types import SimpleNamespace
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from relkeep.encoders.network import assign_weights, get_compute_dtype

CONFIG_KEYS = [
    "model_type",
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "norm_eps",
    "num_hidden_layers",
    "num_attention_heads",
    "layer_types",
    "sliding_window",
]


class FrozenModernBert(nn.Module):
    """Parameters have Transformers' names, and are on the meta device until `assign_weights`."""

    def __init__(self, shape: dict[str, Any]) -> None:
        """`shape` has CONFIG_KEYS, and `rotary_bases`: the RoPE theta of each layer type."""
        super().__init__()
        self.shape = shape
        self.config = config = SimpleNamespace(**shape, attention_dropout=0.0)
        with torch.device("meta"):
            weight = torch.empty(config.vocab_size, config.hidden_size)
            self.embeddings = nn.Sequential(
                OrderedDict(
                    tok_embeddings=nn.Embedding.from_pretrained(weight), norm=_build_norm(config)
                )
            )
            self.layers = nn.ModuleList(_Layer(config, i) for i in range(config.num_hidden_layers))
            self.final_norm = _build_norm(config)

    @classmethod
    def from_weights(cls, config: Any, weights: dict[str, Tensor]) -> Self:
        """Build from a Transformers ModernBertConfig and state dict."""
        bases = {name: rope["rope_theta"] for name, rope in config.rope_parameters.items()}
        model = cls({key: getattr(config, key) for key in CONFIG_KEYS} | {"rotary_bases": bases})
        assign_weights(model, weights)
        return model

    def get_input_embeddings(self) -> nn.Module:
        return self.embeddings[0]

    def rotary_emb(self, _: Tensor, positions: Tensor, layer_type: str) -> tuple[Tensor, Tensor]:
        """Return RoPE's cosines and sines, [token, head_size]. The name is Transformers'."""
        head_size = self.config.hidden_size // self.config.num_attention_heads
        exponents = torch.arange(0, head_size, 2, device=positions.device) / head_size
        angles = (positions[:, None] / self.config.rotary_bases[layer_type] ** exponents).tile(2)
        return angles.cos(), angles.sin()


class _Layer(nn.Module):
    def __init__(self, config: Any, index: int) -> None:
        super().__init__()
        hidden_size = config.hidden_size
        self.attention_type = config.layer_types[index]
        self.attn_norm = _build_norm(config) if index else nn.Identity()
        self.mlp_norm = _build_norm(config)
        self.attn = nn.ModuleDict(
            {
                "Wqkv": _build_linear(hidden_size, 3 * hidden_size),
                "Wo": _build_linear(hidden_size, hidden_size),
                "out_drop": nn.Identity(),
            }
        )
        self.mlp = _GeGlu(hidden_size, config.intermediate_size)


class _GeGlu(nn.Module):
    def __init__(self, hidden_size: int, intermediate_size: int) -> None:
        super().__init__()
        self.Wi = _build_linear(hidden_size, 2 * intermediate_size)
        self.Wo = _build_linear(intermediate_size, hidden_size)

    def forward(self, hidden: Tensor) -> Any:
        values, gates = self.Wi(hidden).chunk(2, -1)
        return self.Wo(F.gelu(values) * gates)


def _build_linear(input_size: int, output_size: int) -> nn.Module:
    return nn.Linear(input_size, output_size, bias=False, dtype=get_compute_dtype())


def _build_norm(config: Any) -> nn.Module:
    return nn.LayerNorm(config.hidden_size, config.norm_eps, bias=False)

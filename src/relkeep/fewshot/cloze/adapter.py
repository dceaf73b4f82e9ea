"""The LoRA adapter file: creating it for training, and merging it into an encoder."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import torch
from torch import Tensor, nn

from relkeep.encoders.modernbert import FrozenModernBert
from relkeep.encoders.network import Network
from relkeep.fewshot.cloze.adapter_heads import AdapterHeads
from relkeep.utils.hashing import hash_strings

ADAPTER_PATH = Path(__file__).with_name("adapter.safetensors")  # built by config/adapter.yaml
LAYERS = [-3, -2]  # the layers whose hidden states the heads were trained on
UNLINKED_CLASSES = 16  # the first pretraining classes, which all mean no relation


class LoraAdapter(Network):
    """LoRA layers for one pretrained encoder, and the heads that were trained with them."""

    encoder_size_fraction = 0

    def __init__(
        self, base: str, lora_layers: dict[str, list[int]], adapter_heads: dict[str, Any]
    ) -> None:
        """`base` hashes the encoder; `lora_layers` maps names to [inputs, rank, outputs]."""
        super().__init__()
        self.base = base
        self.shapes = lora_layers
        self.heads_config = adapter_heads
        self.lora_layers = nn.ModuleList(_build_lora_layer(*s) for s in lora_layers.values())
        encoder_config = SimpleNamespace(**adapter_heads["config"])
        self.adapter_heads = AdapterHeads(encoder_config, adapter_heads["classes"])

    @classmethod
    def from_encoder(
        cls, transformer: Any, rank: int, first_layer: int, relation_count: int
    ) -> Self:
        modules = set(transformer.layers[first_layer : max(LAYERS) + 1].modules())
        shapes = {
            name: [module.in_features, rank, module.out_features]
            for name, module in transformer.named_modules()
            if isinstance(module, nn.Linear) and module in modules
        }
        keys = ("hidden_size", "num_hidden_layers", "num_attention_heads")
        config = {key: getattr(transformer.config, key) for key in keys}
        heads_config = {"config": config, "classes": UNLINKED_CLASSES + relation_count}
        return cls(hash_encoder_weights(transformer), shapes, heads_config)

    def register_lora_hooks(self, transformer: Any) -> None:
        """Add each LoRA layer's output to its base layer's, for training with a frozen base."""

        def add_lora_output(lora: nn.Module, _: Any, inputs: tuple[Tensor], output: Tensor) -> Any:
            return output + lora(*inputs)

        for name, lora in zip(self.shapes, self.lora_layers, strict=True):
            transformer.get_submodule(name).register_forward_hook(partial(add_lora_output, lora))

    @torch.no_grad()
    def merge_lora_weights(self, transformer: Any) -> FrozenModernBert:
        weights = transformer.state_dict()
        for name, lora in zip(self.shapes, self.lora_layers, strict=True):
            down, up = lora.parameters()
            weights[f"{name}.weight"] = weights[f"{name}.weight"].addmm(up, down)
        return FrozenModernBert.from_weights(transformer.config, weights)

    def get_config(self) -> dict[str, Any]:
        return {"base": self.base, "lora_layers": self.shapes, "adapter_heads": self.heads_config}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


def hash_encoder_weights(transformer: Any) -> str:
    """Hash the signs of a sample of the weights, which depend on neither path nor dtype."""
    matrices = (parameter for parameter in transformer.parameters() if parameter.dim() == 2)
    return hash_strings(*(str((matrix[-1, :64] > 0).tolist()) for matrix in matrices))


def _build_lora_layer(input_size: int, rank: int, output_size: int) -> nn.Module:
    down = nn.Linear(input_size, rank, bias=False)
    up = nn.Linear(rank, output_size, bias=False)
    nn.init.zeros_(up.weight)
    return nn.Sequential(down, up)

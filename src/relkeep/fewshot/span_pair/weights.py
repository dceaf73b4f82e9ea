"""The pretrained weights of span_pair: LoRA updates, the projections and both kernels."""

from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from relkeep.encoders.backbone import Backbone
from relkeep.encoders.modernbert import FrozenModernBert
from relkeep.encoders.network import Network
from relkeep.fewshot.span_pair.encoder import SpanPairEncoder
from relkeep.fewshot.span_pair.kernel import KernelRegression
from relkeep.fewshot.span_pair.projections import Projections
from relkeep.utils.hashing import hash_strings

WEIGHTS_PATH = Path(__file__).with_name("weights.safetensors")  # from config/pretraining.yaml


class LoraUpdate(nn.Module):
    """The low-rank update `up @ down` of a linear layer's weight."""

    def __init__(self, output_size: int, input_size: int, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(rank, input_size) / (3 * input_size) ** 0.5)
        self.up = nn.Parameter(torch.zeros(output_size, rank))

    def add_to_output(self, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        """A forward hook, with which training needs no gradient of the full matrix."""
        projected = F.linear(inputs[0], self.down)
        return output.addmm(projected, self.up.T)


class PretrainedWeights(Network):
    encoder_size_fraction = 0

    def __init__(
        self,
        base_fingerprint: str,
        layer_count: int,
        lora_shapes: dict[str, list[int]],
        projections: dict[str, int],
    ) -> None:
        """`lora_shapes` has the output size, input size and rank of each updated linear layer."""
        super().__init__()
        self.base_fingerprint = base_fingerprint
        self.layer_count = layer_count
        self.lora_shapes = lora_shapes
        self.lora_updates = nn.ModuleList(LoraUpdate(*shape) for shape in lora_shapes.values())
        self.projections = Projections(**projections)
        self.relation_kernel = KernelRegression()
        self.entity_kernel = KernelRegression()

    @classmethod
    def initialize(cls, base: Backbone, layers: range, pair_layer_count: int, rank: int) -> Self:
        """Untrained weights that update `layers`, and drop the layers above them."""
        config = base.transformer.config
        lora_shapes = {
            f"layers.{index}.{name}": [*module.weight.shape, rank]
            for index in layers
            for name, module in base.transformer.layers[index].named_modules()
            if isinstance(module, nn.Linear)
        }
        projections = {
            "hidden_size": config.hidden_size,
            "head_count": config.num_attention_heads,
            "pair_layer_count": pair_layer_count,
        }
        return cls(hash_encoder_weights(base), layers.stop, lora_shapes, projections)

    @torch.no_grad()
    def build_encoder(self, base: Backbone, *, merge: bool = True) -> SpanPairEncoder:
        """Return the lowest layers of `base`, with the updates merged or else added by hooks."""
        config = deepcopy(base.transformer.config)
        config.layer_types = config.layer_types[: self.layer_count]
        config.num_hidden_layers = self.layer_count
        weights = {
            name: weight
            for name, weight in base.transformer.state_dict().items()
            if not name.startswith("layers.") or int(name.split(".")[1]) < self.layer_count
        }
        updates: dict[str, Any] = dict(zip(self.lora_shapes, self.lora_updates, strict=True))
        if merge:
            for name, update in updates.items():
                weights[f"{name}.weight"] = weights[f"{name}.weight"].addmm(update.up, update.down)
        transformer = FrozenModernBert.from_weights(config, weights).requires_grad_(False)
        if not merge:
            for name, update in updates.items():
                transformer.get_submodule(name).register_forward_hook(update.add_to_output)
        frame_tokens = base.special_tokens.before + base.special_tokens.after
        return SpanPairEncoder(transformer, self.projections, frame_tokens).eval()

    def get_config(self) -> dict[str, Any]:
        return {
            "base_fingerprint": self.base_fingerprint,
            "layer_count": self.layer_count,
            "lora_shapes": self.lora_shapes,
            "projections": self.projections.config,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


def hash_encoder_weights(base: Backbone) -> str:
    """Identifies an encoder by the signs of some weights, so its path and dtype do not matter."""
    matrices = (weight for weight in base.transformer.parameters() if weight.dim() == 2)
    return hash_strings(*(str((matrix[-1, :64] > 0).tolist()) for matrix in matrices))

"""The base class of serializable torch modules, and the device and dtype that they run with."""

import json
import logging
import warnings
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from relkeep.errors import get_first_line
from relkeep.tables import Array

log = logging.getLogger("relkeep")


@cache
def get_device() -> torch.device:
    """Return the GPU if a kernel runs on it, else the CPU. A visible GPU that fails is logged."""
    with warnings.catch_warnings(action="ignore"):
        if torch.cuda.device_count():
            try:
                return (torch.ones(1, device="cuda") + 1).device
            except (RuntimeError, AssertionError) as error:
                log.warning("the GPU cannot be used; running on the CPU: %s", get_first_line(error))
    return torch.device("cpu")


def to_device(array: Array) -> Tensor:
    return torch.from_numpy(array).to(get_device(), non_blocking=True)


@cache
def has_bfloat16() -> bool:
    """Whether the device supports bfloat16 natively. Emulating it is slower than float32."""
    if get_device().type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def get_compute_dtype() -> torch.dtype:
    return torch.bfloat16 if has_bfloat16() else torch.float32


def enable_autocast() -> torch.autocast:
    return torch.autocast(get_device().type, torch.bfloat16, enabled=has_bfloat16())


def assign_weights(module: nn.Module, weights: dict[str, Tensor]) -> None:
    """Load `weights` without copying those of the right dtype, so that they stay memory-mapped."""
    dtypes = {name: tensor.dtype for name, tensor in module.state_dict().items()}
    converted = {name: tensor.to(dtypes[name]) for name, tensor in weights.items()}
    module.load_state_dict(converted, assign=True)


class Network(nn.Module):
    """A module that is saved as one safetensors file, with its config as JSON in the header."""

    suffix: ClassVar[str] = ".safetensors"
    encoder_size_fraction: ClassVar[float] = 1  # its approximate file size over the encoder's

    def get_config(self) -> dict[str, Any]:
        """Return the JSON-serializable argument of `from_config`."""
        raise NotImplementedError

    @classmethod
    def from_config(cls, config: dict[str, Any], /) -> Self:
        """Build the architecture. Its weights are loaded afterwards."""
        raise NotImplementedError

    @classmethod
    def from_state_dict(cls, config: dict[str, Any], weights: dict[str, Tensor]) -> Self:
        network = cls.from_config(config)
        if any(parameter.is_meta for parameter in network.parameters()):
            assign_weights(network, weights)
        else:
            network.load_state_dict(weights)
        return network.to(get_device()).eval()

    def save(self, path: Path) -> None:
        weights = {name: tensor.cpu().contiguous() for name, tensor in self.state_dict().items()}
        save_file(weights, path, {"config": json.dumps(self.get_config())})

    @classmethod
    def load(cls, path: Path) -> Self:
        with safe_open(path, "pt") as file:
            config = json.loads(file.metadata()["config"])
        return cls.from_state_dict(config, load_file(path))

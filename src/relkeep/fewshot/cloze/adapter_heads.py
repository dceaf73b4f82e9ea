"""The adapter's forward pass: attention biases, and the pair and token classification heads."""

from collections.abc import Sequence
from math import sqrt
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from relkeep.encoders.network import enable_autocast
from relkeep.encoders.packed import compute_packed_states
from relkeep.fewshot.cloze.prompt_packing import (
    BIAS_MASK_COUNT,
    MASK,
    MASK_COUNT,
    SENTENCE,
    PackedPrompt,
    PromptTemplate,
    collate_prompts,
)

BOUNDARY_TAGS = ["start", "end", "inside"]
ENTITY_TYPES = ["LOC", "MISC", "NUM", "ORG", "PER", "TIME"]
TEMPERATURE = 0.1


class EncoderOutput(NamedTuple):
    pairs: Tensor  # [pair, mask, hidden]
    words: Tensor  # [token of any sentence, hidden]


class AdapterHeads(nn.Module):
    """The adapter's parameters other than LoRA, which is merged into the Transformer.

    `attention_bias_weights` bias attention towards a pair's entities, `link` scores whether a pair
    is related, and `tagger` gives each token's logits of BOUNDARY_TAGS and ENTITY_TYPES.
    """

    def __init__(self, config: Any, class_count: int) -> None:
        super().__init__()
        hidden_size = config.hidden_size
        self.attention_bias_weights = nn.ParameterList(
            torch.zeros(config.num_attention_heads, BIAS_MASK_COUNT)
            for _ in range(config.num_hidden_layers)
        )
        self.centre = nn.Buffer(torch.zeros(MASK_COUNT, hidden_size))
        class_vectors = torch.randn(class_count, MASK_COUNT, hidden_size) / hidden_size**0.5
        self.classes = nn.Parameter(class_vectors)
        self.link = nn.Linear(MASK_COUNT * hidden_size, 1)
        self.tagger = nn.Sequential(
            nn.LayerNorm(hidden_size),
            nn.Linear(hidden_size, hidden_size // 4),
            nn.GELU(),
            nn.Linear(hidden_size // 4, len(BOUNDARY_TAGS) + len(ENTITY_TYPES)),
        )

    def encode(
        self,
        transformer: Any,
        template: PromptTemplate,
        prompts: Sequence[PackedPrompt],
        layers: list[int],
    ) -> EncoderOutput:
        """Return the mean over `layers` of the L2-normalized hidden states."""
        inputs: dict[str, Any] = collate_prompts(prompts, template)
        inputs["attention_bias_weights"] = self.attention_bias_weights
        roles = inputs.pop("roles")
        positions = torch.arange(roles.shape[1], device=roles.device).expand_as(roles)
        with enable_autocast():
            states = compute_packed_states(transformer, inputs, positions, layers)
        states = F.normalize(states.float(), dim=-1).mean(0)
        return EncoderOutput(
            pairs=states[roles == MASK].unflatten(0, (-1, MASK_COUNT)),
            words=states[roles == SENTENCE],
        )

    def compute_class_logits(self, pairs: Tensor) -> Tensor:
        """Return the scaled cosine similarities to the pretraining classes' vectors."""
        features = _normalize_and_concat(pairs - self.centre)
        return features @ _normalize_and_concat(self.classes).T / TEMPERATURE

    def compute_link_logits(self, pairs: Tensor) -> Tensor:
        """Return the logit that any relation holds between the entities, in either direction."""
        logits: Tensor = self.link(_normalize_and_concat(pairs - self.centre))[:, 0] / TEMPERATURE
        return logits


def _normalize_and_concat(vectors: Tensor) -> Tensor:
    """[row, mask, hidden] -> [row, mask * hidden], with unit norm and equal weight per mask."""
    return F.normalize(vectors, dim=-1).flatten(1) / sqrt(MASK_COUNT)

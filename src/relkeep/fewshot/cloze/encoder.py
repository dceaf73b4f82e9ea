"""The encoder that a cloze model stores."""

from typing import Any, Self

from relkeep.encoders.backbone import Backbone, SpecialTokens
from relkeep.encoders.modernbert import FrozenModernBert
from relkeep.fewshot.cloze.adapter_heads import AdapterHeads


class ClozeEncoder(Backbone):
    """A masked language model: pretrained, fine-tuned on the first task, or with an adapter.

    With `adapter_heads`, `transformer` is a FrozenModernBert that includes the LoRA weights.
    """

    def __init__(
        self,
        transformer: Any,
        special_tokens: SpecialTokens,
        adapter_heads: AdapterHeads | None = None,
    ) -> None:
        super().__init__(transformer, special_tokens)
        self.adapter_heads = adapter_heads
        self.is_fine_tuned = False

    def get_config(self) -> dict[str, Any]:
        if self.adapter_heads is None:
            config = super().get_config()
        else:
            config = {
                "special": self.special_tokens,
                "shape": self.transformer.shape,
                "classes": len(self.adapter_heads.classes),
            }
        return config | {"adapted": self.is_fine_tuned}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        if "shape" in config:
            transformer = FrozenModernBert(config["shape"])
            adapter_heads = AdapterHeads(transformer.config, config["classes"])
            encoder = cls(transformer, SpecialTokens(*config["special"]), adapter_heads)
        else:
            encoder = super().from_config(config)
        encoder.is_fine_tuned = config["adapted"]
        return encoder

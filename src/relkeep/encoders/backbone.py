"""A pretrained Transformer encoder that takes lists of token ids."""

import json
import re
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from relkeep.encoders.hub import resolve_model_path
from relkeep.encoders.network import Network, enable_autocast, get_device
from relkeep.encoders.packed import PACKED_FORWARD_PASSES, compute_packed_states
from relkeep.encoders.tokens import MAX_LENGTH, Tokenizer
from relkeep.errors import InputError, get_first_line
from relkeep.stage import stage


class SpecialTokens(NamedTuple):
    """Saved by position, so the field order is fixed."""

    before: list[int]  # such as [CLS]
    after: list[int]  # such as [SEP]
    pad: int
    mask: int | None


class Backbone(Network):
    """A Transformers model and the special tokens that it expects around each sequence."""

    def __init__(self, transformer: Any, special_tokens: SpecialTokens) -> None:
        super().__init__()
        self.transformer = transformer
        self.special_tokens = special_tokens
        self.hidden_size: int = transformer.config.hidden_size

    def forward(
        self,
        sequences: Sequence[list[int]],
        positions: Sequence[Sequence[int]],
        layers: Sequence[int] = (-1,),
        second_starts: Sequence[int] = (),
    ) -> Tensor:
        """Return the hidden states at `positions`: [layer, batch, position, hidden].

        Positions exclude the special tokens, so -1 is [CLS]. For sequences of two texts,
        `second_starts` has the position at which each one's token type changes.
        """
        inputs = self._build_inputs(sequences, second_starts)
        offset = len(self.special_tokens.before)
        indices = (torch.tensor(positions, device=get_device()) + offset).clamp(min=0)
        with enable_autocast():
            if self.transformer.config.model_type in PACKED_FORWARD_PASSES:
                return compute_packed_states(self.transformer, inputs, indices, layers).float()
            states = self.transformer(**inputs, output_hidden_states=True).hidden_states
        selected = [states[layer].take_along_dim(indices[..., None], 1) for layer in layers]
        return torch.stack(selected).float()

    def clamp_layers(self, layers: Sequence[int]) -> list[int]:
        """Replace negative layer indices beyond the encoder's depth with its first layer."""
        return [max(layer, -self.transformer.config.num_hidden_layers) for layer in layers]

    def compute_last_states(self, sequences: Sequence[list[int]]) -> list[Tensor]:
        """Return each sequence's last hidden states, [token, hidden], special tokens included."""
        lengths = self._count_input_tokens(sequences)
        offset = len(self.special_tokens.before)
        positions = range(-offset, max(lengths) - offset)
        padded = self.forward(sequences, [positions] * len(sequences))[0]
        return [states[:length] for states, length in zip(padded, lengths, strict=True)]

    def freeze_lower_layers(self, fraction: float) -> nn.ParameterList:
        """Freeze the embeddings and the lowest `fraction` of the layers, and return the rest.

        Weights that all layers share, as in ALBERT, stay trainable.
        """
        config = self.transformer.config
        group_count = getattr(config, "num_hidden_groups", config.num_hidden_layers + 1)
        first_trainable = min(int(fraction * config.num_hidden_layers), group_count - 1)
        for name, parameter in self.named_parameters():
            layer_match = re.search(r"\.(\d+)\.", name)  # as in encoder.layer.7.output
            parameter.requires_grad_(bool(layer_match and int(layer_match[1]) >= first_trainable))
        return nn.ParameterList(param for param in self.parameters() if param.requires_grad)

    def get_config(self) -> dict[str, Any]:
        transformer_config = json.loads(self.transformer.config.to_json_string(use_diff=False))
        transformer_config.pop("_name_or_path", None)  # a saved model must contain no local path
        return {"special": self.special_tokens, "config": transformer_config}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        # Transformers takes seconds to import, and planning an experiment does not need it.
        from transformers import AutoConfig, AutoModel
        from transformers.initialization import no_init_weights

        with no_init_weights():
            transformer = AutoModel.from_config(AutoConfig.for_model(**config["config"]))
        return cls(transformer, SpecialTokens(*config["special"]))

    def _count_input_tokens(self, sequences: Sequence[list[int]]) -> list[int]:
        special_count = len(self.special_tokens.before) + len(self.special_tokens.after)
        return [len(sequence) + special_count for sequence in sequences]

    def _build_inputs(
        self, sequences: Sequence[list[int]], second_starts: Sequence[int]
    ) -> dict[str, Tensor]:
        before, after, pad, _ = self.special_tokens
        lengths = torch.tensor(self._count_input_tokens(sequences))
        positions = torch.arange(int(lengths.max()))
        attention_mask = positions < lengths[:, None]
        flat_ids = np.fromiter(chain(*(before + ids + after for ids in sequences)), np.int64)
        input_ids = torch.full(attention_mask.shape, pad)
        input_ids.masked_scatter_(attention_mask, torch.from_numpy(flat_ids))
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask}
        if second_starts and getattr(self.transformer.config, "type_vocab_size", 1) > 1:
            starts = torch.tensor(second_starts)[:, None] + len(before)
            inputs["token_type_ids"] = positions >= starts
        return {name: tensor.to(get_device(), torch.long) for name, tensor in inputs.items()}


@stage("load_encoder", writes="pretrained, tokenizer")
def load_encoder(encoder: str) -> tuple[Backbone, Tokenizer]:
    """Load an encoder-only Transformers model from a directory or the Hugging Face hub."""
    directory = resolve_model_path(encoder)
    from transformers import AutoModel, AutoTokenizer, logging

    logging.set_verbosity_error()  # it would list every weight of the unused pretraining head
    logging.disable_progress_bar()
    torch.manual_seed(0)  # for weights that the checkpoint lacks, such as a pooler
    try:
        transformer = AutoModel.from_pretrained(directory, dtype=torch.float32)
        tokenizer = AutoTokenizer.from_pretrained(directory)
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        if any(directory.glob("*.model")) and not all(map(find_spec, ("sentencepiece", "google"))):
            raise InputError(
                f"encoder {encoder!r} needs `pip install sentencepiece protobuf`"
            ) from None
        raise InputError(f"encoder {encoder!r} does not load: {get_first_line(error)}") from None
    if transformer.config.is_encoder_decoder:
        raise InputError(
            f"encoder {encoder!r} has a decoder too; use an encoder-only model, such as BERT"
        )
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"encoder {encoder!r} has no tokenizer files")

    backbone = Backbone(transformer, _find_special_tokens(tokenizer))
    # The other position embeddings are reserved for markers, prompts and swapped entities.
    max_length = min(MAX_LENGTH, getattr(transformer.config, "max_position_embeddings", 512) // 4)
    return backbone.to(get_device()).eval(), Tokenizer(tokenizer.backend_tokenizer, max_length)


def _find_special_tokens(tokenizer: Any) -> SpecialTokens:
    """Tokenize a one-letter text to see which ids a Transformers tokenizer adds around it."""
    tokenizer.backend_tokenizer.no_padding()
    encoding = tokenizer.backend_tokenizer.encode("a")
    text_indices = [i for i, sequence in enumerate(encoding.sequence_ids) if sequence is not None]
    return SpecialTokens(
        before=encoding.ids[: text_indices[0]],
        after=encoding.ids[text_indices[-1] + 1 :],
        pad=tokenizer.pad_token_id or 0,
        mask=tokenizer.mask_token_id,
    )

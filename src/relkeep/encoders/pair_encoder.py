"""An encoder that is fine-tuned end to end: a Transformer with entity markers, or the CNN."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from relkeep.encoders.backbone import Backbone, load_encoder
from relkeep.encoders.cnn import FILTER_COUNT, Cnn
from relkeep.encoders.marker import add_marker_embeddings, compute_marker_features
from relkeep.encoders.network import Network, get_device
from relkeep.encoders.tokens import TokenizedPair, Tokenizer
from relkeep.encoders.word_vectors import read_word_vectors
from relkeep.stage import stage


class PairEncoder(Network):
    def __init__(self, body: Backbone | Cnn) -> None:
        super().__init__()
        self.body = body
        self.output_size = FILTER_COUNT if isinstance(body, Cnn) else 2 * body.hidden_size

    def forward(self, rows: Sequence[TokenizedPair]) -> Tensor:
        if isinstance(self.body, Cnn):
            return self.body.forward(rows)
        return compute_marker_features(self.body, rows)

    def get_config(self) -> dict[str, Any]:
        if isinstance(self.body, Cnn):
            return {"words": list(self.body.words.weight.shape)}
        return {"backbone": self.body.get_config()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        if "words" in config:
            return cls(Cnn(torch.empty(config["words"])))
        return cls(Backbone.from_config(config["backbone"]))


@stage("load_encoder", writes="pretrained, tokenizer")
def load_transformer(encoder: str) -> tuple[PairEncoder, Tokenizer]:
    pretrained, tokenizer = load_encoder(encoder)
    return PairEncoder(add_marker_embeddings(pretrained)), tokenizer


@stage("load_encoder", writes="pretrained, tokenizer")
def load_transformer_or_cnn(encoder: str) -> tuple[PairEncoder, Tokenizer]:
    """Build the CNN if `encoder` is a file of word vectors, else load a Transformer."""
    if not Path(encoder).is_file():
        return load_transformer(encoder)
    torch.manual_seed(0)
    vectors, tokenizer = read_word_vectors(Path(encoder))
    return PairEncoder(Cnn(vectors)).to(get_device()), tokenizer

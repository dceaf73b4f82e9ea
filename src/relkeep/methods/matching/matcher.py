"""The model of ERDA's family: a trainable layer on a frozen encoder, and relation vectors."""

from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from relkeep.encoders.backbone import load_encoder
from relkeep.encoders.batching import infer
from relkeep.encoders.bilstm import BiLSTM
from relkeep.encoders.frozen_encoder import FrozenEncoder, HiddenStateCache
from relkeep.encoders.last_layer import LastLayer
from relkeep.encoders.marker import add_marker_embeddings
from relkeep.encoders.network import Network, get_device
from relkeep.encoders.packed import BERT_TYPES
from relkeep.encoders.tokens import Tokenizer, to_tokenized_pairs
from relkeep.encoders.word_vectors import read_word_vectors
from relkeep.errors import InputError
from relkeep.scores import Scores
from relkeep.stage import stage
from relkeep.tables import Table

TEMPERATURE = 0.1  # divides the cosines at prediction time; training has its own setting


class Matcher(Network):
    encoder_size_fraction = 0.07  # one layer
    vectors: Tensor

    def __init__(self, trainable_layer: LastLayer | BiLSTM, relations: list[str]) -> None:
        super().__init__()
        self.trainable_layer = trainable_layer
        self.relations = relations
        self.register_buffer("vectors", torch.zeros(len(relations), trainable_layer.output_size))
        # A linear classifier's weights, used by EMAR only.
        self.output = nn.Parameter(torch.zeros(len(relations), trainable_layer.output_size))

    def compute_cosines(self, features: Tensor) -> Tensor:
        return F.normalize(features) @ F.normalize(self.vectors).T

    def copy_with_relations(self, relations: list[str]) -> "Matcher":
        """Return a copy with `relations` added. The caller must compute its `vectors`."""
        model = Matcher(
            deepcopy(self.trainable_layer), list(dict.fromkeys(self.relations + relations))
        )
        bound = self.trainable_layer.output_size**-0.5
        nn.init.uniform_(model.output, -bound, bound)
        model.output.data[: len(self.relations)] = self.output.data
        return model.to(get_device()).eval()

    def get_config(self) -> dict[str, Any]:
        layer_type = "bilstm" if isinstance(self.trainable_layer, BiLSTM) else "last_layer"
        return {
            "top": layer_type,
            "shape": self.trainable_layer.config,
            "relations": self.relations,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        layer_class = BiLSTM if config["top"] == "bilstm" else LastLayer
        return cls(layer_class(**config["shape"]), config["relations"])


@stage("load_encoder", writes="trunk, model, tokenizer")
def load_matcher(encoder: str) -> tuple[FrozenEncoder, Matcher, Tokenizer]:
    """Split a BERT or RoBERTa `encoder` into its frozen layers and its trainable last layer.

    If `encoder` is a file of word vectors, these are frozen and a Bi-LSTM is trained on them.
    """
    torch.manual_seed(0)
    if Path(encoder).is_file():
        vectors, tokenizer = read_word_vectors(Path(encoder))
        frozen_encoder = FrozenEncoder(nn.Embedding.from_pretrained(vectors))
        return frozen_encoder.to(get_device()), Matcher(BiLSTM(vectors.shape[1]), []), tokenizer

    pretrained, tokenizer = load_encoder(encoder)
    backbone = add_marker_embeddings(pretrained)
    bert = backbone.transformer
    if bert.config.model_type not in BERT_TYPES:
        raise InputError(
            "this method needs a BERT or RoBERTa encoder, "
            f"but {encoder!r} has the model type {bert.config.model_type!r}"
        )
    last_layer = LastLayer.from_bert(bert)
    del bert.encoder.layer[-1]
    bert.config.num_hidden_layers -= 1
    return FrozenEncoder(backbone), Matcher(last_layer, []), tokenizer


def compute_features(model: Matcher, rows: Table) -> Tensor:
    """Run the trainable layer on `rows`, which hold the frozen hidden states from `embed`."""
    state_cache = HiddenStateCache(None, rows)
    return infer(lambda batch: model.trainable_layer(*state_cache(batch)), to_tokenized_pairs(rows))


@stage("score", writes="scores")
def score(model: Matcher, rows: Table) -> Scores:
    logits = model.compute_cosines(compute_features(model, rows)) / TEMPERATURE
    return Scores(model.relations, logits.cpu().numpy())

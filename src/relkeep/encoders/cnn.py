"""A max-pooled CNN over word embeddings and entity-relative position embeddings."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from relkeep.encoders.network import get_device
from relkeep.encoders.tokens import MAX_LENGTH, TokenizedPair

FILTER_COUNT = 230
POSITION_EMBEDDING_SIZE = 5
WORD_EMBEDDING_RMS = 0.35  # at unit norm, the position embeddings would dominate


class Cnn(nn.Module):
    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        embedding_size = vectors.shape[1]
        norm = WORD_EMBEDDING_RMS * embedding_size**0.5
        self.words = nn.Embedding.from_pretrained(norm * F.normalize(vectors.float()))
        self.to_head = nn.Embedding(2 * MAX_LENGTH + 1, POSITION_EMBEDDING_SIZE)
        self.to_tail = nn.Embedding(2 * MAX_LENGTH + 1, POSITION_EMBEDDING_SIZE)
        input_size = embedding_size + 2 * POSITION_EMBEDDING_SIZE
        self.convolution = nn.Conv1d(input_size, FILTER_COUNT, 3, padding=1)

    def forward(self, rows: Sequence[TokenizedPair]) -> Tensor:
        """Return [batch, FILTER_COUNT]."""
        sequences = [torch.tensor(row.tokens or [0]) for row in rows]
        ids = pad_sequence(sequences, batch_first=True, padding_value=-1).to(get_device())
        entity_starts = torch.tensor([(row.head[0], row.tail[0]) for row in rows]).to(ids)
        positions = torch.arange(ids.shape[1]).to(ids)
        head_offsets, tail_offsets = MAX_LENGTH + positions - entity_starts.T[..., None]
        words = self.words(ids.clamp(min=0))
        inputs = torch.cat([words, self.to_head(head_offsets), self.to_tail(tail_offsets)], -1)
        is_token = (ids >= 0)[:, None]
        features: Tensor = self.convolution(inputs.mT * is_token).relu() * is_token
        return features.amax(-1)

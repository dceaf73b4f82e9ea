"""A bidirectional LSTM over word embeddings."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

HIDDEN_SIZE = 100  # per direction


class BiLSTM(nn.Module):
    LEARNING_RATE = 1e-3

    def __init__(self, input_size: int) -> None:
        super().__init__()
        self.config = {"input_size": input_size}
        self.output_size = 2 * HIDDEN_SIZE
        self.lstm = nn.LSTM(input_size, HIDDEN_SIZE, batch_first=True, bidirectional=True)

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        """[batch, word, input_size] -> both directions' final states, [batch, output_size]"""
        packed = pack_padded_sequence(states, lengths, batch_first=True, enforce_sorted=False)
        _, (final_states, _) = self.lstm(packed)
        return torch.cat(tuple(final_states), dim=1)

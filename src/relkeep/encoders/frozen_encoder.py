"""The frozen layers below a trainable top layer, whose hidden states are computed once per row."""

from collections.abc import Sequence
from typing import Any, Self

import polars as pl
import torch
from torch import Tensor, nn

from relkeep.encoders.backbone import Backbone
from relkeep.encoders.batching import batch_by_length
from relkeep.encoders.marker import get_marked_tokens
from relkeep.encoders.network import Network, get_device
from relkeep.encoders.tokens import TokenizedPair, get_lengths, to_tokenized_pairs
from relkeep.stage import stage
from relkeep.tables import Table
from relkeep.utils.progress import track_progress


class FrozenEncoder(Network):
    """A Transformer with entity markers and without its last layer, or a word embedding table."""

    def __init__(self, body: Backbone | nn.Embedding) -> None:
        super().__init__()
        self.body = body

    @torch.no_grad()
    def forward(self, rows: Sequence[TokenizedPair]) -> list[Tensor]:
        """Return each row's hidden states, [token, hidden], in float16 on the CPU."""
        if isinstance(self.body, nn.Embedding):
            return [self.body.weight[row.tokens or [0]].cpu() for row in rows]
        states_by_row: dict[int, Tensor] = {}
        for batch in track_progress(batch_by_length(get_lengths(rows)), "encoding"):
            sequences = [get_marked_tokens(self.body, rows[index])[0] for index in batch]
            for index, states in zip(batch, self.body.compute_last_states(sequences), strict=True):
                states_by_row[index] = states.half().cpu()
        return [states_by_row[index] for index in range(len(rows))]

    def get_config(self) -> dict[str, Any]:
        if isinstance(self.body, nn.Embedding):
            return {"words": list(self.body.weight.shape)}
        return {"backbone": self.body.get_config()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        if "words" in config:
            return cls(nn.Embedding.from_pretrained(torch.empty(config["words"], dtype=torch.half)))
        return cls(Backbone.from_config(config["backbone"]))


class HiddenStateCache:
    """Caches a frozen encoder's output by row. Without an encoder, it has only the added rows."""

    def __init__(self, encoder: FrozenEncoder | None, embedded_rows: Table) -> None:
        self.encoder = encoder
        self.states_by_row: dict[str, Tensor] = {}
        self.add(embedded_rows)

    def add(self, embedded_rows: Table) -> None:
        """Add the hidden states of a table that `embed` returned."""
        rows = to_tokenized_pairs(embedded_rows)
        for row, buffer, token_count in zip(rows, *embedded_rows["states", "count"], strict=True):
            states = torch.frombuffer(bytearray(buffer), dtype=torch.half)
            self.states_by_row[str(row)] = states.view(token_count, -1)

    def compute(self, rows: Sequence[TokenizedPair]) -> None:
        """Encode the uncached rows together."""
        missing = {key: row for row in rows if (key := str(row)) not in self.states_by_row}
        if self.encoder and missing:
            self.states_by_row |= zip(missing, self.encoder(list(missing.values())), strict=True)

    def __call__(self, rows: Sequence[TokenizedPair]) -> tuple[Tensor, Tensor]:
        """Return the padded hidden states, [batch, token, hidden], and each row's length."""
        self.compute(rows)
        row_states = [self.states_by_row[str(row)] for row in rows]
        padded = nn.utils.rnn.pad_sequence(row_states, batch_first=True)
        lengths = torch.tensor([len(states) for states in row_states])
        return padded.to(get_device(), torch.float32), lengths


@stage("embed", writes="rows")
def embed(trunk: FrozenEncoder, rows: Table) -> Table:
    """Add each row's hidden `states`, as float16 bytes, and its token `count`."""
    row_states = trunk.forward(to_tokenized_pairs(rows))
    return rows.with_columns(
        states=pl.Series([states.numpy().tobytes() for states in row_states], dtype=pl.Binary),
        count=pl.Series([len(states) for states in row_states], dtype=pl.Int32),
    )

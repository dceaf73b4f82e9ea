"""MappedText, a string whose every character keeps the span of the source that it came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from relkeep.text.spans import Span


@dataclass(frozen=True, slots=True)
class MappedText:
    text: str
    spans: NDArray[np.int64]  # (len(text), 2): each character's start and end in the source

    @classmethod
    def from_source(cls, text: str, offset: int = 0) -> Self:
        """Map `text` to itself, at `offset` in the source."""
        return cls(text, np.arange(offset, offset + len(text))[:, None] + (0, 1))

    @classmethod
    def from_span(cls, text: str, span: Span) -> Self:
        """Map every character of `text` to the whole of `span`."""
        return cls(text, np.full((len(text), 2), span, np.int64))

    @classmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self:
        spans = np.concatenate([np.empty((0, 2), np.int64), *(piece.spans for piece in pieces)])
        return cls("".join(piece.text for piece in pieces), spans)

    def __getitem__(self, indices: slice) -> "MappedText":
        return MappedText(self.text[indices], self.spans[indices])

    def shift_spans(self, distance: int) -> "MappedText":
        return MappedText(self.text, self.spans + distance)

    def strip_whitespace(self) -> "MappedText":
        return self[len(self.text) - len(self.text.lstrip()) : len(self.text.rstrip())]

    def replace_spans(self, replacements: Iterable[tuple[Span, str]]) -> "MappedText":
        """Replace non-empty spans of `text`, which must be sorted and disjoint."""
        pieces = []
        position = 0
        for (start, end), replacement in replacements:
            if replacement != self.text[start:end]:
                source_span = (self.spans[start, 0], self.spans[end - 1, 1])
                pieces += [self[position:start], MappedText.from_span(replacement, source_span)]
                position = end
        return MappedText.concatenate([*pieces, self[position:]]) if pieces else self

    def encode_anchors(self) -> list[list[int]]:
        """Return the run-length encoding of `spans` that `Origin.anchors` describes."""
        is_anchor = np.ones(len(self.text), bool)
        is_anchor[1:] = (np.diff(self.spans, axis=0) != 1).any(axis=1)
        anchors: list[list[int]] = np.c_[np.flatnonzero(is_anchor), self.spans[is_anchor]].tolist()
        return anchors

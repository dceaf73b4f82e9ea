"""Words, the candidate spans that they form, and the text that stands for a description."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from relkeep.encoders.tokens import Tokenizer, tokenize_with_spans
from relkeep.tables import Array
from relkeep.text.spans import Span

# The pieces are those of ModernBERT's pre-tokenizer, so no token crosses a word boundary.
WORD = re.compile(r"'(?:s|t|re|ve|m|ll|d)\b|[^\W_]{1,40}|(?:[^\w\s]|_){1,40}")
MAX_SPAN_WORDS = 12
MAX_DESCRIPTION_CHARS = 240


class TokenizedWords(NamedTuple):
    tokens: list[int]
    char_spans: Array  # [word, 2]
    token_spans: Array  # [word, 2]

    def to_token_spans(self, spans: Sequence[Span]) -> Array:
        """The tokens of the words that each character span overlaps."""
        starts, ends = np.reshape(spans, (-1, 2)).T
        last_word = len(self.char_spans) - 1
        first = np.searchsorted(self.char_spans[:, 1], starts, "right").clip(max=last_word)
        last = np.maximum(np.searchsorted(self.char_spans[:, 0], ends) - 1, first)
        return np.column_stack([self.token_spans[first, 0], self.token_spans[last, 1]])


def tokenize_words(texts: Sequence[str], tokenizer: Tokenizer) -> Iterator[TokenizedWords]:
    words = [[match.span() for match in WORD.finditer(text)] for text in texts]
    tokenized = tokenize_with_spans(list(zip(texts, words, strict=True)), tokenizer)
    for char_spans, (tokens, token_spans) in zip(words, tokenized, strict=True):
        spans = np.array([char_spans, token_spans], int).reshape(2, -1, 2)
        yield TokenizedWords(tokens, *spans[:, spans[1, :, 0] < spans[1, :, 1]])


def list_word_ranges(word_count: int) -> tuple[Array, Array]:
    """The first and the last word of every candidate span."""
    first, last = np.triu_indices(word_count)
    is_short = last - first < MAX_SPAN_WORDS
    return first[is_short], last[is_short]


def build_description_pair(name: str, description: str) -> tuple[str, Span, Span]:
    """The text `X <name> Y. <description>`, whose pair (X, Y) is an example of the relation."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_:/]", " ", name).lower()
    opening = " ".join(["X", *words.split(), "Y"])
    text = f"{opening}. {description[:MAX_DESCRIPTION_CHARS]}".strip()
    return text, (0, 1), (len(opening) - 1, len(opening))

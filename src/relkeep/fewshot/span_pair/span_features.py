"""The stage that proposes and encodes candidate entity spans."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import torch

from relkeep.data.candidates import MAX_CONTEXT_CHARS
from relkeep.encoders.batching import batch_by_length
from relkeep.encoders.network import to_device
from relkeep.encoders.tokens import Tokenizer
from relkeep.fewshot.span_pair.encoder import SpanPairEncoder
from relkeep.fewshot.span_pair.sentence_cache import Tokens, get_sentence_states
from relkeep.fewshot.span_pair.words import list_word_ranges, tokenize_words
from relkeep.stage import stage
from relkeep.tables import Array, Table
from relkeep.text.spans import Span
from relkeep.utils.progress import track_progress

log = logging.getLogger("relkeep")

# Each pair of a longer sentence is cropped differently, and so needs a pass of its own.
MAX_SENTENCE_BYTES = MAX_CONTEXT_CHARS
MAX_WINDOW_WORDS = 200  # a longer sentence is encoded in windows
SPANS_PER_WORD = 1.5  # the candidates with the highest mention priors are kept
MIN_SPANS = 12


class Window(NamedTuple):
    text_index: int
    tokens: Tokens
    char_spans: Array  # [candidate, 2]
    token_spans: Array  # [candidate, 2], within `tokens`
    is_required: Array  # [candidate]
    shortlist_size: int


@stage("embed", writes="words")
def embed_spans(encoder: SpanPairEncoder, tokenizer: Tokenizer, rows: Table) -> Table:
    """Return `text`, `span`, `vector` and `prior` for the candidate spans of each `text`."""
    texts = rows["text"]
    is_long = texts.str.len_bytes() > MAX_SENTENCE_BYTES
    is_foreign = 2 * texts.str.count_matches(r"\p{Latin}") < texts.str.count_matches(r"\p{L}")
    for reason, is_skipped in (
        (f"have over {MAX_SENTENCE_BYTES} bytes", is_long),
        ("are not in Latin script, and the encoder knows only English", is_foreign),
    ):
        if len(skipped := texts.filter(is_skipped)):
            log.warning(
                "sentences skipped, since they %s: %d, the first being %r",
                reason,
                len(skipped),
                skipped[0][:50],
            )
    texts = texts.filter(~is_long & ~is_foreign)
    spans = compute_span_features(encoder, tokenizer, texts, [[]] * len(texts))
    return spans.with_columns(text=texts.gather(spans["text_index"])).drop("text_index")


@torch.no_grad()
def compute_span_features(
    encoder: SpanPairEncoder, tokenizer: Tokenizer, texts: pl.Series, required: Sequence[list[Span]]
) -> Table:
    """As `embed_spans`, by `text_index`, and with each text's `required` spans kept."""
    windows = list(_iter_windows(texts.to_list(), required, tokenizer))
    parts = [
        (
            np.empty(0, int),
            np.empty((0, 2), int),
            np.empty((0, encoder.transformer.config.hidden_size), np.float16),
            np.empty((0, 2), np.float32),
        )
    ]
    batches = batch_by_length([len(window.tokens) for window in windows])
    for indices in track_progress(batches, "encoding"):
        batch = [windows[index] for index in indices]
        states = get_sentence_states(encoder, [window.tokens for window in batch])
        owners = np.repeat(range(len(batch)), [len(window.token_spans) for window in batch])
        spans = np.column_stack([owners, np.concatenate([window.token_spans for window in batch])])
        vectors, priors = encoder.encode_spans(states, spans)
        is_required = np.concatenate([window.is_required for window in batch])
        order = np.lexsort((-priors.amax(1).cpu().numpy(), ~is_required, owners))
        ranks = np.arange(len(order)) - np.searchsorted(owners, owners)
        shortlist = np.sort(
            order[ranks < np.array([window.shortlist_size for window in batch])[owners]]
        )
        parts.append(
            (
                np.array([window.text_index for window in batch])[owners[shortlist]],
                np.concatenate([window.char_spans for window in batch])[shortlist],
                vectors[to_device(shortlist)].half().cpu().numpy(),
                priors[to_device(shortlist)].cpu().numpy(),
            )
        )
    text_indices, char_spans, vector, prior = map(np.concatenate, zip(*parts, strict=True))
    table = pl.DataFrame(
        {"text_index": text_indices, "span": char_spans, "vector": vector, "prior": prior}
    )
    return table[np.argsort(text_indices, stable=True)]


def _iter_windows(
    texts: list[str], required: Sequence[list[Span]], tokenizer: Tokenizer
) -> Iterator[Window]:
    for text_index, words in enumerate(tokenize_words(texts, tokenizer)):
        text = texts[text_index]
        for start in range(0, len(words.char_spans), MAX_WINDOW_WORDS):
            characters = words.char_spans[start : start + MAX_WINDOW_WORDS]
            tokens = words.token_spans[start : start + MAX_WINDOW_WORDS]
            first, last = list_word_ranges(len(characters))
            is_alphanumeric = np.array([text[end - 1].isalnum() for end in characters[:, 1]])
            counts = np.concatenate([[0], is_alphanumeric.cumsum()])
            has_word = counts[last + 1] > counts[first]
            first, last = first[has_word], last[has_word]
            # Of a run of punctuation, such as the ".," of "Inc.,", a span takes one character.
            starts = np.where(is_alphanumeric, characters[:, 0], characters[:, 1] - 1)
            ends = np.where(is_alphanumeric, characters[:, 1], characters[:, 0] + 1)
            char_spans = np.column_stack([starts[first], ends[last]])
            token_spans = np.column_stack([tokens[first, 0], tokens[last, 1]])
            entities = [
                span
                for span in required[text_index]
                if characters[0, 0] < span[1] <= characters[-1, 1]
            ]
            if entities:
                entity_tokens = words.to_token_spans(entities).clip(tokens[0, 0])
                is_other = ~(token_spans[:, None] == entity_tokens).all(2).any(1)
                char_spans = np.concatenate([entities, char_spans[is_other]])
                token_spans = np.concatenate([entity_tokens, token_spans[is_other]])
            if len(char_spans):
                yield Window(
                    text_index,
                    tuple(words.tokens[tokens[0, 0] : tokens[-1, 1]]),
                    char_spans,
                    token_spans - tokens[0, 0],
                    np.arange(len(char_spans)) < len(entities),
                    max(MIN_SPANS, int(SPANS_PER_WORD * len(characters))) + len(entities),
                )

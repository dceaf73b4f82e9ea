"""Tokenization: from records with character spans to token ids with token spans."""

import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import polars as pl
import tokenizers

from relkeep.data.record import PAIR_COLUMNS, to_span_column
from relkeep.errors import InputError
from relkeep.stage import stage
from relkeep.tables import Table
from relkeep.text.spans import Span, has_edge_inside_word

ROW_COLUMNS = ["tokens", "head", "tail"]
MAX_LENGTH = 128  # tokens of one text, for any encoder
MAX_CHARS_PER_TOKEN = 16  # only bounds how much of a long text is tokenized
IRREGULAR_WHITESPACE = re.compile(r"\s{2,}|[^\S ]")
WORD_START_PREFIXES = ("\u0120", "\u2581")  # byte-level BPE and SentencePiece


class TokenizedPair(NamedTuple):
    """Example keys hash these fields in this order."""

    tokens: list[int]
    head: Span
    tail: Span

    def get_mention(self, role: str) -> list[int]:
        start, end = getattr(self, role)
        return self.tokens[start:end]


class _AlignedTokens(NamedTuple):
    ids: list[int]
    segment_starts: list[int]  # the index of each segment's first token, and then the end


def to_tokenized_pairs(table: Table) -> list[TokenizedPair]:
    return [
        TokenizedPair(tokens, tuple(head), tuple(tail))
        for tokens, head, tail in table[ROW_COLUMNS].iter_rows()
    ]


def get_lengths(rows: Sequence[TokenizedPair]) -> list[int]:
    return [len(row.tokens) for row in rows]


def to_row_table(rows: Sequence[TokenizedPair]) -> Table:
    return pl.DataFrame(
        {
            "tokens": pl.Series([row.tokens for row in rows], dtype=pl.List(pl.Int32)),
            "head": to_span_column([row.head for row in rows]),
            "tail": to_span_column([row.tail for row in rows]),
        }
    )


@dataclass(frozen=True)
class Tokenizer:
    """An encoder's tokenizer, usable without torch."""

    suffix: ClassVar[str] = ".json"
    backend: tokenizers.Tokenizer
    max_length: int  # longer texts are truncated around the entities
    always_segment: bool = False  # tokenize the segments between entity boundaries separately

    def __post_init__(self) -> None:
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = True  # a literal "[MASK]" is ordinary text

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        """Return each text's ids, after NFC and whitespace normalization."""
        normalized = [_normalize_text(text) for text in texts]
        encodings = self.backend.encode_batch_fast(normalized, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def add_prefix_space(self, ids: list[int]) -> list[int]:
        """Retokenize a mention that follows a bracket or a dash as if it followed a space."""
        if self.always_segment or isinstance(self.backend.model, tokenizers.models.WordPiece):
            return ids
        if not ids or str(self.backend.id_to_token(ids[0])).startswith(WORD_START_PREFIXES):
            return ids
        return self([" " + self.backend.decode(ids).strip()])[0]

    def tokenize_labels(self, texts: Sequence[str]) -> list[list[int]]:
        """Tokenize relation names or descriptions, splitting org:founded_by into its words."""
        phrases = [" " + re.sub("[_:/]", " ", text) if text else "" for text in texts]
        return [ids[: self.max_length] for ids in self(phrases)]

    def save(self, path: Path) -> None:
        config = {
            "window": self.max_length,
            "in_pieces": self.always_segment,
            "backend": json.loads(self.backend.to_str()),
        }
        path.write_text(json.dumps(config))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        backend = tokenizers.Tokenizer.from_str(json.dumps(config["backend"]))
        return cls(backend, config["window"], config["in_pieces"])

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.from_config(json.loads(path.read_bytes()))


@stage("encode", writes="rows")
def encode(records: Table, tokenizer: Tokenizer) -> Table:
    """Tokenize each record, truncating it to `tokenizer.max_length` around its entities."""
    texts = [(text, (head, tail)) for text, head, tail in records[PAIR_COLUMNS].rows()]
    rows = []
    for index, (ids, spans) in enumerate(tokenize_with_spans(texts, tokenizer)):
        row = TokenizedPair(ids, *spans)
        if len(ids) > tokenizer.max_length:
            row = _truncate_pair(row, tokenizer, records.row(index, named=True))
        rows.append(row)
    return to_row_table(rows).with_columns(records.select("^relation$"))


def tokenize_with_spans(
    texts: Sequence[tuple[str, Sequence[Span]]], tokenizer: Tokenizer
) -> Iterator[tuple[list[int], list[Span]]]:
    """Yield each text's token ids, and its character spans converted to token spans.

    If a span boundary falls inside a word or token, the segments between the boundaries are
    tokenized separately, so that token spans are always exact.
    """
    splits = [_split_at_spans(text, spans, tokenizer.max_length) for text, spans in texts]
    segmented_texts = [segments for segments, _ in splits]
    alignments: list[_AlignedTokens | None] = [None] * len(splits)
    if not tokenizer.always_segment:
        alignments = _tokenize_and_align(segmented_texts, tokenizer)

    unaligned_segments = list(
        {
            segment
            for segments, alignment in zip(segmented_texts, alignments, strict=True)
            if alignment is None
            for segment in segments
        }
    )
    ids_by_segment = dict(zip(unaligned_segments, tokenizer(unaligned_segments), strict=True))
    for (segments, segment_ranges), alignment in zip(splits, alignments, strict=True):
        ids, starts = alignment or _concat_segments([ids_by_segment[s] for s in segments])
        yield ids, [(starts[first], starts[end]) for first, end in segment_ranges]


def _concat_segments(segment_ids: list[list[int]]) -> _AlignedTokens:
    starts = list(accumulate(map(len, segment_ids), initial=0))
    return _AlignedTokens(list(chain(*segment_ids)), starts)


def _tokenize_and_align(
    segmented_texts: list[list[str]], tokenizer: Tokenizer
) -> list[_AlignedTokens | None]:
    """Tokenize each text whole. Its result is None if a word or token spans two segments."""
    segmented_texts = [_normalize_segments(segments) for segments in segmented_texts]
    unique_texts = list({"".join(segments) for segments in segmented_texts})
    encodings = tokenizer.backend.encode_batch(unique_texts, add_special_tokens=False)
    tokens_by_text = {
        text: (encoding.ids, encoding.offsets)
        for text, encoding in zip(unique_texts, encodings, strict=True)
    }
    alignments: list[_AlignedTokens | None] = []
    for segments in segmented_texts:
        text = "".join(segments)
        ids, offsets = tokens_by_text[text]
        boundaries = list(accumulate(map(len, segments), initial=0))
        starts = [0] + [bisect_right(offsets, char, key=itemgetter(1)) for char in boundaries[1:]]
        splits_token = any(
            index < len(ids) and offsets[index][0] < boundary
            for index, boundary in zip(starts, boundaries, strict=True)
        )
        is_aligned = not splits_token and not has_edge_inside_word(text, boundaries)
        alignments.append(_AlignedTokens(ids, starts) if is_aligned else None)
    return alignments


def _normalize_text(text: str) -> str:
    return IRREGULAR_WHITESPACE.sub(" ", unicodedata.normalize("NFC", text))


def _normalize_segments(segments: list[str]) -> list[str]:
    """Normalize each segment, and remove double spaces between segments and a trailing space."""
    normalized = [_normalize_text(segment) for segment in segments]
    return [
        segment.rstrip() if next_segment.startswith(" ") else segment
        for segment, next_segment in pairwise([*normalized, " "])
    ]


def _split_at_spans(
    text: str, spans: Sequence[Span], max_length: int
) -> tuple[list[str], list[Span]]:
    """Split `text` at all span boundaries. Return the segments, and each span's range of them."""
    # BPE merges a word's leading space into its first token, so a span includes that space.
    text = " " + text
    spans = [(start if text[start] == " " else start + 1, end + 1) for start, end in spans]
    boundaries = sorted({0, *chain(*spans), len(text)})
    max_chars = max_length * MAX_CHARS_PER_TOKEN
    segments = [
        text[start:end]
        if end - start <= 2 * max_chars
        else f"{text[start : start + max_chars]} {text[end - max_chars : end]}"
        for start, end in pairwise(boundaries)
    ]
    segment_index = {boundary: index for index, boundary in enumerate(boundaries)}
    return segments, [(segment_index[start], segment_index[end]) for start, end in spans]


def _truncate_pair(
    row: TokenizedPair, tokenizer: Tokenizer, record: dict[str, Any]
) -> TokenizedPair:
    """Keep both entities and the tokens nearest to them, `tokenizer.max_length` in all."""
    max_length = tokenizer.max_length
    if record.get("is_candidate"):  # shorten a candidate's entities, so that it cannot fail a run
        head, tail = ((start, min(end, start + max_length // 2)) for start, end in row[1:])
        row = TokenizedPair(row.tokens, head, tail)
    distances = [
        min(max(start - index, index + 1 - end, 0) for start, end in (row.head, row.tail))
        for index in range(len(row.tokens))
    ]
    if (entity_token_count := distances.count(0)) > max_length:
        longer_mention = max(row.get_mention("head"), row.get_mention("tail"), key=len)
        location = ", ".join(filter(None, (record.get("file"), record.get("place"))))
        prefix = f"{location}: " if location else ""
        raise InputError(
            f"{prefix}the entity {tokenizer.backend.decode(longer_mention[:8])!r}... and the other "
            f"entity of its pair have {entity_token_count} tokens, and this encoder reads at most "
            f"{max_length}"
        )
    indices = sorted(sorted(range(len(distances)), key=distances.__getitem__)[:max_length])

    def remap_span(span: Span) -> Span:
        start, end = span
        return sum(index < start for index in indices), sum(index < end for index in indices)

    tokens = [row.tokens[index] for index in indices]
    return TokenizedPair(tokens, remap_span(row.head), remap_span(row.tail))

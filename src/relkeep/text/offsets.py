"""Conversion of other programs' offsets to character (code point) offsets.

Annotation tools count code points, UTF-16 units or graphemes, with CRLF as one unit or two. The
convention is inferred from the stored mentions, or from word boundaries if there are none.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import regex

from relkeep.errors import InputError
from relkeep.text.spans import Span, has_edge_inside_word, is_mention, locate_mention

# In each list, the first pattern counts CRLF as two units and the second as one.
CODE_POINT_PATTERNS = [r"(?s).", r"(?s)\r\n|."]
GRAPHEME_PATTERNS = [r"\r|\X", r"\X"]


class AnnotatedSpan(NamedTuple):
    span: Span
    mention: str | None = None


def convert_to_char_offsets(text: str, annotations: Sequence[AnnotatedSpan]) -> list[Span]:
    """Return the spans as character offsets, assuming that all use the same convention."""
    raw_spans = tuple(annotation.span for annotation in annotations)
    candidates = {raw_spans} | {
        tuple((offset_map[start], offset_map[end]) for start, end in raw_spans)
        for offset_map in _build_offset_maps(text)
        if all(offset in offset_map for span in raw_spans for offset in span)
    }
    if len(candidates) > 1:
        padded_counts = {
            spans: _count_padded_spans(text, spans)
            for spans in candidates
            if _is_consistent(text, spans, annotations)
        }
        min_count = min(padded_counts.values(), default=0)
        best_candidates = [spans for spans, count in padded_counts.items() if count == min_count]
        if len(best_candidates) == 1:
            return list(best_candidates[0])
        if best_candidates or not any(annotation.mention for annotation in annotations):
            raise InputError(
                "cannot tell whether the offsets count characters, UTF-16 units or graphemes, "
                "or CRLF as one, since the text has emoji, accents or CRLF before an entity"
            )
    return [locate_mention(text, span, mention) for span, mention in annotations]


def _is_consistent(text: str, spans: Sequence[Span], annotations: Sequence[AnnotatedSpan]) -> bool:
    """Whether each span covers its stored mention or, lacking one, only whole words."""
    return all(
        span[1] <= len(text)
        and (is_mention(text, span, mention) if mention else not has_edge_inside_word(text, span))
        for span, (_, mention) in zip(spans, annotations, strict=True)
    )


def _count_padded_spans(text: str, spans: Sequence[Span]) -> int:
    """Count the spans that start or end with whitespace."""
    return sum(text[start:end] != text[start:end].strip() for start, end in spans)


@lru_cache(2)
def _build_offset_maps(text: str) -> list[dict[int, int]]:
    """Return a map from offset to character offset for each counting convention."""
    if text.isascii() and "\r\n" not in text:
        return []
    offset_maps = []
    for pattern in CODE_POINT_PATTERNS + GRAPHEME_PATTERNS:
        units = regex.findall(pattern, text)
        char_offsets = list(accumulate(map(len, units), initial=0))
        offset_maps.append(dict(enumerate(char_offsets)))
        if pattern in CODE_POINT_PATTERNS:
            utf16_offsets = accumulate((2 if unit > "\uffff" else 1 for unit in units), initial=0)
            offset_maps.append(dict(zip(utf16_offsets, char_offsets, strict=True)))
    return offset_maps

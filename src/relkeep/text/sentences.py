"""Sentence splitting, and the assignment of entities to sentences."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from relkeep.text.line_breaks import iter_line_starts
from relkeep.text.sentence_ends import iter_sentence_starts
from relkeep.text.spans import Span

# A blank line, a paragraph separator, or a line break next to a heading, list item or table row.
BLOCK_END = re.compile(
    r"\n\s*\n|\u2029|\n(?=[ \t]*(?:[-*+•]|#{1,6}|\d{1,2}[.)]|\|)[ \t])|^#{1,6} .*\n|\|[ \t\r]*\n",
    re.M,
)
OTHER_LINE_BREAK = re.compile(r"\r(?!\n)|[\x85\u2028]")
WORD_CHARACTER = re.compile(r"\w")

# A longer sentence is a run-on, and is cut into segments, which then count as sentences.
MAX_SENTENCE_BYTES = 1024
MAX_SEGMENT_BYTES = 512
# Where to cut, best first. The last pattern matches everywhere.
CUT_PATTERNS = [
    re.compile(pattern, re.S)
    for pattern in (
        r"[.!?]\s+|(?<=[a-z]{2})[.!?](?=[A-Z])",
        r"[;•|\t]\s*",
        r"[\r\n]\s*",
        r"[:\u2013\u2014]\s+|,\s+(?=(?:and|but|while|whereas)\b)",
        r",\s+|[\uff0c\u3001\uff1b]",
        r"(?<=[a-z])\s+(?=(?:and|but)\b)",
        r"\s+(?=[a-z])",
        r"\s+",
        r".",
    )
]


def split_sentences(text: str, entities: Sequence[Span] = ()) -> list[Span]:
    """Return sentence spans that partition `text`, with no boundary inside any of `entities`."""
    starts = [
        start
        for sentence in _split_at_boundaries(text, entities)
        for start in _iter_segment_starts(text, sentence, entities)
    ]
    return list(pairwise([*starts, len(text)]))


def count_run_ons(text: str, entities: Sequence[Span] = ()) -> int:
    """Return the number of sentences that `split_sentences` cuts because of their length."""
    return sum(_is_run_on(text, sentence) for sentence in _split_at_boundaries(text, entities))


def _split_at_boundaries(text: str, entities: Sequence[Span]) -> list[Span]:
    return list(pairwise(_exclude_offsets(_find_sentence_boundaries(text), entities)))


def _exclude_offsets(offsets: list[int], entities: Sequence[Span]) -> list[int]:
    """Remove from the sorted `offsets` those that lie inside an entity."""
    excluded_indices = {
        index
        for start, end in entities
        for index in range(bisect_right(offsets, start), bisect_left(offsets, end))
    }
    return [offset for index, offset in enumerate(offsets) if index not in excluded_indices]


@lru_cache(8)
def _find_sentence_boundaries(text: str) -> list[int]:
    text = OTHER_LINE_BREAK.sub("\n", text)
    block_boundaries = [0, *(match.end() for match in BLOCK_END.finditer(text)), len(text)]
    boundaries = set(block_boundaries)
    for block_start, block_end in pairwise(block_boundaries):
        block = text[block_start:block_end]
        starts = sorted({*iter_sentence_starts(block), *iter_line_starts(block), len(block)})
        boundaries.update(
            block_start + start
            for start, end in pairwise(starts)
            if WORD_CHARACTER.search(block, start, end)
        )
    return sorted(boundaries)


def _is_run_on(text: str, sentence: Span) -> bool:
    return len(text[slice(*sentence)].strip().encode(errors="replace")) > MAX_SENTENCE_BYTES


def _iter_segment_starts(text: str, sentence: Span, entities: Sequence[Span]) -> Iterator[int]:
    start, end = sentence
    yield start
    if not _is_run_on(text, sentence):
        return
    entities = [span for span in entities if start <= span[0] < end]
    search_start = start
    while True:
        window = text[search_start : min(end, search_start + MAX_SEGMENT_BYTES + 1)]
        prefix = window.encode(errors="replace")[:MAX_SEGMENT_BYTES].decode(errors="ignore")
        limit = search_start + len(prefix)
        if limit == end:
            return
        cut = _find_best_cut(text, (search_start + len(prefix) // 4, limit), entities)
        if cut is not None:
            yield cut
        search_start = cut or limit


def _find_best_cut(text: str, window: Span, entities: Sequence[Span]) -> int | None:
    """Return the last cut of the best kind in `window`, or None if entities cover all of it."""
    overlapping = [span for span in entities if span[0] < window[1] and span[1] > window[0]]
    for pattern in CUT_PATTERNS:
        offsets = [match.end() for match in pattern.finditer(text, *window)]
        if cuts := _exclude_offsets(offsets, overlapping):
            return cuts[-1]
    return None


def group_by_sentence(entities: Sequence[Span], sentences: Sequence[Span]) -> list[list[Span]]:
    """Group the entities by sentence, omitting the sentences that have none."""
    groups: dict[Span, list[Span]] = {}
    for span in entities:
        groups.setdefault(find_sentence(sentences, span), []).append(span)
    return list(groups.values())


def find_sentence(sentences: Sequence[Span], span: Span) -> Span:
    """Return the sentence in which `span` starts. `sentences` must be sorted."""
    return sentences[bisect_right(sentences, span[0], key=lambda sentence: sentence[0]) - 1]

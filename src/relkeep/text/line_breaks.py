"""Tells the line breaks that end a sentence from those of hard-wrapped text."""

import re
from collections.abc import Iterator
from itertools import pairwise

LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
TERMINATED = re.compile(r"""[.!?]["'\u201d\u2019)\]]*\Z""")
# A line with this ending is continued, whatever follows.
INCOMPLETE = re.compile(
    r"(?:[,&(/\u2013\u2014-]|\b(?:a|an|the|of|in|on|at|to|by|for|from|with|as|and|or|is|was|are|were"
    r"|has|had|his|her|its|their|that))\Z",
    re.I,
)
MAX_ENDING_CHARS = 8
MIN_WRAP_WIDTH = 40
MAX_WRAP_WIDTH = 200
SHORT_LINE_FRACTION = 0.5  # of the block's width, including the next line's first word


def iter_line_starts(block: str) -> Iterator[int]:
    """Yield the offset of each line that starts a sentence although no terminator precedes it.

    The previous line must be too short or too long to have been wrapped, or `block` be a list.
    """
    lines = list(LINE.finditer(block))
    breaks = [(a[0], b) for a, b in pairwise(lines) if not _has_ending(a[0], TERMINATED)]
    if not breaks:
        return
    candidates = [
        (line, following)
        for line, following in breaks
        if not _has_ending(line, INCOMPLETE) and not following[0][0].islower()
    ]
    # Wrapped text has a terminator at its end, and most of its lines start in lower case.
    is_list = len(candidates) == len(breaks) and (
        not _has_ending(lines[-1][0], TERMINATED) or (len(breaks) > 2 and not block.isupper())
    )
    width = max(len(line[0]) for line in lines)
    for line, following in candidates:
        length = len(line) + len(following[0].split(maxsplit=1)[0])
        is_short = width >= MIN_WRAP_WIDTH and length < SHORT_LINE_FRACTION * min(
            width, MAX_WRAP_WIDTH
        )
        if is_list or is_short or len(line) > MAX_WRAP_WIDTH:
            yield following.start()


def _has_ending(line: str, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.search(line, max(0, len(line) - MAX_ENDING_CHARS)))

"""Layout analysis of a PDF's lines: paragraphs, running headers, and text across pages."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from statistics import median_low

from relkeep.text.blocks import Block
from relkeep.text.line_breaks import INCOMPLETE, TERMINATED
from relkeep.text.readers.pdf_lines import Line

BULLET = re.compile(r"^[\u2022\u2023\u25a0-\u25ff\ue000-\uf8ff]\s*")
LIST_MARKER = re.compile(BULLET.pattern + r"|(?:[*-]|\d{1,2}[.)])(?: |$)")
SIZE_TOLERANCE = 0.06  # relative difference within which two font sizes are equal
MAX_PITCH_RATIO = 1.25  # of a paragraph's line pitch to the page's
MAX_PITCH = 2.6  # in ems; exceeds double spacing
MIN_COLUMN_CHARS = 25  # a shorter line does not continue in another column
NEIGHBOR_LINES = 12  # on each side, from which a column's right edge is estimated
NEIGHBOR_PAGES = 2  # on each side, on which a running header repeats
MARGIN = 0.15  # of the page's height, within which running headers lie
OUTER_MARGIN = 0.08  # the same, for a sentence in the body's font size
MAX_HEADER_LINES = 3
MAX_DEFERRED_PARAGRAPHS = 50
MAX_PARAGRAPH_LINES = 2000
TYPICAL_WORD_CHARS = 12  # an upper estimate, for a word on the next page


@dataclass
class Paragraph:
    lines: list[Line]
    is_body: bool  # has the page's most frequent font size
    is_full: bool  # its last line reaches the column's right edge

    def is_unfinished(self) -> bool:
        last = self.lines[-1]
        is_wrapped = self.is_full or bool(INCOMPLETE.search(last.text))
        return is_wrapped and len(last.text) >= MIN_COLUMN_CHARS and not _has_sentence_end(last)


def iter_layout_blocks(pages: Iterable[list[Line]]) -> Iterator[Block]:
    paragraphs = _remove_running_headers(map(_group_paragraphs, pages))
    return map(_build_block, _join_across_columns(paragraphs))


def _has_sentence_end(line: Line) -> bool:
    return bool(TERMINATED.search(line.text))


def _is_wrapped(line: Line, next_line: Line) -> bool:
    """Whether the wording alone shows that `next_line` continues the sentence of `line`."""
    is_continued = next_line.text[0].islower() or bool(INCOMPLETE.search(line.text))
    return is_continued and _is_same_size(line.size, next_line.size)


def _group_paragraphs(lines: list[Line]) -> list[Paragraph]:
    """Group a page's lines, and omit code: monospace lines among proportional ones."""
    if not lines:
        return []
    size_counts = Counter[float]()
    for line in lines:
        size_counts[round(line.size, 1)] += len(line.text)
    body_size = size_counts.most_common(1)[0][0]
    max_pitch = min(MAX_PITCH, MAX_PITCH_RATIO * _estimate_pitch(lines))
    wrapped_indices = {i for i, pair in enumerate(pairwise(lines)) if _is_wrapped(*pair)}
    paragraphs: list[Paragraph] = []
    for index, line in enumerate(lines):
        if not paragraphs or not _is_next_line(paragraphs[-1], line, max_pitch):
            paragraphs.append(Paragraph([], _is_same_size(line.size, body_size), False))
        paragraphs[-1].lines.append(line)
        paragraphs[-1].is_full = _is_full(lines, index, wrapped_indices)
    has_proportional_body = any(p.is_body and not p.lines[0].is_monospace for p in paragraphs)
    return [p for p in paragraphs if not (has_proportional_body and _is_code(p))]


def _is_code(paragraph: Paragraph) -> bool:
    return all(line.is_monospace for line in paragraph.lines)


def _estimate_pitch(lines: list[Line]) -> float:
    """Return the usual distance between baselines in ems, preferring lines that surely wrap."""
    pitches = [
        ((line.baseline - below.baseline) / line.size, below.text[0].islower())
        for line, below in pairwise(lines)
        if _is_same_size(line.size, below.size) and line.baseline - below.baseline > line.size / 2
    ]
    wrapped_pitches = [pitch for pitch, is_wrapped in pitches if is_wrapped]
    return median_low(wrapped_pitches or [min((pitch for pitch, _ in pitches), default=1.0)])


def _is_same_size(size: float, other_size: float) -> bool:
    return abs(size - other_size) <= SIZE_TOLERANCE * size


def _is_full(lines: list[Line], index: int, wrapped_indices: set[int]) -> bool:
    """Whether the next line's first word would have overrun the column on line `index`.

    The column's width is that of the nearest line known to wrap, or else of the widest neighbour.
    """
    line = lines[index]
    indices = [
        i
        for i in range(max(0, index - NEIGHBOR_LINES), min(len(lines), index + NEIGHBOR_LINES + 1))
        if _has_overlap(line, lines[i]) and _is_same_size(line.size, lines[i].size)
    ]
    nearest = sorted(wrapped_indices.intersection(indices), key=lambda i: abs(i - index))[:1]
    column_right = max((lines[i].right for i in nearest or indices), default=line.right)
    word_chars = TYPICAL_WORD_CHARS
    if index + 1 < len(lines) and 0 < line.baseline - lines[index + 1].baseline < 2 * line.size:
        word_chars = len(lines[index + 1].text.partition(" ")[0])
    word_width = (word_chars + 3) * 0.6 * line.size  # a generous estimate, with a space
    return line.right + word_width > column_right


def _has_overlap(line: Line, other: Line) -> bool:
    return line.left < other.right and other.left < line.right


def _is_next_line(paragraph: Paragraph, line: Line, max_pitch: float) -> bool:
    last = paragraph.lines[-1]
    pitch = (last.baseline - line.baseline) / last.size
    if not (0.5 < pitch <= max_pitch and _has_overlap(last, line)) or BULLET.match(line.text):
        return False
    if not _is_same_size(last.size, line.size) or last.is_monospace != line.is_monospace:
        return False
    if _is_wrapped(last, line):
        return True
    return paragraph.is_full and last.is_bold == line.is_bold and not LIST_MARKER.match(line.text)


def _remove_running_headers(pages: Iterable[list[Paragraph]]) -> Iterator[Paragraph]:
    """Omit marginal text that is tagged as an artifact or repeats on a neighbouring page."""
    padding = [list[Paragraph]()] * NEIGHBOR_PAGES
    window = deque(padding, maxlen=2 * NEIGHBOR_PAGES + 1)
    for next_page in chain(pages, padding):
        window.append(next_page)
        if len(window) < 2 * NEIGHBOR_PAGES + 1:
            continue
        page = window[NEIGHBOR_PAGES]
        others = [p for other in window if other is not page for p in other if _is_marginal(p)]
        body = [p for p in page if not (_is_marginal(p) and _is_running_header(p, others))]
        yield from body or [p for p in page if _has_sentence_end(p.lines[-1])]


def _is_marginal(paragraph: Paragraph) -> bool:
    lines = paragraph.lines
    is_sentence = paragraph.is_body and _has_sentence_end(lines[-1])
    margin = OUTER_MARGIN if is_sentence and not lines[0].is_artifact else MARGIN
    return len(lines) <= MAX_HEADER_LINES and all(line.edge_distance < margin for line in lines)


def _is_running_header(paragraph: Paragraph, others: list[Paragraph]) -> bool:
    first = paragraph.lines[0]
    template = _mask_numbers(paragraph)
    return (
        first.is_artifact
        or template == "0"
        or any(
            abs(other.lines[0].baseline - first.baseline) < first.size
            and _mask_numbers(other) == template
            for other in others
        )
    )


def _mask_numbers(paragraph: Paragraph) -> str:
    return re.sub(r"\d+", "0", " ".join(line.text for line in paragraph.lines))


def _join_across_columns(paragraphs: Iterable[Paragraph]) -> Iterator[Paragraph]:
    """Join a sentence that a column or page break cuts, and defer the notes in between."""
    current: Paragraph | None = None
    deferred: list[Paragraph] = []
    for paragraph in paragraphs:
        if current and _is_continued_by(current, paragraph):
            current.lines += paragraph.lines
            current.is_full = paragraph.is_full
        elif current and len(deferred) < MAX_DEFERRED_PARAGRAPHS and _is_aside(paragraph, current):
            deferred.append(paragraph)
        else:
            yield from [current, *deferred] if current else []
            current, deferred = paragraph, []
    yield from [current, *deferred] if current else []


def _is_continued_by(paragraph: Paragraph, other: Paragraph) -> bool:
    last, first = paragraph.lines[-1], other.lines[0]
    if re.search(r"\w-$", last.text) and first.text[0].islower():  # text that flows around a frame
        return _is_same_size(last.size, first.size)
    is_next_column = first.baseline > last.baseline + last.size and first.left > last.right
    if not (first.page > last.page or is_next_column) or not _is_same_size(last.size, first.size):
        return False
    if len(paragraph.lines) > MAX_PARAGRAPH_LINES:
        return False
    if first.text[0].islower():
        return not _has_sentence_end(last) or paragraph.is_full
    is_heading = first.is_bold != last.is_bold or bool(LIST_MARKER.match(first.text))
    return paragraph.is_unfinished() and not is_heading


def _is_aside(paragraph: Paragraph, current: Paragraph) -> bool:
    """Whether `paragraph` is a footnote, caption or footer that interrupts `current`."""
    is_smaller = paragraph.lines[0].size < (1 - SIZE_TOLERANCE) * current.lines[-1].size
    is_interruption = is_smaller or (_is_marginal(paragraph) and len(paragraph.lines) == 1)
    return current.is_body and current.is_unfinished() and is_interruption


def _build_block(paragraph: Paragraph) -> Block:
    """Join the lines with spaces, but keep the newline after a hyphen for normalisation."""
    text = ""
    pages: list[tuple[int, int]] = []
    for line in paragraph.lines:
        if text:
            text += "\n" if re.fullmatch(r"\w[\xad\u2010-]", text[-2:]) else " "
        if not pages or pages[-1][1] != line.page:
            pages.append((len(text), line.page))
        text += BULLET.sub("", line.text)
    return Block.from_extracted_text(text, pages)

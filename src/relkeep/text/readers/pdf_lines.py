"""Grouping of a PDF page's characters into lines, with their geometry and font."""

import math
import re
from collections.abc import Iterator
from contextlib import closing
from ctypes import c_double, c_ulong, c_ushort, create_string_buffer, sizeof
from itertools import pairwise
from typing import Any, NamedTuple

from pypdfium2 import PdfPage
from pypdfium2 import raw as pdfium

LINE_END_HYPHEN = "\x02"  # PDFium's code for it
# Numbers are tokens of their own, since they may be superscripts.
TOKEN = re.compile(r"\d+(?:[,\u2013-]\d+)*|[^\s\d\x02]+\x02?|\x02")
MONOSPACE_FONT = re.compile(rb"mono(?!type)|courier|consol|menlo|cmtt|sftt", re.I)
BOLD_FONT = re.compile(rb"bold|black|heavy|cmbx|sfbx|-medi", re.I)
# Distances are in ems, that is, multiples of the font size.
MAX_BASELINE_SHIFT = 0.6
MIN_SUPERSCRIPT_SHIFT = 0.15
MIN_CELL_GAP = 0.7
MIN_CELL_PADDING = 0.15
MAX_WORD_GAP = 4.0


class Token(NamedTuple):
    text: str  # with a leading space, if whitespace precedes it
    char_index: int  # of its first character on the page
    left: float
    right: float
    baseline: float
    size: float
    follows_space: bool  # a space character of the file, not one that PDFium inferred from a gap


class Line(NamedTuple):
    """A line of a column or a table cell, in points, rotated so that the text is upright."""

    text: str
    page: int
    left: float
    right: float
    baseline: float  # increases upwards
    size: float
    edge_distance: float  # from the top or bottom edge, as a fraction of the page's height
    is_bold: bool
    is_monospace: bool
    is_artifact: bool  # tagged as pagination or decoration


def read_lines(page: PdfPage, page_number: int) -> list[Line]:
    with closing(page.get_textpage()) as text_page:
        rows: list[list[Token]] = []
        for token in _iter_tokens(text_page.raw):
            if rows and _is_same_row(rows[-1][-1], token):
                rows[-1].append(token)
            else:
                rows.append([token])
        box = page.get_bbox()
        return [
            _build_line(text_page.raw, cell, page_number, box)
            for row in rows
            for cell in _split_cells(_remove_note_labels(row))
        ]


def _iter_tokens(handle: Any) -> Iterator[Token]:
    codes = (
        pdfium.FPDFText_GetUnicode(handle, index)
        for index in range(pdfium.FPDFText_CountChars(handle))
    )
    text = "".join(chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes)
    x, y, box = c_double(), c_double(), pdfium.FS_RECTF()
    for match in TOKEN.finditer(text):
        start, end = match.span()
        cosine, sine, size = _get_orientation(handle, start)
        pdfium.FPDFText_GetCharOrigin(handle, start, x, y)
        pdfium.FPDFText_GetLooseCharBox(handle, end - 1, box)
        left = x.value * cosine + y.value * sine
        right = max(box.left * cosine, box.right * cosine) + max(box.bottom * sine, box.top * sine)
        space = " " if text[start - 1 : start].isspace() else ""
        follows_space = bool(space) and not pdfium.FPDFText_IsGenerated(handle, start - 1)
        baseline = y.value * cosine - x.value * sine
        yield Token(space + match[0], start, left, right, baseline, size, follows_space)


def _get_orientation(handle: Any, index: int) -> tuple[float, float, float]:
    """Return the cosine and sine of a character's writing direction, and its font size."""
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFText_GetMatrix(handle, index, matrix)
    angle = math.atan2(matrix.b, matrix.a)
    cosine, sine = math.cos(angle), math.sin(angle)
    scale = matrix.d * cosine - matrix.c * sine
    return cosine, sine, abs(pdfium.FPDFText_GetFontSize(handle, index) * scale) or 1.0


def _is_same_row(token: Token, next_token: Token) -> bool:
    size = max(token.size, next_token.size)
    return abs(token.baseline - next_token.baseline) < MAX_BASELINE_SHIFT * size


def _remove_note_labels(row: list[Token]) -> list[Token]:
    """Remove superscript numbers, which would join the word before them."""
    main = max(row, key=lambda token: (not token.text[-1].isdigit(), len(token.text)))
    tokens: list[Token] = []
    for token in row:
        is_raised = token.baseline - main.baseline > MIN_SUPERSCRIPT_SHIFT * main.size
        if not (is_raised and token.size < main.size and token.text[-1].isdigit()):
            tokens.append(token)
        elif tokens:
            tokens[-1] = tokens[-1]._replace(right=token.right)
    return tokens


def _split_cells(row: list[Token]) -> Iterator[list[Token]]:
    """Split at gaps that are wider than the row's word spacing, which justification stretches.

    In a row of names or numbers, a narrow gap that has no space character also separates cells.
    """
    gaps = [(right.left - left.right) / right.size for left, right in pairwise(row)]
    word_gaps = [gap for gap, token in zip(gaps, row[1:], strict=True) if token.text[0] == " "]
    is_prose = any(token.text.lstrip()[0].islower() or token.text[-1] == "." for token in row)
    if is_prose and len(word_gaps) > 1 and max(word_gaps) < 1.1 * min(word_gaps):
        max_gap = max(word_gaps)
    else:
        max_gap = min(MAX_WORD_GAP, max(MIN_CELL_GAP, 2 * min(word_gaps, default=0)))
    is_tabular = not is_prose and any(token.follows_space for token in row[1:])
    starts = [
        index
        for index, gap in enumerate(gaps, 1)
        if gap > max_gap or (is_tabular and gap > MIN_CELL_PADDING and not row[index].follows_space)
    ]
    for start, end in pairwise([0, *starts, len(row)]):
        yield row[start:end]


def _build_line(handle: Any, tokens: list[Token], page: int, box: tuple[float, ...]) -> Line:
    text = "".join(token.text for token in tokens).strip().replace(LINE_END_HYPHEN, "-")
    # PDFium returns a character beyond U+FFFF as two surrogates.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    # Inline code and subscripts are smaller than the line's font, and a drop cap is no word.
    main = max(tokens, key=lambda token: (len(token.text) > 2, token.size, len(token.text)))
    cosine, sine, _ = _get_orientation(handle, main.char_index)
    heights = [y * cosine - x * sine for x in box[::2] for y in box[1::2]]
    height = (main.baseline + main.size / 3 - min(heights)) / (max(heights) - min(heights) or 1)
    fonts = [_get_font_name(handle, token.char_index) for token in (tokens[0], main, tokens[-1])]
    return Line(
        *(text, page, tokens[0].left, tokens[-1].right, main.baseline, main.size),
        edge_distance=min(height, 1 - height),
        is_bold=all(map(BOLD_FONT.search, fonts)),
        is_monospace=all(map(MONOSPACE_FONT.search, fonts)),
        is_artifact=_is_artifact(handle, main.char_index),
    )


def _get_font_name(handle: Any, index: int) -> bytes:
    buffer = create_string_buffer(256)
    pdfium.FPDFText_GetFontInfo(handle, index, buffer, len(buffer), None)
    return buffer.value


def _is_artifact(handle: Any, index: int) -> bool:
    text_object = pdfium.FPDFText_GetTextObject(handle, index)
    buffer, byte_count = (c_ushort * 32)(), c_ulong()
    for mark_index in range(pdfium.FPDFPageObj_CountMarks(text_object)):
        mark = pdfium.FPDFPageObj_GetMark(text_object, mark_index)
        pdfium.FPDFPageObjMark_GetName(mark, buffer, sizeof(buffer), byte_count)
        if bytes(buffer).startswith("Artifact\0".encode("utf-16-le")):
            return True
    return False

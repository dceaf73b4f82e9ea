"""Removal of typesetting from text, with an offset map. Every document passes through it once."""

import unicodedata
from collections.abc import Callable, Iterator
from functools import partial

import regex

from relkeep.text.blocks import BLOCK_SEPARATOR
from relkeep.text.line_breaks import iter_line_starts
from relkeep.text.mapped_text import MappedText
from relkeep.text.spans import Span

NEWLINE = regex.compile(r"\r\n?|[\x0b\x0c\x85\u2028]")
# Joiners are spelling in Arabic and Indic scripts and in emoji, so they stay between those.
INVISIBLE = regex.compile(
    r"\x1b\[[\d;]*m"  # a terminal colour code
    r"|\xad(?![^\S\n]*\n)|[[\p{Cf}\p{Cc}\ufffc\ufffe]--[\s\xad\u200c\u200d]]"
    r"|(?<![^\p{Latin}\p{P}\s\d])[\u200c\u200d]+",
    regex.V1,
)
WHITESPACE = regex.compile(r"\s{2,}|[^\S \n]")
LIGATURE = regex.compile(r"[\ufb00-\ufb06]")
COMBINING_SEQUENCE = regex.compile(r"\p{L}[\u0300-\u036f]+")
HYPHEN = regex.compile(r"[\u2010\u2011]")
FOOTNOTE_MARK = regex.compile(
    r"(?<=\p{L}{3}|\S[.,;:!?\u201d])[\u00b9\u00b2\u00b3\u2070\u2074-\u2079]+(?!\w)"
    r"|(?<=\p{L}{2}|\d{4}|[.,;:!?\"\u201d)\]])"
    r"\[(?:\d{1,3}(?:[,\u2013-] ?\d{1,3})*|citation needed)\]"
    r"|(?<=\p{Ll}{3}\.)\d{1,3}(?:[,\u2013-]\d{1,3})*(?=\s+\p{Lu}|\s*$)"
)
SOFT_HYPHEN = regex.compile(r"\xad(?:\n(?!\n))?")
PARAGRAPH = regex.compile(r".+(?:\n.+)*")
WRAPPING_NEWLINE = regex.compile(r"(?<![\xad-])\n(?=\w+\b(?![.)] ))")  # not before a list item
LINE_END_HYPHEN = regex.compile(r"(?<=(\w{1,40}))-\n(?=(\w{1,40}))")
WORD = regex.compile(r"\w+(?:-\w+)*")
COMPOUND_PREFIXES = frozenset({"non", "self", "vice", "well"})
COMPOUND_SUFFIXES = frozenset(
    {"backed", "based", "born", "founded", "founder", "known", "listed", "owned", "run", "year"}
)


def normalize_text(text: MappedText) -> MappedText:
    """Return `text` with single spaces and newlines, and a blank line between blocks."""
    text = _substitute(text, NEWLINE, lambda _: "\n")
    text = _substitute(text, INVISIBLE, lambda _: "")
    text = _substitute(text, LIGATURE, lambda match: unicodedata.normalize("NFKC", match[0]))
    text = _substitute(
        text, COMBINING_SEQUENCE, lambda match: unicodedata.normalize("NFC", match[0])
    )
    text = _substitute(text, HYPHEN, lambda _: "-")
    text = _substitute(text, FOOTNOTE_MARK, lambda _: "")
    text = _substitute(text, WHITESPACE, _collapse_whitespace)
    text = text.replace_spans(_iter_unwrapped_newlines(text.text))
    text = _substitute(text, SOFT_HYPHEN, lambda _: "")
    if "-\n" in text.text:
        vocabulary = set(WORD.findall(text.text.lower()))
        text = _substitute(text, LINE_END_HYPHEN, partial(_resolve_hyphen, vocabulary))
    return text.strip_whitespace()


def _substitute(
    text: MappedText, pattern: regex.Pattern, get_replacement: Callable[[regex.Match], str]
) -> MappedText:
    matches = pattern.finditer(text.text)
    return text.replace_spans((match.span(), get_replacement(match)) for match in matches)


def _collapse_whitespace(match: regex.Match) -> str:
    newline_count = match[0].replace("\u2029", BLOCK_SEPARATOR).count("\n")
    return (" ", "\n", BLOCK_SEPARATOR)[min(newline_count, 2)]


def _iter_unwrapped_newlines(text: str) -> Iterator[tuple[Span, str]]:
    """Resolve the newlines of hyphenated paragraphs, before joining lines changes their widths."""
    for paragraph in PARAGRAPH.finditer(text):
        if "-\n" in paragraph[0] or "\xad\n" in paragraph[0]:
            starts = {paragraph.start() + start for start in iter_line_starts(paragraph[0])}
            for newline in WRAPPING_NEWLINE.finditer(text, *paragraph.span()):
                yield newline.span(), BLOCK_SEPARATOR if newline.end() in starts else " "


def _resolve_hyphen(vocabulary: set[str], match: regex.Match) -> str:
    """Return "" for a hyphenated word and "-" for a compound. `vocabulary` decides first."""
    left, right = match[1].lower(), match[2].lower()
    if f"{left}-{right}" in vocabulary:
        return "-"
    if left + right in vocabulary:
        return ""
    if right in ("and", "or"):
        return "- "  # a suspended hyphen, as in "short- and long-term"
    is_compound = left in COMPOUND_PREFIXES or right in COMPOUND_SUFFIXES
    is_word_break = match[2][0].islower() or (match[1] + match[2]).isupper()
    return "" if is_word_break and (left + right).isalpha() and not is_compound else "-"

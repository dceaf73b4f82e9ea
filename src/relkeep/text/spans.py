"""Character spans: parsing offsets, and locating an entity's mention in its text."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from relkeep.errors import InputError

Span = tuple[int, int]  # start and exclusive end


def parse_offset(value: Any) -> int:
    """Parse an integer, also in the forms that spreadsheets write: "12", 12.0 or "12,00"."""
    # Three decimals are rejected because "1.000" may mean one thousand.
    if not re.fullmatch(r"\s*-?\d{1,15}([.,]00?)?\s*", str(value)):
        raise InputError(f"the offset {value!r} is not an integer")
    return int(float(str(value).replace(",", ".")))


def parse_span(offsets: Any) -> Span:
    if not isinstance(offsets, list | tuple) or len(offsets) != 2:
        raise InputError(f"{offsets!r} is not a span; expected [start, end]")
    return parse_offset(offsets[0]), parse_offset(offsets[1])


def locate_mention(text: str, offsets: Any, mention: Any = None) -> Span:
    """Return `offsets`, checked against `mention`; if they are None, search for `mention`."""
    mention = "" if mention is None else str(mention).strip()
    if offsets is None:
        return _find_unique_mention(text, mention)
    start, end = parse_span(offsets)
    if mention and not is_mention(text, (start, end), mention):
        raise InputError(
            f"[{start}, {end}] covers {text[start:end][:60]!r}, not {mention[:60]!r}; "
            "offsets count characters from 0, and the end is exclusive"
        )
    return start, end


def is_mention(text: str, span: Span, mention: str) -> bool:
    """Whether `span` covers `mention`, ignoring case, whitespace and Unicode normal form."""
    # Label Studio stores a newline in a mention as a backslash and an "n".
    variants = (mention, mention.replace("\\n", " "))
    return _normalize_mention(text[slice(*span)]) in map(_normalize_mention, variants)


def _find_unique_mention(text: str, mention: str) -> Span:
    """Return the only occurrence of `mention`, preferring whole words and then exact case."""
    if not mention:
        raise InputError("an entity has neither a mention nor offsets")
    forms = {unicodedata.normalize(form, mention) for form in ("NFC", "NFD")} | {mention}
    pattern = "|".join(r"\s+".join(map(re.escape, form.split())) for form in sorted(forms))
    lookahead = f"(?=({pattern}))"  # also finds overlapping occurrences
    exact_case = [match.span(1) for match in re.finditer(lookahead, text)]
    any_case = [match.span(1) for match in re.finditer(lookahead, text, re.IGNORECASE)]
    whole_words = [span for span in any_case if not has_edge_inside_word(text, span)]
    spans = sorted(set(whole_words) & set(exact_case)) or whole_words or exact_case or any_case
    if len(spans) == 1:
        return spans[0]
    if not spans:
        raise InputError(f"the mention {mention[:60]!r} does not occur in the text")
    raise InputError(
        f"the mention {mention[:60]!r} is ambiguous: it occurs {len(spans)} times, first at "
        f"{list(spans[0])} and {list(spans[1])}; give its offsets"
    )


def has_edge_inside_word(text: str, offsets: Iterable[int]) -> bool:
    return any(
        0 < offset < len(text) and _is_word_char(text[offset - 1]) and _is_word_char(text[offset])
        for offset in offsets
    )


def _is_word_char(character: str) -> bool:
    """Only digits and cased letters count: uncased scripts may have no spaces between words."""
    return character.islower() or character.isupper() or character.isdigit()


def _normalize_mention(mention: str) -> str:
    return "".join(unicodedata.normalize("NFC", mention).casefold().split())

"""Sentence boundaries within one block of text: sentencex, with pre- and post-processing."""

import re
from collections.abc import Iterator

from sentencex import get_sentence_boundaries

INVISIBLE_OR_SPACE = re.compile(r"[\s\u200b-\u200f\u2060\ufeff]")
# sentencex never splits between paired quotes, brackets or dashes, even if the pair is accidental.
PAIRED_PUNCTUATION = re.compile(
    r"""["'`«»\u2018-\u201f\u2039\u203a()\[\]{}<>\u3008-\u300f\uff08\uff09]|--"""
)
INNER_APOSTROPHE = re.compile(r"(?<=\w)['\u2019](?=\w)")
# After a terminator: [1], [^a], [citation needed], superscripts, daggers, or "3,4".
FOOTNOTE_MARKS = re.compile(
    r"""(?:(?<=[.!?])|(?<=[.!?]["\u201d\u2019)]))"""
    r"(?:\[[^\[\]]{1,20}\]| \[[\d, \u2013-]{1,20}\]|[¹²³\u2070-\u2079*†‡])+"
    r"|(?<=[^\W\d_]{3}\.)\d{1,3}(?:[,\u2013-]\d{1,3})*(?= +[A-Z])"
)
# Closing punctuation after a terminator. Tokenized text has a space before it.
SENTENCE_SUFFIX = re.compile(r"""\S*(?: +[)\]"'\u201d\u2019]+(?= ))* *""")
LAST_WORD = re.compile(r"([\w.&]*?) ?([.!?\u2026]+)\Z")
NEXT_WORD = re.compile(r"\w[\w-]*|\S")
MAX_WORD_CHARS = 24
MAX_ABBREVIATION_CHARS = 4
SECTION_NUMBER = re.compile(r" *(?:\d{1,2}\.)+")

# Abbreviations that precede the rest of a name. So do most capitalised words without a vowel.
NAME_ABBREVIATION = re.compile(
    r"Pty|Pte|Intl|Assn|Assoc|Bros|Dept|Govt|Natl|Inst|Univ|Acad|Amer|Hosp|Elec|Cie|Ste|Sta"
    r"|(?!Ltd|Plc|Bhd|Jr|Sr|Jnr|Snr|Blvd|Rd|Ng|Hz)[B-DF-HJ-NP-TV-XZ][b-df-hj-np-tv-xz]{1,4}"
)
LEGAL_SUFFIX = re.compile(r"(?i:Co|Corp|Inc|Ltd|LLC|LLP|Plc|Bhd|KG|KGaA|GmbH)")
AFTER_LEGAL_SUFFIX = re.compile(r"Limited|C[EFOT]O|Chief|Chair\w*|President|Vice|Class|Series")
# Words that start a sentence when they are capitalised, and rarely continue a name.
SENTENCE_STARTER = re.compile(
    r"The|An?|He|She|It|They|We|I|You|His|Her|Its|Their|Our|This|That|These|Those|There|In|On|At"
    r"|As|By|For|From|With|After|Before|During|Since|When|While|If|But|And|However|Although"
)


def iter_sentence_starts(block: str) -> Iterator[int]:
    """Yield the offset of each sentence but the first. Line breaks count as spaces."""
    spaced = INVISIBLE_OR_SPACE.sub(" ", block)
    masked = INNER_APOSTROPHE.sub("e", FOOTNOTE_MARKS.sub(_replace_with_spaces, spaced))
    masked = PAIRED_PUNCTUATION.sub(_replace_with_spaces, masked)
    is_cased = block != block.lower()
    for sentence in get_sentence_boundaries("en", masked)[:-1]:
        start, next_start = sentence["start_index"], sentence["end_index"]
        end = start + len(masked[start:next_start].rstrip())
        last_word = LAST_WORD.search(masked, max(start, end - MAX_WORD_CHARS), end)
        next_word = NEXT_WORD.match(masked, next_start)
        gap = spaced[end:next_start]
        if last_word and next_word:
            if SECTION_NUMBER.fullmatch(masked, start, end):
                continue
            if _is_continued(last_word[1], last_word[2], gap, next_word[0], is_cased):
                continue
        footnote = FOOTNOTE_MARKS.search(spaced, end, next_start)
        suffix = SENTENCE_SUFFIX.match(spaced, footnote.end() if footnote else end, next_start)
        yield suffix.end() if suffix else next_start


def _is_continued(word: str, terminator: str, gap: str, next_word: str, is_cased: bool) -> bool:
    """Whether `terminator` is internal to a sentence. `gap` holds spaces and masked punctuation."""
    if not gap:  # as in "R-S.C." or a URL
        return terminator == "." or not next_word.istitle()
    if next_word in ",;:" or "--" in gap or ("(" in gap and next_word.isdigit()):
        return True
    if is_cased and next_word.islower():
        is_whole_word = word.isalpha() and word.islower() and len(word) > MAX_ABBREVIATION_CHARS
        return not (is_whole_word and terminator == "." and gap.isspace())
    if terminator != "." or SENTENCE_STARTER.fullmatch(next_word):
        return False
    if LEGAL_SUFFIX.fullmatch(word) and ("(" in gap or AFTER_LEGAL_SUFFIX.fullmatch(next_word)):
        return True
    return bool(NAME_ABBREVIATION.fullmatch(word) or LEGAL_SUFFIX.fullmatch(next_word))


def _replace_with_spaces(match: re.Match[str]) -> str:
    return " " * len(match[0])

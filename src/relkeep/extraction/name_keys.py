"""Normalises names, so that those which differ in case, punctuation or legal form compare equal."""

import re
import unicodedata
from typing import NamedTuple

from relkeep.extraction.lexicon import GIVEN_NAMES
from relkeep.extraction.name_classifier import get_category_features, predict_attribute

LEGAL_FORMS = {"incorporated": "inc", "corporation": "corp", "limited": "ltd", "company": "co"} | {
    form: form
    for form in re.split(
        " ", "inc corp ltd co llc llp lp plc pty pte gmbh ag kg sa sarl spa srl nv bv ab asa oy oyj"
    )
}
# Symbols, signs and punctuation between digits are significant: "C++", "-5" and "1.5".
NAME_WORD = re.compile(
    r"(?:(?<!\S)-(?=\d)|(?<=\d)[.,](?=\d)|[^\s!\"()*,./:;?\[\]{}\u2010-\u201f-])+"
)
IGNORED_PUNCTUATION = re.compile(r"['\u2019]|(?<=\b[^\W\d])\.(?=[^\W\d]\b)")
MIN_NAMESAKE_PROBABILITY = 0.8


class ParsedName(NamedTuple):
    words: tuple[str, ...]  # case-folded, without a leading article and the legal form
    legal_form: tuple[str, ...]  # abbreviated

    @property
    def full_key(self) -> str:
        return " ".join(self.words + self.legal_form)


def normalize_name(mention: str) -> str:
    return " ".join(unicodedata.normalize("NFC", mention).split())


def parse_name(name: str) -> ParsedName:
    folded = unicodedata.normalize("NFKC", name).casefold()
    text = IGNORED_PUNCTUATION.sub("", folded).replace("&", " and ")
    words = NAME_WORD.findall(text) or [folded]
    if words[0] == "the" and len(words) > 1:
        del words[0]
    legal_form: list[str] = []
    while len(words) > 1 and words[-1] in LEGAL_FORMS and not name.islower():
        legal_form.insert(0, LEGAL_FORMS[words.pop()])
    if legal_form and len(words) > 1 and words[-1] == "and":
        del words[-1]
    return ParsedName(tuple(words), tuple(legal_form))


def get_name_key(name: str) -> str:
    """Return the key by which `name` is matched across documents.

    It keeps the legal form if the other words name a person or a place, since "Walt Disney Company"
    is not "Walt Disney".
    """
    parsed = parse_name(name)
    stem = " ".join(parsed.words)
    if parsed.legal_form and len(parsed.words) > 1:
        features = get_category_features(stem, (0, len(stem)))
        probability = max(
            predict_attribute("person", features), predict_attribute("place", features)
        )
        if probability >= MIN_NAMESAKE_PROBABILITY or parsed.words[0] in GIVEN_NAMES:
            return parsed.full_key
    return stem


def get_fullness(name: str) -> tuple[int, bool, int]:
    """Return a sort key that is greatest for the fullest spelling of a name."""
    is_mixed_case = not (name.isupper() or name.islower())
    return len(parse_name(name).full_key), is_mixed_case, len(re.sub(r"(?i)^the |\W", "", name))

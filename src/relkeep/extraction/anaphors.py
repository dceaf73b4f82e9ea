"""Finds the phrases of a sentence that refer to an entity without naming it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from relkeep.extraction import lexicon
from relkeep.extraction.names import get_previous_token
from relkeep.text.spans import Span

RESOLVED_PRONOUNS = lexicon.MALE_PRONOUNS | lexicon.FEMALE_PRONOUNS | lexicon.NEUTER_PRONOUNS
ANAPHOR = re.compile(
    rf"(?<![\w/-])(?:(?i:{'|'.join(sorted(RESOLVED_PRONOUNS))})"
    rf"|[Tt]h(?:e|is)\s+(?:[Cc]ompany|{'|'.join(sorted(lexicon.DESCRIPTION_NOUNS))}))(?![\w/-])"
)
NEXT_TOKEN = re.compile(r"\s*(\w+|\S|)")
# "It" without a referent: "It is likely that", "it seems", "it took years to".
EXPLETIVE_PREDICATE = re.compile(
    r"\s*(?:seem|appear|turn|took|take|rain|snow|happen|follow)"
    r"|\s*(?:is|was|['\u2019]s|has been|\w+ be|became|remains)\s+(?:[\w-]+\s+){1,5}?"
    r"(?:that|whether|if|how|who|when|why|to (?!the\b|an?\b|[A-Z]))"
)


class Anaphor(NamedTuple):
    span: Span
    word: str  # the lower-cased pronoun, or the noun of a definite description


def iter_anaphors(text: str, sentence: Span) -> Iterator[Anaphor]:
    for match in ANAPHOR.finditer(text, *sentence):
        word = match[0].split()[-1].lower()
        if word not in RESOLVED_PRONOUNS:
            is_anaphor = _ends_noun_phrase(text, match.end())
        elif word == "it":
            is_anaphor = match[0] != "IT" and not EXPLETIVE_PREDICATE.match(text, match.end())
        else:
            is_anaphor = not match[0].isupper()
        if is_anaphor:
            yield Anaphor(match.span(), word)


def is_anaphoric_mention(text: str, span: Span) -> bool:
    """Whether the entity at `span` is a pronoun or a definite description, and so is no name."""
    mention = text[slice(*span)]
    words = re.sub(r"\s*['\u2019]s$", "", mention).split()
    if len(words) == 1 and words[0].lower() in lexicon.PRONOUNS:
        return words[0].istitle() or words[0].islower()  # "US" and "WHO" are names
    if len(words) == 1:
        words.insert(0, get_previous_token(text, span[0]))
    return (
        len(words) == 2
        and words[0].lower() in ("the", "this", "that", "its", "his", "her", "their", "our")
        and (words[1] in lexicon.DESCRIPTION_NOUNS or words[1] == "Company")
    )


def get_next_token(text: str, offset: int) -> str:
    match = NEXT_TOKEN.match(text, offset)
    return match[1] if match else ""


def _ends_noun_phrase(text: str, offset: int) -> bool:
    """False for "the company of", "the company that", "the company Acme" and "the city hall"."""
    token = get_next_token(text, offset)
    if not token.isalnum():
        return token not in ('"', "“")
    if not token.islower() or token in ("of", "that", "where", "called", "named"):
        return False
    return token.endswith(("ed", "ly")) or any(
        token in words
        for words in (lexicon.COMMON_VERBS, lexicon.PREPOSITIONS, lexicon.CONJUNCTIONS)
    )

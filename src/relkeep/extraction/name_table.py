"""Collects the names of one document, with what their contexts tell about them."""

import re
from collections.abc import Sequence
from itertools import count

from relkeep.data.record import Details
from relkeep.extraction import lexicon
from relkeep.extraction.name_keys import normalize_name
from relkeep.extraction.name_merging import link_names
from relkeep.extraction.names import Name, get_previous_token
from relkeep.text.spans import Span

MAX_NAMES = 5000  # kept from earlier parts of a document; the least recently used are evicted
MAX_PREVIOUS_NAMES = 8  # of a sentence, to which a name is compared
OPENING_PARENTHESIS = re.compile(r"\s*\(\s*(?:the\s+)?[\"“]?\s*")
# Introduces another name of the same entity.
ALTERNATIVE_NAME_CUE = re.compile(r"(?:\b(?:as|or|called|simply|to)|[(\"“])\s*(?:the\s+)?\Z")
ALIAS_CUE = re.compile(
    r"[\"”]?\s*(?:\([^()]{0,80}\))?[,(]?\s*(?:(?:is|was|and)\s+)?"
    r"(?:(?:also|better|commonly|often|popularly|simply|officially|professionally)\s+)+"
    r"(?:(?:known|referred to|stylized|stylised|abbreviated)(?:\s+\w+ly)?\s+as|called|spelled)"
    r"\s+(?:the\s+)?[\"“]?"
    r"|[\"”]?,?\s*(?:\((?:or|stylized as|stylised as)|or simply|a\.k\.a\.|aka)\s+[\"“]?"
)
PHRASE_END = re.compile(r"(?!['\u2019]s\b|\s+of\b|-)")
LATIN_LETTER = re.compile(r"[A-Za-z\u00c0-\u024f]")
CLAUSE_OPENING = re.compile(r"(?:[,;:]|\b(?:but|that|when|while|where|which|who|whom))\s+\Z")
# "X is a Norwegian steel company", or "X, a company".
PREDICATE = re.compile(
    r"\s*(?:\([^()]{0,200}\)\s*)?(?:,|is|was)\s+(?:an?|the)\s+((?:[\w-]+\s+){0,6}[\w-]+)"
)


class NameTable:
    def __init__(self) -> None:
        self._names: dict[tuple[object, ...], Name] = {}
        self._indices = count()

    def add_sentence(self, text: str, spans: Sequence[Span], details: Details) -> list[Name]:
        """Return the name of each of the sorted `spans`, which are in one sentence."""
        names = [self._add_mention(text, span, details) for span in spans]
        for index, (name, (start, _)) in enumerate(zip(names, spans, strict=True)):
            if index and _is_alias(text, spans[index - 1], spans[index]):
                name.primary_text = names[index - 1].text
            if index and OPENING_PARENTHESIS.fullmatch(text, spans[index - 1][1], start):
                name.definitions.add(names[index - 1].text)
            elif not _can_repeat_entity(text, spans[index], name):
                # A sentence with two similar names contrasts them: "Henry Ford founded Ford."
                for other in names[max(0, index - MAX_PREVIOUS_NAMES) : index]:
                    if name.words[-1] in other.words or other.words[-1] in name.words:
                        self._mark_distinct(name, other)
        return names

    def find_by_id(self, entity_id: str) -> Name | None:
        return next((name for name in self._names.values() if name.entity_id == entity_id), None)

    def link_names(self) -> None:
        link_names(self._names.values())

    def evict_names(self) -> None:
        for key in list(self._names)[:-MAX_NAMES]:
            del self._names[key]

    def _add_mention(self, text: str, span: Span, details: Details) -> Name:
        spelling = normalize_name(text[slice(*span)])
        attributes = details.get(span, {})
        previous_token = get_previous_token(text, span[0])
        title = previous_token.rstrip(".")
        if title not in lexicon.TITLES:
            title = ""
        is_located = previous_token in lexicon.LOCATIVE_PREPOSITIONS
        key = (spelling, str(attributes.get("type")), str(attributes.get("id")), title, is_located)
        name = self._names.pop(key, None) or Name(spelling, attributes, title, next(self._indices))
        self._names[key] = name
        name.add_mention(text, span)
        name.nouns |= (
            _find_describing_nouns(text, span[1]) | {previous_token} & lexicon.DESCRIPTION_NOUNS
        )
        return name

    @staticmethod
    def _mark_distinct(name: Name, other: Name) -> None:
        if name.text.lower() != other.text.lower():
            name.distinct_names.add(other.text)
            other.distinct_names.add(name.text)


def _is_alias(text: str, first: Span, second: Span) -> bool:
    """Whether the text declares the name at `second` to be another name of that at `first`."""
    if not PHRASE_END.match(text, second[1]):
        return False
    if OPENING_PARENTHESIS.fullmatch(text, first[1], second[0]):
        is_translation = not LATIN_LETTER.search(text, *second)
        return is_translation and any(map(str.isalpha, text[slice(*second)]))
    return bool(ALIAS_CUE.fullmatch(text, first[1], second[0])) and not text[second[0]].isdigit()


def _can_repeat_entity(text: str, span: Span, name: Name) -> bool:
    """Whether a name follows "known as" or the like, or is a person who opens a clause."""
    before = text[max(0, span[0] - 16) : span[0]]
    if ALTERNATIVE_NAME_CUE.search(before):
        return True
    is_person = name.has_stated_category and name.category == "person"
    is_possessive = text.startswith(("'", "\u2019"), span[1])
    return is_person and (is_possessive or bool(CLAUSE_OPENING.search(before)))


def _find_describing_nouns(text: str, offset: int) -> set[str]:
    """Return the description nouns of the predicate that follows the name ending at `offset`."""
    nouns = set()
    if match := PREDICATE.match(text, offset):
        for word in match[1].split():
            if word in lexicon.PREPOSITIONS:
                break
            if word in lexicon.DESCRIPTION_NOUNS:
                nouns.add(word)
    return nouns

"""Name: one spelling of an entity in a document, with the evidence about what it refers to."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal

from relkeep.extraction import lexicon
from relkeep.extraction.name_classifier import (
    get_category_features,
    predict_attribute,
)
from relkeep.extraction.name_keys import parse_name
from relkeep.text.spans import Span

Category = Literal["person", "organization", "place", "other"]
Gender = Literal["male", "female"]

# Entity types of the common annotation schemes. Any other type leaves the category to the name.
CATEGORY_BY_TYPE: dict[str, Category] = {
    **dict.fromkeys(["per", "person", "peop", "people"], "person"),
    **dict.fromkeys(["org", "organization", "organisation", "company"], "organization"),
    **dict.fromkeys(["loc", "location", "gpe", "place", "city", "country"], "place"),
    **dict.fromkeys(["date", "time", "num", "number", "money"], "other"),
}
MIN_CATEGORY_PROBABILITY = 0.4
CERTAIN_PROBABILITY = 0.6
CERTAIN_WORD_PROBABILITY = 0.8  # one unknown word is as often a company's name as a surname
PERSON_CUE = re.compile(r",\s+who\b|\s+was\s+born\b")
# "X (born 1970) is a", "X, known as Y, was the" or "X was born".
INTRODUCTION = re.compile(
    r"[^.()]{0,40}(?:\([^()]{0,200}\))?(?:,[^,.]{1,80},)?\s*\b(?:is|was) (?:an?|the|born|one)\b"
)
PREVIOUS_TOKEN = re.compile(r"(\w+\.?|\S)\s*\Z")
PREVIOUS_TOKEN_CHARACTERS = 24


class Name:
    """All mentions in a document with the same text, type, id and title."""

    def __init__(self, text: str, details: Mapping[str, Any], title: str, index: int) -> None:
        """`title` precedes the mentions, or is empty. `index` orders names by first mention."""
        self.text = text
        self.index = index
        self.entity_type, self.entity_id = (
            None if details.get(key) is None else str(details[key]) for key in ("type", "id")
        )
        self.words, self.legal_form = parse_name(text)
        self.title = title
        self.is_capitalized = not text.islower() and any(map(str.isupper, text))
        self.parent: Name | None = None  # a fuller name of the same entity
        self.distinct_names: set[str] = set()  # spellings that are known to be other entities
        self.definitions: set[str] = set()  # spellings that this name follows in parentheses
        self.primary_text: str | None = None  # the spelling that is "also known as" this name
        self.nouns = set(self.words) & lexicon.DESCRIPTION_NOUNS  # what the document calls it
        self.previous_tokens: Counter[str] = Counter()  # only articles and locative prepositions
        self.mention_count = 0
        self.has_person_cue = False  # overrides the type, which a recognizer may have got wrong
        self.is_introduced = False  # by a phrase such as "is a"
        self.last_sentence: str | None = None  # that mentions this name, as written
        self.pronoun_gender: Gender | None = None
        self._probability_sums: dict[Category, float] = {}

    @property
    def root(self) -> "Name":
        """The entity's fullest name."""
        return self.parent.root if self.parent else self

    @property
    def category(self) -> Category:
        if category := self._get_stated_category():
            return category
        if not self.is_capitalized:
            return "other"
        category = max(self._probability_sums, key=self._probability_sums.__getitem__)
        return category if self.get_probability(category) >= MIN_CATEGORY_PROBABILITY else "other"

    @property
    def personal_words(self) -> tuple[str, ...]:
        """`words` without the leading titles."""
        start = 0
        while start < len(self.words) - 1 and self.words[start] in lexicon.TITLES:
            start += 1
        return self.words[start:]

    @property
    def title_gender(self) -> Gender | None:
        titles = {self.title, *self.words[: -len(self.personal_words)]}
        if titles & lexicon.FEMALE_TITLES:
            return "female"
        return "male" if titles & lexicon.MALE_TITLES else None

    @property
    def gender(self) -> Gender | None:
        """The gender that a title or the given name indicates."""
        if self.title_gender or len(self.personal_words) == 1:
            return self.title_gender
        if self.personal_words[0] in lexicon.FEMALE_GIVEN_NAMES:
            return "female"
        return "male" if self.personal_words[0] in lexicon.MALE_GIVEN_NAMES else None

    @property
    def has_stated_category(self) -> bool:
        return self._get_stated_category() is not None

    @property
    def is_category_uncertain(self) -> bool:
        """Whether the name has no known type, and could be a person's or an organisation's."""
        if self.has_stated_category or not self.is_capitalized or self.category == "place":
            return False
        if any(map(str.isdigit, self.text)):
            return False
        threshold = CERTAIN_WORD_PROBABILITY if len(self.words) == 1 else CERTAIN_PROBABILITY
        return max(self.get_probability("person"), self.get_probability("organization")) < threshold

    def get_probability(self, category: Category) -> float:
        return self._probability_sums.get(category, 0) / self.mention_count

    def add_mention(self, text: str, span: Span) -> None:
        self.mention_count += 1
        previous_token = get_previous_token(text, span[0])
        # In "members of Acme, who left", the cue describes the members.
        if self.is_capitalized and previous_token not in ("of", "in", "at", "from", "the"):
            self.has_person_cue |= bool(PERSON_CUE.match(text, span[1]))
        self.is_introduced |= bool(INTRODUCTION.match(text, span[1]))
        if previous_token == "the" or previous_token in lexicon.LOCATIVE_PREPOSITIONS:
            self.previous_tokens[previous_token] += 1
        features = get_category_features(text, span)
        for category in ("person", "organization", "place"):
            probability = predict_attribute(category, features)
            self._probability_sums[category] = self._probability_sums.get(category, 0) + probability

    def _get_stated_category(self) -> Category | None:
        """Return the category that the type, a legal form, a title or a description states."""
        if self.has_person_cue and not self.legal_form:
            return "person"
        if category := CATEGORY_BY_TYPE.get((self.entity_type or "").lower()):
            return category
        if self.legal_form or self.nouns & lexicon.COMPANY_NOUNS:
            return "organization"
        return "person" if self.title and self.is_capitalized else None


def get_previous_token(text: str, offset: int) -> str:
    """Return the lower-cased word, with any full stop after it, or symbol before `offset`."""
    match = PREVIOUS_TOKEN.search(text[max(0, offset - PREVIOUS_TOKEN_CHARACTERS) : offset])
    return match[1].lower() if match else ""

"""Links the short names, surnames and acronyms of a document to their entities' full names.

A name that fits several entities is linked to none, since a false merge is worse than a missed one.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from relkeep.extraction import lexicon
from relkeep.extraction.name_keys import get_fullness
from relkeep.extraction.names import Name

MAX_CANDIDATES = 100  # names that share a word; with more of them, the word identifies none
MAX_ACRONYM_LETTERS = 8
MAX_OTHER_CATEGORY_PROBABILITY = 0.7


def link_names(names: Collection[Name]) -> None:
    """Set the `parent` of each of `names`."""
    index: dict[str, list[Name]] = defaultdict(list)  # of the fuller names, by word and by initials
    roots_by_id: dict[str, Name] = {}
    for name in sorted(names, key=_get_rank, reverse=True):
        name.parent = roots_by_id.get(name.entity_id or "") or _find_parent(name, index)
        if name.entity_id:
            roots_by_id.setdefault(name.entity_id, name)
        for key in {*name.words, *_iter_initials(name), name.text}:
            index[key].append(name)
    for name in names:
        for primary in index.get(name.primary_text or "", [])[:MAX_CANDIDATES]:
            if primary.text == name.primary_text and _can_be_alias(name, primary.root):
                name.parent = primary.root


def _can_be_alias(name: Name, other: Name) -> bool:
    has_same_type = len({name.entity_type, other.entity_type} - {None}) < 2
    is_distinct = other.text in name.distinct_names
    return (
        name is not other and has_same_type and not (name.parent or name.entity_id or is_distinct)
    )


def _get_rank(name: Name) -> tuple[object, ...]:
    """A name may be linked only to one of higher rank. A title does not make a name fuller."""
    has_title = name.category == "person" and name.personal_words != name.words
    words = name.personal_words if has_title else name.words
    length = len("".join(words))
    return length, not has_title, get_fullness(name.text), bool(name.entity_id), -name.index


def _find_parent(name: Name, index: dict[str, list[Name]]) -> Name | None:
    if name.entity_id:
        return None
    buckets = [index.get(key, []) for key in (name.words[-1], *sorted(name.definitions))]
    candidates = [
        other
        for bucket in buckets
        for other in (bucket if len(bucket) <= MAX_CANDIDATES else index.get(name.text, [])[:1])
        if other.root.text not in name.distinct_names
    ]
    for is_match in (_has_same_words, _is_defined_acronym, _is_short_form):
        roots = {other.root for other in candidates if is_match(name, other)}
        if len({(root.text, root.entity_id) for root in roots}) > 1:
            return _find_biography_subject(name, [c for c in candidates if c.root in roots])
        if roots:
            return min(roots, key=lambda root: root.index)
    return None


def _find_biography_subject(name: Name, candidates: list[Name]) -> Name | None:
    """The document's first person keeps a surname that relatives share.

    The text must introduce that person, or use the surname before the relatives appear.
    """
    subject = next((other.root for other in candidates if other.index == 0), None)
    if subject is None or name.category != "person":
        return None
    is_introduced = any(other.is_introduced for other in candidates if other.root is subject)
    if is_introduced and name.words == subject.words[-1:] and not name.title:
        return subject
    earlier_roots = {other.root for other in candidates if other.index < name.index}
    return subject if earlier_roots == {subject} else None


def _has_same_words(name: Name, other: Name) -> bool:
    """Whether `other` is `name` with a legal form, or in another spelling."""
    if name.words != other.words or other.parent:
        return False
    if name.legal_form or not other.legal_form:
        return name.legal_form == other.legal_form and not _is_single_word(name)
    return not (_is_person_or_location(name) or name.gender)


def _is_single_word(name: Name) -> bool:
    """Such a name may be short for different entities, depending on its title and type."""
    return len(name.personal_words) == 1 and not name.legal_form


def _is_defined_acronym(name: Name, other: Name) -> bool:
    """Whether the text has "other (name)", and the letters of `name` occur in `other`.

    A translated name has its initials in another order: "Belgian Socialist Party (PSB)".
    """
    if other.text not in name.definitions or not _is_acronym(name) or len(other.words) < 2:
        return False
    initials = Counter(word[0] for word in other.words)
    if (initials & Counter(name.words[0])).total() >= max(2, len(name.words[0]) - 1):
        return True
    letters = iter("".join(other.words + other.legal_form))
    is_subsequence = all(letter in letters for letter in name.words[0])
    return is_subsequence and any(word[0] == name.words[0][0] for word in other.words)


def _is_short_form(name: Name, other: Name) -> bool:
    if not (name.is_capitalized and other.is_capitalized) or name.legal_form:
        return False
    if len({name.entity_type, other.entity_type} - {None}) > 1 and not name.has_person_cue:
        return False
    is_surname = name.category == "person" and name.words == other.words[-1:]
    if other.category == "person" or (other.category == "other" and is_surname):
        return _is_short_personal_name(name, other)
    if _is_acronym(name) and name.words[0] in _iter_initials(other):
        return True
    if len(name.words) >= len(other.words):
        return False
    return _is_short_organization_name(name, other) or _is_definite_short_name(name, other)


def _is_short_personal_name(name: Name, other: Name) -> bool:
    """Match a surname or a given name, or a name with initials or without middle names."""
    if name.category != "person" and _is_clearly_not_person(name):
        return False
    if name.title_gender and other.gender and name.title_gender != other.gender:
        return False
    words, full_words = name.personal_words, other.personal_words
    if full_words[-1] in lexicon.GENERATION_SUFFIXES and len(words) == 1 < len(full_words):
        full_words = full_words[:-1]
    if len(words) == 1:
        # A Spanish or Portuguese name has two surnames, and the first one is used alone.
        is_person = name.has_stated_category and name.category == "person"
        has_two_surnames = is_person and words[0] not in lexicon.GIVEN_NAMES
        short_forms = (full_words[0], *full_words[-2 if has_two_surnames else -1 :])
        return len(full_words) > 1 and len(words[0]) > 1 and words[0] in short_forms
    if words == full_words[: len(words)]:
        return full_words[-1] not in lexicon.GENERATION_SUFFIXES and full_words[-1].isalpha()
    if words[0] in lexicon.GIVEN_NAMES and words[0] != full_words[0]:
        return False  # "Henry Purcell" is a relative of "Edward Henry Purcell"
    remaining = iter(full_words[:-1])
    return words[-1] == full_words[-1] and all(
        any(word in (full_word, full_word[0]) for full_word in remaining) for word in words[:-1]
    )


def _is_short_organization_name(name: Name, other: Name) -> bool:
    """Match "Compaq" to "Compaq Computer Corporation"."""
    word_count = len(name.words)
    return (
        other.category == "organization"
        and other.words[:word_count] == name.words
        and lexicon.ORGANIZATION_DESIGNATORS.issuperset(other.words[word_count:])
        and not _is_person_or_location(name)
    )


def _is_definite_short_name(name: Name, other: Name) -> bool:
    """Match "the Spurs" to "San Antonio Spurs", and "the Court" to an earlier "Court of Appeal"."""
    has_article = name.previous_tokens["the"] > 0 or name.text.lower().startswith("the ")
    if not has_article or other.index > name.index or name.words[0][0].isdigit():
        return False
    word_count = len(name.words)
    if other.words[:word_count] == name.words:
        return other.words[word_count] in lexicon.FUNCTION_WORDS
    is_complement = not lexicon.FUNCTION_WORDS.isdisjoint(other.words[:-word_count])
    # Otherwise several words name a thing of their own, as in "Western United States".
    is_head = word_count == 1 or other.category == "organization"
    return other.words[-word_count:] == name.words and not is_complement and is_head


def _is_clearly_not_person(name: Name) -> bool:
    probability = max(name.get_probability("place"), name.get_probability("organization"))
    return probability > MAX_OTHER_CATEGORY_PROBABILITY or bool(name.previous_tokens)


def _is_person_or_location(name: Name) -> bool:
    is_located = name.previous_tokens.total() > name.previous_tokens["the"]
    return name.category in ("person", "place") and (
        is_located or name.get_probability(name.category) > MAX_OTHER_CATEGORY_PROBABILITY
    )


def _is_acronym(name: Name) -> bool:
    capital_count = sum(map(str.isupper, name.text))
    return len(name.words) == 1 and capital_count > 1 and len(name.words[0]) <= MAX_ACRONYM_LETTERS


def _iter_initials(name: Name) -> Iterator[str]:
    """Yield the acronyms of `name`, with and without its function words and its legal form."""
    if len(name.words) > 1:
        for words in (name.words, name.words + name.legal_form):
            yield "".join(word[0] for word in words)
            yield "".join(word[0] for word in words if word not in lexicon.FUNCTION_WORDS)

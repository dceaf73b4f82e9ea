"""Resolves pronouns and definite descriptions by salience, where one antecedent clearly leads.

Each mention adds to its entity's salience, most as a grammatical subject, and salience decays with
every sentence (after Lappin and Leass, 1994). People without a recognised name compete too. The
person whom the opening sentences introduce is the topic, and stays salient for longer.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from relkeep.extraction import lexicon
from relkeep.extraction.anaphors import Anaphor, get_next_token, iter_anaphors
from relkeep.extraction.name_classifier import WORD, get_category_features, predict_attribute
from relkeep.extraction.names import Gender, Name, get_previous_token
from relkeep.text.spans import Span

SUBJECT_SALIENCE = 1.0
OTHER_SALIENCE = 0.3
UNCERTAIN_WEIGHT = 0.15  # scales the salience of a name whose category is uncertain
REPETITION_WEIGHT = 0.3  # of an entity's less salient mentions, so that a new subject can lead
SENTENCE_DECAY = 0.5
TOPIC_SALIENCE = 0.25
TOPIC_SENTENCES = 4  # at the start of a document, or after a heading that is a name
MAX_TOPIC_DISTANCE = 4  # sentences since its last mention
MIN_SALIENCE = 0.01
MAX_PRONOUN_DISTANCE = 3  # sentences from "he" or "she" to an antecedent other than the topic
MIN_SALIENCE_RATIO = 1.5  # of the antecedent to the runner-up
MIN_PERSON_PROBABILITY = 0.7  # for capitalised words that the recognizer did not return
HISTORY_LENGTH = 64  # mentions

# What may precede a subject: nothing, or an introductory phrase, and then an article, titles
# or a noun such as "father".
SUBJECT_PREFIX = re.compile(
    r"(?:^\W*|^\W*(?:In|On|By|Since) (?:\w+ ){0,2}\d{4} |[,;:]\W*"
    r"|\b(?:that|when|while|where|because|although|but|said|says) )"
    r"(?:[Tt]he |[A-Z][\w.]* )*"
    rf"(?:(?:[\w-]+ )?(?:{'|'.join(sorted(lexicon.PERSON_NOUNS))}) )?\Z"
)
SUBJECT_PREFIX_CHARACTERS = 80
COORDINATION = re.compile(r",?\s+(?:and|or)\s+(?:the\s+)?")
CLAUSE_BOUNDARY = re.compile(rf"[,;:]|\b(?:{'|'.join(sorted(lexicon.CONJUNCTIONS))}|to|who)\b")
UNNAMED_PERSON = re.compile(
    r"\b(?i:the|an?|one|another|his|her|its|their)\s+(?:[\w-]+\s+){0,2}?"
    rf"({'|'.join(sorted(lexicon.PERSON_NOUNS))})\b(?!,?\s+[A-Z])"
)
QUOTATION_MARK = re.compile('["“”]')
CAPITALIZED_WORDS = re.compile(r"\b[A-Z][a-z]+(?: [A-Z][a-z]+){0,3}\b")


class Referent(NamedTuple):
    """What a mention refers to."""

    name: Name
    antecedent: str | None = None  # for an anaphor, the earlier sentence that contains `name`


def build_referent(name: Name, naming_sentence: str | None, sentence: str) -> Referent:
    return Referent(name, None if naming_sentence == sentence else naming_sentence)


class Mention(NamedTuple):
    name: Name | None  # None for a person without a recognised name
    naming_sentence: str
    gender: Gender | None
    span: Span
    sentence_index: int
    is_subject: bool


class AnaphorResolver:
    """Receives the sentences of one document in order, and keeps a bounded history."""

    def __init__(self) -> None:
        self._history: deque[Mention] = deque(maxlen=HISTORY_LENGTH)
        self._sentence_index = 0
        self._sentence_start = 0
        self._has_subject = False
        self._topic: Mention | None = None
        self._section_index = 0  # of the last heading that is a name

    def resolve_sentence(
        self, text: str, sentence: Span, source_sentence: str, names: Mapping[Span, Name]
    ) -> dict[Span, Referent]:
        """Return the resolved anaphors. `source_sentence` is the sentence as it was written."""
        self._sentence_index += 1
        self._sentence_start = sentence[0]
        self._has_subject = False
        if [text[slice(*span)] for span in names] == [text[slice(*sentence)].strip()]:
            # A heading that is a name starts a new topic, unless it may be a word like "Music".
            [name] = names.values()
            if name.root.category in ("person", "organization") and not self._is_topic(name):
                self._topic = None
                self._section_index = self._sentence_index
            if not (name.root.has_stated_category or name.root.gender or name.mention_count > 1):
                self._sentence_index += 1  # the previous section decays further
                return {}
            if name.root.category in ("person", "organization"):
                self._history.clear()
        phrases: list[tuple[Span, Name | Anaphor | Gender | None]] = [
            *_iter_unnamed_people(text, sentence),
            *((anaphor.span, anaphor) for anaphor in iter_anaphors(text, sentence)),
        ]
        name_offsets = {offset for span in names for offset in range(*span)}
        phrases = [phrase for phrase in phrases if name_offsets.isdisjoint(range(*phrase[0]))]
        referents = {}
        for span, phrase in sorted([*names.items(), *phrases], key=lambda item: item[0]):
            is_subject = self._check_subject(text, sentence, span)
            mention = Mention(None, source_sentence, None, span, self._sentence_index, is_subject)
            if isinstance(phrase, Name):
                self._history.append(mention._replace(name=phrase, gender=phrase.gender))
                if is_subject and _is_clear_person(phrase) and phrase.is_introduced:
                    self._update_topic()
            elif not isinstance(phrase, Anaphor):
                self._history.append(mention._replace(gender=phrase))
            elif (
                antecedent := self._find_antecedent(text, phrase, is_subject)
            ) and antecedent.name:
                naming_sentence = antecedent.naming_sentence
                referents[span] = build_referent(antecedent.name, naming_sentence, source_sentence)
                antecedent.name.root.pronoun_gender = _get_pronoun_gender(phrase.word)
                self._history.append(
                    mention._replace(name=antecedent.name, naming_sentence=naming_sentence)
                )
            elif antecedent:
                self._history.append(mention._replace(gender=_get_pronoun_gender(phrase.word)))
        return referents

    def _is_topic(self, name: Name) -> bool:
        return bool(self._topic and self._topic.name and self._topic.name.root is name.root)

    def _update_topic(self) -> None:
        """Make the last mention, which introduces a person, the topic if it opens the section."""
        is_opening = self._sentence_index - self._section_index <= TOPIC_SENTENCES
        if self._topic is None and is_opening:
            self._topic = self._history[-1]

    def _check_subject(self, text: str, sentence: Span, span: Span) -> bool:
        """Whether `span` is a subject: "he", "she", or the first phrase to open a clause.

        So is a phrase that is coordinated with a subject.
        """
        word = text[slice(*span)].lower()
        if word in ("him", "his", "her", "its"):
            return False
        is_subject = word in ("he", "she")
        if not is_subject and self._has_subject:
            previous = self._history[-1] if self._history else None
            return bool(
                previous
                and previous.is_subject
                and previous.sentence_index == self._sentence_index
                and COORDINATION.fullmatch(text, previous.span[1], span[0])
            )
        if not is_subject:
            prefix = text[max(sentence[0], span[0] - SUBJECT_PREFIX_CHARACTERS) : span[0]]
            is_subject = (
                bool(SUBJECT_PREFIX.search(re.sub(r"\s+", " ", prefix)))
                and get_previous_token(text, span[0]) not in lexicon.PREPOSITIONS
                and get_next_token(text, span[1]) not in ("'", "\u2019")
                and not _is_list_item(text, span, self._history, self._sentence_index)
            )
        self._has_subject |= is_subject
        return is_subject

    def _find_antecedent(self, text: str, anaphor: Anaphor, is_subject: bool) -> Mention | None:
        if gender := _get_pronoun_gender(anaphor.word):
            return self._find_personal_antecedent(text, anaphor, gender)
        if anaphor.word in lexicon.NEUTER_PRONOUNS:
            return self._find_neuter_antecedent(anaphor.word, is_subject)
        return self._find_most_salient(lambda mention: _get_noun_weight(mention, anaphor.word))

    def _find_personal_antecedent(
        self, text: str, anaphor: Anaphor, gender: Gender
    ) -> Mention | None:
        excluded = self._find_speaker(text, anaphor) or self._find_clause_subject(text, anaphor)
        antecedent = self._find_most_salient(
            lambda mention: (
                0
                if excluded and _get_entity(mention) == _get_entity(excluded)
                else _get_person_weight(mention, gender)
            )
        )
        if antecedent is None or _has_doubtful_type(antecedent):
            return None
        is_near = self._sentence_index - antecedent.sentence_index <= MAX_PRONOUN_DISTANCE
        is_topic = antecedent.name and self._is_topic(antecedent.name)
        return antecedent if is_near or is_topic else None

    def _find_speaker(self, text: str, anaphor: Anaphor) -> Mention | None:
        """Return the subject that a quoted pronoun cannot refer to, as in 'Bo said, "He left"'."""
        subject = self._get_last_subject(0)
        if subject is None:
            return None
        is_subject_quoted, is_anaphor_quoted = (
            len(QUOTATION_MARK.findall(text, self._sentence_start, start)) % 2
            for start, _ in (subject.span, anaphor.span)
        )
        return subject if is_anaphor_quoted and not is_subject_quoted else None

    def _find_clause_subject(self, text: str, anaphor: Anaphor) -> Mention | None:
        """Return the subject that an object pronoun cannot refer to, as in "Bo hired him"."""
        token = get_next_token(text, anaphor.span[1])
        is_object = anaphor.word == "him" or (
            anaphor.word == "her" and (not token.isalnum() or token in lexicon.PREPOSITIONS)
        )
        subject = self._get_last_subject(0)
        if (
            is_object
            and subject
            and not CLAUSE_BOUNDARY.search(text, subject.span[1], anaphor.span[0])
        ):
            return subject
        return None

    def _find_neuter_antecedent(self, word: str, is_subject: bool) -> Mention | None:
        """ "It" continues the previous sentence's subject, and "its" its own sentence's."""
        if word == "it" and not is_subject:
            return None
        subject = self._get_last_subject(0)
        if subject is None and (is_subject or self._is_first_mention()):
            subject = self._get_last_subject(1)
        if subject is None or subject.name is None or not subject.name.is_capitalized:
            return None
        root = subject.name.root
        is_person = root.pronoun_gender or _is_clear_person(root) or _is_clear_person(subject.name)
        has_other_subject = any(
            mention.is_subject
            and mention.sentence_index == subject.sentence_index
            and _get_entity(mention) != _get_entity(subject)
            for mention in self._history
        )
        return None if is_person or has_other_subject else subject

    def _is_first_mention(self) -> bool:
        return not self._history or self._history[-1].sentence_index < self._sentence_index

    def _get_last_subject(self, distance: int) -> Mention | None:
        """Return the last subject of the sentence that is `distance` before the current one."""
        for mention in reversed(self._history):
            if mention.is_subject and mention.sentence_index == self._sentence_index - distance:
                return mention
        return None

    def _find_most_salient(self, get_weight: Callable[[Mention], float]) -> Mention | None:
        """Return the last mention of the entity that clearly leads, if one does."""
        saliences: dict[object, float] = defaultdict(float)
        last_mentions = {}
        for mention in self._history:
            if not (weight := get_weight(mention)):
                continue
            entity = _get_entity(mention)
            weight *= SUBJECT_SALIENCE if mention.is_subject else OTHER_SALIENCE
            weight *= SENTENCE_DECAY ** (self._sentence_index - mention.sentence_index)
            lower, higher = sorted((saliences[entity], weight))
            saliences[entity] = higher + REPETITION_WEIGHT * lower
            last_mentions[entity] = mention
        topic = last_mentions.get(_get_entity(self._topic)) if self._topic else None
        if topic and self._sentence_index - topic.sentence_index <= MAX_TOPIC_DISTANCE:
            saliences[_get_entity(topic)] += TOPIC_SALIENCE * get_weight(topic)
        best, runner_up, *_ = [*sorted(saliences.values(), reverse=True), 0, 0]
        if best < max(MIN_SALIENCE, MIN_SALIENCE_RATIO * runner_up):
            return None
        return last_mentions[max(saliences, key=saliences.__getitem__)]


def _is_list_item(text: str, span: Span, history: deque[Mention], sentence_index: int) -> bool:
    """Whether `span` continues a name, as in "Oslo, Norway", instead of opening a clause."""
    follows_name = bool(history) and history[-1].sentence_index == sentence_index
    return follows_name and not get_next_token(text, span[1]).isalpha()


def _get_entity(mention: Mention) -> object:
    return (mention.name.root.text, mention.name.root.entity_id) if mention.name else None


def _get_pronoun_gender(word: str) -> Gender | None:
    if word in lexicon.MALE_PRONOUNS or word in lexicon.MALE_NOUNS:
        return "male"
    return "female" if word in lexicon.FEMALE_PRONOUNS or word in lexicon.FEMALE_NOUNS else None


def _get_person_weight(mention: Mention, gender: Gender) -> float:
    """Return how well `mention` fits a pronoun of `gender`, from 0 to 1."""
    if mention.name is None:
        return mention.gender in (None, gender)
    root = mention.name.root
    if (mention.name.title_gender or root.pronoun_gender or root.gender) not in (None, gender):
        return 0
    if root.pronoun_gender or _is_clear_person(root) or _is_clear_person(mention.name):
        return 1
    if _has_doubtful_type(mention):
        return mention.is_subject
    return UNCERTAIN_WEIGHT if root.is_category_uncertain and root.category == "person" else 0


def _get_noun_weight(mention: Mention, noun: str) -> float:
    """Return how well `mention` fits "the `noun`", from 0 to 1."""
    if mention.name is None or mention.name.root.pronoun_gender:
        return 0
    root = mention.name.root
    if noun in root.nouns or noun in mention.name.nouns:
        return 1
    if noun not in lexicon.COMPANY_NOUNS or _is_clear_person(mention.name):
        return 0
    if root.category == "organization":
        return 1
    return root.is_category_uncertain * (1 if mention.is_subject else UNCERTAIN_WEIGHT)


def _has_doubtful_type(mention: Mention) -> bool:
    """Whether a name that is typed as no person looks like one. It competes, but is not linked."""
    if mention.name is None or mention.name.root.pronoun_gender:
        return False
    root = mention.name.root
    return (
        root.has_stated_category
        and "person" not in (root.category, mention.name.category)
        and not root.legal_form
        and root.get_probability("person") >= MIN_PERSON_PROBABILITY
    )


def _is_clear_person(name: Name) -> bool:
    return name.category == "person" and not name.is_category_uncertain


def _iter_unnamed_people(text: str, sentence: Span) -> Iterator[tuple[Span, Gender | None]]:
    for match in UNNAMED_PERSON.finditer(text, *sentence):
        yield match.span(), _get_pronoun_gender(match[1])
    for match in CAPITALIZED_WORDS.finditer(text, *sentence):
        if match[0].lower() in lexicon.PRONOUNS | lexicon.TITLES:
            continue
        if not _is_capitalized_as_name(text, sentence, match.span()):
            continue
        features = get_category_features(text, match.span())
        if predict_attribute("person", features) >= MIN_PERSON_PROBABILITY:
            yield match.span(), None


def _is_capitalized_as_name(text: str, sentence: Span, span: Span) -> bool:
    """A single word that opens the sentence, such as "Afterwards", is a name only before a verb."""
    word = text[slice(*span)].lower()
    if " " in word or WORD.search(text, sentence[0], span[0]):
        return True
    token = get_next_token(text, span[1])
    is_before_verb = token.endswith("ed") or token in lexicon.COMMON_VERBS
    return is_before_verb and word not in lexicon.SENTENCE_OPENERS

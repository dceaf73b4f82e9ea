"""Synthetic clauses and sentences, filled with real entity mentions."""

import random
from collections import defaultdict
from dataclasses import asdict

from relkeep.fewshot.span_pair.corpora.assertion.clauses import Clause
from relkeep.fewshot.span_pair.corpora.assertion.verbs import (
    get_cue_slots,
    inflect_verb,
    read_word_list,
)
from relkeep.fewshot.span_pair.corpora.sentence import Sentence
from relkeep.fewshot.span_pair.corpora.sources import read_package_csv

MAX_MENTION_WORDS = 4
NAME_FRACTION = 0.7  # the other sentences are about common nouns and scientific terms
SCIENTIFIC_TYPES = {"other-biologything", "other-chemicalthing", "other-disease", "other-medical"}
TAG_NUMBERS = str.maketrans("ABCD", "1234")
APPOSITIONS = (
    ", the {role} {C},",
    ", a {role} {C},",
    " of {C}",
    " ({C})",
    ", based in {C},",
    ", which {other_past} {C},",
    ", {other_participle} by {C},",
)


class TemplateSampler:
    """Draws cues, entity mentions and verbs. All draws use `rng`."""

    def __init__(
        self, fewnerd: list[Sentence], semeval: list[Sentence], rng: random.Random
    ) -> None:
        self._rng = rng
        self._templates = read_package_csv("assertion/templates.csv")
        self._cues = defaultdict(list)
        for row in read_package_csv("assertion/cues.csv"):
            self._cues[row["kind"], row["is_asserted"] == "yes"].append(row["template"])
        self._mentions = defaultdict(list)
        for sentence in fewnerd + semeval:
            for index, entity_type in enumerate(sentence.types):
                mention = sentence.get_mention(index)
                words = mention.split()
                if len(words) <= MAX_MENTION_WORDS and all(map(str.isalnum, words)):
                    self._mentions[_get_mention_category(entity_type)].append(mention)

    def sample_cue(self, kind: str, is_asserted: bool) -> str:
        return self._rng.choice(self._cues[kind, is_asserted])

    def sample_speaker(self) -> str:
        is_named = self._rng.random() < 0.5
        return self._rng.choice(self._mentions["agent"] if is_named else read_word_list("speakers"))

    def sample_sentence(self) -> tuple[str, list[str], list[str]]:
        """Return a row of templates.csv, filled in: markup, asserted and unasserted pairs."""
        row = self._rng.choice(self._templates)
        fields = self._sample_fields(is_transitive="participle} by" in row["template"])
        return (
            row["template"].format_map(fields),
            row["asserted"].translate(TAG_NUMBERS).split(),
            row["unasserted"].translate(TAG_NUMBERS).split(),
        )

    def sample_clause(self) -> Clause:
        """Return an active, passive or copular clause, perhaps with an apposition or adjunct."""
        rng = self._rng
        voice = rng.choice(("active", "active", "active", "passive", "copular"))
        fields = self._sample_fields(is_transitive=voice == "passive")
        if voice == "active":
            verb = inflect_verb(fields["base"])
            slots = get_cue_slots(verb, rng.choice((verb.past, verb.past, verb.present)))
            complement = " {B}"
        else:
            slots = get_cue_slots(inflect_verb("be"), rng.choice(("is", "was")))
            complement = " {participle} by {B}" if voice == "passive" else " the {role} {B}"
        subject = "{A}"
        pairs: tuple[str, ...] = ("12",)
        presupposed_pairs: tuple[str, ...] = ()
        extension = rng.random()
        if extension < 0.2:
            subject += rng.choice(APPOSITIONS)
            presupposed_pairs = ("13",)
        elif extension < 0.3:
            complement += rng.choice(APPOSITIONS).removesuffix(",")
            presupposed_pairs = ("23",)
        elif extension < 0.4:
            complement += " and {C}"
            pairs = ("12", "13")
        elif extension < 0.55:
            adjunct = rng.choice((rng.randrange(1900, 2030), rng.choice(self._mentions["place"])))
            complement += f" in <e3>{adjunct}</e3>"
            pairs = ("12", "13", "23")
        return Clause(
            subject.format_map(fields),
            slots,
            complement.format_map(fields),
            pairs,
            presupposed_pairs,
        )

    def _sample_fields(self, is_transitive: bool) -> dict[str, str]:
        rng = self._rng
        uses_names = rng.random() < NAME_FRACTION
        verbs = read_word_list("name_verbs" if uses_names else "noun_verbs")
        if is_transitive:
            verbs = [verb for verb in verbs if " " not in verb]
        verb, other_verb = (asdict(inflect_verb(lemma)) for lemma in rng.sample(verbs, 2))
        fields = verb | {f"other_{form}": word for form, word in other_verb.items()}
        for number, letter in enumerate("ABCD", 1):
            names = ("agent",) if letter == "A" else ("agent", "agent", "place", "work")
            category = rng.choice(names if uses_names else ("noun", "term"))
            article = "the " if category == "noun" else ""
            fields[letter] = (
                f"{article}<e{number}>{rng.choice(self._mentions[category])}</e{number}>"
            )
        for kind in ("modifier", "role_modifier"):
            fields[f"{kind}_yes"] = self.sample_cue(kind, is_asserted=True)
            fields[f"{kind}_no"] = self.sample_cue(kind, is_asserted=False)
        return fields | {
            "role": rng.choice(read_word_list("roles")),
            "noun": rng.choice(read_word_list("event_nouns")),
            "X": self.sample_speaker(),
        }


def _get_mention_category(entity_type: str | None) -> str:
    if entity_type is None:
        return "noun"
    if entity_type in SCIENTIFIC_TYPES:
        return "term"
    if entity_type.startswith(("person", "organization")):
        return "agent"
    return "place" if entity_type.startswith("location") else "work"

"""English verb inflection."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Verb:
    base: str
    present: str
    past: str
    participle: str
    gerund: str


@cache
def read_vocabulary() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text(encoding="utf-8"))


@cache
def read_word_list(name: str) -> list[str]:
    return [entry.strip() for entry in read_vocabulary()[name].split(",")]


def inflect_verb(phrase: str) -> Verb:
    """`phrase` is a lemma, optionally followed by particles, such as "invest in"."""
    lemma, *particles = phrase.split()
    stem = re.sub(r"(?<=[^aeiou])y$", "i", lemma)
    present = stem + ("es" if re.search(r"([iosxz]|[cs]h)$", stem) else "s")
    regular_past = stem.removesuffix("e") + "ed"
    regular = [regular_past, regular_past, re.sub(r"(?<!e)e$", "", lemma) + "ing"]
    forms = [lemma, present, *read_vocabulary()["irregular_verbs"].get(lemma, regular)]
    return Verb(*(" ".join([form, *particles]) for form in forms))


def get_cue_slots(verb: Verb, finite_form: str, auxiliary: str = "") -> dict[str, str]:
    """Return the fields of a predicate cue for a verb group such as "joined" or "has joined".

    `aux` and `bare` surround "not" (did not join, has not joined, was not). `pre` and `post`
    surround an adverb (never joined, has never joined, was never).
    """
    slots = {"base": verb.base, "participle": verb.participle, "gerund": verb.gerund}
    if auxiliary:
        return slots | {
            "aux": auxiliary,
            "bare": finite_form,
            "pre": auxiliary,
            "post": finite_form,
        }
    if verb.base == "be":
        return slots | {"aux": finite_form, "bare": "", "pre": finite_form, "post": ""}
    support = "does" if finite_form == verb.present else "did"
    return slots | {"aux": support, "bare": verb.base, "pre": "", "post": finite_form}

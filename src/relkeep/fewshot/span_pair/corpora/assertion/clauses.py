"""Real sentences, split at the finite verb between two linked entities."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from relkeep.fewshot.span_pair.corpora.assertion.verbs import Verb, get_cue_slots, inflect_verb
from relkeep.fewshot.span_pair.corpora.conllu import Token
from relkeep.fewshot.span_pair.corpora.sentence import Sentence
from relkeep.fewshot.span_pair.corpora.words import (
    AUXILIARIES,
    CONJUNCTIONS,
    DETERMINERS,
    NON_FACTUAL_WORDS,
    PREPOSITIONS,
)

MAX_PREFIX_WORDS = 6
MAX_COMPLEMENT_WORDS = 8
# The text between a subject and a complement: an optional parenthesis, then the verb group.
PREDICATE = re.compile(
    r"(?P<aside>(?: \([^()]*\))?(?:, [^,()]+,)?) (?:(?P<auxiliary>has|have|had) )?"
    r"(?P<verb>[a-z]+)(?P<complement> [\w \"'-]*)"
)
# Where these are the main verb, the sentence does not simply assert its complement.
NON_FACTUAL_VERBS = re.compile(
    r"\b(?:plan|hope|want|tr[yi]|attempt|fail|refus|den[yi]|expect|intend|propos|alleg|rumou?r|"
    r"consider|seek|sought|agree|claim|believ|schedul|declin|aim|seem|sa(?:y|id)|possibl|due to)"
)


@dataclass(frozen=True)
class Clause:
    """`subject` and `complement` mark the entities e1 and e2, as `parse_markup` reads them."""

    subject: str
    cue_slots: dict[str, str]
    complement: str  # without the final full stop
    pairs: tuple[str, ...] = ("12",)  # tag numbers of the pairs in the scope of the verb
    presupposed_pairs: tuple[str, ...] = ()  # asserted whatever happens to the verb


def collect_verb_forms(trees: list[list[Token]]) -> dict[str, Verb]:
    """Map each inflected form to its verb, for the verbs whose past tense is attested."""
    tokens = [token for tree in trees for token in tree if token.treebank_tag.startswith("VB")]
    attested = {token.form for token in tokens}
    verbs: dict[str, Verb] = {}
    for lemma in sorted({token.lemma for token in tokens if token.lemma.isalpha()}):
        verb = inflect_verb(lemma)
        if verb.past in attested:
            verbs |= dict.fromkeys((verb.present, verb.past, verb.participle), verb)
    return verbs | dict.fromkeys(("is", "are", "was", "were"), inflect_verb("be"))


def find_clauses(sentence: Sentence, verb_forms: dict[str, Verb]) -> Iterator[Clause]:
    """`sentence` must be detokenized."""
    text = sentence.text
    if not text.endswith(".") or NON_FACTUAL_VERBS.search(text):
        return
    for link in sentence.links:
        left, right = sorted((sentence.spans[link.head], sentence.spans[link.tail]))
        match = PREDICATE.fullmatch(text[left[1] : right[0]])
        if not match or match["verb"] not in verb_forms or not _is_subject_prefix(text[: left[0]]):
            continue
        verb = verb_forms[match["verb"]]
        words = match["complement"].split()
        is_finite = (
            match["auxiliary"]
            or match["verb"] != verb.participle
            or (verb.past == verb.participle and words[:1] != ["by"])
        )
        if (
            is_finite
            and len(words) <= MAX_COMPLEMENT_WORDS
            and (CONJUNCTIONS | AUXILIARIES | NON_FACTUAL_WORDS).isdisjoint(words)
        ):
            remainder = text[right[1] :].removesuffix(".")
            yield Clause(
                subject=f"{text[: left[0]]}<e1>{text[slice(*left)]}</e1>{match['aside']}",
                cue_slots=get_cue_slots(verb, match["verb"], match["auxiliary"] or ""),
                complement=f"{match['complement']}<e2>{text[slice(*right)]}</e2>{remainder}",
            )


def _is_subject_prefix(prefix: str) -> bool:
    words = [word for word in prefix.lower().replace('"', "").split() if word not in DETERMINERS]
    return (
        len(words) <= MAX_PREFIX_WORDS
        and PREPOSITIONS.isdisjoint(words[-1:])
        and (CONJUNCTIONS | AUXILIARIES | NON_FACTUAL_WORDS).isdisjoint(words)
    )

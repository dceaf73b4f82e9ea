"""Open-domain relations, named by the short dependency path between two tokens."""

from collections.abc import Iterator
from typing import NamedTuple

from relkeep.fewshot.span_pair.corpora.conllu import Token

NEGATIONS = {"not", "never", "no", "neither", "nor"}
CONDITIONAL_MARKERS = {"if", "unless", "whether"}


class DependencyPath(NamedTuple):
    head: Token
    tail: Token
    relation: str
    predicate: Token | None  # None for a path inside a noun phrase


def find_paths(tokens: list[Token]) -> Iterator[DependencyPath]:
    for token in tokens:
        if token.part_of_speech == "VERB":
            yield from _find_verb_paths(token)
        else:
            yield from _find_copula_paths(token)
            yield from _find_noun_paths(token)


def is_non_factual(predicate: Token) -> bool:
    """Whether `predicate` is negated, modal, conditional or interrogative."""
    for child in predicate.children:
        lemma = child.lemma.lower()
        if (
            (lemma in NEGATIONS and not _is_focus_negation(child))
            or any(token.lemma in NEGATIONS for token in child.get_children("det", "cc:preconj"))
            or (lemma == "long" and any(token.lemma == "no" for token in child.children))
            or child.treebank_tag == "MD"
            or (child.dependency == "mark" and lemma in CONDITIONAL_MARKERS)
            or child.form == "?"
        ):
            return True
    is_bare_conjunct = predicate.dependency == "conj" and predicate.treebank_tag == "VB"
    if predicate.parent and (predicate.dependency == "xcomp" or is_bare_conjunct):
        return is_non_factual(predicate.parent)
    return False


def is_infinitive(predicate: Token) -> bool:
    return any(marker.lemma == "to" for marker in predicate.get_children("mark"))


def _is_focus_negation(negation: Token) -> bool:
    """Whether `negation` begins "not only" or "not just"."""
    siblings = negation.parent.children if negation.parent else []
    return any(
        token.index == negation.index + 1 and token.lemma in {"only", "just"} for token in siblings
    )


def _find_verb_paths(verb: Token) -> Iterator[DependencyPath]:
    subjects = [
        (token, "pass" in label)
        for label, token in verb.enhanced_children
        if label.startswith("nsubj")
    ]
    if not subjects and verb.dependency == "acl" and verb.parent and verb.treebank_tag != "VB":
        subjects = [(verb.parent, verb.treebank_tag == "VBN")]
    particles = [particle.form for particle in verb.get_children("compound:prt")]
    active = " ".join([verb.lemma, *particles]).lower()
    passive = " ".join([verb.form, *particles]).lower()
    objects = [token for label, token in verb.enhanced_children if label in {"obj", "xcomp"}]
    for subject, is_passive in subjects:
        phrase = passive if is_passive else active
        for target in objects:
            yield DependencyPath(subject, target, phrase, verb)
        if not is_passive and objects and objects[0].part_of_speech == "NOUN":
            phrase += f" {objects[0].lemma.lower()}"  # "take part in", "win award for"
        for preposition, target in _get_prepositional_arguments(verb):
            if is_passive and preposition == "by":
                yield DependencyPath(target, subject, active, verb)
            else:
                yield DependencyPath(subject, target, f"{phrase} {preposition}", verb)


def _find_copula_paths(predicate: Token) -> Iterator[DependencyPath]:
    prepositions = [token.form.lower() for token in predicate.get_children("case")]
    for label, subject in predicate.enhanced_children:
        if label.startswith("nsubj"):
            yield DependencyPath(subject, predicate, " ".join(["be", *prepositions]), predicate)
            if not prepositions:
                yield from _find_role_paths(subject, predicate, predicate)


def _find_noun_paths(noun: Token) -> Iterator[DependencyPath]:
    for label, child in noun.enhanced_children:
        if label == "nmod:poss":
            yield DependencyPath(child, noun, "'s", None)
        elif label == "appos":
            yield DependencyPath(noun, child, "apposition", None)
            yield from _find_role_paths(noun, child, None)
            yield from _find_role_paths(child, noun, None)
    for preposition, target in _get_prepositional_arguments(noun):
        yield DependencyPath(noun, target, preposition, noun if noun.get_children("cop") else None)


def _find_role_paths(
    holder: Token, role: Token, predicate: Token | None
) -> Iterator[DependencyPath]:
    """Yield "president of" for "A is president of B" and "A, B's president"."""
    if role.part_of_speech in {"NOUN", "ADJ"}:
        possessors = [("of", token) for token in role.get_children("nmod:poss")]
        for preposition, target in _get_prepositional_arguments(role) + possessors:
            yield DependencyPath(holder, target, f"{role.lemma.lower()} {preposition}", predicate)


def _get_prepositional_arguments(token: Token) -> list[tuple[str, Token]]:
    arguments = []
    for label, child in token.enhanced_children:
        dependency, _, subtype = label.partition(":")
        if dependency in {"obl", "nmod"} and subtype not in {"", "poss", "unmarked", "desc"}:
            arguments.append(("by" if subtype == "agent" else subtype.replace("_", " "), child))
    return arguments

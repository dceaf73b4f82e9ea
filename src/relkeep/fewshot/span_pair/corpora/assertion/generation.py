"""The `assertion` corpus: pairs that a sentence asserts, and pairs that it does not.

Asserted and unasserted rows have the same shapes, so that only the meaning of a cue separates them.
"""

import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from relkeep.fewshot.span_pair.corpora.assertion.clauses import (
    NON_FACTUAL_VERBS,
    Clause,
    collect_verb_forms,
    find_clauses,
)
from relkeep.fewshot.span_pair.corpora.assertion.templates import TemplateSampler
from relkeep.fewshot.span_pair.corpora.conllu import Token
from relkeep.fewshot.span_pair.corpora.markup import parse_markup
from relkeep.fewshot.span_pair.corpora.sentence import Link, Sentence, sort_pair
from relkeep.fewshot.span_pair.corpora.typesetting import detokenize
from relkeep.fewshot.span_pair.corpora.words import FUNCTION_WORDS, NON_FACTUAL_WORDS

ASSERTED = "asserted"
EDITED_CORPORA = ("fewrel", "core", "knowledgenet", "redocred", "semeval")
UNEDITED_CORPORA = (*EDITED_CORPORA, "materials", "gum")
REAL_CLAUSE_COUNT = 17_000
SYNTHETIC_CLAUSE_COUNT = 11_000
TEMPLATE_SENTENCE_COUNT = 9_000
UNEDITED_COUNT_PER_CORPUS = 600
TOKENIZED_FRACTION = 0.25
PLAIN_NEGATIONS = ("{aux} not {bare}", "{aux}n't {bare}", "{pre} never {post}")
# The benchmark measures generalization on these cues and verbs, so no row may contain them.
HELD_OUT_WORDS = re.compile(
    r"\b(?:dismiss|reject|refut|rul\w+ out|scrap|abandon|call\w* off|stop\w* short|hardly|"
    r"by no means|at no point|hoax|myth|mull|weigh(?!t)|contemplat|poised|aspir(?:e|ing)|speculat|"
    r"conceivabl|suppos|wonder|unless|acquir|buy|bought|found(?:s|ed|ing)?\b|marr[yi]|"
    r"writ(?:es?|ing|ten)\b|wrote|treat(?:s|ed|ing)?\b|kill|hir(?:e|ing)|su(?:e[sd]?|ing)\b|invent)",
    re.IGNORECASE,
)


def generate_assertion_corpus(
    corpora: dict[str, list[Sentence]], gum_trees: list[list[Token]], rng: random.Random
) -> list[Sentence]:
    """Links have the relation `ASSERTED`, and their direction has no meaning."""
    sampler = TemplateSampler(corpora["fewnerd"], corpora["semeval"], rng)
    verb_forms = collect_verb_forms(gum_trees)
    real_clauses = [
        clause
        for name in EDITED_CORPORA
        for sentence in corpora[name]
        for clause in find_clauses(
            detokenize(sentence) if sentence.is_tokenized else sentence, verb_forms
        )
        if not HELD_OUT_WORDS.search(sentence.text)
    ]
    clauses = rng.choices(real_clauses, k=REAL_CLAUSE_COUNT)
    clauses += [sampler.sample_clause() for _ in range(SYNTHETIC_CLAUSE_COUNT)]
    rows = [_apply_cues(clause, sampler, rng) for clause in clauses]
    rows += [sampler.sample_sentence() for _ in range(TEMPLATE_SENTENCE_COUNT)]
    sentences = [
        create_sentence(*row, is_tokenized=rng.random() < TOKENIZED_FRACTION) for row in rows
    ]
    for name in UNEDITED_CORPORA:
        unedited = list(_relabel_factual_sentences(corpora[name]))
        sentences += rng.sample(unedited, min(len(unedited), UNEDITED_COUNT_PER_CORPUS))
    return [sentence for sentence in sentences if not HELD_OUT_WORDS.search(sentence.text)]


def create_sentence(
    markup: str, asserted: Iterable[str], unasserted: Iterable[str], is_tokenized: bool
) -> Sentence:
    """A pair is two tag numbers: "12" stands for the entities e1 and e2 of `markup`."""
    markup = " ".join(markup.split()).replace(" ,", ",").replace(",,", ",")
    markup = re.sub(r" a (?=[aeio]|un[^i])(?!one)", " an ", markup)
    markup = re.sub(r'^("?(?:<e\d>)?)([a-z])', lambda match: match[1] + match[2].upper(), markup)
    if is_tokenized:
        markup = re.sub(r"(?<=\S)(n't|'s|[,;:?)]|\.$)(?!\w)", r" \1", markup).replace("(", "( ")
    sentence, indices = parse_markup(markup)
    for first, second in map(tuple, asserted):
        sentence.add_link(*sort_pair(indices[f"e{first}"], indices[f"e{second}"]), ASSERTED)
    for first, second in map(tuple, unasserted):
        sentence.unasserted.append(sort_pair(indices[f"e{first}"], indices[f"e{second}"]))
    return sentence


def _apply_cues(
    clause: Clause, sampler: TemplateSampler, rng: random.Random
) -> tuple[str, list[str], list[str]]:
    """Return markup, asserted pairs and unasserted pairs. At most one cue is non-factual."""
    is_asserted = rng.random() < 0.45  # the unedited sentences make up the difference
    predicate = "{pre} {post}"
    wrapper = "{S}."
    subject = clause.subject
    complement = clause.complement
    if rng.random() < 0.6:
        if rng.random() < 0.85:
            predicate = sampler.sample_cue("predicate", is_asserted)
        elif not is_asserted:
            predicate = rng.choice(PLAIN_NEGATIONS)
        if rng.random() < 0.15:
            wrapper = sampler.sample_cue("wrapper", is_asserted=True)
    else:
        wrapper = sampler.sample_cue("wrapper", is_asserted)
    if wrapper != "{S}." and not clause.presupposed_pairs:
        # Later clauses would make the scope of the wrapper ambiguous.
        complement = re.sub(r"(</e2>[^<]*?)(?:[,;:.] | \(| and | but )[^<]*$", r"\1", complement)
    if not wrapper.startswith("{S}"):
        subject = _lowercase_function_word(subject)
    if subject.endswith("</e1>") and rng.random() < 0.1:
        subject += sampler.sample_cue("parenthetical", is_asserted=True)

    text = f"{subject} {predicate.format_map(clause.cue_slots)}{complement}"
    markup = wrapper.format(S=text, X=sampler.sample_speaker())
    if is_asserted:
        return markup, [*clause.pairs, *clause.presupposed_pairs], []
    return markup, list(clause.presupposed_pairs), list(clause.pairs)


def _lowercase_function_word(markup: str) -> str:
    return re.sub(
        r"^(?:<e1>)?([A-Z][a-z]*)(?=[ <])",
        lambda match: match[0].lower() if match[1].lower() in FUNCTION_WORDS - {"i"} else match[0],
        markup,
    )


def _relabel_factual_sentences(sentences: list[Sentence]) -> Iterator[Sentence]:
    """Keep, as asserted, the links that no non-factual word precedes or interrupts."""
    for sentence in sentences:
        cue_offsets = [
            match.start()
            for match in re.finditer(r"[\w']+", sentence.text)
            if match[0].lower() in NON_FACTUAL_WORDS or NON_FACTUAL_VERBS.match(match[0])
        ]
        limit = min(cue_offsets, default=len(sentence.text))
        pairs = {
            sort_pair(head, tail)
            for head, tail, _ in sentence.links
            if max(sentence.spans[head][1], sentence.spans[tail][1]) <= limit
        }
        if pairs and "?" not in sentence.text:
            yield replace(
                sentence,
                is_exhaustive=False,
                types=[None] * len(sentence.spans),
                links=[Link(*pair, ASSERTED) for pair in sorted(pairs)],
                unlinked=[],
                distractors=[],
                unasserted=[],
            )

"""Heuristic negative pairs for corpora that label only some pairs of a sentence."""

import random
import re
from itertools import combinations

from relkeep.fewshot.span_pair.corpora.sentence import Sentence, is_overlapping, sort_pair
from relkeep.fewshot.span_pair.corpora.words import FUNCTION_WORDS, PRONOUNS
from relkeep.text.spans import Span

MAX_DISTRACTOR_SPANS = 3
MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
CAPITALIZED_WORD = r"(?:(?:[A-Z] ?\. ?)*[A-ZÀ-ÖØ-Þ]\w+)"
CANDIDATE_SPAN = re.compile(
    rf"(?<![\w-])(?<!- )(?:(?:\d\d? )?{MONTH}(?: \d\d?\b(?: ?,(?= \d{{4}}))?)?(?: \d{{4}})?"
    rf"|{CAPITALIZED_WORD}(?:(?: | ?- ?| (?:of|of the|de|van|von|&) ){CAPITALIZED_WORD})*"
    r"|\d+(?: ?[.,] ?\d+)*(?: [mb]illion)?)(?![\w-]| -)"
)
# The text between two coordinated, apposed or adjacent spans.
COORDINATION = re.compile(
    r"""[\s,;/&()"'\u2013-]*"""
    r"(?:(?:and|or|as well as|(?:also |better )?known as|formerly|now|later)\b"
    r"""\s*)*(?:(?:an?|the)\b)?[\s"]*"""
)
ANAPHORS = PRONOUNS | {"company", "the company", "the firm", "the group"}


def add_distractor_pairs(sentence: Sentence) -> None:
    """Mark the unlabelled pairs as distractors, except those that may restate a link."""
    groups = _group_spans(sentence.text, sentence.spans)
    ends = [(link.head, link.tail) for link in sentence.links]
    ends += [(tail, head) for head, tail in ends]
    is_pronoun = [sentence.get_mention(i).lower() in PRONOUNS for i in range(len(groups))]
    for first, second in sentence.get_unlabelled_pairs():
        may_restate_link = any(
            groups[shared] == groups[head]
            and (groups[other] == groups[tail] or is_pronoun[other] or is_pronoun[tail])
            for shared, other in ((first, second), (second, first))
            for head, tail in ends
        )
        if not may_restate_link:
            sentence.distractors.append((first, second))


def add_distractor_spans(sentence: Sentence, rng: random.Random) -> None:
    """Add unmarked names, dates and numbers, each paired with every head and tail."""
    ends = sorted({index for link in sentence.links for index in (link.head, link.tail)})
    if not ends:
        return
    marked_count = len(sentence.spans)
    candidates = _find_candidate_spans(sentence)
    groups = _group_spans(sentence.text, sentence.spans + candidates)
    # A span that precedes an anaphor may be its antecedent.
    anaphor_starts = [
        sentence.spans[end][0] for end in ends if sentence.get_mention(end).lower() in ANAPHORS
    ]
    eligible = [
        span
        for span, group in zip(candidates, groups[marked_count:], strict=True)
        if group not in groups[:marked_count]
        and (span[0] >= max(anaphor_starts, default=0) or sentence.text[span[1] - 1].isdigit())
    ]
    for span in rng.sample(eligible, min(len(eligible), MAX_DISTRACTOR_SPANS)):
        index = sentence.add_span(span)
        sentence.distractors += [sort_pair(end, index) for end in ends]


def _find_candidate_spans(sentence: Sentence) -> list[Span]:
    marked_words = {
        word for span in sentence.spans for word in re.findall(r"\w+", sentence.text[slice(*span)])
    } - FUNCTION_WORDS
    candidates = []
    for match in CANDIDATE_SPAN.finditer(sentence.text):
        start, end = match.span()
        first_word, *other_words = match[0].split(" ")
        if first_word.lower() in FUNCTION_WORDS:
            start += len(first_word) + 1
        elif start == 0 and not other_words:
            continue  # capitalized only because it begins the sentence
        is_repeat = not marked_words.isdisjoint(re.findall(r"\w+", sentence.text[start:end]))
        is_marked = any(is_overlapping((start, end), span) for span in sentence.spans)
        if start < end and not is_repeat and not is_marked:
            candidates.append((start, end))
    return candidates


def _group_spans(text: str, spans: list[Span]) -> list[int]:
    """Return a group id per span. Coordinated, apposed and repeated mentions share one."""
    groups = list(range(len(spans)))
    for first, second in combinations(range(len(spans)), 2):
        left, right = sorted((spans[first], spans[second]))
        is_repeat = text[slice(*left)] == text[slice(*right)]
        if is_repeat or COORDINATION.fullmatch(text[left[1] : right[0]]):
            old, new = groups[second], groups[first]
            groups = [new if group == old else group for group in groups]
    return groups

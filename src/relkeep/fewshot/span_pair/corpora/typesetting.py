"""Detokenization and letter-case augmentation."""

import random
import re
from bisect import bisect_left
from dataclasses import replace

from relkeep.fewshot.span_pair.corpora.sentence import Sentence

DETOKENIZED_FRACTION = 0.6
LOWER_CASE_FRACTION = 0.05
UPPER_CASE_FRACTION = 0.03
REDUNDANT_SPACE = re.compile(
    # before a closing token
    r" (?=(?:[,.;:!?%)\]/”-]|['\u2019](?:s|re|ve|ll|d|m)?|n['\u2019]t)(?: |$))"
    r"|(?:(?<=[(\[$£“])|(?<= [/-])) "  # after an opening token, a slash or a hyphen
    r"|(?<= ['\u2019]) (?=[st] )"  # inside "' s"
    r"|(?<=\d \.) (?=\d)|(?<=\d ,) (?=\d{3}\b)"  # inside a number
    r"|(?<=\d) (?=\u2013 \d)|(?<=\d \u2013) (?=\d)"  # inside a numeric range
)
QUOTATION = re.compile(r'"( )[^"]*?( )"')


def detokenize(sentence: Sentence) -> Sentence:
    """Delete the spaces that typeset text does not have, and shift the spans to match."""
    deleted = {match.start() for match in REDUNDANT_SPACE.finditer(sentence.text)}
    for match in QUOTATION.finditer(sentence.text):
        deleted.update((match.start(1), match.start(2)))
    offsets = sorted(deleted)
    return replace(
        sentence,
        text="".join(character for i, character in enumerate(sentence.text) if i not in deleted),
        spans=[
            (start - bisect_left(offsets, start), end - bisect_left(offsets, end))
            for start, end in sentence.spans
        ],
        is_tokenized=False,
    )


def vary_typesetting(sentence: Sentence, rng: random.Random) -> Sentence:
    if sentence.is_tokenized and rng.random() < DETOKENIZED_FRACTION:
        sentence = detokenize(sentence)
    draw = rng.random()
    if draw >= LOWER_CASE_FRACTION + UPPER_CASE_FRACTION:
        return sentence
    text = sentence.text.lower() if draw < LOWER_CASE_FRACTION else sentence.text.upper()
    return replace(sentence, text=text) if len(text) == len(sentence.text) else sentence

"""Classifies a name as a person's, an organisation's or a place's.

Each attribute is a sparse logistic regression over the name's words and the two tokens on
either side. `name_classifier_fitting.py` fits the weights.
"""

import json
import math
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal

from relkeep.extraction.lexicon import GIVEN_NAMES
from relkeep.text.spans import Span

Attribute = Literal["person", "organization", "place"]

WEIGHTS_PATH = Path(__file__).with_name("name_weights.json")
WORD = re.compile(r"\w+")
TOKEN = re.compile(r"\w+|\S")
SENTENCE_END = re.compile(r"[.!?](?:\s|$)|\n\n")
CONTEXT_CHARACTERS = 32


def get_category_features(text: str, span: Span) -> list[str]:
    start, end = span
    name = text[start:end]
    words = WORD.findall(name.lower()) or [""]
    before = text[max(0, start - CONTEXT_CHARACTERS) : start].lower()
    after = text[end : end + CONTEXT_CHARACTERS].lower().replace("\u2019", "'")
    previous_tokens = TOKEN.findall(SENTENCE_END.split(before)[-1])
    next_tokens = TOKEN.findall(SENTENCE_END.split(after)[0])
    features = ["bias", f"is_given_name={len(words) > 1 and words[0] in GIVEN_NAMES}"]
    features += [f"before={' '.join(previous_tokens[-length:])}" for length in (1, 2)]
    features += [f"after={' '.join(next_tokens[:length])}" for length in (1, 2)]
    features += [f"length={min(len(words), 5)}", f"upper={name.isupper()}"]
    features += [f"ending={words[-1][-length:]}" for length in (2, 3, 4)]
    features += [f"word={word}" for word in words]
    if len(words) > 1:
        features += [f"first={words[0]}", f"last={words[-1]}"]
    return list(dict.fromkeys(features))


def predict_attribute(attribute: Attribute, features: Iterable[str]) -> float:
    """Return the probability that the name with `features` has `attribute`."""
    weights = _load_weights()[attribute]
    logit = sum(weights.get(feature, 0.0) for feature in features)
    return (1 + math.tanh(logit / 2)) / 2


@cache
def _load_weights() -> dict[Attribute, dict[str, float]]:
    weights: dict[Attribute, dict[str, float]] = json.loads(WEIGHTS_PATH.read_bytes())
    return weights

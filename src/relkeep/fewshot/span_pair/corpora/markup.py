"""Sentences whose entities are marked by inline tags."""

import re

from relkeep.fewshot.span_pair.corpora.sentence import Sentence

ENTITY_TAG = re.compile(r"<(e\d)>(.*?)</\1>")


def parse_markup(markup: str) -> tuple[Sentence, dict[str, int]]:
    """Parse `<e1>Ada</e1> met <e2>Bo</e2>`. Also return the span index of each tag name."""
    sentence = Sentence("")
    indices = {}
    position = 0
    for match in ENTITY_TAG.finditer(markup):
        sentence.text += markup[position : match.start()]
        start = len(sentence.text)
        sentence.text += match[2]
        indices[match[1]] = sentence.add_span((start, len(sentence.text)))
        position = match.end()
    sentence.text += markup[position:]
    return sentence, indices

"""Open-domain relations, named by the words between two neighbouring entities."""

import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from relkeep.fewshot.span_pair.corpora.distractors import add_distractor_pairs
from relkeep.fewshot.span_pair.corpora.sentence import Link, Sentence
from relkeep.fewshot.span_pair.corpora.words import DETERMINERS, FUNCTION_WORDS, NON_FACTUAL_WORDS

MAX_PATTERN_WORDS = 5
MIN_SENTENCES_PER_PATTERN = 6
MAX_SENTENCES_PER_PATTERN = 40


def extract_patterns(sources: list[Sentence], rng: random.Random) -> Iterator[Sentence]:
    """`sources` must be tokenized, with all their entities marked."""
    links = [list(_find_pattern_links(source)) for source in sources]
    occurrences = defaultdict(list)
    for index, source_links in enumerate(links):
        for pattern in dict.fromkeys(link.relation for link in source_links):
            occurrences[pattern].append(index)

    selected = defaultdict(set)
    for pattern, indices in occurrences.items():
        if len(indices) >= MIN_SENTENCES_PER_PATTERN:
            for index in rng.sample(indices, min(len(indices), MAX_SENTENCES_PER_PATTERN)):
                selected[index].add(pattern)

    for index, patterns in selected.items():
        source = sources[index]
        sentence = Sentence(source.text, is_tokenized=True)
        for span in source.spans:
            sentence.add_span(span)
        sentence.links = [link for link in links[index] if link.relation in patterns]
        add_distractor_pairs(sentence)
        yield sentence


def _find_pattern_links(sentence: Sentence) -> Iterator[Link]:
    in_text_order = sorted(range(len(sentence.spans)), key=sentence.spans.__getitem__)
    for head, tail in pairwise(in_text_order):
        tokens = sentence.get_text_between(head, tail).lower().split()
        words = [token for token in tokens if token not in {",", '"', "-", "("}]
        if (
            len(words) <= MAX_PATTERN_WORDS
            and all(word.replace("-", "").isalpha() or word == "'s" for word in words)
            and any(len(word) > 2 and word not in FUNCTION_WORDS for word in words)
            and NON_FACTUAL_WORDS.isdisjoint(words)
            and words[0] not in {"and", "or", "but"}  # the head is then seldom the subject
            and not _is_attributive(sentence.text[: sentence.spans[head][0]], tokens[0])
        ):
            yield Link(head, tail, " ".join(word for word in words if word not in DETERMINERS))


def _is_attributive(preceding_text: str, next_token: str) -> bool:
    """Whether an entity seems to modify the next noun, as "1972" does in "a 1972 album by"."""
    previous_word = preceding_text.lower().rstrip().rpartition(" ")[2]
    may_be_noun = (
        next_token.isalpha() and next_token not in FUNCTION_WORDS and not next_token.endswith("ed")
    )
    return previous_word in {"a", "an"} or (previous_word == "the" and may_be_noun)

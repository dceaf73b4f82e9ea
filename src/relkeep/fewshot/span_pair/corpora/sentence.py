"""The annotated sentence that every corpus reader produces."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from relkeep.text.spans import Span

Pair = tuple[int, int]  # indices of two spans, the lower first
TREEBANK_ESCAPES = {"``": '"', "''": '"', "-LRB-": "(", "-RRB-": ")"}


class Link(NamedTuple):
    head: int
    tail: int
    relation: str


@dataclass
class Sentence:
    """A row of `SENTENCES_SCHEMA`. `is_tokenized` means that a space separates all tokens."""

    text: str
    is_tokenized: bool = False
    is_exhaustive: bool = False
    spans: list[Span] = field(default_factory=list)
    types: list[str | None] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    unlinked: list[Pair] = field(default_factory=list)
    distractors: list[Pair] = field(default_factory=list)
    unasserted: list[Pair] = field(default_factory=list)

    def add_span(self, span: Span, entity_type: str | None = None) -> int:
        """Return the index of `span`, appending it if it is new."""
        if span not in self.spans:
            self.spans.append(span)
            self.types.append(entity_type)
        return self.spans.index(span)

    def add_link(self, head: int, tail: int, relation: str) -> None:
        """Ignore a duplicate link, and a link between overlapping spans."""
        link = Link(head, tail, relation)
        if link not in self.links and not is_overlapping(self.spans[head], self.spans[tail]):
            self.links.append(link)

    def get_mention(self, index: int) -> str:
        return self.text[slice(*self.spans[index])]

    def get_text_between(self, first: int, second: int) -> str:
        left, right = sorted((self.spans[first], self.spans[second]))
        return self.text[left[1] : right[0]]

    def get_unlabelled_pairs(self) -> list[Pair]:
        """Return the pairs of disjoint spans that have no link and are in no list of pairs."""
        labelled = {sort_pair(link.head, link.tail) for link in self.links}
        labelled.update(self.unlinked, self.distractors, self.unasserted)
        return [
            (first, second)
            for first, second in combinations(range(len(self.spans)), 2)
            if (first, second) not in labelled
            and not is_overlapping(self.spans[first], self.spans[second])
        ]


class TokenizedText:
    """Tokens joined by single spaces. Tokens that consist of whitespace are left out."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self._offsets = [0]
        words = []
        for token in tokens:
            word = " ".join(TREEBANK_ESCAPES.get(token, token).split())
            if word:
                words.append(word)
            self._offsets.append(self._offsets[-1] + (len(word) + 1 if word else 0))
        self.text = " ".join(words)

    def get_span(self, start: int, end: int) -> Span:
        """Convert token indices, `end` exclusive, to character offsets."""
        return self._offsets[start], self._offsets[end] - 1

    def create_sentence(self, is_exhaustive: bool = False) -> Sentence:
        return Sentence(self.text, is_tokenized=True, is_exhaustive=is_exhaustive)


def sort_pair(first: int, second: int) -> Pair:
    return min(first, second), max(first, second)


def is_overlapping(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def merge_duplicates(sentences: Iterable[Sentence]) -> list[Sentence]:
    """Merge the spans, links and unlinked pairs of sentences with equal text. Links prevail."""
    merged: dict[str, Sentence] = {}
    for sentence in sentences:
        target = merged.setdefault(sentence.text, Sentence(sentence.text, sentence.is_tokenized))
        indices = [target.add_span(span) for span in sentence.spans]
        for head, tail, relation in sentence.links:
            target.add_link(indices[head], indices[tail], relation)
        unlinked = {sort_pair(indices[i], indices[j]) for i, j in sentence.unlinked}
        linked = {sort_pair(link.head, link.tail) for link in target.links}
        target.unlinked = sorted(unlinked.union(target.unlinked) - linked)
    return [sentence for sentence in merged.values() if sentence.links or sentence.unlinked]

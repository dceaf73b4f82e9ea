"""Wet Lab Protocols (Kulkarni et al., 2018) and materials syntheses (Mysore et al., 2019)."""

import re
from collections.abc import Iterator

from relkeep.fewshot.span_pair.corpora.archives import read_archive
from relkeep.fewshot.span_pair.corpora.sentence import Sentence
from relkeep.text.sentences import split_sentences
from relkeep.text.spans import Span

ENTITY_LINE = re.compile(r"^(T\d+)\t(\S+) (\d+) (\d+)\t", re.MULTILINE)
EVENT_LINE = re.compile(r"^(E\d+)\t\S+:(T\d+)(.*)", re.MULTILINE)
EVENT_ARGUMENT = re.compile(r"(\S+?)\d*:([TE]\d+)")
RELATION_LINE = re.compile(r"^R\d+\t(\S+) Arg1:(\w+) Arg2:(\w+)", re.MULTILINE)
IGNORED_RELATIONS = {"Next_Operation", "Misc-Link"}


def read_brat_corpus(corpus: str) -> Iterator[Sentence]:
    files = read_archive(corpus)
    for path, annotations in files.items():
        if path.endswith(".ann"):
            yield from parse_document(files[path.removesuffix(".ann") + ".txt"], annotations)


def parse_document(text: str, annotations: str) -> Iterator[Sentence]:
    """Yield the sentences that have an entity. Links across sentences are dropped."""
    entities = {
        identifier: (_strip_span(text, (int(start), int(end))), entity_type)
        for identifier, entity_type, start, end in ENTITY_LINE.findall(annotations)
    }
    links = _parse_links(annotations)
    for offset, limit in _find_sentences(text, [span for span, _ in entities.values()]):
        sentence = Sentence(text[offset:limit], is_exhaustive=True)
        indices = {
            identifier: sentence.add_span((start - offset, end - offset), entity_type)
            for identifier, ((start, end), entity_type) in entities.items()
            if offset <= start < end <= limit
        }
        for relation, head, tail in links:
            if head in indices and tail in indices and relation not in IGNORED_RELATIONS:
                sentence.add_link(indices[head], indices[tail], relation)
        sentence.unlinked = sentence.get_unlabelled_pairs()
        if indices:
            yield sentence


def _parse_links(annotations: str) -> list[tuple[str, str, str]]:
    """Return (relation, head id, tail id), with each event replaced by its trigger."""
    links = RELATION_LINE.findall(annotations)
    triggers = {}
    for event, trigger, arguments in EVENT_LINE.findall(annotations):
        triggers[event] = trigger
        links += [(role, trigger, value) for role, value in EVENT_ARGUMENT.findall(arguments)]
    return [
        (name, triggers.get(head, head), triggers.get(tail, tail)) for name, head, tail in links
    ]


def _find_sentences(text: str, entities: list[Span]) -> Iterator[Span]:
    """In these corpora a line break always ends a sentence."""
    for line in re.finditer(r".+", text):
        offset = line.start()
        shifted = [(start - offset, end - offset) for start, end in entities]
        inside = [(start, end) for start, end in shifted if start >= 0 and end <= len(line[0])]
        for start, end in split_sentences(line[0], inside):
            yield _strip_span(text, (offset + start, offset + end))


def _strip_span(text: str, span: Span) -> Span:
    content = text[slice(*span)]
    start = span[1] - len(content.lstrip())
    return start, start + len(content.strip())

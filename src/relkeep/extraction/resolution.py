"""Gives each entity mention of a document its referent, by name merging and coreference."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from relkeep.data.record import Document, Record
from relkeep.extraction.anaphors import is_anaphoric_mention
from relkeep.extraction.coreference import AnaphorResolver, Referent, build_referent
from relkeep.extraction.name_table import NameTable
from relkeep.extraction.names import Name
from relkeep.text.sentences import find_sentence, split_sentences
from relkeep.text.spans import Span

log = logging.getLogger("relkeep")

MAX_ANAPHORS_PER_SENTENCE = 8  # bounds the pairs that anaphors add to a sentence


@dataclass(frozen=True)
class ResolutionOptions:
    merge_names: bool = True
    coreference: bool = True


def resolve_entities(
    parts: Iterable[Record | Document], options: ResolutionOptions
) -> Iterator[Record | Document]:
    """Yield `parts` with the resolved anaphors as entities, and without the unresolved ones.

    Each entity's details get a `referent`, whose root is final once the document has ended. `extra`
    gets a `document_index`. The parts of a document must be consecutive.
    """
    resolver = DocumentResolver(options)
    skipped: Counter[str] = Counter()
    document_index = 0
    for part in parts:
        if part.extra["origin"].offset == 0:
            resolver = DocumentResolver(options)
            document_index += 1
        referents = resolver.resolve_part(part)
        skipped.update(part.text[slice(*span)] for span in part.entities if span not in referents)
        details = {span: _build_details(referent) for span, referent in referents.items()}
        extra = {**part.extra, "document_index": document_index}
        if isinstance(part, Document):
            yield replace(part, entities=list(referents), details=details, extra=extra, links=None)
        elif part.head in referents and part.tail in referents:
            yield replace(part, details=details, extra=extra)
    if skipped:
        log.warning(
            "pronouns and descriptions skipped, since they have no clear antecedent: %d, "
            "the first being %r",
            skipped.total(),
            next(iter(skipped)),
        )


class DocumentResolver:
    """Receives the parts of one document in order. Its memory use is bounded."""

    def __init__(self, options: ResolutionOptions) -> None:
        self._options = options
        self._names = NameTable()
        self._anaphor_resolver = AnaphorResolver()

    def resolve_part(self, part: Record | Document) -> dict[Span, Referent]:
        text = part.text
        sentences = split_sentences(text, part.entities)
        name_spans: dict[Span, list[Span]] = defaultdict(list)
        anaphor_spans: dict[Span, list[Span]] = defaultdict(list)
        for span in sorted(part.entities):
            spans_by_sentence = anaphor_spans if is_anaphoric_mention(text, span) else name_spans
            spans_by_sentence[find_sentence(sentences, span)].append(span)

        self._names.evict_names()
        names: dict[Span, dict[Span, Name]] = defaultdict(dict)
        for sentence, spans in name_spans.items():
            sentence_names = self._names.add_sentence(text, spans, part.details)
            names[sentence] = dict(zip(spans, sentence_names, strict=True))
        if self._options.merge_names:
            self._names.link_names()

        referents: dict[Span, Referent] = {}
        for sentence in filter(lambda span: text[slice(*span)].strip(), sentences):
            referents |= {span: Referent(name) for span, name in names[sentence].items()}
            referents |= self._resolve_anaphors(
                part, sentence, names[sentence], anaphor_spans[sentence]
            )
        return referents

    def _resolve_anaphors(
        self,
        part: Record | Document,
        sentence: Span,
        names: dict[Span, Name],
        given_spans: list[Span],
    ) -> dict[Span, Referent]:
        """`given_spans` are the anaphors among the part's entities, whose spans and ids prevail."""
        source_sentence = part.extra["origin"].locate_span(strip_span(part.text, sentence)).text
        for name in names.values():
            name.last_sentence = source_sentence
        referents = {}
        if self._options.coreference:
            resolved = self._anaphor_resolver.resolve_sentence(
                part.text, sentence, source_sentence, names
            )
            referents = dict(islice(resolved.items(), MAX_ANAPHORS_PER_SENTENCE))
        for span in given_spans:
            overlapping = [
                other for other in referents if other[0] < span[1] and span[0] < other[1]
            ]
            referent = None
            for other in overlapping:
                referent = referents.pop(other)
            if (entity_id := part.details.get(span, {}).get("id")) is not None:
                referent = None
                if id_name := self._names.find_by_id(str(entity_id)):
                    referent = build_referent(id_name, id_name.last_sentence, source_sentence)
            if referent:
                referents[span] = referent
        return referents


def strip_span(text: str, span: Span) -> Span:
    """Return `span` without its leading and trailing whitespace."""
    content = text[slice(*span)]
    start = span[1] - len(content.lstrip())
    return start, start + len(content.strip())


def _build_details(referent: Referent) -> dict[str, Any]:
    return {"type": referent.name.entity_type, "referent": referent}

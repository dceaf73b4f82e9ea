"""Named entity recognition for documents that come without entities."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeGuard

import polars as pl

from relkeep.data.record import MAX_MENTION, SPAN_DTYPE, Document, Record
from relkeep.model.token_classifier import TokenClassifier
from relkeep.tables import Table
from relkeep.text.sentences import MAX_SENTENCE_BYTES, count_run_ons, split_sentences
from relkeep.text.spans import Span

log = logging.getLogger("relkeep")

CHUNK_CHARACTERS = 2**15
MAX_SENTENCE_ENTITIES = 60  # a sentence with more is usually a list or a table

ENTITY_SCHEMA = pl.Schema({"text": pl.String(), "span": SPAN_DTYPE, "type": pl.String()})
# Maps a table of distinct sentences (`text`) to a row of ENTITY_SCHEMA per entity.
EntityRecognizer = Callable[[Table], Table]
EntitiesByText = dict[str, list[tuple[Span, str | None]]]


@dataclass
class SentenceIssues:
    """Counts over a whole stream, so that each kind of loss is reported once."""

    run_on_count: int = 0
    dense_count: int = 0
    first_dense_text: str = ""

    def log_warnings(self) -> None:
        if self.run_on_count:
            log.warning(
                "sentences cut into segments, since they have over %d bytes: %d; "
                "entities of different segments are not paired",
                MAX_SENTENCE_BYTES,
                self.run_on_count,
            )
        if self.dense_count:
            log.warning(
                "sentences skipped, since they have over %d entities: %d, the first being %r",
                MAX_SENTENCE_ENTITIES,
                self.dense_count,
                self.first_dense_text[:50],
            )


def add_entities(
    inputs: Iterable[Record | Document], recognizer: EntityRecognizer
) -> Iterator[Record | Document]:
    """Yield `inputs` in order, with entities recognised in each document that `needs_ner`."""
    issues = SentenceIssues()
    chunk: list[Record | Document] = []
    character_count = 0
    for item in inputs:
        chunk.append(item)
        character_count += len(item.text) + 1
        if character_count > CHUNK_CHARACTERS or not _needs_ner(chunk[0]):
            yield from _annotate_chunk(chunk, recognizer, issues)
            chunk = []
            character_count = 0
    yield from _annotate_chunk(chunk, recognizer, issues)
    issues.log_warnings()


@cache
def load_token_classifier(name: str) -> EntityRecognizer:
    """Load a Transformers token-classification model from a hub name or a directory."""
    classifier = TokenClassifier.load(name)

    def recognize_entities(sentences: Table) -> Table:
        rows = [
            (text, (start, end), entity_type)
            for text, (start, end), entity_type in classifier.iter_entities(sentences["text"])
            if end - start <= MAX_MENTION and any(map(str.isalnum, text[start:end]))
        ]
        return pl.DataFrame(rows, ENTITY_SCHEMA, orient="row")

    return recognize_entities


def _annotate_chunk(
    chunk: list[Record | Document], recognizer: EntityRecognizer, issues: SentenceIssues
) -> Iterator[Record | Document]:
    item_sentences = [list(_iter_sentences(i.text)) if _needs_ner(i) else [] for i in chunk]
    distinct_texts = dict.fromkeys(text for sentences in item_sentences for _, text in sentences)
    entities_by_text = _recognize_in_batches(list(distinct_texts), recognizer)
    for item, sentences in zip(chunk, item_sentences, strict=True):
        if isinstance(item, Document):
            issues.run_on_count += count_run_ons(item.text, item.entities)
        if not _needs_ner(item):
            yield item
            continue
        details: dict[Span, dict[str, str]] = {}
        for offset, text in sentences:
            entities = entities_by_text.get(text, [])
            if len(entities) > MAX_SENTENCE_ENTITIES:
                issues.dense_count += 1
                issues.first_dense_text = issues.first_dense_text or text
                continue
            for (start, end), entity_type in entities:
                details[offset + start, offset + end] = {"type": entity_type} if entity_type else {}
        yield replace(item, entities=list(details), details=details, needs_ner=False)


def _recognize_in_batches(texts: list[str], recognizer: EntityRecognizer) -> EntitiesByText:
    """Bound memory use: a single document can exceed CHUNK_CHARACTERS by any amount."""
    if not texts:
        return {}
    table = pl.DataFrame({"text": texts})
    batch_index = pl.col("text").str.len_chars().cum_sum() // (2 * CHUNK_CHARACTERS)
    entities_by_text: EntitiesByText = {}
    for _, batch in table.group_by(batch_index.alias("batch"), maintain_order=True):
        for text, (start, end), entity_type in recognizer(batch[["text"]]).rows():
            entities_by_text.setdefault(text, []).append(((start, end), entity_type))
    return entities_by_text


def _iter_sentences(text: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and stripped text of each sentence."""
    for start, end in split_sentences(text):
        if sentence := text[start:end].lstrip():
            yield end - len(sentence), sentence.rstrip()


def _needs_ner(item: Record | Document) -> TypeGuard[Document]:
    return isinstance(item, Document) and item.needs_ner

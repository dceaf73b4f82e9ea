"""Record (an entity pair) and Document (a text with entities), and their conversion to tables."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from relkeep.errors import InputError
from relkeep.tables import Table
from relkeep.text.files import SURROGATE
from relkeep.text.spans import Span

Details = Mapping[Span, Mapping[str, Any]]  # each entity's optional `type` and `id`
SPAN_DTYPE = pl.Array(pl.Int64, 2)
PAIR_COLUMNS = ["text", "head", "tail"]  # identify a pair, without its label
TYPE_COLUMNS = ["head_type", "tail_type"]
NO_RELATION = "(none)"  # labels a pair that has none of the relations known so far

MAX_TEXT_CHARS = 1_000_000
MAX_MENTION = 500  # characters


@dataclass(slots=True)
class Record:
    """An ordered pair of entities in a text, with an optional relation label."""

    text: str
    head: Span
    tail: Span
    relation: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)  # pass-through keys, such as an id
    details: Details = field(default_factory=dict)
    location: str = field(default="", compare=False)  # file and row, for error messages

    def __post_init__(self) -> None:
        _validate_text_and_spans(self.text, {"head": self.head, "tail": self.tail})
        if self.head == self.tail:
            raise InputError(f"the head and the tail are the same span, {list(self.head)}")
        if self.relation is not None:
            self.relation = clean_label(self.relation) or None

    @property
    def entities(self) -> list[Span]:
        return [self.head, self.tail]

    def to_json(self) -> dict[str, Any]:
        head, tail = (serialize_entity(self, span) for span in self.entities)
        return {**self.extra, "text": self.text, "h": head, "t": tail, "relation": self.relation}


class Link(NamedTuple):
    head: Span
    tail: Span
    relation: str | None


@dataclass(slots=True)
class Document:
    """A text with its entities. It is an annotated text if `links` is a list, even an empty one."""

    text: str
    entities: list[Span]
    extra: Mapping[str, Any] = field(default_factory=dict)
    details: Details = field(default_factory=dict)
    links: list[Link] | None = None
    is_exported: bool = False  # from another tool; `convert` and `predict` take it link by link
    needs_ner: bool = False  # the input listed no entities
    location: str = field(default="", compare=False)
    has_entity_ids: bool = False  # an exported `id` identifies an entity, not just one mention

    def __post_init__(self) -> None:
        self.entities = list(dict.fromkeys(self.entities))
        named_spans = {f"entity {number}": span for number, span in enumerate(self.entities, 1)}
        _validate_text_and_spans(self.text, named_spans)
        if self.links:
            records = self.get_linked_records()  # validates the spans and cleans the labels
            links = [Link(record.head, record.tail, record.relation) for record in records]
            self.links = list(dict.fromkeys(links))

    def make_record(self, head: Span, tail: Span, relation: str | None = None) -> Record:
        return Record(self.text, head, tail, relation, self.extra, self.details, self.location)

    def get_linked_records(self) -> list[Record]:
        return [self.make_record(*link) for link in self.links or []]

    def to_json(self) -> dict[str, Any]:
        fields = {**self.extra, "text": self.text}
        if self.needs_ner:
            return fields
        fields["entities"] = [serialize_entity(self, span) for span in self.entities]
        if self.links is not None:
            indices = {span: index for index, span in enumerate(self.entities)}
            fields["links"] = [
                {"h": indices[head], "t": indices[tail], "relation": relation}
                for head, tail, relation in self.links
            ]
        return fields


def join_tokens(tokens: Sequence[str], spans: Iterable[Span]) -> tuple[str, list[Span]]:
    """Join `tokens` with spaces, and convert the token `spans` to character spans."""
    token_starts = [0, *accumulate(len(token) + 1 for token in tokens)]
    char_spans = []
    for start, end in spans:
        if not 0 <= start < end <= len(tokens):
            raise InputError(
                f"the token span {[start, end]} is empty or out of range for {len(tokens)} tokens"
            )
        char_spans.append((token_starts[start], token_starts[end] - 1))
    return " ".join(tokens), char_spans


def from_tokens(tokens: Sequence[str], head: Span, tail: Span, relation: str | None) -> Record:
    text, (head, tail) = join_tokens(tokens, [head, tail])
    return Record(text, head, tail, relation)


def clean_label(label: str) -> str:
    """Apply Unicode NFC normalization and collapse whitespace."""
    _validate_text_and_spans(label, {})
    return " ".join(unicodedata.normalize("NFC", label).split())


def to_table(records: Iterable[Record]) -> Table:
    rows = [(record.text, record.head, record.tail, record.relation) for record in records]
    texts, heads, tails, relations = zip(*rows, strict=True) if rows else [()] * 4
    return pl.DataFrame(
        [texts, to_span_column(heads), to_span_column(tails), relations],
        schema={"text": pl.String, "head": SPAN_DTYPE, "tail": SPAN_DTYPE, "relation": pl.String},
        orient="col",
    )


def to_span_column(spans: Sequence[Span]) -> pl.Series:
    """Convert via NumPy, since Polars would allocate a Series for each tuple."""
    return pl.Series(np.array(spans, np.int64).reshape(-1, 2), dtype=SPAN_DTYPE)


def to_type_table(records: Sequence[Record]) -> Table:
    entity_types = [
        [record.details.get(span, {}).get("type") for span in record.entities] for record in records
    ]
    return pl.DataFrame(entity_types, dict.fromkeys(TYPE_COLUMNS, pl.String), orient="row")


def serialize_entity(record: Record | Document, span: Span) -> dict[str, Any]:
    return {"name": record.text[slice(*span)], "pos": list(span), **record.details.get(span, {})}


@lru_cache(8)
def _has_surrogate(text: str) -> bool:
    """Cached, since all pairs of a document share its text."""
    return bool(SURROGATE.search(text))


def _validate_text_and_spans(text: str, spans: Mapping[str, Span]) -> None:
    if len(text) > MAX_TEXT_CHARS:
        raise InputError(f"the text has more than {MAX_TEXT_CHARS:,} characters; split it")
    if not text.isascii() and _has_surrogate(text):
        raise InputError("the text contains an unpaired UTF-16 surrogate")
    for role, (start, end) in spans.items():
        if not 0 <= start < end <= len(text) or text[start:end].isspace():
            raise InputError(
                f"the {role} [{start}, {end}] covers no word of the text, "
                f"which has {len(text)} characters"
            )
        if end - start > MAX_MENTION:
            raise InputError(f"the {role} has more than {MAX_MENTION} characters")

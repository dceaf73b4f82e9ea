"""Typed access to the fields that several layouts share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from relkeep.data.formats.containers import Item
from relkeep.data.record import Document, Record, clean_label
from relkeep.errors import InputError
from relkeep.text.spans import Span, parse_offset

Entity = tuple[Span, dict[str, Any]]  # the span, and the `type` and `id` if known
ParsedRecords = Iterator[Record | Document]
WarningCounts = Counter[str]  # occurrences of each warning message in one source

PTB_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}


def get_text(item: Item, key: str = "text") -> str:
    text = item[key]
    if not isinstance(text, str):
        raise InputError(f"{key} must be a string, not {text!r:.40}")
    return text


def get_tokens(item: Item) -> list[str]:
    tokens = item["token"] if isinstance(item.get("token"), list) else item.get("tokens")
    if not isinstance(tokens, list):
        raise InputError("the tokens must be a list of strings, under the key token or tokens")
    return tokens


def get_label(item: Item) -> str | None:
    label = item.get("relation", item.get("label"))
    if isinstance(label, float) and label.is_integer():  # a missing value makes a column float
        label = int(label)
    if isinstance(label, bool) or not isinstance(label, str | int | None):
        raise InputError(f"the relation must be a string, not {label!r:.40}")
    return None if label is None else str(label)


def get_entity_span(spans: Sequence[Span], raw_index: Any) -> Span:
    """Return the span of the entity that a link refers to by its zero-based index."""
    index = parse_offset(raw_index)
    if not 0 <= index < len(spans):
        raise InputError(
            f"a link refers to entity {raw_index}, but there are {len(spans)} entities, "
            "indexed from 0"
        )
    return spans[index]


def parse_inclusive_span(first: Any, last: Any) -> Span:
    """Convert the indices of the first and last token to a span with an exclusive end."""
    return parse_offset(first), parse_offset(last) + 1


def build_details(entity_type: Any = None, entity_id: Any = None) -> dict[str, Any]:
    """Return an entity's `type` and `id`, omitting whichever is missing or empty."""
    details = {
        "type": None if entity_type is None else clean_label(str(entity_type)),
        "id": entity_id,
    }
    return {key: value for key, value in details.items() if value not in (None, "")}

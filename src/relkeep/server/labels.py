"""The records labelled through the server, stored beside the model, which holds no text."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from relkeep.data.candidates import crop_to_sentence
from relkeep.data.read import read_records
from relkeep.data.record import Document, Record
from relkeep.utils.atomic_write import PRIVATE_MODE, write_atomically
from relkeep.utils.hashing import hash_strings

JsonObject = dict[str, Any]


@dataclass(frozen=True)
class LabelFile:
    """The content of `<model>.labels.jsonl`. Edits return a new instance and do not save it."""

    path: Path
    items: tuple[JsonObject, ...]  # records and annotated texts, in the format that `learn` reads

    @classmethod
    def load(cls, model_directory: Path) -> Self:
        path = Path(f"{model_directory.resolve()}.labels.jsonl")
        records = read_records(path, annotated=True) if path.exists() else []
        return cls(path, tuple(record.to_json() for record in records))

    def to_json_lines(self) -> bytes:
        return "".join(json.dumps(item) + "\n" for item in self.items).encode()

    def save(self) -> None:
        """Replace the file atomically. A new file is readable by its owner only."""
        with write_atomically(self.path, new_file_mode=PRIVATE_MODE) as temporary_path:
            temporary_path.write_bytes(self.to_json_lines())

    def add_items(self, items: list[JsonObject]) -> Self:
        """A new label for a pair replaces the old one, as it does in the model."""
        return replace(self, items=(*self.remove_items(items).items, *items))

    def remove_items(self, items: list[JsonObject]) -> Self:
        removed_keys = {_hash_item(item) for item in items}
        remaining = [item for item in self.items if _hash_item(item) not in removed_keys]
        return replace(self, items=tuple(remaining))

    def rename_relation(self, old_name: str, new_name: str) -> Self:
        return replace(self, items=tuple(_replace_relations(self.items, {old_name}, new_name)))

    def remove_relations(self, names: Collection[str]) -> Self:
        return replace(self, items=tuple(_replace_relations(self.items, names, None)))

    def attach_texts(self, examples: list[JsonObject]) -> list[JsonObject]:
        """Add `text`, `head` and `tail` to each of the model's examples that this file has."""
        pairs_by_id = {str(item["id"]): item for item in self.items if "h" in item and "id" in item}
        return [
            example | _get_example_text(pairs_by_id[example["id"]])
            if example["file"] == "records" and example["id"] in pairs_by_id
            else example
            for example in examples
        ]


def serialize_with_ids(records: Iterable[Record | Document]) -> list[JsonObject]:
    """Give each record without an `id` one, by which the model's examples refer to it."""
    items = (record.to_json() for record in records)
    return [{"id": _hash_item(item)} | item for item in items]


def _replace_relations(
    items: Iterable[JsonObject], old_names: Collection[str], new_name: str | None
) -> list[JsonObject]:
    """Relabel the records and links with one of `old_names`; drop them if `new_name` is None."""
    result = []
    for item in items:
        if item.get("relation") in old_names:
            if new_name is None:
                continue
            item = item | {"relation": new_name}
        if "links" in item:
            item = item | {"links": _replace_relations(item["links"], old_names, new_name)}
        result.append(item)
    return result


def _get_example_text(item: JsonObject) -> JsonObject:
    pair = crop_to_sentence(Record(item["text"], tuple(item["h"]["pos"]), tuple(item["t"]["pos"])))
    return {"text": pair.text, "head": item["h"]["name"], "tail": item["t"]["name"]}


def _hash_item(item: JsonObject) -> str:
    """Identify an item by its text and, for a pair, its spans; the label is excluded."""
    spans = [item[role]["pos"] for role in ("h", "t") if role in item]
    return hash_strings(json.dumps([item["text"], *spans]))

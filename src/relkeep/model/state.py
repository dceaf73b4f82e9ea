"""A model's manifest and artifacts, and the operations on them that need no encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from relkeep.data.dataset import ReadOptions, normalize_label, read_labelled_dataset
from relkeep.data.read import Records
from relkeep.data.record import NO_RELATION, clean_label
from relkeep.encoders.tokens import Tokenizer
from relkeep.errors import InputError
from relkeep.fewshot import editing
from relkeep.fewshot.diagnostics import summarize_store
from relkeep.fewshot.example_store import ExampleStore
from relkeep.model import storage
from relkeep.model.storage import Manifest
from relkeep.stage import Artifacts
from relkeep.tables import Table
from relkeep.utils.artifacts import build_writers


@dataclass(frozen=True)
class ModelState:
    """`manifest.files` lists the artifacts unchanged since the last save, loaded or not."""

    manifest: Manifest
    artifacts: Artifacts

    @classmethod
    def load_for_editing(cls, directory: Path, *, with_tokenizer: bool = False) -> Self:
        """Load the example store, if there is one, without importing the method or torch.

        Only `forget` with records needs the tokenizer.
        """
        types: dict[str, Any] = dict.fromkeys(ExampleStore.get_table_names(), Table)
        if with_tokenizer:
            types["tokenizer"] = Tokenizer
        with storage.open_model(directory, types) as manifest:
            return cls(manifest, storage.load_artifacts(directory, manifest, types))

    def save(self, directory: Path, replaceable_revisions: set[str] | None) -> Manifest:
        parent = directory.resolve().parent
        if parent.name == "models" and (parent.parent.parent / "_logs").is_dir():
            raise InputError(
                f"{directory} is a workflow output, which the next run would overwrite; "
                "copy it first"
            )
        writers = build_writers(self.artifacts)
        return storage.write_model(directory, self.manifest, writers, replaceable_revisions)

    def update(self, artifacts: Artifacts, **manifest_fields: Any) -> Self:
        """Return a copy with these values. An artifact counts as changed if it is a new object."""
        changed = {name for name in artifacts if self.artifacts.get(name) is not artifacts[name]}
        files = {name: file for name, file in self.manifest.files.items() if name not in changed}
        manifest = self.manifest.model_copy(update=manifest_fields | {"files": files})
        return type(self)(manifest, self.artifacts | artifacts)

    @property
    def has_example_store(self) -> bool:
        return self.artifacts.keys() >= set(ExampleStore.get_table_names())

    @cached_property
    def example_store(self) -> ExampleStore:
        if not self.has_example_store:
            raise InputError(
                f"a {self.manifest.method} model stores no editable examples, and cannot be "
                "corrected; train a new model on the corrected files"
            )
        return ExampleStore.from_artifacts(self.artifacts)

    def get_example_rows(self) -> Table | None:
        """Return the current labels with their features, or None without an example store."""
        if not self.has_example_store:
            return None
        return self.example_store.join_features(self.example_store.labels)

    def show(self, relations: Sequence[str] = ()) -> dict[str, Any]:
        """`relations` is used only for a model without an example store."""
        manifest = self.manifest
        summary: dict[str, Any] = {
            "method": manifest.method,
            "encoder": manifest.encoder,
            "negative": manifest.negative,
            "relations": [{"relation": name} for name in relations],
            "unlinked_pairs": 0,
            "tasks": [],
            "lookalikes": [],
            "mislabelled": [],
            "estimated_accuracy": None,
            "estimate_measures": None,
            "estimated_from": 0,
        }
        if self.has_example_store:
            summary |= summarize_store(self.example_store, manifest.settings)
        if manifest.negative not in {entry["relation"] for entry in summary["relations"]}:
            summary["negative"] = None  # inactive: all its examples were relabelled
        tasks = {entry["task"]: entry for entry in summary["tasks"]}
        summary["tasks"] = [tasks.get(n, {"task": n}) for n in range(1, manifest.tasks + 1)]
        return summary

    def rename(self, old: str, new: str) -> Self:
        store = self.example_store
        old = self._resolve_relation(old)
        new = clean_label(new)
        if new in ("", NO_RELATION, old):
            raise InputError(f"{old!r} cannot be renamed to {new!r}")
        spellings = {normalize_label(name): name for name in store.relation_names if name != old}
        if (other := spellings.get(normalize_label(new), new)) != new:
            raise InputError(f"is {new!r} the same as {other!r}? Spell it one way")
        negative = self.manifest.negative
        if negative == old:
            negative = None if new in store.relation_names else new
        return self._replace_store(editing.rename_relation(store, old, new), negative)

    def forget(self, sources: tuple[Records, ...], relations: list[str]) -> Self:
        store = self.example_store
        if not sources and not relations:
            raise InputError("forget needs a file of examples or a relation")
        names = dict.fromkeys(map(self._resolve_relation, relations))
        if sources:
            options = ReadOptions(by_sentence=self.manifest.by_sentence)
            dataset = read_labelled_dataset(sources, options)
            store = editing.remove_examples(store, dataset, self.artifacts["tokenizer"])
        for name in names:
            store = editing.remove_relation(store, name)
        return self._replace_store(store, self.manifest.negative)

    def _replace_store(self, store: ExampleStore, negative: str | None) -> Self:
        if negative not in store.relations["relation"].to_list():
            negative = None
        return self.update(store.get_tables(), negative=negative)

    def _resolve_relation(self, raw_label: str) -> str:
        name = clean_label(raw_label)
        known_names = self.example_store.relation_names
        if name not in known_names:
            matches = get_close_matches(name, known_names, 1)
            hint = f"; is {matches[0]!r} meant?" if matches else ""
            raise InputError(f"the model knows no relation {name!r}{hint}")
        return name

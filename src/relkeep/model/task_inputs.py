"""Validates the arguments of `learn`, and converts them to a method's input artifacts."""

from collections.abc import Mapping

import polars as pl

from relkeep.data.dataset import LabelledDataset, check_label, normalize_label
from relkeep.data.record import NO_RELATION, clean_label
from relkeep.data.tasks import find_data_issues, to_description_table
from relkeep.errors import InputError
from relkeep.model.confusion import find_label_typos
from relkeep.model.storage import Manifest
from relkeep.stage import Artifacts, Method
from relkeep.tables import relations_of

COMMON_NEGATIVE_LABELS = {"na", "none", "no relation", "no_relation", "other", "others"}


class TaskInputs:
    def __init__(
        self,
        dataset: LabelledDataset,
        known_relations: list[str],
        manifest: Manifest,
        descriptions: Mapping[str, str],
        negative: str | None,
        symmetric: list[str],
        supports_zero_shot: bool,
    ) -> None:
        self.dataset = dataset
        self.known_relations = known_relations
        self.manifest = manifest
        self.task_relations = relations_of(dataset.records)
        self.descriptions = {clean_label(name): text for name, text in descriptions.items()}
        relations = list(dict.fromkeys(self.task_relations + known_relations))
        self.zero_shot_relations = []
        if supports_zero_shot:
            self.zero_shot_relations = _find_zero_shot_relations(self.descriptions, relations)
        self.all_relations = relations + self.zero_shot_relations
        self.symmetric = [self._resolve_label(name, "symmetric") for name in symmetric]
        self.negative = manifest.negative
        if negative is not None:
            self.negative = self._resolve_label(negative, "negative")
        if manifest.negative in known_relations and manifest.negative != self.negative:
            raise InputError(
                f"this model's negative class is {manifest.negative!r}, not {negative!r}"
            )
        if not self.all_relations:
            hint = f", and {manifest.method} cannot learn from descriptions alone"
            raise InputError(f"no example has a relation{hint if descriptions else ''}")

    def to_artifacts(self, keep_text: bool) -> Artifacts:
        task = self.manifest.tasks + 1
        records = self.dataset.records.with_columns(task=task)
        if keep_text:
            example_text = pl.struct("text", _slice_mention("head"), _slice_mention("tail"))
            records = records.with_columns(quote=example_text)
        return {
            "records": records,
            "examined": self.dataset.negative_pairs.with_columns(task=task),
            "descriptions": to_description_table(self.descriptions, self.all_relations),
            "symmetric": pl.DataFrame({"relation": self.symmetric}, {"relation": pl.String}),
        }

    def get_warnings(self, method: Method) -> list[str]:
        """Raises InputError if the method can use none of the task's pairs."""
        method_name = self.manifest.method
        if not method.has_input("examined") and self.dataset.records.is_empty():
            raise InputError(f"{method_name} needs pairs with a relation, and the task has none")
        warnings = find_data_issues(self.dataset.records)

        optional_inputs = [
            ("descriptions", "descriptions", len(self.descriptions)),
            ("symmetric", "--symmetric", len(self.symmetric)),
            ("examined", "pairs without a relation", len(self.dataset.negative_pairs)),
        ]
        warnings += [
            f"{method_name} ignores {display_name}"
            for input_name, display_name, count in optional_inputs
            if count and not method.has_input(input_name)
        ]

        known_relations = set(self.known_relations)
        new_relations = [name for name in self.task_relations if name not in known_relations]
        undescribed = [name for name in new_relations if name not in self.descriptions]
        if self.descriptions and undescribed and method.has_input("descriptions"):
            warnings.append(f"relations without a description: {', '.join(undescribed)}")
        if self.zero_shot_relations and self.task_relations:
            warnings.append(
                f"relations added by their description alone: {', '.join(self.zero_shot_relations)}"
            )
        new_relations += self.zero_shot_relations
        warnings += [
            f"is {label!r} a typo for {similar_label!r}? If so, `relkeep rename` merges them"
            for label, similar_label in find_label_typos(self.known_relations, new_relations)
        ]
        if self.negative is None:
            warnings += [
                f"if {name!r} means no relation, pass it as --negative"
                for name in self.task_relations
                if name.casefold() in COMMON_NEGATIVE_LABELS
            ]
        return warnings

    def _resolve_label(self, raw_label: str, option_name: str) -> str:
        label = clean_label(raw_label)
        if label not in self.all_relations:
            raise InputError(f"no example has the {option_name} label {label!r}")
        return label


def _find_zero_shot_relations(descriptions: Mapping[str, str], relations: list[str]) -> list[str]:
    """Return the described relations that are not among `relations` under any spelling."""
    spellings = {normalize_label(name): name for name in relations}
    described = [name for name, text in descriptions.items() if text.strip()]
    for name in described:
        if name in ("", NO_RELATION):
            raise InputError(f"descriptions: {name!r} cannot be the name of a relation")
        check_label(name, spellings, "descriptions")
    known = set(relations)
    return [name for name in described if name not in known]


def _slice_mention(role: str) -> pl.Expr:
    start, end = pl.col(role).arr.first(), pl.col(role).arr.last()
    return pl.col("text").str.slice(start, end - start).alias(role)

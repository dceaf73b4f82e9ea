"""The immutable, torch-free state of a few-shot model: its labels and their features."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from relkeep.fewshot import label_log, schemas
from relkeep.stage import Bundle
from relkeep.tables import Array, Table, to_matrix

NEEDS_NO_LABEL = pl.col("zero_shot") | (pl.col("count") > 0)


@dataclass(frozen=True, eq=False)
class ExampleStore(Bundle):
    """Six tables, declared in schemas.py.

    *Legacy statistics* summarise rows whose individual features were never stored: a `count` and
    `mean` per relation, the `scatter` matrix, and the `seen` hashes. LDA pools them with the
    examples.
    """

    relations: Table
    examples: Table
    features: Table
    words: Table
    scatter: Table
    seen: Table

    @classmethod
    def create_empty(cls, vector_shape: schemas.Shape, names: Table) -> Self:
        """`names` gives the sizes of the `name` and `description` embeddings."""
        sizes = (schemas.get_array_shape(names[column])[0] for column in ("name", "description"))
        return cls(
            relations=schemas.build_relation_schema(vector_shape, *sizes).to_frame(),
            examples=schemas.LABEL_LOG_SCHEMA.to_frame(),
            features=schemas.build_feature_schema(vector_shape).to_frame(),
            words=schemas.WORD_KEY_SCHEMA.to_frame(),
            scatter=schemas.build_scatter_schema(vector_shape).to_frame(),
            seen=schemas.LEGACY_KEY_SCHEMA.to_frame(),
        )

    @classmethod
    def from_artifacts(cls, artifacts: Mapping[str, Table]) -> Self:
        return cls(**{name: artifacts[name] for name in cls.get_table_names()})

    @classmethod
    def get_table_names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    def get_tables(self) -> dict[str, Table]:
        return {name: getattr(self, name) for name in self.get_table_names()}

    @cached_property
    def active_relations(self) -> Table:
        """The rows of `relations` that have a current label, or need none."""
        has_label = pl.col("relation").is_in(self.labels["relation"].implode())
        return self.relations.filter(has_label | NEEDS_NO_LABEL)

    @cached_property
    def relation_names(self) -> list[str]:
        return self.active_relations["relation"].to_list()

    @cached_property
    def labels(self) -> Table:
        """The current labels, sorted by relation and key so that task order has no effect."""
        return label_log.resolve_current_labels(self.examples)

    @cached_property
    def label_indices(self) -> Array:
        """The index in `relation_names` of each row of `labels`."""
        index_by_name = {name: index for index, name in enumerate(self.relation_names)}
        return np.array([index_by_name[name] for name in self.labels["relation"]], int)

    @cached_property
    def symmetric(self) -> tuple[str, ...]:
        """The relations that are declared symmetric, or mostly labelled in both directions."""
        declared = self.active_relations.filter("symmetric")["relation"]
        inferred = label_log.find_symmetric_relations(self.labels, self.features)
        return tuple(sorted({*declared, *inferred}))

    def join_features(self, entries: Table) -> Table:
        return entries.join(self.features, "key", maintain_order="left")

    def replace_tables(self, **tables: Table) -> Self:
        """Return a copy with these tables, without the rows that the label log no longer needs."""
        store = replace(self, **tables)
        examples = store.examples.unique(
            ["key", "relation", "batch"], keep="last", maintain_order=True
        )
        examples = examples.filter(pl.col("relation").is_not_null().any().over("batch"))
        features = store.features.join(examples, "key", "semi", maintain_order="left")
        negative_keys = label_log.get_negative_pairs(examples)["key"].implode()
        words = store.words.join(examples, "key", "semi", maintain_order="left")
        words = words.filter((pl.col("group") == "") | pl.col("key").is_in(negative_keys))
        is_logged = pl.col("relation").is_in(examples.drop_nulls("key")["relation"].implode())
        # An unchanged table keeps its identity, so that saving does not write it again.
        return replace(
            store,
            relations=store.relations.filter(is_logged | NEEDS_NO_LABEL).sort("relation"),
            examples=examples,
            features=store.features if len(features) == len(store.features) else features,
            words=store.words if len(words) == len(store.words) else words,
        )


def to_slot_major(table: Table, column: str) -> Array:
    """Return a column of [slot, hidden size] arrays as float32 [slot, row, hidden size]."""
    return np.ascontiguousarray(to_matrix(table, column).swapaxes(0, 1))

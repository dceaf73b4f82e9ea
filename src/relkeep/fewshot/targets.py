"""What the example store says of each pair and relation: binary labels and entity types."""

from functools import cached_property

import numpy as np
import polars as pl

from relkeep.data.record import TYPE_COLUMNS
from relkeep.encoders.tokens import to_tokenized_pairs
from relkeep.fewshot import label_log
from relkeep.fewshot.example_store import ExampleStore
from relkeep.fewshot.schemas import LABEL_COLUMNS
from relkeep.tables import Array, Table


class Targets:
    def __init__(self, store: ExampleStore) -> None:
        self.store = store
        types = pl.concat(store.examples[column] for column in TYPE_COLUMNS).drop_nulls().unique()
        self._type_ids = {entity_type: index for index, entity_type in enumerate(types, 1)}
        self._type_scores = {column: self._compute_type_scores(column) for column in TYPE_COLUMNS}

    @cached_property
    def table(self) -> Table:
        """Every known binary label: `key`, `feature_index`, relation `column` and `is_positive`.

        `is_rejection` marks a negative that comes only from a file with (none) labels.
        """
        store = self.store
        features = store.features.with_row_index("feature_index")
        positives = store.labels[LABEL_COLUMNS]
        reversed_positives = (
            positives.filter(pl.col("relation").is_in(store.symmetric))
            .join(features["key", "reverse"], "key")
            .select(key="reverse", relation="relation")
        )
        annotated_relations = label_log.get_annotated_relations(
            store.examples, store.labels, store.active_relations
        )
        reviewed_batches = store.examples.filter(pl.col("key").is_null())["batch"].implode()
        negatives = (
            label_log.get_negative_pairs(store.examples)["key", "batch"]
            .join(annotated_relations, "batch")
            .select(
                *LABEL_COLUMNS,
                is_positive=False,
                is_rejection=pl.col("batch").is_in(reviewed_batches),
            )
            .sort("is_rejection")
        )
        labelled = pl.concat([positives, reversed_positives])
        targets = pl.concat(
            [labelled.with_columns(is_positive=True, is_rejection=False), negatives]
        )
        columns = store.active_relations[["relation"]].with_row_index("column")
        return (
            targets.unique(LABEL_COLUMNS, keep="first")
            .join(columns, "relation")
            .join(features["key", "feature_index"], "key")
            .sort("column", "feature_index")
        )

    def lookup_labels(self, rows: Table) -> Array:
        """Return [row, relation]: 1 for a known positive, -1 for a known negative, and else 0."""
        keys = pl.Series(
            [label_log.hash_pair(pair) for pair in to_tokenized_pairs(rows)], dtype=pl.String
        )
        known = keys.to_frame("key").with_row_index("row").join(self.table, "key")
        labels = np.zeros((len(rows), len(self.store.relation_names)), np.int8)
        labels[known["row"], known["column"]] = np.where(known["is_positive"], 1, -1)
        return labels

    def score_types(self, rows: Table) -> list[Array]:
        """Return [row, relation] for the head and for the tail, as in `_compute_type_scores`."""
        return [
            self._type_scores[column][self._get_type_ids(rows[column])] for column in TYPE_COLUMNS
        ]

    def _get_type_ids(self, types: pl.Series) -> Array:
        """Return 0 for a null type, and for one that no example has."""
        return np.array([self._type_ids.get(entity_type, 0) for entity_type in types], int)

    def _compute_type_scores(self, type_column: str) -> Array:
        """Return [type id, relation]: 1 if an example of the relation has the type in this role.

        Otherwise the score is -log(1 + the relation's typed examples per distinct type), and 0 for
        an unknown type.
        """
        store = self.store
        counts = np.zeros((len(self._type_ids) + 1, len(store.relation_names)), np.float32)
        type_ids = self._get_type_ids(store.labels[type_column])
        np.add.at(counts, (type_ids, store.label_indices), type_ids > 0)
        scores = np.where(counts, 1, -np.log1p(counts.sum(0) / (counts > 0).sum(0).clip(1)))
        scores[0] = 0
        return scores.astype(np.float32)

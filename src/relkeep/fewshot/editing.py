"""Renames and removes the relations and examples of an example store, without the encoder."""

import logging

import numpy as np
import polars as pl

from relkeep.data.dataset import LabelledDataset
from relkeep.data.record import NO_RELATION
from relkeep.encoders.tokens import Tokenizer
from relkeep.errors import InputError
from relkeep.fewshot import label_log
from relkeep.fewshot.example_store import ExampleStore, to_slot_major
from relkeep.fewshot.schemas import DESCRIPTION_COLUMNS, LABEL_COLUMNS
from relkeep.fewshot.statistics import merge_class_means
from relkeep.fewshot.update import encode_dataset, is_in_legacy_statistics
from relkeep.tables import Array, to_matrix

log = logging.getLogger("relkeep")


def rename_relation(store: ExampleStore, old: str, new: str) -> ExampleStore:
    """Rename `old`, or merge it into `new` if that exists.

    The `name` embedding is zero until `ExampleEditing.embed_relation_names` has run.
    """
    rows = pl.concat(store.relations.filter(relation=name) for name in (new, old))
    described_first = rows.sort(pl.col("text") == "", maintain_order=True)
    merged = rows.head(1).with_columns(
        *described_first[DESCRIPTION_COLUMNS].head(1),
        name=pl.Series(np.zeros_like(to_matrix(rows.head(1), "name"))),
        relation=pl.lit(new),
        symmetric=rows["symmetric"].any(),
    )
    scatter = store.scatter
    if len(rows) == 2 and rows["count"].sum():  # merge the legacy statistics too
        counts = rows["count"].to_numpy()
        means = to_slot_major(rows, "mean")
        mean, correction = merge_class_means(counts[:1], means[:, :1], counts[1:], means[:, 1:])
        merged = merged.with_columns(count=pl.Series([counts.sum()]), mean=_from_slot_major(mean))
        matrices = to_slot_major(scatter, "row") + correction.mT @ correction
        scatter = pl.DataFrame({"row": _from_slot_major(matrices)})
    other_relations = store.relations.filter(~pl.col("relation").is_in([old, new]))
    return store.replace_tables(
        relations=pl.concat([other_relations, merged]),
        examples=store.examples.with_columns(pl.col("relation").replace({old: new})),
        scatter=scatter,
    )


def remove_relation(store: ExampleStore, name: str) -> ExampleStore:
    if store.relations.filter(relation=name)["count"].sum():
        log.warning(
            "%r was learnt before model format 3, so its within-class scatter cannot be removed, "
            "and still shapes the other relations' scores slightly",
            name,
        )
    is_other = pl.col("relation").ne_missing(name)
    updated = store.replace_tables(
        relations=store.relations.filter(is_other), examples=store.examples.filter(is_other)
    )
    _warn_of_side_effects(store, updated)
    return updated


def remove_examples(
    store: ExampleStore, dataset: LabelledDataset, tokenizer: Tokenizer
) -> ExampleStore:
    """Remove each file that was learnt as a whole batch, and any other row from every batch."""
    rows = label_log.add_pair_keys(encode_dataset(*dataset, tokenizer))
    if legacy_row_count := is_in_legacy_statistics(store, rows).sum():
        raise InputError(
            f"{legacy_row_count} of these rows were learnt before model format 3, which stored "
            "only class statistics; forget their relation with --relation, and learn it again"
        )
    rows = rows.with_columns(pl.col("relation").replace({NO_RELATION: None}))
    individual_rows = rows.join(store.examples, "batch", "anti")
    examples = store.examples.join(rows, "batch", "anti", maintain_order="left").join(
        individual_rows, LABEL_COLUMNS, "anti", nulls_equal=True, maintain_order="left"
    )
    if len(examples) == len(store.examples):
        raise InputError("the model has none of these rows under these labels")
    updated = store.replace_tables(examples=examples)

    unknown = individual_rows.drop_nulls("relation").join(store.examples, LABEL_COLUMNS, "anti")
    if len(unknown):
        log.warning("rows that the model does not have under these labels: %d", len(unknown))
    if remaining_count := len(updated.labels.join(rows, LABEL_COLUMNS, "semi")):
        log.warning(
            "rows that remain, since they were also learnt from another file: %d; "
            "run forget again to remove them",
            remaining_count,
        )
    _warn_of_side_effects(store, updated)
    return updated


def _warn_of_side_effects(old: ExampleStore, new: ExampleStore) -> None:
    if restored_count := len(new.labels.join(old.labels, LABEL_COLUMNS, "anti")):
        log.warning("pairs whose previous label is restored: %d", restored_count)
    removed = old.join_features(old.labels.join(new.labels, LABEL_COLUMNS, "anti"))
    if adapted_count := removed["adapted"].sum():
        log.warning(
            "removed rows that also adapted the encoder, whose weights do not change: %d",
            adapted_count,
        )


def _from_slot_major(array: Array) -> pl.Series:
    return pl.Series(array.swapaxes(0, 1))

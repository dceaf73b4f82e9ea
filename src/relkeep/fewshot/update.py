"""The stages that tokenize pairs and add a task to the example store."""

import logging

import numpy as np
import polars as pl

from relkeep.data.record import NO_RELATION, PAIR_COLUMNS
from relkeep.data.schemas import CANDIDATE_SCHEMA, LABELLED_SCHEMA, cast_to_schema
from relkeep.encoders.tokens import ROW_COLUMNS, Tokenizer, encode
from relkeep.fewshot import label_log
from relkeep.fewshot.example_store import ExampleStore
from relkeep.fewshot.schemas import (
    DESCRIPTION_COLUMNS,
    LABEL_COLUMNS,
    LABEL_LOG_SCHEMA,
    TASK_PAIR_SCHEMA,
    get_array_shape,
)
from relkeep.fewshot.verifier import add_signed_log_distances
from relkeep.stage import stage
from relkeep.tables import Table
from relkeep.utils.hashing import hash_strings

log = logging.getLogger("relkeep")

STORE_OUTPUTS = ", ".join(ExampleStore.get_table_names())
StoreTables = tuple[Table, Table, Table, Table, Table, Table]


@stage("encode", writes="rows")
def encode_pairs(records: Table, tokenizer: Tokenizer) -> Table:
    """Tokenize pairs for scoring, with the other columns of CANDIDATE_SCHEMA.

    A pair is explicit unless its `is_candidate` is true.
    """
    pairs = cast_to_schema(records, CANDIDATE_SCHEMA)
    return _tokenize(pairs.with_columns(pl.col("is_candidate").fill_null(False)), tokenizer)


@stage("encode", writes="rows")
def encode_dataset(records: Table, examined: Table | None, tokenizer: Tokenizer) -> Table:
    """Tokenize a task's positive and negative pairs, with the other columns of TASK_PAIR_SCHEMA."""
    tables = [records] if examined is None else [records, examined]
    return _tokenize(pl.concat(cast_to_schema(t, TASK_PAIR_SCHEMA) for t in tables), tokenizer)


@stage("update", writes=STORE_OUTPUTS)
def initialize_store(rows: Table, names: Table, marks: Table | None) -> StoreTables:
    store = ExampleStore.create_empty(get_array_shape(rows["vector"]), names)
    return _add_examples(store, rows, names, marks)


@stage("update", writes=STORE_OUTPUTS)
def update_store(
    store: ExampleStore, rows: Table, names: Table, marks: Table | None
) -> StoreTables:
    return _add_examples(store, rows.with_columns(adapted=False), names, marks)


@stage("classify", writes="known_pairs")
def find_known_pairs(records: Table, tokenizer: Tokenizer, store: ExampleStore) -> Table:
    """Select the `records` that the store has under their `relation`, or at all if that is null."""
    rows = label_log.add_pair_keys(_tokenize(cast_to_schema(records, LABELLED_SCHEMA), tokenizer))
    has_pair = rows["key"].is_in(store.features["key"].implode())
    current_labels = store.labels[LABEL_COLUMNS].to_struct().implode()
    has_label = rows[LABEL_COLUMNS].to_struct().is_in(current_labels)
    is_unlabelled = rows["relation"].is_null()
    return records.filter(
        (is_unlabelled & has_pair) | has_label | is_in_legacy_statistics(store, rows)
    )


def is_in_legacy_statistics(store: ExampleStore, rows: Table) -> pl.Series:
    """Return whether the legacy statistics include each tokenized row under its `relation`."""
    legacy_relations = set(store.relations.filter(pl.col("count") > 0)["relation"])
    legacy_keys = set(store.seen["key"])
    is_included = [
        row[-1] in legacy_relations and hash_strings(str(row)) in legacy_keys
        for row in rows[*ROW_COLUMNS, "relation"].rows()
    ]
    return pl.Series(is_included, dtype=pl.Boolean)


def _tokenize(pairs: Table, tokenizer: Tokenizer) -> Table:
    return encode(pairs, tokenizer)[ROW_COLUMNS].hstack(pairs.drop(PAIR_COLUMNS))


def _add_examples(
    store: ExampleStore, rows: Table, names: Table, word_examples: Table | None
) -> StoreTables:
    rows = add_signed_log_distances(label_log.add_pair_keys(rows))
    is_legacy = is_in_legacy_statistics(store, rows)
    rows = rows.filter(~is_legacy)
    new_pairs = rows.unique("key", keep="first").join(store.features, "key", "anti")
    new_features = new_pairs[store.features.columns].cast(store.features.schema)
    entries = _build_log_entries(rows, store)
    words = store.words
    if word_examples is not None:
        new_words = word_examples.join(words, ["key", "group"], "anti", maintain_order="left")
        words = pl.concat([words, new_words], how="diagonal")
    updated = store.replace_tables(
        relations=_merge_relations(store.relations, names),
        examples=pl.concat([store.examples, entries]),
        features=pl.concat([store.features, new_features]).sort("key"),
        words=words.sort("group", "key", maintain_order=True),
    )
    duplicate_count = len(store.labels.join(entries, LABEL_COLUMNS, "semi")) + int(is_legacy.sum())
    if duplicate_count:
        log.warning("rows learnt before, which are not counted again: %d", duplicate_count)
    _warn_of_replaced_labels(store, updated, rows)
    return (
        updated.relations,
        updated.examples,
        updated.features,
        updated.words,
        updated.scatter,
        updated.seen,
    )


def _build_log_entries(rows: Table, store: ExampleStore) -> Table:
    """Convert a task's rows to label log entries.

    A batch with a NO_RELATION label counts as annotated for every known relation, so each of its
    pairs is also logged as a negative.
    """
    next_task = (store.examples.select(pl.max("task")).item() or 0) + 1
    entries = cast_to_schema(rows, LABEL_LOG_SCHEMA).with_columns(
        pl.col("task").fill_null(next_task),
        pl.col("batch").fill_null(hash_strings(*sorted(rows["key"]))),
    )
    reviewed = entries.filter((pl.col("relation") == NO_RELATION).any().over("batch"))
    known_relations = pl.DataFrame({"relation": store.relation_names}, {"relation": pl.String})
    reviewed_batches = reviewed["batch", "task"].unique(maintain_order=True)
    tables = [
        entries.filter(pl.col("relation").ne_missing(NO_RELATION)),
        reviewed.drop("relation", "quote"),
        reviewed_batches.join(known_relations, how="cross"),
    ]
    return pl.concat(cast_to_schema(table, LABEL_LOG_SCHEMA) for table in tables)


def _merge_relations(relations: Table, names: Table) -> Table:
    """Add a task's relations. A new description replaces the old; `symmetric` is never unset."""
    zero_means = np.zeros((len(names), *get_array_shape(relations["mean"])), np.float32)
    added = names.with_columns(count=pl.lit(0, pl.Int64), mean=pl.Series(zero_means))
    merged = pl.concat([relations, added[relations.columns]]).with_columns(
        pl.col("symmetric").any().over("relation")
    )
    described = names.filter(pl.col("text") != "")["relation", *DESCRIPTION_COLUMNS]
    return merged.unique("relation", keep="first").update(described, on="relation")


def _warn_of_replaced_labels(old: ExampleStore, new: ExampleStore, rows: Table) -> None:
    replaced = old.labels.join(new.labels, LABEL_COLUMNS, "anti", maintain_order="left")
    if len(replaced):
        key, old_label = replaced[LABEL_COLUMNS].row(0)
        new_labels = new.labels.filter(key=key)["relation"].to_list() or [NO_RELATION]
        log.warning(
            "labels replaced: %d, the first being %r by %r", len(replaced), old_label, new_labels[0]
        )
    labelled_pairs = rows.drop_nulls("relation")[ROW_COLUMNS]
    legacy_relations = old.relations.filter(pl.col("count") > 0)[["relation"]]
    combinations = labelled_pairs.join(legacy_relations, how="cross")
    if legacy_row_count := is_in_legacy_statistics(old, combinations).sum():
        log.warning(
            "pairs that also keep a label learnt before model format 3: %d; "
            "forget that relation, and learn it again",
            legacy_row_count,
        )

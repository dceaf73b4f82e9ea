"""The append-only log of labels, and the current labels derived from it.

Each entry belongs to a `batch` (one source file), and is one of:

- `key` and `relation`: the pair holds the relation.
- `key` only, a negative pair: it holds none of the batch's relations, except those logged for it.
- `relation` only: the batch was also annotated for this relation.

No entry is overwritten, so removing a batch restores the labels that it had replaced.
"""

import polars as pl

from relkeep.encoders.tokens import TokenizedPair, to_tokenized_pairs
from relkeep.fewshot.schemas import LABEL_COLUMNS
from relkeep.tables import Table
from relkeep.utils.hashing import hash_strings

# A relation is symmetric if at least this fraction of its pairs is also labelled in reverse.
MIN_SYMMETRIC_FRACTION = 0.5


def hash_pair(pair: TokenizedPair) -> str:
    return hash_strings(str(list(pair)))


def add_pair_keys(rows: Table) -> Table:
    """Add each tokenized pair's hash as `key`, and that of its reverse as `reverse`."""
    keys = [
        (hash_pair(pair), hash_pair(TokenizedPair(pair.tokens, pair.tail, pair.head)))
        for pair in to_tokenized_pairs(rows)
    ]
    return rows.hstack(pl.DataFrame(keys, {"key": pl.String, "reverse": pl.String}, orient="row"))


def resolve_current_labels(entries: Table) -> Table:
    """Return the distinct labels that no later task has superseded.

    A task supersedes a label by labelling the same pair, or by logging the pair as a negative in a
    batch that was annotated for the label's relation.
    """
    labels = entries.drop_nulls(LABEL_COLUMNS)
    latest = labels.filter(pl.col("task") == pl.col("task").max().over("key"))
    batch_relations = entries.drop_nulls("relation").select("batch", "relation").unique()
    negatives = get_negative_pairs(entries).select("key", "batch", negative_task="task")
    superseded = (
        latest.select(*LABEL_COLUMNS, "task")
        .join(negatives, "key")
        .filter(pl.col("negative_task") > pl.col("task"))
        .join(batch_relations, ["batch", "relation"], "semi")
    )
    return (
        latest.join(superseded, LABEL_COLUMNS, "anti")
        .sort("relation", "key", "batch")
        .unique(LABEL_COLUMNS, keep="first", maintain_order=True)
    )


def get_negative_pairs(entries: Table) -> Table:
    return entries.filter(pl.col("relation").is_null())


def get_annotated_relations(entries: Table, labels: Table, relations: Table) -> Table:
    """Return each `batch` that has negative pairs, with each `relation` that they apply to."""
    current = entries.join(labels, LABEL_COLUMNS, "semi")
    declared = entries.filter(pl.col("key").is_null()).join(relations, "relation", "semi")
    batch_relations = pl.concat([current, declared]).select("batch", "relation").unique()
    return batch_relations.join(get_negative_pairs(entries), "batch", "semi")


def find_symmetric_relations(labels: Table, features: Table) -> list[str]:
    reversed_labels = labels.select("relation", reverse="key", has_reverse=True)
    fractions = (
        labels.join(features["key", "reverse"], "key")
        .join(reversed_labels, ["relation", "reverse"], "left")
        .group_by("relation")
        .agg(fraction=pl.col("has_reverse").count() / pl.len())
    )
    return fractions.filter(pl.col("fraction") >= MIN_SYMMETRIC_FRACTION)["relation"].to_list()

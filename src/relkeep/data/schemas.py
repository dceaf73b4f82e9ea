"""The schemas of the tables of entity pairs."""

import polars as pl

from relkeep.data.record import SPAN_DTYPE
from relkeep.tables import Table

_CONTENT_COLUMNS = {
    "text": pl.String(),
    "head": SPAN_DTYPE,
    "tail": SPAN_DTYPE,
    "head_type": pl.String(),
    "tail_type": pl.String(),
}

# How a pair relates to the other rows of its table. A *candidate* is one of all the ordered pairs
# of a sentence's entities; an *explicit* pair is one whose head and tail the user specified.
PAIR_CONTEXT_SCHEMA = pl.Schema(
    {
        "pair_id": pl.Int64(),
        "reverse_id": pl.Int64(),  # the pair with head and tail swapped; null if not in the table
        "sentence_id": pl.Int64(),  # shared by the candidates of a sentence; null if explicit
        "is_candidate": pl.Boolean(),
        "entity_count": pl.Int32(),  # entities in the candidate's sentence; null if explicit
        "place": pl.String(),  # the location in the source, for messages
    }
)

# The pairs that a model scores, one row per ordered pair.
CANDIDATE_SCHEMA = pl.Schema(_CONTENT_COLUMNS | dict(PAIR_CONTEXT_SCHEMA))

# Both tables of a `LabelledDataset`. A link of an annotated text has `is_candidate` set, and the
# `pair_id` of the candidate that it labels, or null if there is none (it crosses sentences).
LABELLED_SCHEMA = pl.Schema(
    dict(CANDIDATE_SCHEMA)
    | {
        "relation": pl.String(),
        "file": pl.String(),
        "id": pl.String(),
        "batch": pl.String(),  # a hash of the file's labelled content
    }
)

# The links of annotated test texts, each with the `pair_id` of its candidate.
GOLD_LINK_SCHEMA = pl.Schema({"pair_id": pl.Int64(), "relation": pl.String()})


def cast_to_schema(table: Table, schema: pl.Schema) -> Table:
    """Return exactly the columns of `schema`, null where `table` lacks one."""
    padded = pl.concat([schema.to_frame(), table], how="diagonal_relaxed")
    return padded.select(schema.names()).cast(schema)

"""The schemas of the example store's tables. Saved models hold these column names.

A pair's features have the `vector_shape` [slot, hidden size]; cloze has one slot per mask token.
"""

import polars as pl

from relkeep.data.schemas import LABELLED_SCHEMA

Shape = tuple[int, ...]

EXAMPLE_TEXT_DTYPE = pl.Struct(dict.fromkeys(["text", "head", "tail"], pl.String))

# `examples`: the label log, described in label_log.py.
LABEL_LOG_SCHEMA = pl.Schema(
    {
        "key": pl.String(),  # the hash of the tokenized pair
        "relation": pl.String(),
        "batch": pl.String(),  # the hash of the source file's labelled content
        "task": pl.Int32(),
        "head_type": pl.String(),
        "tail_type": pl.String(),
        "file": pl.String(),
        "place": pl.String(),  # the location in `file`
        "id": pl.String(),
        "quote": EXAMPLE_TEXT_DTYPE,  # null unless learnt with `keep_text`
    }
)
LABEL_COLUMNS = ["key", "relation"]
# The columns of `relations` that a new description replaces.
DESCRIPTION_COLUMNS = ["text", "description", "zero_shot", "assertion"]

# The training pairs of one task, before tokenization.
TASK_PAIR_SCHEMA = pl.Schema(
    dict(LABELLED_SCHEMA) | {name: LABEL_LOG_SCHEMA[name] for name in ("task", "quote")}
)

# `words`: training examples for entity recognition. The store reads only these columns, and the
# method's recognizer appends its own.
WORD_KEY_SCHEMA = pl.Schema(
    {
        "key": pl.String(),  # the row is dropped when this pair is forgotten
        "group": pl.String(),  # the annotation scheme; "" for the entities of an explicit pair
    }
)
# The columns of `EntityTagger`, which are followed by the encoder's `vector` and `prior`.
TAGGED_WORD_SCHEMA = pl.Schema(
    dict(WORD_KEY_SCHEMA)
    | {
        "marks": pl.Array(pl.Boolean, 3),  # starts an entity, ends one, is inside one
        "type": pl.String(),
        "weight": pl.Float32(),
    }
)

# `seen`: the hash of each labelled pair that is part of the legacy statistics.
LEGACY_KEY_SCHEMA = pl.Schema({"key": pl.String()})


def build_relation_schema(vector_shape: Shape, name_size: int, description_size: int) -> pl.Schema:
    """`relations`: one row per relation."""
    return pl.Schema(
        {
            "relation": pl.String(),
            "name": pl.Array(pl.Float32, name_size),  # the embedding of `relation`
            "description": pl.Array(pl.Float32, description_size),  # the embedding of `text`
            "text": pl.String(),  # the description, or ""
            "zero_shot": pl.Boolean(),  # whether the description keeps it active without examples
            "assertion": pl.Float32(),  # the description's assertion logit, as in `features`
            "symmetric": pl.Boolean(),
            "count": pl.Int64(),  # rows in the legacy statistics
            "mean": pl.Array(pl.Float32, vector_shape),  # the mean of those rows
        }
    )


def build_feature_schema(vector_shape: Shape) -> pl.Schema:
    """`features`: one row per distinct pair of the label log."""
    return pl.Schema(
        {
            "key": pl.String(),
            "reverse": pl.String(),  # the key of the pair with head and tail swapped
            "adapted": pl.Boolean(),  # whether the encoder was fine-tuned on the pair
            "link": pl.Float32(),  # the logit that it has any relation; may be null
            "assertion": pl.Float32(),  # the logit that the sentence asserts it; null for cloze
            "gap": pl.Float32(),  # the signed log token distance between head and tail
            "vector": pl.Array(pl.Float16, vector_shape),
        }
    )


def build_scatter_schema(vector_shape: Shape) -> pl.Schema:
    """`scatter`: the rows of each slot's legacy within-class scatter matrix, or no rows."""
    return pl.Schema({"row": pl.Array(pl.Float32, vector_shape)})


def get_array_shape(column: pl.Series) -> Shape:
    assert isinstance(column.dtype, pl.Array)
    return column.dtype.shape

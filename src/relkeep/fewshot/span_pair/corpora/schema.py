"""The columns of the two pretraining tables."""

import polars as pl

PAIRS = pl.List(pl.List(pl.Int32))

# Links and pairs hold indices into `spans`. Pairs are unordered, and an unlisted pair is unknown.
SENTENCES_SCHEMA = pl.Schema(
    {
        "corpus": pl.String(),
        "text": pl.String(),
        "spans": PAIRS,  # character offsets, the end exclusive
        "types": pl.List(pl.String),  # one per span, or null where the corpus has none
        "is_exhaustive": pl.Boolean(),  # every entity of the corpus's types is marked
        "links": pl.List(pl.Struct({"head": pl.Int32, "tail": pl.Int32, "relation": pl.String})),
        "unlinked": PAIRS,  # hold no relation of the corpus
        "distractors": PAIRS,  # very probably hold none of the relations in this row's `links`
        "unasserted": PAIRS,  # their relation is denied, doubted, asked about or only planned
    }
)

RELATIONS_SCHEMA = pl.Schema(
    {
        "corpus": pl.String(),
        "relation": pl.String(),
        "is_symmetric": pl.Boolean(),
        "names": pl.List(pl.String),  # the usual name first
        "descriptions": pl.List(pl.String),
    }
)

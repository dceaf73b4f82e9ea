"""Converts a task's entities to word examples, tagged as start, end or inside of an entity.

Non-entity words are subsampled and all words are shuffled, so the model stores no sentence.
"""

import numpy as np
import polars as pl

from relkeep.data.record import PAIR_COLUMNS
from relkeep.data.schemas import LABELLED_SCHEMA, cast_to_schema
from relkeep.fewshot.schemas import TAGGED_WORD_SCHEMA
from relkeep.tables import Array, Table, to_matrix
from relkeep.text.spans import Span
from relkeep.utils.hashing import hash_strings

SAMPLED_WORD_COUNT = 6  # easy non-entity words per sentence
ENTITY_LOGIT_THRESHOLD = -2.0  # a non-entity word with a higher prior logit is a hard negative
START, END, INSIDE = range(3)  # the columns of `marks` and `prior`


def group_entities_by_sentence(pairs: Table) -> Table:
    """Return `text`, `group`, `key` and `entities` for each annotated sentence and explicit pair.

    `key` is the pair whose removal also removes the row's examples. Only an annotated sentence is
    exhaustive, and only for its `group`: the files with the same entity types or, if untyped, the
    same relations. Explicit pairs have the group "".
    """
    pairs = cast_to_schema(pairs, LABELLED_SCHEMA).with_columns(pairs["key"])
    head, tail = (pl.struct(span=role, type=f"{role}_type") for role in ("head", "tail"))
    types = pl.col("head_type").drop_nulls().unique().sort().str.join("\n")
    relations = pl.col("relation").drop_nulls().unique().sort().str.join("\n")
    group = pl.when(types != "").then(types).otherwise(relations).over("batch")
    candidates = pairs.with_columns(group=group).filter(pl.col("relation").is_null())
    sentences = candidates.group_by("text", "group", maintain_order=True).agg(
        pl.min("key"), entities=head.unique()
    )
    explicit_pairs = (
        pairs.drop_nulls("relation")
        .join(candidates, PAIR_COLUMNS, "anti", maintain_order="left")
        .unique("key", keep="first", maintain_order=True)
        .select("text", group=pl.lit(""), key="key", entities=pl.concat_list([head, tail]))
    )
    return pl.concat([sentences, explicit_pairs])


def select_word_examples(sentences: Table, words: Table) -> Table:
    """Sample from `words` for each row of `group_entities_by_sentence`.

    Returns TAGGED_WORD_SCHEMA, with each word's `vector` and `prior`.
    """
    indices_by_text = dict(words.with_row_index().group_by("text").agg("index").rows())
    word_spans = words["span"].to_numpy()
    has_high_prior = to_matrix(words, "prior")[:, INSIDE] > ENTITY_LOGIT_THRESHOLD
    examples = []
    selected_indices = []
    for text, group, key, entities in sentences.rows():
        indices = np.array(indices_by_text[text])
        rng = np.random.default_rng(int(hash_strings(text), 16))
        types_by_span = {tuple(entity["span"]): entity["type"] for entity in entities}
        tags, types = _tag_words(word_spans[indices], types_by_span)
        weights = _sample_weights(tags[:, INSIDE], has_high_prior[indices], bool(group), rng)
        for position in rng.permutation(np.flatnonzero(weights)):
            selected_indices.append(indices[position])
            examples.append(
                (key, group, tags[position].tolist(), types[position], weights[position])
            )
    features = words["vector", "prior"][np.array(selected_indices, int)]
    return pl.DataFrame(examples, TAGGED_WORD_SCHEMA, orient="row").hstack(features)


def _tag_words(word_spans: Array, types_by_span: dict[Span, str | None]) -> tuple[Array, Array]:
    tags = np.zeros((len(word_spans), 3), bool)
    types = np.full(len(word_spans), None)
    for (start, end), entity_type in sorted(types_by_span.items()):
        covered = np.flatnonzero((word_spans[:, 0] < end) & (word_spans[:, 1] > start))
        if len(covered):
            tags[covered[0], START] = tags[covered[-1], END] = tags[covered, INSIDE] = True
            types[covered] = entity_type
    return tags, types


def _sample_weights(
    is_inside: Array, has_high_prior: Array, is_exhaustive: bool, rng: np.random.Generator
) -> Array:
    """Weight entity words and their neighbours by 1, and subsample the other words.

    An exhaustively annotated sentence also keeps its hard negatives, and weights the sample by its
    inverse sampling rate.
    """
    is_near_entity = np.convolve(is_inside, [1, 1, 1])[1:-1] > 0
    weights = (is_near_entity | (has_high_prior & is_exhaustive)).astype(float)
    easy_negatives = np.flatnonzero(~is_near_entity & ~has_high_prior)
    sampled = rng.permutation(easy_negatives)[:SAMPLED_WORD_COUNT]
    weights[sampled] = len(easy_negatives) / max(len(sampled), 1) if is_exhaustive else 1
    return weights

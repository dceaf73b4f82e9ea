"""Converts a task's entities to span examples for entity recognition.

A model keeps the vectors of the entities and of a few other spans, and no text.
"""

import numpy as np
import polars as pl

from relkeep.data.record import NO_RELATION
from relkeep.encoders.tokens import Tokenizer, encode
from relkeep.fewshot.label_log import add_pair_keys
from relkeep.fewshot.ner_examples import group_entities_by_sentence
from relkeep.fewshot.schemas import WORD_KEY_SCHEMA
from relkeep.fewshot.span_pair.encoder import SpanPairEncoder
from relkeep.fewshot.span_pair.span_features import compute_span_features
from relkeep.stage import stage
from relkeep.tables import Table, to_matrix

# The columns of `words`, which are followed by the span's `vector` and `prior`.
SPAN_EXAMPLE_SCHEMA = pl.Schema(
    dict(WORD_KEY_SCHEMA) | {"is_entity": pl.Boolean(), "type": pl.String()}
)
NEGATIVES_PER_SENTENCE = 12  # of an annotated text
NEGATIVES_PER_PAIR = 5


@stage("embed", writes="marks")
def select_span_examples(
    encoder: SpanPairEncoder, tokenizer: Tokenizer, records: Table, examined: Table | None
) -> Table:
    """Negatives are the other spans with the highest priors. Beside an explicit pair, whose
    sentence may hold unmarked entities, only spans that overlap its entities are negatives.

    A pair labelled (none) gives no example, so that a rejection cannot add entities.
    """
    pairs = records if examined is None else pl.concat([records, examined], how="diagonal")
    pairs = pairs.filter(pl.col("relation").ne_missing(NO_RELATION))
    keys = add_pair_keys(encode(pairs, tokenizer))["key"]
    sentences = group_entities_by_sentence(pairs.with_columns(keys))
    types = [
        {tuple(entity["span"]): entity["type"] for entity in entities}
        for entities in sentences["entities"].to_list()
    ]
    spans = compute_span_features(encoder, tokenizer, sentences["text"], list(map(sorted, types)))
    edges = spans["span"].to_numpy()
    priors = to_matrix(spans, "prior").max(1)
    bounds = np.searchsorted(spans["text_index"], range(len(sentences) + 1))
    examples, selected = [], []
    for index, (group, key) in enumerate(sentences["group", "key"].rows()):
        candidates = np.arange(bounds[index], bounds[index + 1])
        candidates = candidates[np.argsort(-priors[candidates], stable=True)]
        is_entity = np.array(
            [tuple(span) in types[index] for span in edges[candidates].tolist()], bool
        )
        positives, negatives = candidates[is_entity], candidates[~is_entity]
        if not group:
            starts, ends = edges[negatives].T[..., None]
            negatives = negatives[
                ((starts < edges[positives, 1]) & (edges[positives, 0] < ends)).any(1)
            ]
        negatives = negatives[: NEGATIVES_PER_SENTENCE if group else NEGATIVES_PER_PAIR]
        examples += [(key, group, True, types[index][tuple(edges[row])]) for row in positives]
        examples += [(key, group, False, None)] * len(negatives)
        selected += [*positives, *negatives]
    features = spans["vector", "prior"][np.array(selected, int)]
    return pl.DataFrame(examples, SPAN_EXAMPLE_SCHEMA, orient="row").hstack(features)

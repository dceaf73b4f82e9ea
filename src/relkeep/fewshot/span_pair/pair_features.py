"""The stages that encode entity pairs and relation descriptions."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import torch

from relkeep.data.record import Record, to_table
from relkeep.encoders.batching import batch_by_length
from relkeep.encoders.tokens import TokenizedPair, Tokenizer, encode, to_tokenized_pairs
from relkeep.fewshot.relation_names import build_name_table, embed_labels
from relkeep.fewshot.span_pair.encoder import SpanPairEncoder
from relkeep.fewshot.span_pair.sentence_cache import Tokens, get_sentence_states
from relkeep.fewshot.span_pair.words import build_description_pair
from relkeep.stage import stage
from relkeep.tables import Table, to_matrix
from relkeep.text.spans import Span
from relkeep.utils.progress import track_progress

SLOT_COUNT = 4
MAX_PAIRS_PER_SEQUENCE = 256  # bounds the attention bias of a sentence with many entities


@torch.no_grad()
def compute_pair_features(encoder: SpanPairEncoder, pairs: Sequence[TokenizedPair]) -> Table:
    """Return each pair's `vector`, and its `link` and `assertion` logits.

    Equal pairs, and the two orders of a pair, are encoded once.
    """
    indices: dict[Tokens, dict[tuple[Span, Span], int]] = {}
    output_rows = []
    unique_count = 0
    for tokens, head, tail in pairs:
        sentence_pairs = indices.setdefault(tuple(tokens), {})
        index = sentence_pairs.setdefault((min(head, tail), max(head, tail)), unique_count)
        unique_count += index == unique_count
        output_rows.append(2 * index + (head > tail))
    sequences = []
    for sentence, sentence_pairs in indices.items():
        rows = np.array(
            [(index, *first, *second) for (first, second), index in sentence_pairs.items()]
        )
        starts = range(0, len(rows), MAX_PAIRS_PER_SEQUENCE)
        sequences += [(sentence, rows[start : start + MAX_PAIRS_PER_SEQUENCE]) for start in starts]

    hidden_size = encoder.transformer.config.hidden_size
    vectors = np.empty((unique_count, 2, SLOT_COUNT, hidden_size), np.float16)
    logits = np.empty((unique_count, 2, 2), np.float32)
    batches = batch_by_length([len(sentence) + len(rows) for sentence, rows in sequences])
    for batch in track_progress(batches, "encoding"):
        sentences, pair_rows = zip(*(sequences[index] for index in batch), strict=True)
        rows = np.concatenate(pair_rows)
        sentence_indices = np.repeat(range(len(batch)), [len(part) for part in pair_rows])
        features = encoder.encode_pairs(
            get_sentence_states(encoder, sentences),
            np.column_stack([sentence_indices, rows[:, 1:]]),
        )
        vectors[rows[:, 0]] = features.vectors.half().unflatten(0, (-1, 2)).cpu().numpy()
        logits[rows[:, 0]] = torch.stack(features[1:], 1).unflatten(0, (-1, 2)).cpu().numpy()
    link, assertion = logits.reshape(-1, 2)[output_rows].T
    vector = pl.Series(vectors.reshape(-1, SLOT_COUNT, hidden_size)[output_rows])
    return pl.DataFrame({"vector": vector, "link": link, "assertion": assertion})


@stage("embed", writes="rows")
def embed(encoder: SpanPairEncoder, rows: Table) -> Table:
    return rows.hstack(compute_pair_features(encoder, to_tokenized_pairs(rows)))


@stage("embed", writes="rows, names")
def embed_task(
    encoder: SpanPairEncoder,
    tokenizer: Tokenizer,
    rows: Table,
    descriptions: Table,
    symmetric: Table | None,
) -> tuple[Table, Table]:
    """Embed a task's rows, and the names and descriptions of the relations that it mentions."""
    names = build_name_table(encoder.transformer, tokenizer, rows, descriptions, symmetric)
    embedded_rows = embed(encoder, rows).with_columns(adapted=False)
    return embedded_rows, _embed_descriptions(encoder, tokenizer, names)


@stage("embed", writes="relations")
def embed_relation_names(encoder: SpanPairEncoder, tokenizer: Tokenizer, relations: Table) -> Table:
    """Embed the name and description of each relation that has been renamed."""
    renamed = relations.filter(~np.asarray(to_matrix(relations, "name").any(1)))
    if renamed.is_empty():
        return relations
    names = embed_labels(encoder.transformer, tokenizer, renamed["relation"].to_list())
    embedded = _embed_descriptions(encoder, tokenizer, renamed.with_columns(name=names))
    return relations.update(embedded, on="relation")


def _embed_descriptions(encoder: SpanPairEncoder, tokenizer: Tokenizer, names: Table) -> Table:
    """Set DESCRIPTION_COLUMNS. A relation without a description gets a zero vector."""
    is_described = (names["text"] != "").to_numpy()
    records = [
        Record(*build_description_pair(relation, text))
        for relation, text in names.filter(is_described)["relation", "text"].rows()
    ]
    features = compute_pair_features(
        encoder, to_tokenized_pairs(encode(to_table(records), tokenizer))
    )
    vector_size = SLOT_COUNT * encoder.transformer.config.hidden_size
    vectors = np.zeros((len(names), vector_size), np.float32)
    vectors[is_described] = to_matrix(features, "vector").reshape(-1, vector_size)
    assertion_logits = np.zeros(len(names), np.float32)
    assertion_logits[is_described] = features["assertion"]
    return names.with_columns(
        description=pl.Series(vectors), zero_shot=is_described, assertion=assertion_logits
    )

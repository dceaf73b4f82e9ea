"""Active learning: greedy diversity selection among confident facts and uncertain pairs.

Uncertainty sampling alone never offers the worst errors, which are confident ones.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from relkeep.data.candidates import crop_to_sentence, get_reverse_indices
from relkeep.data.frames import flatten_record
from relkeep.data.record import NO_RELATION, PAIR_COLUMNS, Document, Record
from relkeep.errors import InputError
from relkeep.extraction.decoding import is_preferred_direction
from relkeep.model.prediction import Chunk, iter_chunks
from relkeep.model.predictor import Predictor
from relkeep.tables import Array, Table, to_matrix

SUGGESTION_COLUMNS = ["id", "text", "head", "tail", "relation", "suggested", "score"]
SUGGESTION_COLUMNS += ["head_start", "tail_start", "head_end", "tail_end", "head_type", "tail_type"]
POOL_SIZE_FACTOR = 10  # the diversity selection chooses `count` of this many times `count` pairs
EPSILON = 1e-9


def suggest_pairs(
    inputs: Iterable[Record | Document], predictor: Predictor, count: int, ner_model: str | None
) -> list[dict[str, Any]]:
    """Return up to `count` rows with SUGGESTION_COLUMNS, reading `inputs` in constant memory.

    `relation` and `suggested` both hold the predicted relation; the user edits `relation`.
    """
    if count < 1:
        raise InputError(f"count must be at least 1, got {count}")
    pool_size = POOL_SIZE_FACTOR * count
    pool = pl.DataFrame()
    for chunk in iter_chunks(inputs, predictor, ner_model):
        pool = pl.concat([pool, _select_candidates(chunk, predictor, pool_size)], how="diagonal")
        pool = _select_top_pairs(
            pool.unique(PAIR_COLUMNS, keep="first", maintain_order=True), pool_size
        )
    if pool.is_empty():
        return []
    pool = pool.with_row_index("pool_index")
    facts = _select_diverse_rows(pool.filter("is_fact"), "score", count // 2)
    others = pool.join(facts, "pool_index", "anti", maintain_order="left")
    selected = pl.concat([facts, _select_diverse_rows(others, "entropy", count - len(facts))])
    return [
        _build_suggestion(*row) for row in selected["record", "predicted_relation", "score"].rows()
    ]


def compute_entropy(probabilities: Array) -> Array:
    """Entropy in nats of each row, with the remaining probability mass as a null class."""
    distributions = np.column_stack([probabilities, 1 - probabilities.sum(1)]).clip(EPSILON, 1)
    return np.asarray(-(distributions * np.log(distributions)).sum(1))


def select_diverse_indices(vectors: Array, priorities: Array, count: int) -> list[int]:
    """Select greedily by `priority * (1 - maximum cosine similarity to the selected rows)`."""
    unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(EPSILON)
    max_similarities = np.zeros(len(vectors))
    selected: list[int] = []
    for _ in range(min(count, len(vectors))):
        gains = priorities * (1 - max_similarities)
        gains[selected] = -np.inf
        selected.append(int(gains.argmax()))
        max_similarities = np.maximum(max_similarities, unit_vectors @ unit_vectors[selected[-1]])
    return selected


def _select_diverse_rows(pool: Table, priority_column: str, count: int) -> Table:
    if pool.is_empty():
        return pool
    vectors, priorities = to_matrix(pool, "vector"), pool[priority_column].to_numpy()
    return pool[np.array(select_diverse_indices(vectors, priorities, count), int)]


def _select_top_pairs(pairs: Table, count: int) -> Table:
    """Select the `count` pairs of highest entropy, and the `count` facts of highest score."""
    is_uncertain = pl.col("entropy").rank("ordinal", descending=True) <= count
    fact_rank = pl.col("score").rank("ordinal", descending=True).over("is_fact")
    return pairs.filter(is_uncertain | (pl.col("is_fact") & (fact_rank <= count)))


def _select_candidates(chunk: Chunk, predictor: Predictor, max_count: int) -> Table:
    """The best unlabelled pairs by `_select_top_pairs`, each in its higher-scoring direction."""
    prediction = predictor.predict_proba(chunk.encoded)
    scores = prediction.probabilities.max(1)
    predicted_relations = [label or NO_RELATION for label in prediction.predicted_labels]
    pairs = chunk.encoded.pairs.with_row_index().with_columns(
        predicted_relation=pl.Series(predicted_relations),
        score=scores,
        is_fact=np.asarray(prediction.accepted.any(1)),
        entropy=compute_entropy(prediction.probabilities),
    )

    reverse_indices = get_reverse_indices(pairs)
    is_best_direction = is_preferred_direction(scores[:, None], pairs)[:, 0]
    is_labelled = np.isin(pairs["index"], predictor.find_known_pairs(pairs)["index"])
    pairs = pairs.filter(is_best_direction & ~is_labelled & ~is_labelled[reverse_indices])
    pairs = _select_top_pairs(pairs, max_count)
    if pairs.is_empty():
        return pl.DataFrame(schema=pairs.schema)

    indices = pairs["index"].to_numpy()
    if represent := predictor.method.represent:
        vectors = to_matrix(predictor.run_stage(represent, chunk.encoded.rows[indices]), "vector")
    else:
        vectors = prediction.probabilities[indices]
    records = pl.Series([chunk.records[index] for index in indices], dtype=pl.Object)
    return pairs.with_columns(vector=vectors, record=records)


def _build_suggestion(record: Record, predicted_relation: str, score: float) -> dict[str, Any]:
    row = flatten_record(crop_to_sentence(record).to_json())
    row.update(relation=predicted_relation, suggested=predicted_relation, score=round(score, 3))
    return {column: row.get(column) for column in SUGGESTION_COLUMNS}

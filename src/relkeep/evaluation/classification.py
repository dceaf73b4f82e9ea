"""Classification metrics over a table of gold (`relation`) and `predicted` labels."""

import numpy as np
import polars as pl

from relkeep.scores import Scores
from relkeep.tables import Array, Table

IS_CORRECT = pl.col("predicted").eq_missing(pl.col("relation"))


def predict_labels(
    scores: Scores, gold_labels: list[str], candidate_mask: Array | None = None
) -> Table:
    """Return each row's gold `relation` and its `predicted` label, the argmax of the logits.

    A tie or NaN is resolved against the gold label. `candidate_mask` [row, relation] restricts
    the competing classes; by default all relations compete.
    """
    relation_indices = {name: index for index, name in enumerate(scores.relations)}
    gold_indices = np.array([relation_indices.get(label, -1) for label in gold_labels])
    is_gold = gold_indices[:, None] == np.arange(len(relation_indices))
    is_competing = ~is_gold if candidate_mask is None else candidate_mask & ~is_gold
    competing_logits = np.where(is_competing, scores.logits, -np.inf)
    gold_logits = np.where(is_gold, scores.logits, -np.inf).max(1)
    is_correct = gold_logits > competing_logits.max(1)

    predicted_labels: list[str | None] = []
    for row, competing_index in enumerate(competing_logits.argmax(1)):
        if is_correct[row]:
            predicted_labels.append(gold_labels[row])
        elif is_competing[row, competing_index]:
            predicted_labels.append(scores.relations[competing_index])
        else:
            predicted_labels.append(None)
    schema = {"relation": pl.String, "predicted": pl.String}
    return pl.DataFrame([gold_labels, predicted_labels], schema, orient="col")


def compute_relation_metrics(predictions: Table, is_correct: pl.Expr = IS_CORRECT) -> Table:
    """Compute precision, recall and F1 for each relation that occurs as a gold label."""
    predicted_counts = predictions.group_by(relation="predicted").agg(predicted_count=pl.len())
    gold_counts = (
        predictions.drop_nulls("relation")
        .group_by("relation")
        .agg(rows=pl.len(), true_positives=is_correct.sum())
    )
    support = pl.col("rows")
    true_positives = pl.col("true_positives")
    predicted_count = pl.col("predicted_count").fill_null(0)
    return (
        gold_counts.join(predicted_counts, on="relation", how="left")
        .select(
            "relation",
            "rows",
            precision=(true_positives / predicted_count).fill_nan(0),
            recall=true_positives / support,
            f1=2 * true_positives / (support + predicted_count),
        )
        .sort("relation")
    )


def compute_macro_f1(predictions: Table) -> float | None:
    return _compute_mean(compute_relation_metrics(predictions)["f1"])


def compute_positive_macro_f1(predictions: Table, negative: str | None) -> float | None:
    """Compute macro-F1 without the `negative` class: the official score of SemEval-2010 Task 8.

    The two directions of a SemEval relation form one class, but a true positive must have the
    correct direction.
    """
    undirected_labels = pl.col("relation", "predicted").str.replace(r"\(e[12],e[12]\)$", "")
    relation_metrics = compute_relation_metrics(
        predictions.with_columns(undirected_labels, is_correct=IS_CORRECT), pl.col("is_correct")
    )
    return _compute_mean(relation_metrics.filter(pl.col("relation").ne_missing(negative))["f1"])


def _compute_mean(values: pl.Series) -> float | None:
    return float(values.to_numpy().mean()) if len(values) else None

"""Link metrics: relations predicted for candidate pairs, compared with the gold annotation."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from relkeep.extraction.decoding import RelationProbabilities, resolve_directions
from relkeep.tables import Table

MIN_CURVE_SCORE = 0.01  # the lowest threshold of the precision-recall curve


def match_links_to_gold(
    predictions: RelationProbabilities, pairs: Table, gold_links: Table, symmetric: Collection[str]
) -> Table:
    """Outer-join predicted and gold links: `relation`, `score`, `is_predicted` and `is_gold`.

    `predictions` has a row for each of `pairs`, to which `gold_links` refer by `pair_id`.
    Rejected links that score at least `MIN_CURVE_SCORE` are included, for the precision-recall
    curve. Any other missed gold link has a null score.
    """
    is_positive_class = np.array([name != predictions.negative for name in predictions.relations])
    low_threshold_predictions = replace(
        predictions, accepted=(predictions.probabilities >= MIN_CURVE_SCORE) & is_positive_class
    )
    is_predicted = resolve_directions(predictions, pairs, symmetric).accepted
    is_on_curve = resolve_directions(low_threshold_predictions, pairs, symmetric).accepted
    row_indices, relation_indices = np.nonzero(is_predicted | is_on_curve)
    scored_links = pl.DataFrame(
        {
            "pair_id": pairs["pair_id"].gather(row_indices),
            "relation": pl.Series(predictions.relations).gather(relation_indices),
            "score": predictions.probabilities[row_indices, relation_indices],
            "is_predicted": is_predicted[row_indices, relation_indices],
        }
    )

    gold_links = gold_links.filter(pl.col("relation").ne_missing(predictions.negative))
    reverse_links = (
        gold_links.filter(pl.col("relation").is_in(list(symmetric)))
        .join(pairs["pair_id", "reverse_id"], "pair_id")
        .select(pair_id="reverse_id", relation="relation")
        .join(gold_links, gold_links.columns, "anti")
    )
    gold_links = pl.concat([gold_links, reverse_links]).with_columns(is_gold=True)
    return (
        scored_links.join(gold_links, ["pair_id", "relation"], "full", coalesce=True)
        .select("relation", "score", pl.col("is_predicted", "is_gold").fill_null(False))
        .sort(pl.all())
    )


def compute_link_metrics(links: Table) -> dict[str, float]:
    """Compute micro-averaged precision, recall and F1 from the result of `match_links_to_gold`."""
    predicted_count = float(links["is_predicted"].sum())
    gold_count = float(links["is_gold"].sum())
    true_positives = len(links.filter("is_predicted", "is_gold"))
    return {
        "precision": true_positives / max(predicted_count, 1),
        "recall": true_positives / max(gold_count, 1),
        "f1": 2 * true_positives / max(predicted_count + gold_count, 1),
    }


def compute_precision_recall_curve(links: Table) -> Table:
    """Compute precision and recall at each `threshold` from 0.01 to 0.99, in steps of 0.01."""
    thresholds = pl.DataFrame({"threshold": np.arange(1, 100) / 100})
    is_gold = pl.col("is_gold")
    return (
        thresholds.join_where(links, pl.col("score") >= pl.col("threshold"))
        .group_by("threshold")
        .agg(precision=is_gold.mean(), recall=is_gold.sum() / links["is_gold"].sum())
        .sort("threshold")
    )

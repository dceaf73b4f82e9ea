"""The `evaluate` stages, which compare a model's scores with the test labels."""

import numpy as np
import polars as pl

from relkeep.data.candidates import get_reverse_indices
from relkeep.evaluation.classification import predict_labels
from relkeep.evaluation.links import match_links_to_gold
from relkeep.extraction.decoding import RelationProbabilities, fit_abstention_margin
from relkeep.scores import Scores
from relkeep.stage import stage
from relkeep.tables import Array, Table, relations_of


@stage("evaluate", writes="predictions")
def evaluate_seen_tasks(scores: Scores, test_labels: list[Table]) -> Table:
    """Predict labels for the test rows of all tasks so far.

    The `strict` protocol ranks all relations. The `loose` protocol ranks each row's `candidates`,
    and is evaluated only for data that lists them.
    """
    rows = pl.concat(
        labels.with_columns(tested_task=task_number)
        for task_number, labels in enumerate(test_labels, 1)
    )
    candidate_masks: dict[str, Array | None] = {"strict": None}
    if "candidates" in rows.columns:
        mask_columns = [rows["candidates"].list.contains(pl.lit(name)) for name in scores.relations]
        candidate_masks["loose"] = np.stack([column.to_numpy() for column in mask_columns], 1)
    return pl.concat(
        predict_labels(scores, rows["relation"].to_list(), candidate_mask).with_columns(
            rows["tested_task"], protocol=pl.lit(protocol)
        )
        for protocol, candidate_mask in candidate_masks.items()
    )


@stage("evaluate", writes="predictions")
def evaluate_current_task(scores: Scores, test_labels: list[Table], records: Table) -> Table:
    """Predict labels for the last task's test rows, among the relations of its `records`."""
    task_scores = scores.select_relations(relations_of(records))
    predictions = predict_labels(task_scores, test_labels[-1]["relation"].to_list())
    return predictions.with_columns(tested_task=len(test_labels), protocol=pl.lit("current"))


@stage("evaluate", writes="links")
def evaluate_links(
    scores: Scores,
    unrelated_scores: Scores | None,
    pairs: Table,
    gold_links: Table,
    negative: str | None,
) -> Table:
    """Decode links as `relkeep predict` does, and match them to `gold_links`.

    The abstention margin is fitted on `unrelated_scores`, the scores of the unrelated pairs.
    """
    predictions = RelationProbabilities.from_scores(
        scores.symmetrize(get_reverse_indices(pairs)),
        fit_abstention_margin(unrelated_scores or scores),
        negative,
        is_candidate=True,
    )
    return match_links_to_gold(predictions, pairs, gold_links, scores.symmetric)

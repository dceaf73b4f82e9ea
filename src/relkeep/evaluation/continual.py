"""Continual learning metrics: the accuracy matrix, backward transfer and forgetting.

The input holds the predictions of one run, seed and protocol, in the columns `relation`,
`predicted`, `task` (the last task trained) and `tested_task` (the task of the test row).
"""

import polars as pl

from relkeep.evaluation.classification import (
    IS_CORRECT,
    compute_macro_f1,
    compute_positive_macro_f1,
)
from relkeep.tables import Table


def compute_accuracy_matrix(predictions: Table) -> Table:
    """Compute the accuracy on each `tested_task` after training on each `task`, in long format."""
    return (
        predictions.group_by("task", "tested_task")
        .agg(accuracy=IS_CORRECT.mean(), rows=pl.len())
        .sort("task", "tested_task")
    )


def compute_task_metrics(predictions: Table, negative: str | None = None) -> Table:
    """Compute the metrics after each `task`.

    `accuracy` pools the test rows, whereas `task_mean_accuracy` weights tasks equally. Averaged
    over the earlier tasks, backward transfer is the change in accuracy since a task was trained,
    and forgetting is the drop from its highest previous accuracy.
    """
    accuracy = pl.col("accuracy")
    is_earlier_task = pl.col("tested_task") < pl.col("task")
    accuracy_matrix = compute_accuracy_matrix(predictions).with_columns(
        initial_accuracy=accuracy.first().over("tested_task"),
        peak_accuracy=accuracy.cum_max().shift().over("tested_task"),
    )
    metrics = accuracy_matrix.group_by("task", maintain_order=True).agg(
        accuracy=(accuracy * pl.col("rows")).sum() / pl.col("rows").sum(),
        task_mean_accuracy=accuracy.mean(),
        backward_transfer=(accuracy - pl.col("initial_accuracy")).filter(is_earlier_task).mean(),
        forgetting=(pl.col("peak_accuracy") - accuracy).filter(is_earlier_task).mean(),
        rows=pl.col("rows").sum(),
    )
    task_predictions = [predictions.filter(task=task) for task in metrics["task"]]
    f1_columns = {"macro_f1": [compute_macro_f1(rows) for rows in task_predictions]}
    if negative is not None:
        f1_columns["positive_macro_f1"] = [
            compute_positive_macro_f1(rows, negative) for rows in task_predictions
        ]
    return metrics.hstack(pl.DataFrame(f1_columns, dict.fromkeys(f1_columns, pl.Float64)))

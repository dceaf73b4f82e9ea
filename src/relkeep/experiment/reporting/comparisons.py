"""Compares runs with each other and with published results."""

from collections.abc import Mapping
from math import sqrt
from pathlib import Path

import polars as pl
from scipy.special import stdtrit

from relkeep.experiment.reporting.tables import filter_last_task, format_mean_std
from relkeep.tables import Table

CONDITION_COLUMNS = ["benchmark", "shots", "protocol", "run"]


def compute_paired_differences(metrics: Table) -> Table:
    """Compare each run's final accuracy with that of the first run on the same encoder.

    Differences are in percentage points and paired by seed. `low` and `high` bound a 95%
    confidence interval (Student's t), and are null for a single seed.
    """
    final_metrics = filter_last_task(metrics).with_columns(
        against=pl.col("run").first().over("encoder")
    )
    baselines = final_metrics.select("seed", "protocol", against="run", baseline="accuracy")
    pairs = final_metrics.filter(pl.col("run") != pl.col("against")).join(
        baselines, ["against", "seed", "protocol"], maintain_order="left"
    )
    difference = 100 * (pl.col("accuracy") - pl.col("baseline"))
    seed_count = metrics["seed"].n_unique()
    t_critical = stdtrit(max(seed_count - 1, 1), 0.975)
    half_width = difference.std() * t_critical / sqrt(seed_count)
    return pairs.group_by("run", "protocol", "against", maintain_order=True).agg(
        difference=difference.mean().round(1),
        low=(difference.mean() - half_width).round(1),
        high=(difference.mean() + half_width).round(1),
    )


def summarize_benchmark_runs(metrics: Table, conditions: Mapping[str, dict[str, object]]) -> Table:
    """Return each run's final accuracy (`ours`) with its benchmark, shots and encoder."""
    if not conditions:
        return pl.DataFrame()
    final_accuracies = (
        filter_last_task(metrics)
        .group_by("run", "protocol", "task", maintain_order=True)
        .agg(seeds=pl.len(), ours=format_mean_std("accuracy"))
    )
    condition_table = pl.DataFrame([{"run": run} | values for run, values in conditions.items()])
    return condition_table.join(final_accuracies, "run", maintain_order="right")


def read_published_results(path: Path) -> Table:
    """Read the papers' accuracies in long format: one row for each run and task."""
    results = pl.read_csv(path).unpivot(
        index=["source", *CONDITION_COLUMNS, "encoder"],
        variable_name="task",
        value_name="published",
    )
    return results.with_columns(pl.col("task").str.strip_prefix("T").cast(int)).drop_nulls()


def join_published_results(measured: Table, published: Table) -> Table:
    """Keep the results for which a paper has the same run, data, encoder and protocol."""
    if measured.is_empty():
        return measured
    keys = [*CONDITION_COLUMNS, "encoder", "task"]
    matches = measured.join(published, keys, maintain_order="left")
    return matches["run", "protocol", "seeds", "ours", "published", "source"]

"""Aggregates the outputs of the `evaluate` jobs into an experiment's metric tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import polars as pl

from relkeep.evaluation.continual import compute_accuracy_matrix, compute_task_metrics
from relkeep.evaluation.links import compute_link_metrics, compute_precision_recall_curve
from relkeep.tables import Table, format_columns

SERIES_COLUMNS = ["run", "method", "encoder", "seed", "protocol"]  # identify one task sequence


class EvaluationSource(TypedDict):
    """The evaluation outputs of one task of one run and seed."""

    run: str
    seed: int
    task: int
    method: str
    encoder: str
    predictions_file: str
    links_file: str  # empty unless the test data are annotated texts


def collect_metrics(
    sources: Sequence[EvaluationSource], negative: str | None
) -> tuple[Table, Table]:
    """Return the metrics and the accuracy matrix of every run, seed and protocol."""
    predictions = pl.concat(
        _add_source_columns(pl.read_parquet(source["predictions_file"]), source)
        for source in sources
    )
    metric_tables = []
    matrix_tables = []
    for series in predictions.partition_by(SERIES_COLUMNS):
        series_key = series[SERIES_COLUMNS].head(1)
        metric_tables.append(series_key.join(compute_task_metrics(series, negative), how="cross"))
        matrix_tables.append(series_key.join(compute_accuracy_matrix(series), how="cross"))
    metrics = pl.concat(metric_tables)
    if link_sources := [source for source in sources if source["links_file"]]:
        link_metrics = pl.concat(map(_read_link_metrics, link_sources))
        metrics = metrics.join(link_metrics, ["run", "seed", "task"], maintain_order="left")
    return metrics, pl.concat(matrix_tables)


def collect_curves(sources: Sequence[EvaluationSource]) -> Table:
    """Return each run's precision-recall curve after the last task, pooled over seeds."""
    last_task = max(source["task"] for source in sources)
    link_tables = [
        _add_source_columns(pl.read_parquet(source["links_file"]), source)
        for source in sources
        if source["links_file"] and source["task"] == last_task
    ]
    if not link_tables:
        return pl.DataFrame()
    return pl.concat(
        links["run", "encoder"].head(1).join(compute_precision_recall_curve(links), how="cross")
        for links in pl.concat(link_tables).partition_by("run")
    )


def _read_link_metrics(source: EvaluationSource) -> Table:
    link_metrics = pl.DataFrame(compute_link_metrics(pl.read_parquet(source["links_file"])))
    return _add_source_columns(link_metrics, source).drop("method", "encoder")


def _add_source_columns(table: Table, source: Mapping[str, Any]) -> Table:
    return table.with_columns(
        pl.lit(source[key]).alias(key) for key in ("run", "seed", "task", "method", "encoder")
    )


def write_parquet_and_csv(table: Table, parquet_path: Path) -> None:
    table.write_parquet(parquet_path)
    table.write_csv(parquet_path.with_suffix(".csv"))


def format_mean_std(column: str) -> pl.Expr:
    """Format a column as "mean ± standard deviation" in percent; one value has only the mean."""
    statistics = [pl.col(column).mean(), pl.col(column).std()]
    percentages = [(100 * statistic).round(1).cast(pl.String) for statistic in statistics]
    return pl.concat_str(percentages, separator=" ± ", ignore_nulls=True).alias(column)


def summarize_accuracy_by_task(metrics: Table, protocol: str) -> Table:
    accuracies = (
        metrics.filter(protocol=protocol)
        .group_by("run", "task", maintain_order=True)
        .agg(format_mean_std("accuracy"))
    )
    return _pivot_tasks(accuracies, "accuracy")


def count_augmented_rows(augmentation_jobs: Sequence[Mapping[str, Any]]) -> Table:
    """Count the rows that each run's `augment` jobs wrote for each task, averaged over seeds."""
    if not augmentation_jobs:
        return pl.DataFrame()
    jobs = pl.DataFrame(augmentation_jobs)
    row_counts = [
        sum(len(pl.read_parquet(file, glob=False)) for file in Path(directory).glob("*.parquet"))
        for directory in jobs["directory"]
    ]
    mean_counts = (
        jobs.with_columns(rows=pl.Series(row_counts))
        .group_by("run", "task", maintain_order=True)
        .agg((pl.col("rows").sum() / pl.n_unique("seed")).round(1))
    )
    return _pivot_tasks(mean_counts, "rows")


def _pivot_tasks(table: Table, value_column: str) -> Table:
    """Pivot to one row per run, with the columns T1, T2, ..."""
    return (
        table.sort("task", maintain_order=True)
        .with_columns(task=pl.format("T{}", "task"))
        .pivot("task", index="run", values=value_column)
    )


def append_encoder_names(table: Table) -> Table:
    """Append the encoder to each run's name if the runs use different encoders."""
    if table["encoder"].n_unique() == 1:
        return table
    encoder_name = pl.col("encoder").str.split("/").list.last()
    return table.with_columns(run=pl.format("{} ({})", "run", encoder_name))


def filter_primary_protocol(metrics: Table) -> Table:
    """Keep the first protocol: `strict`, or `current` if the experiment evaluates only that."""
    return metrics.filter(protocol=metrics["protocol"][0])


def filter_last_task(metrics: Table) -> Table:
    return metrics.filter(pl.col("task") == pl.col("task").max())


def summarize_final_metrics(metrics: Table, protocol: str) -> Table:
    """Format each metric after the last task as its mean and standard deviation over seeds."""
    final_metrics = filter_last_task(metrics).filter(protocol=protocol)
    float_columns = final_metrics.select(pl.selectors.float())
    metric_names = [column.name for column in float_columns if column.is_not_null().any()]
    return final_metrics.group_by("run", "encoder", maintain_order=True).agg(
        pl.len().alias("seeds"), *map(format_mean_std, metric_names)
    )


def format_console_summary(results_directory: Path) -> str:
    metrics = pl.read_parquet(results_directory / "metrics.parquet")
    protocol = metrics["protocol"][0]
    table = summarize_final_metrics(metrics, protocol)
    table = table.drop("task_mean_accuracy", "backward_transfer", strict=False)
    text = format_columns([table.columns, *table.rows()])
    report_path = results_directory / "report.html"
    return f"After the last task ({protocol}, %):\n{text}\nReport: {report_path}"

"""Plots an experiment's metrics."""

from collections.abc import Mapping
from itertools import cycle
from math import ceil
from pathlib import Path

import polars as pl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from relkeep.experiment.reporting.tables import (
    append_encoder_names,
    filter_last_task,
    filter_primary_protocol,
)
from relkeep.tables import Table, relations_of

MARKERS = "osD^vPX*<>"


def write_figures(
    metrics: Table,
    accuracy_matrix: Table,
    curves: Table,
    tsne_points: Table | None,
    style: Mapping[str, str],
    output_directory: Path,
) -> None:
    """Save every figure for which there is data, as PNG and PDF."""
    output_directory.mkdir(parents=True, exist_ok=True)
    sns.set_theme(style="whitegrid", rc={"pdf.fonttype": 42, "text.parse_math": False}, **style)
    run_encoders = metrics["run", "encoder"].unique()
    metrics = append_encoder_names(metrics)
    figures = {"accuracy": plot_accuracy(metrics)}
    if "strict" in accuracy_matrix["protocol"]:
        figures["forgetting"] = plot_accuracy_matrices(append_encoder_names(accuracy_matrix))
    if metrics["backward_transfer"].is_not_null().any():
        figures["backward_transfer"] = plot_backward_transfer(metrics)
    if len(curves):
        figures["links"] = plot_link_metrics(metrics, append_encoder_names(curves))
    if tsne_points is not None:
        tsne_points = tsne_points.join(run_encoders, "run", maintain_order="left")
        figures["tsne"] = plot_tsne(append_encoder_names(tsne_points))
    for name, figure in figures.items():
        figure.savefig(output_directory / f"{name}.png", dpi=150)
        figure.savefig(output_directory / f"{name}.pdf")


def plot_accuracy(metrics: Table) -> Figure:
    """Plot accuracy by task, one subplot per protocol. Runs are distinguishable in greyscale."""
    protocol_tables = metrics.with_columns(pl.col("accuracy") * 100).partition_by("protocol")
    figure = Figure((2 + 5.5 * len(protocol_tables), 4.5), layout="constrained")
    subplots = figure.subplots(1, len(protocol_tables), squeeze=False)[0]
    runs = metrics["run"].unique(maintain_order=True)
    for axes, table in zip(subplots, protocol_tables, strict=True):
        sns.lineplot(
            table.to_pandas(),
            x="task",
            y="accuracy",
            hue="run",
            style="run",
            markers=dict(zip(runs, cycle(MARKERS))),
            markersize=8,
            errorbar="sd",
            legend=table is protocol_tables[-1],
            ax=axes,
        )
        protocol = table["protocol"][0]
        tested_tasks = "the latest task" if protocol == "current" else "all tasks so far"
        axes.set(
            title=f"{protocol.capitalize()} protocol",
            xlabel="Tasks learnt",
            ylabel=f"Accuracy on {tested_tasks} (%)",
            xticks=table["task"].unique().to_list(),
        )
    _move_legend_outside(subplots[-1])
    return figure


def plot_link_metrics(metrics: Table, curves: Table) -> Figure:
    """Plot precision-recall curves, with a marker at the default threshold, and F1 by task."""
    figure = Figure((13, 4.5), layout="constrained")
    curve_axes, f1_axes = figure.subplots(1, 2)
    percentages = pl.selectors.by_name("precision", "recall", "f1", require_all=False) * 100
    metrics = filter_primary_protocol(metrics).with_columns(percentages)
    curves = curves.with_columns(percentages)
    runs = metrics["run"].unique(maintain_order=True).to_list()
    run_options = {"hue": "run", "style": "run", "hue_order": runs, "style_order": runs}
    markers = dict(zip(runs, cycle(MARKERS)))

    curve_options = {"x": "recall", "y": "precision", "legend": False, "ax": curve_axes}
    sns.lineplot(curves.to_pandas(), sort=False, estimator=None, **curve_options, **run_options)
    operating_points = filter_last_task(metrics).group_by("run").agg(pl.mean("precision", "recall"))
    sns.scatterplot(
        operating_points.to_pandas(),
        markers=markers,
        s=90,
        zorder=3,
        **curve_options,
        **run_options,
    )
    curve_axes.set(
        title="Links after the last task",
        xlabel="Recall (%)",
        ylabel="Precision (%)",
        xlim=(0, 100),
        ylim=(0, 101),
    )

    sns.lineplot(
        metrics.to_pandas(),
        x="task",
        y="f1",
        markers=markers,
        markersize=8,
        errorbar="sd",
        ax=f1_axes,
        **run_options,
    )
    f1_axes.set(
        title="Links of all tasks so far",
        xlabel="Tasks learnt",
        ylabel="F1 (%)",
        xticks=metrics["task"].unique().to_list(),
    )
    _move_legend_outside(f1_axes)
    return figure


def plot_backward_transfer(metrics: Table) -> Figure:
    final_metrics = (
        filter_last_task(metrics)
        .filter(protocol="strict")
        .with_columns(pl.col("backward_transfer") * 100)
    )
    figure = Figure((7, 1 + 0.4 * final_metrics["run"].n_unique()), layout="constrained")
    axes = figure.subplots()
    sns.barplot(
        final_metrics.to_pandas(), x="backward_transfer", y="run", hue="run", errorbar="sd", ax=axes
    )
    axes.set(xlabel="Backward transfer (points)", ylabel=None)
    return figure


def plot_accuracy_matrices(accuracy_matrix: Table) -> Figure:
    """Plot each run's strict accuracy matrix, averaged over seeds, as a heat map."""
    mean_accuracies = (
        accuracy_matrix.filter(protocol="strict")
        .group_by("run", "task", "tested_task", maintain_order=True)
        .agg(pl.col("accuracy").mean() * 100)
    )
    figure, subplots = _create_run_subplots(mean_accuracies)
    for axes, table in subplots:
        matrix = table.to_pandas().pivot(index="task", columns="tested_task", values="accuracy")
        sns.heatmap(
            matrix, vmin=0, vmax=100, cmap="viridis", annot=True, fmt=".0f", cbar=False, ax=axes
        )
        axes.set(xlabel="Accuracy (%) on task", ylabel="After task")
        axes.tick_params(labelrotation=0)
        axes.grid(visible=False)
    return figure


def plot_tsne(points: Table) -> Figure:
    figure, subplots = _create_run_subplots(points)
    relations = relations_of(points)
    styles = list(zip(relations, cycle(MARKERS), cycle(sns.color_palette())))
    for axes, table in subplots:
        handles = []
        for relation, marker, color in styles:
            x, y = table.filter(relation=relation)["x", "y"]
            handles.append(axes.scatter(x, y, marker=marker, color=color, s=16, lw=0))
        axes.set(xticks=[], yticks=[])
    figure.legend(
        handles,
        relations,
        loc="outside lower center",
        ncols=min(3, len(subplots) + 1),
        markerscale=2,
        frameon=False,
    )
    return figure


def _create_run_subplots(table: Table) -> tuple[Figure, list[tuple[Axes, Table]]]:
    """Create a grid with one subplot per run, and pair each subplot with that run's rows."""
    run_tables = table.partition_by("run")
    column_count = 2 if len(run_tables) == 4 else min(3, len(run_tables))
    row_count = ceil(len(run_tables) / column_count)
    figure = Figure((4.2 * column_count, 3.8 * row_count), layout="constrained")
    subplots = [
        (figure.add_subplot(row_count, column_count, index, title=run_table["run"][0]), run_table)
        for index, run_table in enumerate(run_tables, 1)
    ]
    return figure, subplots


def _move_legend_outside(axes: Axes) -> None:
    sns.move_legend(axes, "center left", bbox_to_anchor=(1, 0.5), title=None, frameon=False)

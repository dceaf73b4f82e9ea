"""Writes an experiment's report as self-contained HTML, and its tables as CSV and LaTeX."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from relkeep.experiment.reporting.comparisons import (
    compute_paired_differences,
    join_published_results,
    read_published_results,
    summarize_benchmark_runs,
)
from relkeep.experiment.reporting.costs import RunPaths, collect_versions, compute_costs
from relkeep.experiment.reporting.tables import (
    append_encoder_names,
    count_augmented_rows,
    summarize_accuracy_by_task,
    summarize_final_metrics,
)
from relkeep.shipped import PUBLISHED_RESULTS_PATH
from relkeep.tables import Table

LATEX_SPECIAL_CHARACTERS = re.compile(r"[\\~^±&%$#_{}]")
# The other special characters are escaped with a backslash.
LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\^{}", "±": r"$\pm$"}


def write_report(
    *,
    metrics: Table,
    figure_directory: Path,
    experiment_summary: Mapping[str, Any],
    benchmark_conditions: Mapping[str, dict[str, object]],
    run_paths: Mapping[str, RunPaths],
    augmentation_jobs: Sequence[Mapping[str, Any]],
    html_path: Path,
    table_directory: Path,
) -> None:
    """Write the report. `report_params` builds the arguments that come from the plan."""
    protocols = metrics["protocol"].unique(maintain_order=True).to_list()
    tables = {}
    for protocol in protocols:
        tables[f"{protocol}-by-task"] = summarize_accuracy_by_task(
            append_encoder_names(metrics), protocol
        )
        tables[f"{protocol}-final"] = summarize_final_metrics(metrics, protocol)
    measured = summarize_benchmark_runs(metrics, benchmark_conditions)
    published = read_published_results(PUBLISHED_RESULTS_PATH)
    tables |= {
        "measured": measured,
        "published": join_published_results(measured, published),
        "differences": compute_paired_differences(metrics),
        "augmentation": count_augmented_rows(augmentation_jobs),
        "costs": compute_costs(run_paths),
    }
    tables = {name: table for name, table in tables.items() if len(table)}
    table_directory.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.write_csv(table_directory / f"{name}.csv")
        (table_directory / f"{name}.tex").write_text(format_latex_table(table), encoding="utf-8")

    figures = {
        path.stem: b64encode(path.read_bytes()).decode() for path in figure_directory.glob("*.png")
    }
    html = render_template(
        "report.html",
        protocols=protocols,
        tables=tables,
        figures=figures,
        versions=collect_versions(run_paths),
        **experiment_summary,
    )
    html_path.write_text(html, encoding="utf-8")


def render_template(template_name: str, **context: Any) -> str:
    environment = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    return environment.get_template(template_name).render(context)


def format_latex_table(table: Table) -> str:
    """Format `table` as a `tabular` environment for the booktabs package."""
    alignment = "l" + "r" * (table.width - 1)
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _format_latex_row(name.replace("_", " ") for name in table.columns),
        r"\midrule",
        *map(_format_latex_row, table.iter_rows()),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _format_latex_row(cells: Iterable[object]) -> str:
    return " & ".join("" if cell is None else _escape_latex(str(cell)) for cell in cells) + r" \\"


def _escape_latex(text: str) -> str:
    return LATEX_SPECIAL_CHARACTERS.sub(
        lambda match: LATEX_ESCAPES.get(match[0], "\\" + match[0]), text
    )

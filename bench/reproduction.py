"""Adds the results of finished experiments to resources/measured.csv, and regenerates the table
and the list in docs/reproduction.md: `python bench/reproduction.py results/sckd-table1-fewrel`.
"""

import argparse
import re
from pathlib import Path

import polars as pl

from relkeep.experiment.reporting.comparisons import CONDITION_COLUMNS, read_published_results
from relkeep.shipped import PUBLISHED_RESULTS_PATH
from relkeep.tables import Table

MEASURED_PATH = Path("resources/measured.csv")
PAGE_PATH = Path("docs/reproduction.md")
LAST_TASK = 8
RESULT_KEY = [*CONDITION_COLUMNS, "encoder"]
BENCHMARK_NAMES = {"fewrel": "FewRel", "tacred": "TACRED"}
# Each method's differences from its paper, in the terms that docs/reproduction.md defines.
DEVIATIONS = {
    "sckd": "masked, mixed recipe",
    **dict.fromkeys(["rp_cre", "crl", "crecl", "finetune", "joint"], "masked, own port"),
    **dict.fromkeys(["cecf", "erda"], "seen classes, corpus"),
    **dict.fromkeys(["emr", "emar", "seqrun", "joint_training"], "seen classes, own port"),
    **dict.fromkeys(["proto", "gnn", "bert_pair"], "training rows, own port"),
}


def read_results(path: Path) -> Table:
    return pl.read_csv(path, schema_overrides={"ours": pl.String})


def merge_results(measured: Table, directories: list[Path], published: Table) -> Table:
    """Add the experiments' final results for published conditions, replacing earlier ones."""
    new_results = [read_results(directory / "tables/measured.csv") for directory in directories]
    results = (
        pl.concat([measured, *new_results], how="diagonal")
        .filter(task=LAST_TASK)
        .join(published, CONDITION_COLUMNS, "semi")
    )
    return results.unique(RESULT_KEY, keep="last").sort(RESULT_KEY)


def format_results_table(measured: Table, published: Table) -> list[str]:
    """Return a Markdown row per measured result, with the published one if the encoders match."""
    lines = [
        "| Source | Run | Data | Encoder | Seeds | Protocol | Ours | Published | Deviations |",
        "|---|---|---|---|---|---|---|---|---|",
    ]
    for paper in published.iter_rows(named=True):
        condition = {key: paper[key] for key in CONDITION_COLUMNS}
        dataset = f"{BENCHMARK_NAMES[paper['benchmark']]} {paper['shots']}-shot"
        deviations = DEVIATIONS[re.split("[-+]", paper["run"])[0]]
        results = measured.filter(**condition)
        for encoder, seeds, accuracy in results["encoder", "seeds", "ours"].rows():
            if encoder != paper["encoder"] and encoder in published.filter(**condition)["encoder"]:
                continue  # listed under the published result for that encoder
            published_accuracy = (
                f"{paper['published']:.2f}" if encoder == paper["encoder"] else "none"
            )
            cells = [paper["source"], f"`{paper['run']}`", dataset, encoder, seeds]
            cells += [paper["protocol"], accuracy, published_accuracy, deviations]
            lines.append(f"| {' | '.join(map(str, cells))} |")
    return lines


def format_missing_results(measured: Table, published: Table) -> list[str]:
    """Return a list item per published table with results not yet measured on its encoder."""
    lines = []
    for table in published.partition_by("source"):
        missing = table.join(measured, RESULT_KEY, "anti", maintain_order="left")
        parts = []
        for runs in missing.partition_by("benchmark"):
            is_all_missing = len(runs) == len(table.filter(benchmark=runs["benchmark"][0]))
            names = "all" if is_all_missing else ", ".join(f"`{run}`" for run in runs["run"])
            parts.append(f"{names} on {BENCHMARK_NAMES[runs['benchmark'][0]]}")
        if parts:
            parts = ["all"] if len(missing) == len(table) else parts
            lines.append(f"- {table['source'][0]}: {'; '.join(parts)}")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", type=Path, help="directories under results/")
    published = read_published_results(PUBLISHED_RESULTS_PATH).filter(task=LAST_TASK)
    measured = read_results(MEASURED_PATH)
    measured = merge_results(measured, parser.parse_args().experiments, published)
    measured.write_csv(MEASURED_PATH)
    page = PAGE_PATH.read_text(encoding="utf-8")
    for pattern, lines in (
        (r"^\| Source \|.*\n(\|.*\n)*", format_results_table(measured, published)),
        (r"(^- (SCKD|CECF) table .*\n)+", format_missing_results(measured, published)),
    ):
        page = re.sub(pattern, "".join(f"{line}\n" for line in lines), page, flags=re.M)
    PAGE_PATH.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()

import re
import shutil
import subprocess
import sys

import polars as pl
from conftest import ROOT

from relkeep.experiment.reporting.comparisons import (
    compute_paired_differences,
    join_published_results,
    read_published_results,
    summarize_benchmark_runs,
)
from relkeep.experiment.reporting.report import format_latex_table
from relkeep.experiment.reporting.selection import select_best_runs
from relkeep.experiment.reporting.tables import append_encoder_names


def make_metrics(**runs):
    rows = [
        (run, seed, 8, "strict", value)
        for run, values in runs.items()
        for seed, value in enumerate(values)
    ]
    table = pl.DataFrame(rows, ["run", "seed", "task", "protocol", "accuracy"], orient="row")
    return table.with_columns(encoder=pl.lit("hub/small"))


def test_differences_are_paired_by_seed():
    # The differences are 1, 2 and 3 points, so the interval is 2 ± 4.303 / √3.
    table = compute_paired_differences(make_metrics(a=[0.1, 0.5, 0.9], b=[0.11, 0.52, 0.93]))
    assert table.rows() == [("b", "strict", "a", 2.0, -0.5, 4.5)]
    assert compute_paired_differences(make_metrics(a=[0.1], b=[0.2])).rows() == [
        ("b", "strict", "a", 10, None, None)
    ]


def test_runs_with_different_encoders_are_labelled_and_not_compared():
    small = make_metrics(b=[0.5], c=[0.4])
    mixed = pl.concat([make_metrics(a=[0.9]).with_columns(encoder=pl.lit("large")), small])
    assert compute_paired_differences(mixed).rows() == [("c", "strict", "b", -10, None, None)]
    assert append_encoder_names(mixed)["run"].to_list() == ["a (large)", "b (small)", "c (small)"]
    assert append_encoder_names(small)["run"].to_list() == ["b", "c"]


def test_published_results_require_the_same_encoder():
    def find_published_results(encoder):
        conditions = {"sckd": {"benchmark": "fewrel", "shots": 5, "encoder": encoder}}
        return join_published_results(
            summarize_benchmark_runs(make_metrics(sckd=[0.5]), conditions),
            read_published_results(ROOT / "resources/published.csv"),
        )

    assert find_published_results("bert-base-uncased").rows() == [
        ("sckd", "strict", 1, "50.0", 62.98, "SCKD table 1")
    ]
    assert find_published_results("all-MiniLM-L6-v2").is_empty()


def test_latex_special_characters_are_escaped():
    assert r"a\_b \& \textbackslash{}x & 1 $\pm$ 2 \\" in format_latex_table(
        pl.DataFrame({"run": [r"a_b & \x"], "T1": ["1 ± 2"]})
    )


def test_selection_keeps_best_run_of_each_sweep_and_switches_to_test_rows():
    accuracies = {"a+k=1": [0.5, 0.5], "a+k=2": [0.4, 0.8], "b": [0.1, 0.1]}
    config = {"data": {"rows": "dev"}, "runs": {name: {} for name in accuracies}}
    selected = select_best_runs(make_metrics(**accuracies), config)
    assert selected == {"data": {"rows": "test"}, "runs": {"a+k=2": {}, "b": {}}}


def test_reproduction_page_is_up_to_date_and_includes_new_results(tmp_path):
    for name in ("docs", "resources"):
        shutil.copytree(ROOT / name, tmp_path / name)

    def generate_page(*results_directories):
        subprocess.run(
            [sys.executable, ROOT / "bench/reproduction.py", *results_directories],
            cwd=tmp_path,
            check=True,
        )
        return (tmp_path / "docs/reproduction.md").read_text()

    assert generate_page() == (ROOT / "docs/reproduction.md").read_text()
    measured_path = tmp_path / "resources/measured.csv"
    pl.read_csv(measured_path, infer_schema=False).remove(run="crl").write_csv(measured_path)
    (tmp_path / "new/tables").mkdir(parents=True)
    for encoder, expected_row, is_listed_as_missing in (
        ("small", "small | 2 | strict | 20.0 ± 14.1 | none |", True),
        ("bert-base-uncased", "bert-base-uncased | 2 | strict | 20.0 ± 14.1 | 44.27 |", False),
    ):
        conditions = {"crl": {"benchmark": "tacred", "shots": 5, "encoder": encoder}}
        summarize_benchmark_runs(make_metrics(crl=[0.1, 0.3]), conditions).write_csv(
            tmp_path / "new/tables/measured.csv"
        )
        text = generate_page("new")
        assert f"`crl` | TACRED 5-shot | {expected_row}" in text
        assert (
            bool(re.search(r"^- SCKD table 1: .*; .*`crl`.* on TACRED", text, re.M))
            == is_listed_as_missing
        )

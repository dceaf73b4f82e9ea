"""Measures the workflow's overhead: running its jobs, a no-op rerun, and disk usage.

Both experiments are SCKD for six seeds of eight tasks, with no epochs, which changes neither the
DAG nor the checkpoints' sizes. `rerun` is FewRel on a tiny encoder. `disk` is a few rows on
BERT-base, and needs 45 GB.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from timing import create_tiny_encoder, measure_seconds, report, run_module

from relkeep.encoders.hub import BERT
from relkeep.experiment.project import create_project

UNTRAINED = {"adapt_epochs": 0, "consolidation": {"task_epochs": 0, "memory_epochs": 0}}
SIX_SEEDS = {"seeds": [100, 200, 300, 400, 500, 600], "runs": {"sckd": UNTRAINED}}
FEW_ROWS = {"file": "resources/sample/records.jsonl", "ways": 2, "shots": 2, "test_rows": 1}


def run_snakemake(directory: Path, config: dict[str, object], *targets: str) -> float:
    (directory / "bench.yaml").write_text(yaml.safe_dump(SIX_SEEDS | config))
    return run_module("snakemake", *targets, "--configfile", "bench.yaml", cwd=directory).seconds


def get_results_gigabytes(directory: Path) -> float:
    return sum(file.stat().st_size for file in (directory / "results").rglob("*")) / 1e9


def measure_rerun(directory: Path) -> None:
    config: dict[str, object] = {
        "data": {"benchmark": "fewrel"},
        "encoder": str(create_tiny_encoder(directory)),
    }
    run = partial(run_snakemake, directory, config)
    report("Workflow: six FewRel seeds on a tiny encoder, untrained", run())
    report("Workflow: no-op rerun", measure_seconds(run, 5))


def measure_disk_usage(directory: Path) -> None:
    config: dict[str, object] = {"data": FEW_ROWS | {"tasks": 8}, "encoder": BERT}
    run_snakemake(directory, config)
    report(
        "Workflow: disk after six SCKD seeds on BERT-base", get_results_gigabytes(directory), "GB"
    )
    run_snakemake(directory, config, "prune")
    report("Workflow: disk after prune", get_results_gigabytes(directory), "GB")


def main() -> None:
    benchmarks = {"rerun": measure_rerun, "disk": measure_disk_usage}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    benchmark = benchmarks[parser.parse_args().benchmark]
    with TemporaryDirectory(dir=".") as name:  # the system's temporary directory may be small
        create_project(Path(name))
        benchmark(Path(name).resolve())


if __name__ == "__main__":
    main()

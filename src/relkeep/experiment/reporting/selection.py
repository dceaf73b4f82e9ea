"""Hyperparameter selection: chooses the best run of each sweep on the development set."""

from typing import Any

import polars as pl

from relkeep.experiment.reporting.tables import filter_last_task, filter_primary_protocol
from relkeep.tables import Table


def select_best_runs(metrics: Table, config: dict[str, Any]) -> dict[str, Any]:
    """Return a test-set config with each sweep's run of highest mean final accuracy.

    The sweeps of `config` are already expanded, to runs named `<sweep>+<key>=<value>`.
    """
    ranking = (
        filter_last_task(filter_primary_protocol(metrics))
        .group_by("run", maintain_order=True)
        .agg(pl.col("accuracy").mean())
        .sort("accuracy", descending=True, maintain_order=True)
    )
    best_run_by_sweep: dict[str, str] = {}
    for run in ranking["run"]:
        best_run_by_sweep.setdefault(run.partition("+")[0], run)
    runs = {
        name: run_config
        for name, run_config in config["runs"].items()
        if name in best_run_by_sweep.values()
    }
    return config | {"runs": runs, "data": config["data"] | {"rows": "test"}}

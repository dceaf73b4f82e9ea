from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from relkeep.experiment.logs import log_to_file
from relkeep.experiment.reporting.report import write_report

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_to_file(snakemake.log[0]):
    write_report(
        metrics=pl.read_parquet(snakemake.input.metrics),
        figure_directory=Path(snakemake.input.figures),
        experiment_summary=snakemake.params.experiment_summary,
        benchmark_conditions=snakemake.params.benchmark_conditions,
        run_paths=snakemake.params.run_paths,
        augmentation_jobs=snakemake.params.augmentation_jobs,
        html_path=Path(snakemake.output.html),
        table_directory=Path(snakemake.output.tables),
    )

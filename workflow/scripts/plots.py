from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from relkeep.experiment.logs import log_to_file
from relkeep.experiment.reporting.plots import write_figures

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_to_file(snakemake.log[0]):
    write_figures(
        metrics=pl.read_parquet(snakemake.input.metrics),
        accuracy_matrix=pl.read_parquet(snakemake.input.matrix),
        curves=pl.read_parquet(snakemake.input.curves),
        tsne_points=pl.read_parquet(snakemake.input.points) if snakemake.input.points else None,
        style=snakemake.params.style,
        output_directory=Path(snakemake.output.figures),
    )

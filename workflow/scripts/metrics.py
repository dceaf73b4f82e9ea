from pathlib import Path
from typing import TYPE_CHECKING

from relkeep.experiment.logs import log_to_file
from relkeep.experiment.reporting.tables import (
    collect_curves,
    collect_metrics,
    write_parquet_and_csv,
)

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_to_file(snakemake.log[0]):
    metrics, accuracy_matrix = collect_metrics(snakemake.params.sources, snakemake.params.negative)
    write_parquet_and_csv(metrics, Path(snakemake.output.metrics))
    write_parquet_and_csv(accuracy_matrix, Path(snakemake.output.matrix))
    write_parquet_and_csv(collect_curves(snakemake.params.sources), Path(snakemake.output.curves))

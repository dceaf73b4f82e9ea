from typing import TYPE_CHECKING

from relkeep.experiment.logs import log_to_file
from relkeep.experiment.reporting.projection import compute_tsne

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_to_file(snakemake.log[0]):
    points = compute_tsne(snakemake.params.run_files, snakemake.params.relations)
    points.write_parquet(snakemake.output.points)

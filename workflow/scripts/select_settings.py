from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
import yaml

from relkeep.experiment.logs import log_to_file
from relkeep.experiment.reporting.selection import select_best_runs

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_to_file(snakemake.log[0]):
    config = select_best_runs(pl.read_parquet(snakemake.input.metrics), snakemake.params.config)
    Path(snakemake.output.config).write_text(yaml.safe_dump(config, sort_keys=False))

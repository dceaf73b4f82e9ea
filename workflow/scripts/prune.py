from pathlib import Path
from typing import TYPE_CHECKING

from relkeep.experiment.disk import prune_directories
from relkeep.experiment.logs import log_to_file

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_to_file(snakemake.log[0]):
    freed_bytes = prune_directories(map(Path, snakemake.params.directories))
    print(f"Freed {freed_bytes / 1e9:.1f} GB")

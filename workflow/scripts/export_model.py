from pathlib import Path
from typing import TYPE_CHECKING

from relkeep.experiment.export import export_model
from relkeep.experiment.logs import log_to_file

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_to_file(snakemake.log[0]):
    export_model(
        snakemake.params.manifest, snakemake.params.artifact_files, Path(snakemake.output.model)
    )

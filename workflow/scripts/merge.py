from pathlib import Path
from typing import TYPE_CHECKING

from relkeep.experiment.corpus.merge import merge_shard_mentions
from relkeep.experiment.logs import log_to_file

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_to_file(snakemake.log[0]):
    aliases_path = next(iter(snakemake.input.aliases), None)
    merge_shard_mentions(snakemake.input.mentions, aliases_path, Path(snakemake.output.facts))

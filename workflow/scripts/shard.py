import json
from pathlib import Path
from typing import TYPE_CHECKING

from relkeep.experiment.corpus.config import CorpusSettings
from relkeep.experiment.corpus.shards import update_shards
from relkeep.experiment.logs import log_to_file

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_to_file(snakemake.log[0]):
    corpus = CorpusSettings.parse(snakemake.params.corpus_settings)
    index_path = Path(snakemake.output.corpus)
    index_path.write_text(json.dumps(update_shards(corpus, index_path.parent)))

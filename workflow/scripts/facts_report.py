import json
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from relkeep.experiment.corpus.report import write_extraction_report
from relkeep.experiment.logs import log_to_file

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_to_file(snakemake.log[0]):
    facts = pl.read_parquet(snakemake.input.facts, glob=False)
    corpus_statistics = json.loads(Path(snakemake.input.corpus).read_text())
    html_path = Path(snakemake.output.html)
    write_extraction_report(snakemake.params.name, facts, corpus_statistics, html_path)

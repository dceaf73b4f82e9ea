import json
from pathlib import Path
from typing import TYPE_CHECKING

from relkeep.data.documents import build_read_error
from relkeep.errors import InputError
from relkeep.experiment.logs import log_to_file

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_to_file(snakemake.log[0]):
    if errors := json.loads(Path(snakemake.input.corpus).read_text())["unread"]:
        raise InputError(f"{build_read_error(errors)}; see {snakemake.input.html}")

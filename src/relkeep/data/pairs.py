"""The stage that reads a file of unlabelled entity pairs."""

from pathlib import Path

from relkeep.data.read import read_records
from relkeep.data.record import PAIR_COLUMNS, Record, to_table
from relkeep.stage import stage
from relkeep.tables import Table


@stage("split", writes="records")
def read_pairs(file: Path) -> Table:
    """Read the entity pairs of `file`, dropping any labels."""
    return to_table(pair for pair in read_records(file) if isinstance(pair, Record))[PAIR_COLUMNS]

"""An on-disk table for data that does not fit in memory."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar, Self

import polars as pl
from pyarrow import parquet

from relkeep.tables import Table

ROWS_PER_BATCH = 8192


class BatchedTable:
    """A Parquet file, written and read one row group at a time."""

    suffix: ClassVar[str] = ".parquet"

    def __init__(
        self, path: Path, temporary_directory: TemporaryDirectory[str] | None = None
    ) -> None:
        self.path = path
        self.temporary_directory = temporary_directory  # deleted when this object is collected

    @classmethod
    def from_tables(cls, tables: Iterable[Table]) -> Self:
        temporary_directory = TemporaryDirectory(prefix="relkeep-")
        path = Path(temporary_directory.name, "batches.parquet")
        writer = None
        with ExitStack() as stack:
            for table in tables:
                batch = table.to_arrow()
                writer = writer or stack.enter_context(parquet.ParquetWriter(path, batch.schema))
                writer.write_table(batch)
        return cls(path, temporary_directory)

    def __iter__(self) -> Iterator[Table]:
        with parquet.ParquetFile(self.path) as file:
            for group_index in range(file.num_row_groups):
                yield pl.DataFrame(file.read_row_group(group_index))

    def save(self, path: Path) -> None:
        shutil.copyfile(self.path, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(path)

"""Caches encoder outputs, which stay valid across revisions of a model with the same encoder."""

import shutil
from collections.abc import Callable
from pathlib import Path

import polars as pl

from relkeep.data.record import PAIR_COLUMNS, TYPE_COLUMNS
from relkeep.tables import Table
from relkeep.utils.atomic_write import write_atomically
from relkeep.utils.hashing import hash_strings

KEY_COLUMN = "cache_key"
MIN_FREE_BYTES = 2 * 10**9

FeatureFunction = Callable[[Table], Table]


class FeatureCache:
    """Feature rows, keyed by a hash of the input that they were computed from."""

    def __init__(self) -> None:
        self.tables: dict[str, Table] = {}
        self.miss_count = 0

    def get_pair_features(self, pairs: Table, compute: FeatureFunction) -> Table:
        """`compute` returns exactly one row per pair, in input order."""

        def compute_with_keys(misses: Table) -> Table:
            return compute(misses.drop(KEY_COLUMN)).with_columns(misses[KEY_COLUMN])

        return self._get_or_compute("pairs", pairs, PAIR_COLUMNS + TYPE_COLUMNS, compute_with_keys)

    def get_word_features(self, sentences: Table, compute: FeatureFunction) -> Table:
        """`compute` returns any number of rows per sentence, each with that sentence's `text`."""

        def compute_with_keys(misses: Table) -> Table:
            words = compute(misses.drop(KEY_COLUMN))
            return words.join(misses["text", KEY_COLUMN], "text", maintain_order="left")

        return self._get_or_compute("words", sentences, ["text"], compute_with_keys)

    def load(self, directory: Path) -> None:
        self.tables = {
            path.stem: pl.read_parquet(path, glob=False) for path in directory.glob("*.parquet")
        }

    def save(self, directory: Path) -> None:
        """Skip any table that would leave less than MIN_FREE_BYTES on the disk."""
        directory.mkdir(parents=True, exist_ok=True)
        if not self.miss_count:
            return
        for name, table in self.tables.items():
            if shutil.disk_usage(directory).free - table.estimated_size() > MIN_FREE_BYTES:
                with write_atomically(directory / f"{name}.parquet") as temporary_path:
                    table.write_parquet(temporary_path, compression="uncompressed")

    def _get_or_compute(
        self, name: str, inputs: Table, key_columns: list[str], compute_with_keys: FeatureFunction
    ) -> Table:
        hashes = [hash_strings(str(row)) for row in inputs[key_columns].rows()]
        keys = pl.Series(KEY_COLUMN, hashes, pl.String)
        cached = self.tables.get(name, keys.clear().to_frame())
        misses = (
            inputs.with_columns(keys)
            .unique(KEY_COLUMN, maintain_order=True)
            .join(cached, KEY_COLUMN, "anti", maintain_order="left")
        )
        if not misses.is_empty():
            cached = pl.concat([cached, compute_with_keys(misses)], how="diagonal")
            self.tables[name] = cached
            self.miss_count += len(misses)
        features = keys.to_frame().join(cached, KEY_COLUMN, maintain_order="left_right")
        return features.drop(KEY_COLUMN)

"""Merges the mentions of all shards into facts."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from relkeep.extraction.aliases import read_aliases
from relkeep.extraction.merging import MENTION_SCHEMA, merge_facts


def merge_shard_mentions(
    mention_directories: Sequence[str], aliases_path: str | None, facts_path: Path
) -> None:
    shard_mentions = [
        pl.scan_parquet(Path(directory, "mentions.parquet"), glob=False)
        for directory in mention_directories
    ]
    empty_mentions = MENTION_SCHEMA.to_frame().lazy()  # a corpus may have no shards
    mentions = pl.concat([empty_mentions, *shard_mentions])
    merge_facts(mentions, read_aliases(aliases_path)).sink_parquet(facts_path)

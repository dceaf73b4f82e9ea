"""The data source types of an experiment config, and the stages that split them into tasks."""

from typing import Any, TypeAlias

from relkeep.data.benchmarks import Benchmark
from relkeep.data.splits import AnnotatedTextSource, SampledSplitSource, TaskFilesSource
from relkeep.errors import InputError
from relkeep.stage import stage
from relkeep.tables import Table
from relkeep.utils.hashing import hash_strings

Source: TypeAlias = Benchmark | SampledSplitSource | TaskFilesSource | AnnotatedTextSource
SOURCE_TYPES: dict[str, type[Source]] = {
    "benchmark": Benchmark,
    "file": SampledSplitSource,
    "train": TaskFilesSource,
    "texts": AnnotatedTextSource,
}


def parse_source(raw_config: dict[str, Any]) -> Source:
    """Parse the `data` section as the first source type whose identifying key it has."""
    for key, source_type in SOURCE_TYPES.items():
        if key in raw_config:
            return source_type.parse(raw_config, "data")
    raise InputError(
        f"data: needs one of the keys {', '.join(SOURCE_TYPES)}; it has {', '.join(raw_config)}"
    )


def hash_table(table: Table) -> str:
    return hash_strings(*table.columns, table.write_ndjson())


@stage("split", writes="table")
def split(data: Source, seed: int, task: int, part: str, content: str) -> Table:
    """Return the table `part` of a task (numbered from 1). `content` is its hash at planning."""
    table = data.load([seed])[seed][task - 1].to_tables()[part]
    if hash_table(table) != content:
        raise InputError("the data changed after the workflow had started; run it again")
    return table


@stage("split", writes="held_out")
def read_held_out(data: Source) -> Table:
    """Return the test sentences of all tasks and seeds, which a corpus must exclude."""
    return data.read_scored_rows()[["text"]]

"""The data of one task, and checks for duplicate, conflicting and leaked rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from relkeep.data.record import PAIR_COLUMNS, TYPE_COLUMNS
from relkeep.tables import Table, relations_of


@dataclass(frozen=True, eq=False)
class Task:
    train: Table
    test: Table
    descriptions: Mapping[str, str]
    negative_pairs: Table | None = None  # candidate pairs of the annotated training texts
    # The candidate pairs of the annotated test texts, and their gold links up to this task.
    candidate_pairs: tuple[Table, Table] | None = None

    def to_tables(self) -> dict[str, Table]:
        """Split the task into named tables, so that a job can get test inputs without labels."""
        input_columns = pl.selectors.by_name(*PAIR_COLUMNS, *TYPE_COLUMNS, require_all=False)
        training_columns = input_columns | pl.selectors.by_name(
            "relation", "batch", require_all=False
        )
        parts = {
            "train": self.train.select(training_columns),
            "descriptions": to_description_table(self.descriptions, relations_of(self.train)),
            "test_inputs": self.test.select(input_columns),
            "test_labels": self.test.drop(input_columns),
        }
        if self.negative_pairs is not None and len(self.negative_pairs):
            parts["examined"] = self.negative_pairs.select(training_columns)
        if self.candidate_pairs is not None and len(self.candidate_pairs[0]):
            parts["pairs"], parts["gold"] = self.candidate_pairs
        return parts


def to_description_table(descriptions: Mapping[str, str], relations: Sequence[str]) -> Table:
    """Return the descriptions of `relations` only, so that none leaks from a later task."""
    rows = [(name, descriptions[name]) for name in relations if name in descriptions]
    return pl.DataFrame(rows, {"relation": pl.String, "description": pl.String}, orient="row")


def filter_relations(table: Table, relations: Sequence[str]) -> Table:
    return table.filter(pl.col("relation").is_in(relations))


def find_data_issues(
    table: Table, test: Table | None = None, split_name: str = "training"
) -> list[str]:
    """Return warnings about rows that are duplicated, have conflicting labels, or are in `test`."""
    table = table.select(*PAIR_COLUMNS, "relation")
    distinct_rows = table.unique(maintain_order=True).drop_nulls()
    rows_by_issue = {
        "that repeat another": table.filter(~pl.struct(pl.all()).is_first_distinct()),
        "whose pair also has another relation": distinct_rows.filter(
            distinct_rows[PAIR_COLUMNS].is_duplicated()
        ),
    }
    if test is not None:
        rows_by_issue["whose pair is also in the test data"] = table.join(
            test, on=PAIR_COLUMNS, how="semi", maintain_order="left"
        )
    return [
        f"{split_name} rows {issue}: {len(rows)}, the first being {rows['text'][0][:50]!r}"
        for issue, rows in rows_by_issue.items()
        if len(rows)
    ]

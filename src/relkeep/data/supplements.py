"""Per-run changes to the task data: extra examples, descriptions, or no negative pairs."""

import logging
from collections.abc import Collection
from pathlib import Path

import polars as pl

from relkeep.data.dataset import read_labelled
from relkeep.data.downloads import resolve_data_path
from relkeep.data.read import DataFile, read_descriptions
from relkeep.data.tasks import filter_relations, to_description_table
from relkeep.errors import InputError
from relkeep.settings import Settings
from relkeep.stage import stage
from relkeep.tables import Table, relations_of

log = logging.getLogger("relkeep")


class Supplements(Settings):
    examples: Path | None = None
    descriptions: Path | None = None
    partial: bool = False  # if true, unlinked pairs of annotated texts are not used as negatives

    def check(self, relations: list[str]) -> None:
        """Validate the files before any job starts, and warn of labels not in `relations`."""
        if self.examples:
            examples = read_labelled(resolve_data_path(str(self.examples)), known=relations)
            _check_labels(self.examples, relations_of(examples), relations)
        if self.descriptions:
            _check_labels(self.descriptions, _read_description_file(self.descriptions), relations)


@stage("augment", writes="examples")
def find_examples(records: Table, file: Path) -> Table:
    """Return the examples in `file` of the relations in `records`, so none of a later task."""
    return filter_relations(read_labelled(resolve_data_path(str(file))), relations_of(records))


@stage("split", writes="descriptions")
def find_descriptions(records: Table, file: Path) -> Table:
    return to_description_table(_read_description_file(file), relations_of(records))


@stage("split", writes="records")
def add_examples(records: Table, examples: Table) -> Table:
    return pl.concat([records, examples], how="diagonal")


def _read_description_file(file: Path) -> dict[str, str]:
    return read_descriptions(DataFile(resolve_data_path(str(file))))


def _check_labels(file: Path, labels: Collection[str], relations: list[str]) -> None:
    unused_labels = [label for label in labels if label not in relations]
    if len(unused_labels) == len(labels):
        raise InputError(f"{file}: none of its relations is in a task of the experiment")
    if unused_labels:
        log.warning(
            "%s: relations in no task: %d, the first being %r",
            file,
            len(unused_labels),
            unused_labels[0],
        )

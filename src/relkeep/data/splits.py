"""Data sources that build task sequences from users' files."""

import logging
import random
from collections import Counter

import polars as pl
from pydantic import Field, PositiveInt

from relkeep.data.dataset import (
    LABELLED_COLUMNS,
    LabelledDataset,
    ReadOptions,
    read_labelled_dataset,
)
from relkeep.data.downloads import resolve_data_path
from relkeep.data.read import DataFile, read_descriptions
from relkeep.data.record import TYPE_COLUMNS
from relkeep.data.tasks import Task, filter_relations
from relkeep.errors import InputError
from relkeep.settings import OneOrMany, Settings
from relkeep.tables import Table, relations_of

log = logging.getLogger("relkeep")

TYPED_COLUMNS = [*LABELLED_COLUMNS, *TYPE_COLUMNS]


class FileSource(Settings):
    """The settings and readers that all file-based sources share."""

    test: OneOrMany[str] = []
    descriptions: str | None = None
    negative: str | None = None
    format: str | None = None
    encoding: str = "utf-8"

    def read_scored_rows(self) -> Table:
        """Return every row that any task or seed can evaluate."""
        return self._read_labelled_pairs(self.test, [])

    def _read_labelled_pairs(self, paths: list[str], known_relations: list[str]) -> Table:
        return self._read_dataset(paths, known_relations, partial=True).records[TYPED_COLUMNS]

    def _read_dataset(
        self, paths: list[str], known_relations: list[str], partial: bool = False
    ) -> LabelledDataset:
        files = (DataFile(resolve_data_path(path), self.format, self.encoding) for path in paths)
        return read_labelled_dataset(files, ReadOptions(known_relations, partial))

    def _build_tasks(self, datasets: list[LabelledDataset], test: LabelledDataset) -> list[Task]:
        """Build one task per training dataset.

        A test row or gold link is scored from the task that introduces its relation. A gold link
        whose relation is in no task is scored from the first task.
        """
        future_relations = relations_of(pl.concat(dataset.records for dataset in datasets))
        self._check_negative_label(future_relations)
        candidate_pairs, gold_links = test.get_candidate_pairs()
        descriptions = self._read_descriptions()
        tasks = []
        for train, negative_pairs in datasets:
            new_relations = [name for name in relations_of(train) if name in future_relations]
            future_relations = [name for name in future_relations if name not in new_relations]
            scored_links = gold_links.filter(~pl.col("relation").is_in(future_relations))
            test_rows = filter_relations(test.records[TYPED_COLUMNS], new_relations)
            tasks.append(
                Task(
                    train, test_rows, descriptions, negative_pairs, (candidate_pairs, scored_links)
                )
            )
        return tasks

    def _read_descriptions(self) -> dict[str, str]:
        if self.descriptions is None:
            return {}
        return read_descriptions(
            DataFile(resolve_data_path(self.descriptions), encoding=self.encoding)
        )

    def _check_negative_label(self, relations: list[str]) -> None:
        if self.negative is not None and self.negative not in relations:
            raise InputError(f"data.negative: no training row has the label {self.negative!r}")


class TaskFilesSource(FileSource):
    """One training file per task. A test row belongs to the task that introduces its relation."""

    train: OneOrMany[str] = Field(min_length=1)
    test: OneOrMany[str] = Field(min_length=1)

    def load(self, seeds: list[int]) -> dict[int, list[Task]]:
        known_relations: list[str] = []
        datasets = []
        for path in self.train:
            datasets.append(self._read_dataset([path], known_relations))
            known_relations += relations_of(datasets[-1].records)
        test = self._read_dataset(self.test, known_relations)
        tasks = self._build_tasks(datasets, test)
        _check_test_rows(tasks, test.records)
        return dict.fromkeys(seeds, tasks)


class AnnotatedTextSource(FileSource):
    """One file of annotated texts, from which each task samples whole texts for its relations."""

    texts: str
    test: OneOrMany[str] = Field(min_length=1)
    ways: PositiveInt | None = None
    shots: PositiveInt = 5

    def load(self, seeds: list[int]) -> dict[int, list[Task]]:
        pool = self._read_dataset([self.texts], [])
        test = self._read_dataset(self.test, relations_of(pool.records))
        if pool.negative_pairs.is_empty() or test.negative_pairs.is_empty():
            raise InputError(
                "data: texts and test must contain annotated texts, with entities and links"
            )
        return {seed: self._build_tasks(self._sample_datasets(pool, seed), test) for seed in seeds}

    def _sample_datasets(self, pool: LabelledDataset, seed: int) -> list[LabelledDataset]:
        """Sample each task's training texts, starting with those for its rarest relation.

        Relations with fewer than `shots` links join the last task, if its texts contain them.
        """
        counts = pool.records["relation"].value_counts().sort("count", "relation")
        frequent_relations = counts.filter(pl.col("count") >= self.shots)["relation"].to_list()
        if not frequent_relations:
            raise InputError(f"{self.texts}: no relation has {self.shots} links; lower data.shots")
        rare_relations = sorted(set(counts["relation"]) - set(frequent_relations))
        relation_count = len(frequent_relations)
        shuffled_relations = random.Random(seed).sample(frequent_relations, relation_count)
        ways = self.ways or relation_count
        datasets = []
        for start in range(0, relation_count, ways):
            relations = [
                name
                for name in frequent_relations
                if name in shuffled_relations[start : start + ways]
            ]
            rng = random.Random(f"{seed} {start}")
            locations = sample_documents(pool.records, relations, self.shots, rng)
            if start + ways >= relation_count:
                relations += rare_relations
            records, negative_pairs = (
                table.filter(pl.col("place").is_in(locations)).with_columns(
                    batch=pl.lit(str(start))
                )
                for table in (filter_relations(pool.records, relations), pool.negative_pairs)
            )
            datasets.append(LabelledDataset(records, negative_pairs))
        return datasets


def sample_documents(
    records: Table, relations: list[str], shots: int, rng: random.Random
) -> list[str]:
    """Sample whole texts until each relation in turn has `shots` links; return their locations."""
    documents = records.group_by("place", maintain_order=True).agg("relation").rows()
    rng.shuffle(documents)
    locations = []
    link_counts = Counter[str]()
    for relation in relations:
        for location, labels in documents:
            if link_counts[relation] < shots and relation in labels and location not in locations:
                locations.append(location)
                link_counts.update(labels)
    return locations


class SampledSplitSource(FileSource):
    """One labelled file, split into N-way K-shot tasks. The negative class joins the first task."""

    file: str
    ways: PositiveInt = 5
    shots: PositiveInt = 5
    first_ways: PositiveInt | None = None
    first_shots: PositiveInt | None = None
    test_rows: PositiveInt | None = None
    tasks: PositiveInt | None = None

    def load(self, seeds: list[int]) -> dict[int, list[Task]]:
        records = self._read_labelled_pairs([self.file], []).unique(
            LABELLED_COLUMNS, keep="first", maintain_order=True
        )
        relations = relations_of(records)
        descriptions = self._read_descriptions()
        self._check_negative_label(relations)
        test = self._read_labelled_pairs(self.test, relations) if self.test else None
        tasks_by_seed: dict[int, list[Task]] = {seed: [] for seed in seeds}
        for seed, tasks in tasks_by_seed.items():
            for task_index, names in enumerate(self._partition_relations(relations, seed)):
                shots = (self.first_shots or self.shots) if task_index == 0 else self.shots
                splits = [self._split_relation(name, records, test, shots, seed) for name in names]
                train_tables, test_tables = zip(*splits, strict=True)
                tasks.append(Task(pl.concat(train_tables), pl.concat(test_tables), descriptions))
        if test is not None:
            _check_test_rows(tasks_by_seed[seeds[0]], test)
        return tasks_by_seed

    def read_scored_rows(self) -> Table:
        return self._read_labelled_pairs(self.test or [self.file], [])

    def _partition_relations(self, relations: list[str], seed: int) -> list[list[str]]:
        """Return each task's relations. Increasing `tasks` does not change the earlier tasks."""
        names = sorted(set(relations) - {self.negative})
        random.Random(seed).shuffle(names)
        first_ways = self.first_ways or self.ways
        required_count = first_ways + self.ways * ((self.tasks or 1) - 1)
        if required_count > len(names):
            raise InputError(
                f"{self.file}: the split needs {required_count} relations, and the file has "
                f"{len(names)}; lower data.tasks or data.ways"
            )
        first_task = names[:first_ways] + ([self.negative] if self.negative else [])
        later_tasks = [
            names[start : start + self.ways] for start in range(first_ways, len(names), self.ways)
        ]
        return [first_task, *later_tasks][: self.tasks]

    def _split_relation(
        self, relation: str, records: Table, test: Table | None, shots: int, seed: int
    ) -> tuple[Table, Table]:
        """Return `shots` training rows, and test rows from `test` or else from the remainder."""
        rows = filter_relations(records, [relation])
        rng = random.Random(f"{seed} {relation}")
        shuffled_rows = rows[rng.sample(range(len(rows)), len(rows))]
        if test is not None:
            if len(rows) < shots:
                log.warning(
                    "%s: %r has only %d rows for %d shots; all are used",
                    self.file,
                    relation,
                    len(rows),
                    shots,
                )
            return shuffled_rows.head(shots), filter_relations(test, [relation])[: self.test_rows]
        if len(rows) <= shots:
            raise InputError(
                f"{self.file}: {relation!r} has {len(rows)} rows, too few for {shots} to train on "
                "and one to test; lower data.shots or data.first_shots"
            )
        return shuffled_rows.head(shots), shuffled_rows.slice(shots, self.test_rows)


def _check_test_rows(tasks: list[Task], test: Table) -> None:
    if tasks[0].test.is_empty():
        raise InputError("data.test: no row has a relation of the first task")
    trained_relations = [relation for task in tasks for relation in relations_of(task.train)]
    if unscored_count := len(test) - len(filter_relations(test, trained_relations)):
        log.warning(
            "test rows not scored, since no task trains on their relation: %d", unscored_count
        )

"""Qin and Joty's (2022) splits of FewRel and TACRED."""

import json
import random
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field

from relkeep.data.downloads import PINS_PATH, fetch_file, get_local_data_directory
from relkeep.data.record import from_tokens, to_table
from relkeep.data.tasks import Task, filter_relations
from relkeep.errors import InputError
from relkeep.settings import Settings
from relkeep.tables import Table
from relkeep.text.spans import Span

BASE_CLUSTER = 7
# (shots, split) of the files whose sentences outside the 5-shot files form the development set.
DEVELOPMENT_FILES = {"fewrel": [(2, "test"), (10, "test")], "tacred": [(10, "train"), (10, "test")]}


def get_task_order(seed: int) -> list[int]:
    """Return the published cluster order: the base task, then the inverse of a seeded shuffle."""
    shuffled = list(range(BASE_CLUSTER))
    random.Random(seed).shuffle(shuffled)
    return [BASE_CLUSTER, *np.argsort(shuffled).tolist()]


class Benchmark(Settings):
    """Eight clusters of relations, one per task. The seed determines only their order."""

    benchmark: Literal["fewrel", "tacred"]
    shots: Annotated[Literal[2, 5, 10], BeforeValidator(int)] = 5
    rows: Literal["test", "dev", "test-without-dev"] = "test"
    tasks: int = Field(default=8, ge=1, le=8)
    directory: Path | None = Field(default=None, alias="folder")
    negative: ClassVar[None] = None  # benchmarks are closed-set

    def load(self, seeds: list[int]) -> dict[int, list[Task]]:
        train = self._read_split(self.shots, "train")
        test = self._read_evaluation_rows()
        relation_names = self._read_relation_names()
        descriptions = self._read_descriptions()
        relation_ids = np.load(self._resolve_path("rel_index.npy"))
        clusters = np.load(
            self._resolve_path(f"CFRLdata_10_100_10_{self.shots}/rel_cluster_label_0.npy")
        )
        tasks = []
        for cluster in range(BASE_CLUSTER + 1):
            names = [relation_names[index] for index in relation_ids[clusters == cluster]]
            tasks.append(
                Task(filter_relations(train, names), filter_relations(test, names), descriptions)
            )
        return {
            seed: [tasks[cluster] for cluster in get_task_order(seed)[: self.tasks]]
            for seed in seeds
        }

    def read_scored_rows(self) -> Table:
        """Return every row that can be evaluated, whatever the value of `rows`."""
        return pl.concat([self._read_split(self.shots, "test"), self._read_development_rows()])

    def _read_evaluation_rows(self) -> Table:
        if self.rows == "dev":
            if self.shots != 5:
                raise InputError(f"data.rows: dev requires data.shots to be 5, got {self.shots}")
            return self._read_development_rows()
        test = self._read_split(self.shots, "test")
        if self.rows == "test":
            return test
        development = self._read_development_rows()
        return test.join(development, on="text", how="anti", maintain_order="left")

    def _read_development_rows(self) -> Table:
        five_shot_rows = pl.concat([self._read_split(5, "train"), self._read_split(5, "test")])
        other_rows = pl.concat(
            self._read_split(shots, split) for shots, split in DEVELOPMENT_FILES[self.benchmark]
        )
        unused_rows = other_rows.join(five_shot_rows, on="text", how="anti", maintain_order="left")
        return unused_rows.unique("text", keep="first", maintain_order=True)

    def _read_split(self, shots: int, split: str) -> Table:
        """Read one file. `candidates` lists the relations that the loose protocol ranks."""
        path = self._resolve_path(f"CFRLdata_10_100_10_{shots}/{split}_0.txt")
        relation_names = self._read_relation_names()
        records = []
        candidates = []
        with path.open(encoding="utf-8") as lines:
            for line_number, line in enumerate(lines, 1):
                try:
                    gold_id, candidate_ids, text, _, head, _, tail, *_ = line.split("\t")
                    head_span, tail_span = _parse_token_span(head), _parse_token_span(tail)
                    relation = relation_names[int(gold_id)]
                    records.append(from_tokens(text.split(" "), head_span, tail_span, relation))
                    names = [relation_names[int(index)] for index in candidate_ids.split()]
                    candidates.append("\n".join(names))
                except (ValueError, LookupError) as error:
                    raise InputError(
                        f"{path}, line {line_number}: not a valid benchmark row: {error}"
                    ) from None
        return to_table(records).with_columns(candidates=pl.Series(candidates).str.split("\n"))

    def _read_relation_names(self) -> dict[int, str]:
        lines = self._resolve_path("relation_name.txt").read_text(encoding="utf-8").splitlines()
        return dict(enumerate(lines, 1))

    def _read_descriptions(self) -> dict[str, str]:
        if self.benchmark != "fewrel" or self.directory:
            return {}
        properties = json.loads(fetch_file("fewrel/pid2name.json", PINS_PATH).read_bytes())
        # The splits use an older name for P364.
        return dict(properties.values()) | {"original language of work": properties["P364"][1]}

    def _resolve_path(self, name: str) -> Path:
        if self.directory:
            return self.directory / name
        if self.benchmark == "fewrel":
            return fetch_file(f"cfrl/fewrel/{name}", PINS_PATH)
        if local_directory := get_local_data_directory():
            return local_directory / "cfrl/tacred" / name
        raise InputError(
            "TACRED is licensed by the LDC and is never downloaded; "
            "set data.folder or RELKEEP_DATA to your copy (see config/README.md)"
        )


def _parse_token_span(token_indices: str) -> Span:
    indices = token_indices.split()
    return int(indices[0]), int(indices[-1]) + 1

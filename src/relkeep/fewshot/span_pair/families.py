"""Four families of annotated text that the encoder never trains on.

Their development splits select checkpoints and fit the calibrators. Only benchmarks read the test
splits.
"""

import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from relkeep.data.downloads import PINS_PATH, fetch_file
from relkeep.data.read import read_records
from relkeep.data.record import Document
from relkeep.data.splits import sample_documents

SplitName = Literal["train", "dev", "test"]
DESCRIPTIONS_PATH = Path(__file__).with_name("families.csv")  # model-written
SHOT_COUNT = 5


@dataclass(frozen=True)
class AnnotatedDataset:
    name: str
    family: str
    train: str
    dev: str
    test: str

    def read_split(self, split: SplitName) -> list[Document]:
        """Where training and development rows share a file, they are its even and odd rows."""
        items = read_records(fetch_file(getattr(self, split), PINS_PATH), annotated=True)
        documents = [item for item in items if isinstance(item, Document)]
        if self.train == self.dev and split != "test":
            return documents[split == "dev" :: 2]
        return documents

    def read_descriptions(self) -> dict[str, str]:
        """Those of the relations that have SHOT_COUNT training links."""
        relations = list_frequent_relations(self.read_split("train"))
        table = pl.read_csv(DESCRIPTIONS_PATH).filter(family=self.family)
        descriptions = dict(table["relation", "description"].rows())
        return {relation: descriptions[relation] for relation in relations}


DATASETS = [
    AnnotatedDataset(
        "CoNLL04", "CoNLL04", "conll04/train.txt", "conll04/dev.txt", "conll04/test.txt"
    ),
    AnnotatedDataset("ADE", "ADE", *(f"ade/ade_split_{index}_test.json" for index in (2, 1, 0))),
    AnnotatedDataset(
        "FIRE", "FIRE", "fire/fire_dev.json", "fire/fire_dev.json", "fire/fire_test.json"
    ),
    *(
        AnnotatedDataset(
            f"CrossRE-{domain}",
            "CrossRE",
            *(f"crossre/{domain}-{split}.json" for split in ("train", "dev", "test")),
        )
        for domain in ("ai", "music", "politics")
    ),
]


def list_frequent_relations(documents: list[Document]) -> list[str]:
    """The relations with SHOT_COUNT links or more, the rarest first."""
    counts = Counter(str(link.relation) for document in documents for link in document.links or [])
    ranked = sorted(counts, key=lambda relation: (counts[relation], relation))
    return [relation for relation in ranked if counts[relation] >= SHOT_COUNT]


def draw_support(documents: list[Document], seed: int, shot_count: int = SHOT_COUNT) -> list[int]:
    """The indices of random documents that hold `shot_count` links of each frequent relation."""
    rows = [
        (str(index), link.relation)
        for index, document in enumerate(documents)
        for link in document.links or []
    ]
    links = pl.DataFrame(rows, ["place", "relation"], orient="row")
    relations = list_frequent_relations(documents)
    return sorted(map(int, sample_documents(links, relations, shot_count, random.Random(seed))))

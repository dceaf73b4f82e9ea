"""Plots F1 against the number of labels, for pairs that `suggest` selects and for random ones.

A model starts from the linked pairs of one draw. Gold labels answer for the user, and the pool is
part of the development split.
"""

import argparse
import logging
import random
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import polars as pl
import seaborn
from real_text_modes import Item, build_trainer, compute_metrics, to_links, to_pair_records
from timing import report_mean

from relkeep.data.record import NO_RELATION, Document
from relkeep.fewshot.span_pair.families import DATASETS, AnnotatedDataset, SplitName, draw_support
from relkeep.methods import DEFAULT_METHOD
from relkeep.text.sentences import split_sentences
from relkeep.text.spans import Span

POOL_SIZE = 120  # sentences
ROUND_SIZE = 30
ROUND_COUNT = 2
DRAW_COUNT = 3
PLOT_PATH = Path("results/suggest.png")


def to_items(documents: list[Document]) -> list[Item]:
    return [document.to_json() | {"id": index} for index, document in enumerate(documents)]


def remove_links(texts: list[Item]) -> list[Item]:
    return [{key: text[key] for key in ("id", "text", "entities")} for text in texts]


def label_pair(document: Document, first: Span, second: Span) -> list[Item]:
    """Return the pair's gold relations, in whichever direction they hold, or else (none)."""
    records = [r for r in document.get_linked_records() if set(r.entities) == {first, second}]
    return [r.to_json() for r in records or [document.make_record(first, second, NO_RELATION)]]


def simulate_labelling(
    dataset: AnnotatedDataset, split: SplitName, method: str
) -> Iterator[dict[str, Any]]:
    train, development = dataset.read_split("train"), dataset.read_split("dev")
    pool = [d for d in development[:POOL_SIZE] if len(split_sentences(d.text)) == 1]
    test = to_items(development[POOL_SIZE:] if split == "dev" else dataset.read_split(split))
    gold = to_links(to_pair_records(test))
    all_pairs = [(i, *pair) for i, d in enumerate(pool) for pair in combinations(d.entities, 2)]
    train_model = build_trainer(method)
    for seed in range(DRAW_COUNT):
        examples = to_pair_records(to_items([train[i] for i in draw_support(train, seed)]))
        for strategy in ("suggested", "random"):
            tasks = [examples]
            shuffled = random.Random(seed).sample(all_pairs, len(all_pairs))
            for label_count in range(0, ROUND_SIZE * ROUND_COUNT + 1, ROUND_SIZE):
                model = train_model(*tasks)
                metrics = compute_metrics(to_links(model.predict(remove_links(test), top=1)), gold)
                yield {"data": dataset.name, "pairs": strategy, "labels": label_count} | metrics
                selected = shuffled[label_count : label_count + ROUND_SIZE]
                if strategy == "suggested":
                    selected = [
                        (
                            int(row["id"]),
                            (row["head_start"], row["head_end"]),
                            (row["tail_start"], row["tail_end"]),
                        )
                        for row in model.suggest(remove_links(to_items(pool)), count=ROUND_SIZE)
                    ]
                tasks.append([item for i, *pair in selected for item in label_pair(pool[i], *pair)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--data", nargs="+", default=["CoNLL04", "FIRE", "CrossRE-ai"])
    parser.add_argument("--method", default=DEFAULT_METHOD)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    datasets = [dataset for dataset in DATASETS if dataset.name in arguments.data]
    table = pl.DataFrame(
        row for d in datasets for row in simulate_labelling(d, arguments.split, arguments.method)
    )
    for key, part in table.group_by("data", "pairs", "labels", maintain_order=True):
        for metric in ("precision", "f1"):
            report_mean(f"{', '.join(map(str, key))}: {metric}", part[metric].to_list())
    seaborn.set_theme(style="whitegrid")
    plot = seaborn.relplot(
        table.rename({"f1": "F1"}).to_pandas(),
        x="labels",
        y="F1",
        col="data",
        hue="pairs",
        style="pairs",
        markers=True,
        errorbar="sd",
        kind="line",
        height=2.8,
        facet_kws={"sharey": False},
    )
    plot.set_titles("{col_name}").savefig(PLOT_PATH, dpi=100)


if __name__ == "__main__":
    main()

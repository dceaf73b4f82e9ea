"""Measures calibration and abstention on FewRel's development rows, with relations held out."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from timing import to_records

from relkeep import Extractor
from relkeep.data.benchmarks import Benchmark
from relkeep.encoders.hub import BERT
from relkeep.evaluation.calibration import compute_calibration_error
from relkeep.tables import Array, Table, format_columns

# Disjoint from the pairs on which the model fits its abstention margin.
UNRELATED_PAIRS_PATH = Path(__file__).with_name("unrelated.jsonl")


def compute_auroc(positive_scores: Array, negative_scores: Array) -> float | None:
    """Return P(positive score > negative score), with ties as 0.5, or None without negatives."""
    if not len(negative_scores):
        return None
    return float(np.sign(positive_scores[:, None] - negative_scores).mean() + 1) / 2


def compute_metrics(extractor: Extractor, rows: Table) -> dict[str, Any]:
    """Evaluate on `rows` and on the unrelated pairs. A row of an unknown relation is held out."""
    predictions = pl.DataFrame(extractor.predict(to_records(rows), top=1), infer_schema_length=None)
    unrelated = pl.DataFrame(extractor.predict(UNRELATED_PAIRS_PATH), infer_schema_length=None)
    is_known = rows["relation"].is_in(extractor.relations).to_numpy()
    top_relations = predictions["candidates"].list.first().struct.field("relation")
    is_correct = (top_relations == rows["relation"]).to_numpy()[is_known]
    scores = predictions["score"].to_numpy()
    has_abstained = predictions["relation"].is_null().to_numpy()
    return {
        "relation_count": len(extractor.relations),
        "accuracy": is_correct.mean(),
        "accuracy_drop": (is_correct & has_abstained[is_known]).mean(),
        "calibration_error": compute_calibration_error(scores[is_known], is_correct),
        "held_out_auroc": compute_auroc(scores[is_known], scores[~is_known]),
        "held_out_abstained": has_abstained[~is_known].mean() if not is_known.all() else None,
        "unrelated_auroc": compute_auroc(scores[is_known], unrelated["score"].to_numpy()),
        "unrelated_abstained": unrelated["relation"].is_null().mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default=BERT)
    parser.add_argument("--settings", type=json.loads, default={}, help="cloze settings, as JSON")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    tasks = Benchmark(benchmark="fewrel", rows="dev").load([100])[100]
    rows = pl.concat(task.test for task in tasks)
    extractor = Extractor(encoder=arguments.encoder, **arguments.settings)
    results = []
    for task_number, task in enumerate(tasks, 1):
        extractor.learn(to_records(task.train), descriptions=task.descriptions)
        if task_number in (1, 4, 8):
            results.append(compute_metrics(extractor, rows))
    table = pl.DataFrame(results).with_columns(pl.selectors.float().round(3))
    print(format_columns([table.columns, *table.rows()]))


if __name__ == "__main__":
    main()

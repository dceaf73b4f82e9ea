"""Runs every mode of real_text.py on the job from standard input, and prints the metrics as JSON.

Release 0.4.2 runs it too, so it uses the public API, apart from the cache and the calibration.
"""

import json
import logging
import sys
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from statistics import mean
from typing import Any

from relkeep import Extractor

Item = dict[str, Any]
Link = tuple[Any, ...]
SHOT_COUNT = 5


def to_pair_records(texts: list[Item]) -> list[Item]:
    """The links of annotated texts, each as a record of its own."""
    return [
        {"text": text["text"], "relation": link["relation"], "id": text["id"]}
        | {role: text["entities"][link[role]] for role in "ht"}
        for text in texts
        for link in text["links"]
    ]


def to_links(records: list[Item], *, typed: bool = False) -> set[Link]:
    return {
        (
            record["id"],
            record["relation"],
            *record["h"]["pos"],
            *record["t"]["pos"],
            *(record[role].get("type") for role in "ht" if typed),
        )
        for record in records
    }


def compute_metrics(predicted: set[Link], gold: set[Link]) -> dict[str, float]:
    hit_count = len(predicted & gold)
    return {
        "precision": 100 * hit_count / max(len(predicted), 1),
        "recall": 100 * hit_count / max(len(gold), 1),
        "f1": 200 * hit_count / max(len(predicted) + len(gold), 1),
    }


def average_metrics(results: list[dict[str, float]]) -> dict[str, float]:
    return {name: mean(result[name] for result in results) for name in results[0]}


def build_trainer(
    method: str, calibration_path: Path | None = None, *, is_baseline: bool = False
) -> Callable[..., Extractor]:
    """Return a function that trains a model from scratch, with a shared feature cache."""
    model = Extractor(method)
    if calibration_path:
        loading = import_module("relkeep.fewshot.span_pair.loading")
        vars(loading)["CALIBRATION_PATH"] = calibration_path
    if is_baseline:
        cache = import_module("relkeep.model.memo").FeatureMemo()
    else:
        cache = import_module("relkeep.model.feature_cache").FeatureCache()

    def train(*sources: list[Item], **options: Any) -> Extractor:
        if model.relations:
            model.forget(relation=model.relations)  # exact, and quicker than loading the encoder
        predictor: Any = model.learn(*sources, **options).predictor
        model._predictor = (predictor.remembering if is_baseline else predictor.use_cache)(cache)
        return model

    return train


def run_modes(job: Item) -> dict[str, dict[str, float]]:
    """Each mode's precision, recall and F1, averaged over the draws."""
    if job["calibration"] is None:
        train = build_trainer("cloze", is_baseline=True)
    else:
        train = build_trainer("span_pair", Path(job["calibration"]))
    gold_records = to_pair_records(job["test"])
    with_entities = [{key: text[key] for key in ("id", "text", "entities")} for text in job["test"]]
    raw_texts = [{key: text[key] for key in ("id", "text")} for text in job["test"]]
    gold = to_links(gold_records)
    results = defaultdict(list)

    def score_model(mode: str, model: Extractor) -> None:
        for name, inputs in ((mode, with_entities), (f"raw text, {mode}", raw_texts)):
            results[name].append(compute_metrics(to_links(model.predict(inputs, top=1)), gold))

    for texts in job["draws"]:
        pairs = to_pair_records(texts)
        score_model("annotated", train(texts))
        score_model("pairs", train(pairs))
        by_relation = []
        for relation in job["descriptions"]:
            model = train([pair for pair in pairs if pair["relation"] == relation][:SHOT_COUNT])
            predicted = to_links(model.predict(with_entities, top=1))
            expected = {link for link in gold if link[1] == relation}
            by_relation += [compute_metrics(predicted, expected)] if expected else []
        results["one relation"].append(average_metrics(by_relation))
    for texts in job["typed_draws"]:
        predicted = to_links(train(texts).predict(raw_texts, top=1), typed=True)
        metrics = compute_metrics(predicted, to_links(gold_records, typed=True))
        results["raw text, 25 sentences, typed"].append(metrics)
    if job["calibration"] is not None:
        score_model("descriptions", train(descriptions=job["descriptions"]))
    return {mode: average_metrics(draws) for mode, draws in results.items()}


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print(json.dumps(run_modes(json.load(sys.stdin))))

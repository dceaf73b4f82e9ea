"""Test data factories, and helpers that several test modules share."""

import json
import random
import re
import subprocess
import sys
from contextlib import contextmanager

import numpy as np

from relkeep.scores import Scores

FAST_SETTINGS = {method: {"episodes": {"steps": 2}} for method in ("proto", "gnn", "bert_pair")}


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def predict_probabilities(extractor, records):
    """Return the scores as [record, relation], with the relations in alphabetical order."""
    return np.array(
        [
            [candidate["score"] for candidate in sorted(prediction["candidates"], key=str)]
            for prediction in extractor.predict(records, top=99)
        ]
    )


def make_scores(**logits):
    """Build `Scores` from one column of logits per relation."""
    return Scores(list(logits), np.array(list(logits.values())).T)


def make_annotated_texts(count, seed=0, verbs=("founded", "married", "wrote")):
    """Generate annotated texts like `b wrote c and d married e .`, whose relations are the verbs."""
    rng = random.Random(seed)
    records = []
    for text_index in range(count):
        names = rng.sample("bcdefghjklmnpqrs", 4)
        relations = rng.choices(verbs, k=2)
        text = f"{names[0]} {relations[0]} {names[1]} and {names[2]} {relations[1]} {names[3]} ."
        records.append(
            {
                "id": f"{seed}-{text_index}",
                "text": text,
                "entities": [{"pos": list(re.search(rf"\b{n}\b", text).span())} for n in names],
                "links": [
                    {"h": 0, "t": 1, "relation": relations[0]},
                    {"h": 2, "t": 3, "relation": relations[1]},
                ],
            }
        )
    return records


def get_predicted_links(predictions):
    """Return the set of (head, relation, tail) triples."""
    return {(link["h"]["name"], link["relation"], link["t"]["name"]) for link in predictions}


def get_gold_links(record):
    """Return the set of (head, relation, tail) triples of an annotated text."""
    names = [record["text"][slice(*entity["pos"])] for entity in record["entities"]]
    return {(names[link["h"]], link["relation"], names[link["t"]]) for link in record["links"]}


@contextmanager
def run_server(model_directory, *options, adapter=None):
    """Run `relkeep serve` in a subprocess and yield its URL. `adapter` replaces the shipped one."""
    code = "from relkeep.cli import main; main()"
    if adapter:
        module = "relkeep.fewshot.cloze.adaptation"
        code = f"import {module}; {module}.ADAPTER_PATH = {str(adapter)!r}; {code}"
    command = [sys.executable, "-c", code, "serve", model_directory, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stderr.readline().removeprefix("Open ").strip()
        finally:
            server.kill()

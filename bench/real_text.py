"""Scores span_pair in every mode on four families of annotated text, beside release 0.4.2.

Each family is scored with a calibration that was fitted on the other three.
"""

import argparse
import json
import logging
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import yaml
from timing import extract_baseline_source

from relkeep.encoders.backbone import load_encoder
from relkeep.encoders.hub import MODERN_BERT
from relkeep.experiment.pretraining import PretrainingConfig
from relkeep.fewshot.span_pair.calibration_fitting.fitting import build_fitter
from relkeep.fewshot.span_pair.families import DATASETS, AnnotatedDataset, SplitName, draw_support
from relkeep.fewshot.span_pair.weights import WEIGHTS_PATH, PretrainedWeights
from relkeep.tables import format_columns
from relkeep.utils.hashing import hash_file

SEEDS = [100, 200, 300, 400, 500]
TYPED_SENTENCE_COUNT = 25  # the five shots of the published CoNLL04 figures
CONFIG_PATH = Path("config/pretraining.yaml")
OUTPUT_DIRECTORY = Path("results/_bench/real_text")


def fit_held_out_calibrations() -> Path:
    """Return a directory with a `<family>.json` that was fitted without that family."""
    directory = OUTPUT_DIRECTORY / hash_file(WEIGHTS_PATH)[:16]
    paths = {dataset.family: directory / f"{dataset.family}.json" for dataset in DATASETS}
    if not all(path.exists() for path in paths.values()):
        weights = PretrainedWeights.load(WEIGHTS_PATH)
        settings = PretrainingConfig.parse(yaml.safe_load(CONFIG_PATH.read_bytes())).pretraining
        fitter = build_fitter(*load_encoder(MODERN_BERT), weights, settings.fitting)
        directory.mkdir(parents=True, exist_ok=True)
        for family, path in paths.items():
            fitter.fit(held_out_family=family).save(path)
    return directory


def build_job(dataset: AnnotatedDataset, split: SplitName) -> dict[str, Any]:
    """Return the input of real_text_modes.py."""
    documents = dataset.read_split("train")
    train, test = (
        [document.to_json() | {"id": index} for index, document in enumerate(part)]
        for part in (documents, dataset.read_split(split))
    )
    draws = [draw_support(documents, seed) for seed in SEEDS]
    typed_draws = []
    if dataset.name == "CoNLL04":
        for seed, draw in zip(SEEDS, draws, strict=True):
            others = sorted(set(range(len(train))) - set(draw))
            typed_draws.append(
                draw + random.Random(seed).sample(others, TYPED_SENTENCE_COUNT - len(draw))
            )
    return {
        "test": test,
        "draws": [[train[index] for index in draw] for draw in draws],
        "typed_draws": [[train[index] for index in draw] for draw in typed_draws],
        "descriptions": dataset.read_descriptions(),
    }


def run_dataset(
    dataset: AnnotatedDataset, split: SplitName, release: str, calibrations: Path
) -> list[dict[str, Any]]:
    """A finished data set is read from its file, so an interrupted run resumes."""
    is_baseline = release == "0.4.2"
    path = (
        OUTPUT_DIRECTORY if is_baseline else calibrations
    ) / f"{release}-{dataset.name}-{split}.json"
    if not path.exists():
        job = build_job(dataset, split)
        job["calibration"] = None if is_baseline else str(calibrations / f"{dataset.family}.json")
        source = {"PYTHONPATH": str(extract_baseline_source())} if is_baseline else {}
        command = [sys.executable, str(Path(__file__).with_name("real_text_modes.py"))]
        path.write_bytes(
            subprocess.check_output(
                command, input=json.dumps(job).encode(), env=os.environ | source
            )
        )
    return [
        {"mode": mode, "release": release, "family": dataset.family} | metrics
        for mode, metrics in json.loads(path.read_bytes()).items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument(
        "--releases", nargs="+", choices=["current", "0.4.2"], default=["current", "0.4.2"]
    )
    parser.add_argument("--jobs", type=int, default=1, help="data sets to score at once")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    run = partial(run_dataset, split=arguments.split, calibrations=fit_held_out_calibrations())
    with ThreadPoolExecutor(arguments.jobs) as pool:
        futures = [
            pool.submit(run, dataset, release=release)
            for release in arguments.releases
            for dataset in DATASETS
        ]
        results = pl.DataFrame(row for future in futures for row in future.result())
    by_family = results.group_by("mode", "release", "family", maintain_order=True).mean()
    means = by_family.drop("family").group_by("mode", "release").mean()
    table = by_family.pivot("family", index=["mode", "release"], values="f1").join(
        means, ["mode", "release"]
    )
    table = table.sort("mode", "release").with_columns(pl.selectors.float().round(1))
    print(format_columns([table.columns, *table.rows()]))


if __name__ == "__main__":
    main()

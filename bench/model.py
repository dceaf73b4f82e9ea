"""Times training, editing and prediction, from Python and from the command line."""

import argparse
import json
import logging
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from timing import create_tiny_encoder, measure_seconds, report, run_module, write_jsonl
from transformers import AutoModel, AutoTokenizer

from relkeep import Extractor
from relkeep.encoders.hub import MODERN_BERT, resolve_model_path

SAMPLE_PATH = Path(__file__).parent.parent / "resources/sample/records.jsonl"
RECORDS = [json.loads(line) for line in SAMPLE_PATH.read_text(encoding="utf-8").splitlines()]
run_relkeep = partial(run_module, "relkeep")


def make_synthetic_records(
    first_index: int, relation_count: int, examples_per_relation: int
) -> list[dict[str, Any]]:
    """Label sample sentences with arbitrary relations, numbered from `first_index`."""
    relation_indices = range(first_index, first_index + relation_count)
    labels = [f"relation {i}" for i in relation_indices for _ in range(examples_per_relation)]
    records = islice(cycle(RECORDS), first_index, None)
    # A number makes each text unique, since learning an identical pair would relabel it.
    return [
        record | {"text": f"{record['text'][:-1]} {first_index + i}.", "relation": label}
        for i, (label, record) in enumerate(zip(labels, records, strict=False))
    ]


def time_transformers_baseline(encoder: str) -> float:
    """The baseline: cloze's prompts through all layers, in float32 and sorted by length."""
    tokenizer = AutoTokenizer.from_pretrained(resolve_model_path(encoder))
    model = AutoModel.from_pretrained(resolve_model_path(encoder), dtype=torch.float32)

    def build_prompt(record: dict[str, Any]) -> str:
        head, tail = (record["text"][slice(*record[role]["pos"])] for role in "ht")
        return f"{record['text']} {head} is {tokenizer.mask_token * 2} {tail}."

    @torch.inference_mode()
    def predict() -> None:
        rows = sorted(tokenizer(list(map(build_prompt, RECORDS)))["input_ids"], key=len)
        for start in range(0, len(rows), 32):
            model(**tokenizer.pad({"input_ids": rows[start : start + 32]}, return_tensors="pt"))

    return measure_seconds(predict)


def time_prediction(encoder: str, extractor: Extractor, model_directory: Path) -> None:
    seconds = measure_seconds(lambda: extractor.predict(RECORDS))
    baseline_seconds = time_transformers_baseline(encoder)
    report("Python: predict one row", measure_seconds(lambda: extractor.predict(RECORDS[:1]), 5))
    report(f"Python: predict {len(RECORDS)} rows", seconds)
    report("  float32 Transformers on length-sorted batches", baseline_seconds)
    report("  speed-up", baseline_seconds / seconds, "times")
    for command in ("predict", "evaluate"):
        cost = run_relkeep(command, model_directory, SAMPLE_PATH)
        report(f"CLI: {command} {len(RECORDS)} rows", cost.seconds)


def time_updates(encoder: str, directory: Path) -> None:
    extractor = Extractor(encoder=encoder)
    model_directory = directory / "model"
    tasks = (make_synthetic_records(index, 1, 5) for index in count(2000))
    for relation_count in (80, 1000):
        current_count = len(extractor.relations)
        records = make_synthetic_records(current_count, relation_count - current_count, 1)
        extractor.learn(records).save(model_directory)
        if relation_count == 80:
            time_prediction(encoder, extractor, model_directory)
        seconds = measure_seconds(lambda: extractor.learn(next(tasks)), 5)
        report(f"Python: learn five examples, {relation_count} relations known", seconds)

    for name, operation in {
        "rename": lambda: extractor.rename("relation 5", "renamed"),
        "forget a relation": lambda: extractor.forget(relation="renamed"),
        "save": lambda: extractor.save(model_directory),
    }.items():
        report(f"Python: {name}", measure_seconds(operation))

    commands = {"show": [], "rename": ["relation 6", "renamed"], "forget": ["--relation=renamed"]}
    for command, arguments in commands.items():
        report(f"CLI: {command}", run_relkeep(command, model_directory, *arguments).seconds)
    task_path = write_jsonl(directory / "task.jsonl", next(tasks))
    cost = run_relkeep("learn", model_directory, task_path)
    report("CLI: load, learn five examples, save", cost.seconds)


def time_streaming(directory: Path) -> None:
    model_directory = directory / "tiny-model"
    Extractor(encoder=create_tiny_encoder(directory)).learn(RECORDS[::13]).save(model_directory)
    for row_count in (10_000, 100_000):
        path = write_jsonl(directory / "rows.jsonl", list(islice(cycle(RECORDS), row_count)))
        seconds, megabytes = run_relkeep("predict", model_directory, path)
        report(f"CLI: predict {row_count:,} rows, tiny encoder ({megabytes:.0f} MB)", seconds)
        report(f"CLI: convert {row_count:,} rows", run_relkeep("convert", path).seconds)
        baseline = run_module("json.tool", "--json-lines", "--compact", path)
        report("  Python's json.tool, without validation", baseline.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoders", nargs="*", default=[MODERN_BERT])
    encoders = parser.parse_args().encoders
    logging.disable(logging.WARNING)
    report("CLI: --help", measure_seconds(lambda: run_relkeep("--help"), 5))
    with TemporaryDirectory() as directory:
        time_streaming(Path(directory))
    for encoder in encoders:
        print(encoder)
        with TemporaryDirectory() as directory:
            time_updates(encoder, Path(directory))


if __name__ == "__main__":
    main()

"""Measures time and peak memory at two input sizes, with a tiny encoder to isolate overhead."""

import logging
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from model import RECORDS, make_synthetic_records, run_relkeep
from timing import create_tiny_encoder, report, write_jsonl


def measure_command(label: str, *arguments: object) -> None:
    cost = run_relkeep(*arguments)
    report(f"CLI: {label} ({cost.peak_megabytes:.0f} MB)", cost.seconds)


def measure_growth(directory: Path) -> None:
    options = ["--encoder", create_tiny_encoder(directory), "--set", "adaptation=null"]
    for size in (500, 5000):
        path = write_jsonl(directory / "task.jsonl", make_synthetic_records(0, size, 5))
        label = f"learn {size:,} relations of five rows"
        measure_command(label, "learn", directory / str(size), path, *options)

    model = directory / "model"
    run_relkeep("learn", model, write_jsonl(directory / "task.jsonl", RECORDS[::13]), *options)
    for size in (200, 2000):
        text = " ".join(RECORDS[i % len(RECORDS)]["text"] for i in range(size))
        entities = [{"pos": match.span()} for match in re.finditer(r"\b[A-Z]\w+", text)]
        links = [{"h": i, "t": i + 1, "relation": "next"} for i in range(0, len(entities) - 1, 3)]
        document = {"text": text, "entities": entities, "links": links}
        path = write_jsonl(directory / "text.jsonl", [document])
        label = f"evaluate one annotated text of {size:,} sentences"
        measure_command(label, "evaluate", model, path)

    for size in (2000, 20000):
        rows = [{"text": f"{RECORDS[i % len(RECORDS)]['text']} See {i}."} for i in range(size)]
        path = write_jsonl(directory / "texts.jsonl", rows)
        measure_command(f"extract {size:,} documents", "extract", model, path, "--threshold", 1)


def main() -> None:
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as directory:
        measure_growth(Path(directory))


if __name__ == "__main__":
    main()

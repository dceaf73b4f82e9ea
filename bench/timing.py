"""Timing, reporting and input generation shared by the benchmarks."""

import json
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path
from statistics import mean, median, stdev
from typing import Any, NamedTuple

import torch
from memory import get_peak_megabytes
from transformers import AutoTokenizer, BertConfig, BertModel, logging

from relkeep.data.record import PAIR_COLUMNS
from relkeep.encoders.hub import BERT, resolve_model_path
from relkeep.tables import Table

BASELINE_COMMIT = "a472cf4"  # release 0.4.2


class ProcessCost(NamedTuple):
    seconds: float
    peak_megabytes: float


def measure_seconds(function: Callable[[], object], repeats: int = 1) -> float:
    """Return the median wall time of `repeats` calls of `function`."""
    durations = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return median(durations)


def report(label: str, value: float, unit: str = "s") -> None:
    print(f"{label:<72}{value:10.2f} {unit}", flush=True)


def report_mean(label: str, values: Sequence[float]) -> None:
    report(label, mean(values), f"± {stdev(values):.2f}")


def run_module(module: str, *arguments: object, cwd: Path | None = None) -> ProcessCost:
    """Run `python -m module` in a subprocess, and exit if it fails."""
    start_time = time.perf_counter()
    command = [sys.executable, "-m", module, *map(str, arguments)]
    process = subprocess.Popen(
        command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"exit code {os.waitstatus_to_exitcode(status)}: {' '.join(command)}")
    return ProcessCost(time.perf_counter() - start_time, get_peak_megabytes(usage))


def extract_baseline_source() -> Path:
    """Return a directory from which Python imports release 0.4.2, taken from the git history."""
    directory = Path("results/_bench") / BASELINE_COMMIT
    if not directory.exists():
        command = ["git", "archive", BASELINE_COMMIT, "src"]
        archive = subprocess.check_output(command, cwd=Path(__file__).parent.parent)
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extractall(directory, filter="data")
    return directory.resolve() / "src"


def to_records(table: Table) -> list[dict[str, Any]]:
    return table.select(*PAIR_COLUMNS, "relation").to_dicts()


def write_jsonl(path: Path, records: list[dict[str, Any]]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def create_tiny_encoder(directory: Path) -> Path:
    """Save a tiny untrained BERT, to isolate the time spent outside the encoder."""
    tokenizer = AutoTokenizer.from_pretrained(resolve_model_path(BERT))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    torch.manual_seed(0)
    logging.disable_progress_bar()
    config = BertConfig(vocab_size=len(tokenizer), num_attention_heads=1, **sizes)
    for component in (tokenizer, BertModel(config)):
        component.save_pretrained(directory / "tiny")
    return directory / "tiny"

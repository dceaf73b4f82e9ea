"""Extrapolates the time of one FewRel seed of SCKD on BERT-base from a sample of its steps.

The baseline is the reference implementation's procedure: float32, padded to 256 tokens, and
evaluated with a batch size of 1.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import torch
from timing import measure_seconds, report, run_module
from torch.nn import functional as F

from relkeep.classifier import Classifier, Optimizer, describe, score
from relkeep.data.benchmarks import Benchmark
from relkeep.encoders.backbone import load_encoder
from relkeep.encoders.hub import BERT
from relkeep.encoders.marker import get_marked_tokens
from relkeep.encoders.network import get_device
from relkeep.encoders.tokens import encode, to_tokenized_pairs
from relkeep.experiment.job import Job
from relkeep.methods.sckd import (
    ConsolidationSettings,
    DistillationSettings,
    Teacher,
    compute_feature_stds,
    distill,
)
from relkeep.tables import Table

# Counts for one seed.
TRAINING_ROW_COUNT = 34_200  # the same in both implementations
STEP_COUNT = 2_410
REFERENCE_INFERENCE_ROW_COUNT = 116_000  # the teacher at every step; most test rows twice or more
INFERENCE_ROW_COUNT = 36_000 + 2_380  # each test row once per task; features and the teacher once
ENCODER_JOB_COUNT = 24
PADDED_LENGTH = 256


def time_reference(model: Classifier, table: Table) -> tuple[float, float]:
    """Return the seconds per training row and per inference row, for BERT and Adam only."""
    bert = model.backbone.transformer
    rows = to_tokenized_pairs(table[:16])
    sequences = [torch.tensor(get_marked_tokens(model.backbone, row)[0]) for row in rows]
    padded = [F.pad(sequence, (0, PADDED_LENGTH - len(sequence))) for sequence in sequences]
    input_ids = torch.stack(padded).to(get_device())
    adam = torch.optim.Adam(bert.parameters(), 1e-5)

    def run_training_step() -> None:
        bert(input_ids).last_hidden_state[:, :2].square().mean().backward()
        adam.step()
        adam.zero_grad()
        bert.pooler.dense.bias.sum().item()  # synchronises with the GPU

    bert.train()
    training_seconds = measure_seconds(run_training_step, 3) / len(rows)
    bert.eval()
    with torch.no_grad():
        inference_seconds = measure_seconds(lambda: bert(input_ids[:1])[0].sum().item(), len(rows))
    return training_seconds, inference_seconds


def time_relkeep(model: Classifier, train: Table, test: Table) -> tuple[float, float]:
    """As `time_reference`, with the full distillation loss and a real run's mean batch size."""
    batch_size = TRAINING_ROW_COUNT // STEP_COUNT
    rows = train.sample(10 * batch_size, seed=0)
    features = describe(model, rows, None)
    feature_stds = compute_feature_stds(features)
    teacher = Teacher(model.extended([], inherit=True).eval(), DistillationSettings())
    optimizer = Optimizer(batch_size=batch_size)
    settings = ConsolidationSettings(task_epochs=2, memory_epochs=0)

    inference_seconds = measure_seconds(partial(score, model, test)) / len(test)
    distillation_seconds = measure_seconds(
        lambda: distill(model, teacher, rows, rows[:0], features, feature_stds, optimizer, settings)
    )
    teacher_seconds = inference_seconds * len(rows)
    training_seconds = (distillation_seconds - teacher_seconds) / (settings.task_epochs * len(rows))
    return training_seconds, inference_seconds


def time_job_overhead(model: Classifier, rows: Table) -> float:
    """Time a workflow job with no epochs: start-up, and loading and saving a checkpoint."""
    with TemporaryDirectory() as name:
        directory = Path(name)
        model.save(directory / "model.safetensors")
        rows[:1].write_parquet(directory / "rows.parquet")
        job = Job(
            module="relkeep.methods.finetune",
            stage="finetune",
            values={"optimizer": {}, "adapt_epochs": 0, "seed": 0},
            inputs={"model": directory / "model.safetensors", "rows": directory / "rows.parquet"},
        )
        script_directory = Path(__file__).parent.parent / "workflow/scripts"
        return run_module(
            "run_stage", job.model_dump_json(), directory / "work/job", 1, cwd=script_directory
        ).seconds


def main() -> None:
    torch.manual_seed(0)
    tasks = Benchmark(benchmark="fewrel").load([100])[100]
    pretrained, tokenizer = load_encoder(BERT)
    train = encode(pl.concat(task.train for task in tasks), tokenizer)
    test = encode(pl.concat(task.test for task in tasks).sample(500, seed=0), tokenizer)
    model = Classifier.from_task(pretrained, None, train).eval()

    training_seconds, inference_seconds = time_relkeep(model, train, test)
    job_seconds = time_job_overhead(model, train)
    total_seconds = (
        training_seconds * TRAINING_ROW_COUNT
        + inference_seconds * INFERENCE_ROW_COUNT
        + job_seconds * ENCODER_JOB_COUNT
    )
    report("SCKD: training, per row", 1000 * training_seconds, "ms")
    report("SCKD: inference, per row", 1000 * inference_seconds, "ms")
    report("SCKD: job start-up, load and save", job_seconds)
    report("SCKD: one seed, extrapolated", total_seconds / 60, "min")

    training_seconds, inference_seconds = time_reference(model, train)
    reference_seconds = (
        training_seconds * TRAINING_ROW_COUNT + inference_seconds * REFERENCE_INFERENCE_ROW_COUNT
    )
    report("  reference procedure: training, per row", 1000 * training_seconds, "ms")
    report("  inference, per row", 1000 * inference_seconds, "ms")
    report("  one seed, extrapolated", reference_seconds / 60, "min")
    report("  speed-up", reference_seconds / total_seconds, "times")


if __name__ == "__main__":
    main()

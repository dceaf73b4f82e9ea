"""The jobs that build the shipped weights: those of span_pair, and the adapter of cloze."""

from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from relkeep.encoders.backbone import load_encoder
from relkeep.encoders.hub import MODERN_BERT
from relkeep.experiment.job import Job
from relkeep.fewshot.cloze.pretraining import corpus as adapter_corpus
from relkeep.fewshot.cloze.pretraining import training as adapter_training
from relkeep.fewshot.span_pair.calibration_fitting.fitting import (
    CalibrationSettings,
    fit_calibration,
)
from relkeep.fewshot.span_pair.corpora.build import build_corpus
from relkeep.fewshot.span_pair.pretraining.sentences import tokenize_sentences
from relkeep.fewshot.span_pair.pretraining.settings import TrainingSettings
from relkeep.fewshot.span_pair.pretraining.training import pretrain
from relkeep.settings import Settings
from relkeep.stage import AnyStage
from relkeep.utils.artifacts import get_file_name
from relkeep.utils.hashing import hash_strings

PRETRAINING_DIRECTORY = Path("results/pretraining")
ADAPTER_DIRECTORY = Path("results/adapter")
PRETRAINING_STAGES: dict[str, AnyStage] = {
    "encoder": load_encoder,
    "corpus": build_corpus,
    "tokens": tokenize_sentences,
    "weights": pretrain,
    "calibration": fit_calibration,
}
ADAPTER_STAGES: dict[str, AnyStage] = {
    "encoder": load_encoder,
    "corpus": adapter_corpus.build_corpus,
    "trained": adapter_training.pretrain,
}


class PretrainingSettings(Settings):
    encoder: str = MODERN_BERT
    seed: int = 0
    training: TrainingSettings = TrainingSettings()
    fitting: CalibrationSettings = CalibrationSettings()

    def get_checkpoint_directory(self) -> Path:
        """It lies outside the job's output, which Snakemake deletes when the job is interrupted.

        Settings that only say how long or on how many processes to train keep the checkpoints.
        """
        training = self.training.model_dump_json(
            exclude={"max_rounds", "max_stale_rounds", "workers"}
        )
        return (
            PRETRAINING_DIRECTORY
            / "checkpoints"
            / hash_strings(self.encoder, str(self.seed), training)
        )


class PretrainingConfig(Settings):
    pretraining: PretrainingSettings


class AdapterSettings(Settings):
    encoder: str = MODERN_BERT
    seed: int = 0
    corpus: adapter_corpus.Corpus = adapter_corpus.Corpus()
    training: adapter_training.Training = adapter_training.Training()


class AdapterConfig(Settings):
    adapter: AdapterSettings


def build_pretraining_jobs(config: dict[str, Any]) -> dict[Path, Job]:
    """Return the jobs in order, by their output directories."""
    if "adapter" in config:
        values = dict(AdapterConfig.parse(config).adapter)
        return _chain_jobs(ADAPTER_STAGES, values, ADAPTER_DIRECTORY)
    settings = PretrainingConfig.parse(config).pretraining
    values = dict(settings) | {"checkpoint_directory": settings.get_checkpoint_directory()}
    return _chain_jobs(PRETRAINING_STAGES, values, PRETRAINING_DIRECTORY)


def _chain_jobs(
    stages: dict[str, AnyStage], values: dict[str, Any], directory: Path
) -> dict[Path, Job]:
    artifacts: dict[str, Path] = {}
    jobs = {}
    for name, stage in stages.items():
        jobs[directory / name] = Job(
            module=stage.function.__module__,
            stage=stage.function.__name__,
            values=to_jsonable_python({key: values[key] for key in values if key in stage.reads}),
            inputs={key: path for key, path in artifacts.items() if key in stage.reads},
        )
        for key, artifact_type in stage.output_types.items():
            artifacts[key] = directory / name / get_file_name(key, artifact_type)
    return jobs

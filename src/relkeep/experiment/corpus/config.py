"""Parses and validates an extraction config. config/README.md documents every key."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, PositiveInt

from relkeep.data.directories import expand_directories
from relkeep.data.read import DataFile, get_source_name
from relkeep.encoders.hub import get_encoder_fingerprint
from relkeep.experiment.config_file import ExperimentName, add_default_name, check_duplicate_keys
from relkeep.experiment.job import Job
from relkeep.extraction.aliases import read_aliases
from relkeep.model import storage
from relkeep.settings import OneOrMany, Settings
from relkeep.utils.hashing import hash_strings


class CorpusSettings(Settings):
    paths: OneOrMany[str] = Field(min_length=1, alias="corpus")
    format: str | None = None
    encoding: str = "utf-8"
    shard_size: PositiveInt = 200_000  # characters

    def get_files(self) -> list[DataFile]:
        return [DataFile(path, self.format, self.encoding) for path in self.paths]

    def hash_file_stats(self) -> str:
        """Hash the path, size and modification time of every corpus file."""
        entries = []
        for file in expand_directories(self.get_files()):
            path = Path(get_source_name(file))
            if path.exists():
                stat = path.stat()
                entries.append(f"{path} {stat.st_size} {stat.st_mtime_ns}")
        return hash_strings(*entries)


class ExtractionSettings(CorpusSettings):
    model_directory: Path = Field(alias="model")
    ner_model: str | None = Field(default=None, alias="entities")
    threshold: float | None = Field(default=None, ge=0, le=1)
    aliases_path: Path | None = Field(default=None, alias="aliases")
    merge_names: bool = True
    coreference: bool = True
    use_cache: bool = Field(default=False, alias="cache")

    def list_alias_files(self) -> list[Path]:
        """Validate the aliases now, since the merge step runs only after every shard."""
        read_aliases(self.aliases_path)
        return [self.aliases_path] if self.aliases_path else []

    def dump_corpus_settings(self) -> dict[str, Any]:
        return self.model_dump(include=set(CorpusSettings.model_fields))


class ExtractionConfig(Settings):
    name: ExperimentName
    settings: ExtractionSettings = Field(alias="extract")

    @classmethod
    def from_config(cls, raw_config: dict[str, Any], config_file: Path) -> Self:
        check_duplicate_keys(config_file)
        return cls.parse(add_default_name(raw_config, config_file))

    @property
    def results_directory(self) -> Path:
        return Path("results") / self.name

    def read_method_name(self) -> str:
        return storage.read_manifest(self.settings.model_directory).method

    def build_job_template(self) -> Job:
        """Build the `extract_shard` job without its `shard`.

        `revision` makes Snakemake rerun the job when the model or the NER model changes.
        """
        settings = self.settings
        model_revision = storage.read_manifest(settings.model_directory).revision
        return Job(
            module="relkeep.experiment.corpus.extract_shard",
            stage="extract_shard",
            values={
                "model_directory": str(settings.model_directory),
                "revision": model_revision + get_encoder_fingerprint(settings.ner_model or "-"),
                "ner_model": settings.ner_model,
                "threshold": settings.threshold,
                "merge_names": settings.merge_names,
                "coreference": settings.coreference,
                "use_cache": settings.use_cache,
                "results_directory": str(self.results_directory),
            },
            inputs={},
        )


def build_shard_job(template: Job, shard: str) -> Job:
    return template.model_copy(update={"values": template.values | {"shard": shard}})

"""Parses and validates an experiment's config. config/README.md documents every key."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt
from pydantic_core import to_jsonable_python

from relkeep.data.benchmarks import Benchmark
from relkeep.data.sources import Source, parse_source
from relkeep.data.supplements import Supplements
from relkeep.errors import InputError
from relkeep.experiment.config_file import ExperimentName, add_default_name, check_duplicate_keys
from relkeep.methods import get_default_encoder, get_method
from relkeep.settings import OneOrMany, Settings, apply_overrides

RunName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.+=-]*$")]  # used as a directory name


def _split_on_commas(value: Any) -> Any:
    """Accept the comma-separated form of a list, as in `--config seeds=1,2`."""
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


class PlotStyle(Settings):
    context: Literal["paper", "notebook", "talk", "poster"] = "notebook"
    palette: Literal["colorblind", "deep", "muted", "bright", "dark"] = "colorblind"


class SweepConfig(Settings):
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]]


class ExperimentConfig(Settings):
    """The top-level keys. `data` and each run are validated by their own settings classes."""

    name: ExperimentName
    data: dict[str, Any]
    runs: dict[RunName, dict[str, Any] | None] = Field(min_length=1)
    encoder: str | None = None
    seeds: Annotated[OneOrMany[NonNegativeInt], BeforeValidator(_split_on_commas)] = Field(
        [100], min_length=1
    )
    selected_runs: Annotated[OneOrMany[str], BeforeValidator(_split_on_commas)] = Field(
        [], alias="only"
    )
    protocol: Literal["continual", "current"] = "continual"
    tsne_relations: OneOrMany[str] = Field([], alias="tsne")
    plot_style: PlotStyle = Field(PlotStyle(), alias="plot")


@dataclass(frozen=True)
class Run:
    """A method with an encoder and settings. It is trained once for each seed."""

    name: str
    method: str
    encoder: str
    settings: Settings
    supplements: Supplements


@dataclass(frozen=True)
class Experiment:
    name: str
    data: Source
    runs: list[Run]
    seeds: list[int]
    protocol: str
    tsne_relations: list[str]
    plot_style: PlotStyle

    @classmethod
    def parse(cls, raw_config: dict[str, Any], config_file: Path) -> "Experiment":
        check_duplicate_keys(config_file)
        config = ExperimentConfig.parse(add_default_name(raw_config, config_file))
        data = parse_source(config.data)
        is_benchmark = isinstance(data, Benchmark)
        runs = [
            run
            for name, run_config in config.runs.items()
            for run in _expand_runs(name, dict(run_config or {}), config.encoder, is_benchmark)
            if name in (config.selected_runs or config.runs)
        ]
        if unknown_names := set(config.selected_runs) - set(config.runs):
            raise InputError(
                f"only: no run is named {min(unknown_names)!r}; "
                f"the runs are {', '.join(config.runs)}"
            )
        run_names = [run.name for run in runs]
        if duplicates := [name for name in run_names if run_names.count(name) > 1]:
            raise InputError(
                f"runs: two runs have the same name after sweep expansion: {duplicates[0]!r}"
            )
        return cls(
            name=config.name,
            data=data,
            runs=runs,
            seeds=list(dict.fromkeys(config.seeds)),
            protocol=config.protocol,
            tsne_relations=config.tsne_relations,
            plot_style=config.plot_style,
        )

    def to_config(self) -> dict[str, Any]:
        """Return an equivalent config with explicit defaults and expanded sweeps."""
        runs = {
            run.name: {"method": run.method, "encoder": run.encoder}
            | run.settings.model_dump()
            | run.supplements.model_dump(exclude_defaults=True)
            for run in self.runs
        }
        config = {"data": self.data, "seeds": self.seeds, "protocol": self.protocol, "runs": runs}
        return dict(to_jsonable_python(config))


def _expand_runs(
    name: str, run_config: dict[str, Any], default_encoder: str | None, is_benchmark: bool
) -> Iterator[Run]:
    """Yield one run for each combination of the `sweep` values, or a single run without `sweep`."""
    method_name = str(run_config.pop("method", name))
    encoder = str(run_config.pop("encoder", default_encoder) or get_default_encoder(method_name))
    sweep = SweepConfig.parse({"sweep": run_config.pop("sweep", {})}, "runs", name).sweep
    supplement_keys = [field.alias or key for key, field in Supplements.model_fields.items()]
    supplement_config = {key: run_config.pop(key) for key in supplement_keys if key in run_config}
    supplements = Supplements.parse(supplement_config, "runs", name)
    method = get_method(method_name)
    pretraining = method.pretraining
    if is_benchmark and pretraining and pretraining.has_seen_benchmarks:
        raise InputError(
            f"runs.{name}: {method_name} is pretrained on the benchmarks' relations; use cloze"
        )
    required_settings = pretraining.benchmark_settings if pretraining and is_benchmark else {}
    for values in product(*sweep.values()):
        overrides = dict(zip(sweep, values, strict=True))
        settings = method.settings.parse(
            {**required_settings, **apply_overrides(run_config, overrides)},
            "runs",
            name,
            sibling_keys=["method", "encoder", "sweep", *supplement_keys],
        )
        for key, required_value in required_settings.items():
            if settings.model_dump()[key] != required_value:
                raise InputError(f"runs.{name}.{key}: must be {required_value} on a benchmark")
        suffix = "".join(f"+{key.rpartition('.')[2]}={value}" for key, value in overrides.items())
        run_name = name + re.sub(r"[^\w.+=-]+", "_", suffix)
        yield Run(run_name, method_name, encoder, settings, supplements)

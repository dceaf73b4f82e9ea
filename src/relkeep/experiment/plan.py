"""Builds the job DAG of an experiment.

A job's output directory is content-addressed: its name is a hash of the stage, the parameter
values and the input paths. Identical jobs of different runs, seeds or experiments therefore share
one directory, and a changed job gets a new one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from relkeep.data.downloads import resolve_data_path
from relkeep.data.pairs import read_pairs
from relkeep.data.sources import hash_table, read_held_out, split
from relkeep.data.supplements import Supplements, add_examples, find_descriptions, find_examples
from relkeep.data.tasks import Task
from relkeep.encoders.hub import get_encoder_fingerprint
from relkeep.errors import InputError
from relkeep.experiment.config import Experiment, Run
from relkeep.experiment.evaluation import evaluate_current_task, evaluate_links, evaluate_seen_tasks
from relkeep.experiment.job import WORK_DIRECTORY, Job
from relkeep.method_validation import HELD_OUT, RANKED, UNRELATED
from relkeep.methods import get_method
from relkeep.stage import AnyStage, Artifacts, Method, StageRunner
from relkeep.tables import relations_of
from relkeep.utils.artifacts import get_file_name
from relkeep.utils.hashing import hash_strings

ENCODER_RULES = ("adapt", "embed", "consolidate", "score")
SplitFiles = dict[str, Path]  # one task's split files, by the keys of `Task.to_tables`


class RunTask(NamedTuple):
    """One task of one run and seed. Tasks are numbered from 1."""

    run: str
    seed: int
    task: int


class TsneFiles(NamedTuple):
    vectors: Path
    labels: Path


@dataclass
class PlannedJob:
    job: Job
    stage: AnyStage
    run_tasks: list[RunTask] = field(default_factory=list)  # all that require this job

    @property
    def rule(self) -> str:
        return self.stage.rule

    @property
    def relative_checkpoint_size(self) -> float:
        """The size of the job's checkpoints, as a multiple of the encoder's size."""
        output_types = self.stage.output_types.values()
        return sum(getattr(output_type, "encoder_size_fraction", 0) for output_type in output_types)


class Plan:
    """The jobs of an experiment, found by calling `Method.learn` with paths as artifacts."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.tasks = experiment.data.load(experiment.seeds)
        self.jobs: dict[Path, PlannedJob] = {}  # by output directory, in topological order
        self.prediction_files: dict[RunTask, Path] = {}
        self.link_files: dict[RunTask, Path] = {}  # only for annotated texts
        self.state_files: dict[RunTask, dict[str, Path]] = {}  # the method's state after the task
        self.model_files: dict[str, dict[str, Path]] = {}  # each run's final model, first seed
        self.tsne_files: dict[str, list[TsneFiles]] = {}  # by run
        self._get_fingerprint = cache(get_encoder_fingerprint)
        self._hash_task_tables = cache(_hash_task_tables)

        first_seed_tasks = self.tasks[experiment.seeds[0]]
        relations = [name for task in first_seed_tasks for name in relations_of(task.train)]
        for run in experiment.runs:
            run.supplements.check(relations)
            for seed in experiment.seeds:
                self._add_run(run, seed)

    def get_directories(self, rule: str, run_task: RunTask | None = None) -> list[Path]:
        """Return the output directories of the jobs of `rule`, optionally for one `run_task`."""
        return [
            directory
            for directory, planned_job in self.jobs.items()
            if planned_job.rule == rule and (run_task is None or run_task in planned_job.run_tasks)
        ]

    @cached_property
    def job_groups(self) -> dict[Path, str]:
        """Each job's Snakemake group: one job that runs the encoder, and the CPU jobs after it.

        A group therefore needs one GPU. A CPU job joins the latest group among its inputs, which
        keeps the dependencies between groups acyclic.
        """
        group_indices: dict[Path, int] = {}
        for index, (directory, planned_job) in enumerate(self.jobs.items()):
            if planned_job.rule in ENCODER_RULES:
                group_indices[directory] = index
            else:
                input_groups = [group_indices[path] for path in planned_job.job.input_directories]
                group_indices[directory] = max(input_groups, default=0)
        return {directory: f"group{index}" for directory, index in group_indices.items()}

    @cached_property
    def _held_out_hash(self) -> str:
        return hash_table(read_held_out(self.experiment.data))

    def _add_run(self, run: Run, seed: int) -> None:
        method = get_method(run.method)
        encoder_files = self._add_job(
            method.load,
            RunTask(run.name, seed, 1),
            values={"encoder": run.encoder},
            inputs={},
            encoder_keys=["encoder"],
        )
        state: Artifacts = {}
        seen_splits: list[SplitFiles] = []
        for task_number, task in enumerate(self.tasks[seed], 1):
            run_task = RunTask(run.name, seed, task_number)
            add_stage = partial(self._add_stage, run, run_task)
            splits = self._add_split_jobs(task, run_task)
            task_inputs = self._add_task_input_jobs(run.supplements, run_task, splits)
            if not state:
                task_inputs = encoder_files | task_inputs
            state = method.learn(state, task_inputs, add_stage)
            self.state_files[run_task] = state
            seen_splits.append(splits)
            self.prediction_files[run_task] = self._add_evaluation_jobs(
                method, state, seen_splits, add_stage
            )
            if "pairs" in splits:
                model = self._add_calibration_jobs(method, run_task, state, add_stage)
                self.link_files[run_task] = self._add_link_evaluation_jobs(
                    method, run_task, model, splits, add_stage
                )

        if seed == self.experiment.seeds[0]:
            self._add_tsne_jobs(run, state, self.tasks[seed], seen_splits, add_stage)
            self.model_files[run.name] = self._add_calibration_jobs(
                method, run_task, state, add_stage
            )

    def _add_split_jobs(self, task: Task, run_task: RunTask) -> SplitFiles:
        """Split jobs are keyed by a hash of their rows, so equal tables share one job."""
        task_values = {"data": self.experiment.data, "seed": run_task.seed, "task": run_task.task}
        splits = {}
        for part, content_hash in self._hash_task_tables(task).items():
            values = task_values | {"part": part, "content": content_hash}
            splits[part] = self._add_job(split, run_task, values, {}, content_hash)["table"]
        return splits

    def _add_task_input_jobs(
        self, supplements: Supplements, run_task: RunTask, splits: SplitFiles
    ) -> Artifacts:
        """Return the training inputs of a task, including the run's supplements.

        The first task gets no supplementary examples, so that runs share its long training.
        """
        records = {"records": splits["train"]}
        task_inputs = records | {"descriptions": splits["descriptions"]}
        if "examined" in splits and not supplements.partial:
            task_inputs["examined"] = splits["examined"]
        if supplements.descriptions:
            values = {"file": supplements.descriptions}
            task_inputs |= self._add_job(find_descriptions, run_task, values, records)
        if supplements.examples and run_task.task > 1:
            values = {"file": supplements.examples}
            examples = self._add_job(find_examples, run_task, values, records)
            task_inputs |= self._add_job(add_examples, run_task, {}, records | examples)
        return task_inputs

    def _add_evaluation_jobs(
        self,
        method: Method,
        state: Artifacts,
        seen_splits: list[SplitFiles],
        add_stage: StageRunner,
    ) -> Path:
        """Score and evaluate the test rows, and return the path of the predictions."""
        records = seen_splits[-1]["train"]
        if self.experiment.protocol == "current":
            evaluation_stage: AnyStage = evaluate_current_task
            tested_splits = seen_splits[-1:]
            ranked_relations = {RANKED: records}
        else:
            evaluation_stage = evaluate_seen_tasks
            tested_splits = seen_splits
            ranked_relations = {}
        rows = [
            method.prepare_rows(state, splits["test_inputs"], add_stage) for splits in tested_splits
        ]
        inputs = {
            "scores": add_stage(method.score, state | ranked_relations | {"rows": rows})["scores"],
            "test_labels": [splits["test_labels"] for splits in seen_splits],
            "records": records,
        }
        return Path(add_stage(evaluation_stage, inputs)["predictions"])

    def _add_calibration_jobs(
        self, method: Method, run_task: RunTask, state: Artifacts, add_stage: StageRunner
    ) -> Artifacts:
        """Return `state` with the encoded unrelated pairs that calibrate abstention."""
        if not method.abstention:
            return dict(state)
        pairs = self._add_job(read_pairs, run_task, {"file": method.abstention.unrelated_pairs}, {})
        return state | {UNRELATED: method.prepare_rows(state, pairs["records"], add_stage)}

    def _add_link_evaluation_jobs(
        self,
        method: Method,
        run_task: RunTask,
        model: Artifacts,
        splits: SplitFiles,
        add_stage: StageRunner,
    ) -> Path:
        """Score all candidate pairs of the test texts, and return the path of the matched links."""
        rows = method.prepare_rows(model, splits["pairs"], add_stage)
        inputs = {"pairs": splits["pairs"], "gold_links": splits["gold"]}
        inputs |= add_stage(method.score, model | {"rows": rows})
        if method.abstention:
            unrelated_inputs = model | {"rows": model[UNRELATED]}
            outputs = add_stage(method.abstention.score, unrelated_inputs)
            inputs["unrelated_scores"] = outputs["scores"]
        values = {"negative": self.experiment.data.negative}
        return self._add_job(evaluate_links, run_task, values, inputs)["links"]

    def _add_tsne_jobs(
        self,
        run: Run,
        state: Artifacts,
        tasks: Sequence[Task],
        task_splits: Sequence[SplitFiles],
        add_stage: StageRunner,
    ) -> None:
        """Embed, with the final model, the test rows of each task that has a `tsne` relation."""
        method = get_method(run.method)
        tsne_relations = set(self.experiment.tsne_relations)
        missing_relations = set(tsne_relations)
        for task, splits in zip(tasks, task_splits, strict=True):
            task_relations = tsne_relations & set(task.test["relation"])
            if not task_relations:
                continue
            if method.represent is None:
                raise InputError(f"tsne: the method {run.method} has no vectors to plot")
            rows = method.prepare_rows(state, splits["test_inputs"], add_stage)
            vectors = add_stage(method.represent, state | {"rows": rows})["vectors"]
            self.tsne_files.setdefault(run.name, []).append(
                TsneFiles(vectors, splits["test_labels"])
            )
            missing_relations -= task_relations
        if missing_relations:
            raise InputError(f"tsne: no test row has the relation {min(missing_relations)!r}")

    def _add_stage(
        self, run: Run, run_task: RunTask, stage: AnyStage, artifacts: Artifacts
    ) -> Artifacts:
        """The plan's `StageRunner`: add a job for `stage`, and return its output paths."""
        values = stage.get_parameters(run.settings, run_task.seed, run_task.task)
        inputs = {name: artifacts[name] for name in stage.reads if name in artifacts}
        if not stage.is_applicable(values | inputs):
            return {}
        if HELD_OUT in stage.reads:
            data_values = {"data": self.experiment.data}
            inputs |= self._add_job(read_held_out, run_task, data_values, {}, self._held_out_hash)
        encoder_keys = [key for key in get_method(run.method).encoder_settings if key in values]
        return self._add_job(stage, run_task, values, inputs, encoder_keys=encoder_keys)

    def _add_job(
        self,
        stage: AnyStage,
        run_task: RunTask,
        values: dict[str, Any],
        inputs: Artifacts,
        cache_key: str = "",
        encoder_keys: Sequence[str] = (),
    ) -> dict[str, Path]:
        """Add a job unless one has the same `cache_key`, and return its output paths."""
        job = Job(
            module=stage.function.__module__,
            stage=stage.function.__name__,
            values=to_jsonable_python(values),
            inputs=inputs,
            encoder_keys=list(encoder_keys),
        )
        cache_key = cache_key or self._build_cache_key(job, values)
        directory = WORK_DIRECTORY / stage.rule / hash_strings(cache_key)
        self.jobs.setdefault(directory, PlannedJob(job, stage)).run_tasks.append(run_task)
        return {
            name: directory / get_file_name(name, output_type)
            for name, output_type in stage.output_types.items()
        }

    def _build_cache_key(self, job: Job, values: dict[str, Any]) -> str:
        """Serialize `job`, with each encoder name and file path replaced by its fingerprint."""
        locations = {key: values[key] for key in job.encoder_keys}
        for key, value in values.items():
            if isinstance(value, Path):
                locations[key] = str(resolve_data_path(str(value)).resolve(strict=True))
        fingerprints = {key: self._get_fingerprint(location) for key, location in locations.items()}
        return job.model_copy(update={"values": job.values | fingerprints}).model_dump_json()


def _hash_task_tables(task: Task) -> dict[str, str]:
    return {part: hash_table(table) for part, table in task.to_tables().items()}

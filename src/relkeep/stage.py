"""Stages and methods: the single definition of training that the workflow and `Extractor` run.

A stage is a plain function whose signature declares all its dependencies. Each parameter names a
field of the method's settings, `seed`, or an artifact: the latest value that an earlier stage
wrote under that name. `old_x` is artifact `x` at the end of the previous task. An artifact that
may not exist yet is annotated `| None`.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, ParamSpec, TypeVar, get_args

from relkeep.capabilities import Abstention, EntityRecognition, ExampleEditing, Pretraining
from relkeep.errors import MethodDefinitionError
from relkeep.method_validation import UNRELATED, validate_method
from relkeep.settings import Settings
from relkeep.tables import Table
from relkeep.utils import signature
from relkeep.utils.hashing import hash_strings
from relkeep.utils.signature import Bundle

__all__ = ["AnyStage", "Artifacts", "Bundle", "Method", "RuleName", "Stage", "StageRunner", "stage"]

RuleName = Literal[
    "load_encoder",
    "split",
    "encode",
    "adapt",
    "embed",
    "select_memory",
    "augment",
    "consolidate",
    "update",
    "score",
    "classify",
    "evaluate",
]
P = ParamSpec("P")
R = TypeVar("R")
Artifacts = dict[str, Any]


@dataclass(frozen=True)
class Stage(Generic[P, R]):
    rule: RuleName
    writes: tuple[str, ...]
    optional: bool
    function: Callable[P, R]

    def __post_init__(self) -> None:
        if self.rule not in get_args(RuleName):
            raise MethodDefinitionError(
                f"{self.name} names the rule {self.rule!r}, which does not exist"
            )

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    @property
    def name(self) -> str:
        return signature.get_qualified_name(self.function)

    @cached_property
    def reads(self) -> dict[str, Any]:
        """The type of each input, without the `| None` of an optional one."""
        return {name: signature.strip_optional(hint) for name, hint in self._input_annotations}

    @cached_property
    def required_inputs(self) -> set[str]:
        """The inputs that are not annotated `| None`."""
        return {
            name for name, hint in self._input_annotations if signature.strip_optional(hint) is hint
        }

    @cached_property
    def output_types(self) -> dict[str, Any]:
        return signature.get_output_types(self.function, self.writes)

    def is_applicable(self, scope: Mapping[str, Any]) -> bool:
        """An optional stage is skipped if one of its required inputs is None or False."""
        values = (scope.get(name) for name in self.required_inputs)
        return not self.optional or all(v is not None and v is not False for v in values)

    def get_parameters(self, settings: Settings, seed: int, task: int) -> dict[str, Any]:
        """Return the inputs that are not artifacts: settings, and a per-task, per-rule seed."""
        stage_seed = int(hash_strings(str(seed), str(task), self.rule), 16) % 2**31
        available = dict(settings) | {"seed": stage_seed}
        return {name: value for name, value in available.items() if name in self.reads}

    def run(self, scope: Artifacts) -> Artifacts:
        if not self.is_applicable(scope):
            return {}
        return self.bind_inputs(set(), scope, argument_cache={})({})

    def bind_inputs(
        self, deferred_inputs: set[str], scope: Artifacts, argument_cache: dict[Hashable, Any]
    ) -> Callable[[Artifacts], Artifacts]:
        """Return the stage as a function of `deferred_inputs`, building all other arguments now.

        Stages bound to one scope share their bundles through `argument_cache`.
        """
        bound_arguments = {}
        for name, hint in self._parameter_types.items():
            if deferred_inputs.isdisjoint(signature.flatten_dependencies(name, hint)):
                key = (self.rule, name, hint)  # a bundle may read `seed`, which depends on the rule
                if key not in argument_cache:
                    argument_cache[key] = signature.build_argument(name, hint, scope)
                bound_arguments[name] = argument_cache[key]

        def run_bound_stage(inputs: Artifacts) -> Artifacts:
            function: Callable[..., Any] = self.function
            remaining_arguments = {
                name: signature.build_argument(name, hint, scope | inputs)
                for name, hint in self._parameter_types.items()
                if name not in bound_arguments
            }
            result = function(**bound_arguments, **remaining_arguments)
            outputs = result if len(self.writes) > 1 else [result]
            return dict(zip(self.writes, outputs, strict=True))

        return run_bound_stage

    @cached_property
    def _parameter_types(self) -> dict[str, Any]:
        return signature.get_parameter_types(self.function)

    @cached_property
    def _input_annotations(self) -> list[tuple[str, Any]]:
        return [
            annotation
            for name, hint in self._parameter_types.items()
            for annotation in signature.flatten_dependencies(name, hint).items()
        ]


AnyStage = Stage[..., Any]
# Runs a stage in process, where artifacts are objects, or plans its job, where they are paths.
StageRunner = Callable[[AnyStage, Artifacts], Artifacts]


def stage(
    rule: RuleName, *, writes: str, optional: bool = False
) -> Callable[[Callable[P, R]], Stage[P, R]]:
    """Declare a stage: the workflow `rule` that runs it, and its comma-separated output names."""
    output_names = tuple(name.strip() for name in writes.split(","))
    return lambda function: Stage(rule, output_names, optional, function)


@dataclass(frozen=True)
class Method:
    """A continual learning method. Generic code depends on these fields only."""

    settings: type[Settings]
    first_task: tuple[AnyStage, ...]
    later_tasks: tuple[AnyStage, ...]
    keeps: tuple[str, ...]  # the artifacts that persist between tasks and form the saved model
    prepare: tuple[AnyStage, ...]  # unlabelled `records` -> the `rows` that `score` reads
    score: AnyStage
    load: AnyStage  # the encoder's name -> the initial artifacts of the first task
    represent: AnyStage | None = None  # adds a `vector` to `rows`, for t-SNE and `suggest`
    encoder_settings: tuple[str, ...] = ()  # the settings that name additional encoders
    editing: ExampleEditing | None = None
    entity_recognition: EntityRecognition | None = None
    abstention: Abstention | None = None
    pretraining: Pretraining | None = None

    def __post_init__(self) -> None:
        for field_name in ("first_task", "later_tasks", "prepare"):
            for step in getattr(self, field_name):
                if not isinstance(step, Stage):
                    raise MethodDefinitionError(f"{field_name} holds {step!r}, which lacks @stage")
        validate_method(self)

    def has_input(self, name: str) -> bool:
        return any(name in step.reads for step in self.first_task + self.later_tasks)

    @cached_property
    def output_types(self) -> dict[str, Any]:
        """The type of every artifact that training writes."""
        steps = (self.load, *self.first_task, *self.later_tasks)
        return {name: hint for step in steps for name, hint in step.output_types.items()}

    def get_saved_types(self) -> dict[str, Any]:
        """Return the type of each artifact that a saved model may hold."""
        types = {name: self.output_types[name] for name in self.keeps}
        return types | ({UNRELATED: Table} if self.abstention else {})

    def get_required_artifacts(self) -> set[str]:
        """Return the saved artifacts that do not depend on an optional stage."""
        outputs = (step.writes for step in (self.load, *self.first_task) if not step.optional)
        return set(self.get_saved_types()) & {UNRELATED}.union(*outputs)

    def learn(self, state: Artifacts, task_inputs: Artifacts, run_stage: StageRunner) -> Artifacts:
        """Return the state after one more task. `state` is empty before the first task."""
        scope = state | {f"old_{name}": value for name, value in state.items()} | task_inputs
        scope = _run_stages(self.later_tasks if state else self.first_task, scope, run_stage)
        return {name: scope[name] for name in self.keeps if name in scope}

    def prepare_rows(self, state: Artifacts, records: Any, run_stage: StageRunner) -> Any:
        return _run_stages(self.prepare, state | {"records": records}, run_stage)["rows"]


def _run_stages(
    stages: tuple[AnyStage, ...], scope: Artifacts, run_stage: StageRunner
) -> Artifacts:
    for step in stages:
        scope = scope | run_stage(step, scope)
    return scope

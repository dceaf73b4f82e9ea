"""Static data-flow check of a method's stages over two tasks and a prediction."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, NamedTuple

from relkeep.errors import MethodDefinitionError
from relkeep.scores import Scores
from relkeep.tables import Table

if TYPE_CHECKING:
    from relkeep.stage import AnyStage, Method

# The artifacts that a method receives from its caller.
TASK_INPUTS = {"records": Table, "descriptions": Table}
OPTIONAL_TASK_INPUTS = {"examined", "symmetric"}  # negative pairs; relations declared symmetric
HELD_OUT = "held_out"  # an experiment's test sentences, for a stage that must exclude them
RANKED = "ranked"  # records with the only relations that an experiment ranks, if not all
UNRELATED = "unrelated"  # the rows of `Abstention.unrelated_pairs`; only a saved model has them

ArtifactTypes = dict[str, Any]


class InferencePipeline(NamedTuple):
    field_name: str
    stages: Sequence["AnyStage"]
    input_name: str | None  # the table that the caller supplies
    output_name: str
    output_type: type = Table


def validate_method(method: "Method") -> None:
    """Raise MethodDefinitionError if a stage reads an input that is unavailable or mistyped."""
    _check_names("keeps", method.keeps, method.output_types, "no stage writes")
    _check_names(
        "encoder_settings", method.encoder_settings, method.settings.model_fields, "is no setting"
    )
    if method.load.reads.keys() != {"encoder"}:
        raise MethodDefinitionError(f"{method.load.name} must have the one parameter 'encoder'")

    state = {name: method.output_types[name] for name in method.keeps}
    guaranteed = {name: state[name] for name in state.keys() & method.get_required_artifacts()}
    optional = {*method.output_types, *_add_old_prefix(state), *OPTIONAL_TASK_INPUTS, HELD_OUT}
    _check_stages(method, method.first_task, method.load.output_types | TASK_INPUTS, optional)
    later_inputs = guaranteed | _add_old_prefix(guaranteed) | TASK_INPUTS
    _check_stages(method, method.later_tasks, later_inputs, optional)

    optional = {*method.get_saved_types(), RANKED}
    for field_name, stages, input_name, output_name, output_type in _iter_pipelines(method):
        inputs = guaranteed | ({input_name: Table} if input_name else {})
        if _check_stages(method, stages, inputs, optional).get(output_name) is not output_type:
            raise MethodDefinitionError(
                f"{field_name} must write {output_name!r}, as a {output_type.__name__}"
            )


def _iter_pipelines(method: "Method") -> Iterator[InferencePipeline]:
    yield InferencePipeline("prepare", method.prepare, "records", "rows")
    yield InferencePipeline("score", [method.score], "rows", "scores", Scores)
    if method.represent:
        yield InferencePipeline("represent", [method.represent], "rows", "vectors")
    if editing := method.editing:
        yield InferencePipeline("editing", [editing.score_features], "rows", "scores", Scores)
        yield InferencePipeline("editing", [editing.find_known_pairs], "records", "known_pairs")
        yield InferencePipeline("editing", [editing.find_nearest_examples], "rows", "nearest")
        yield InferencePipeline("editing", [editing.embed_relation_names], None, "relations")
    if recognition := method.entity_recognition:
        yield InferencePipeline("entity_recognition", [recognition.embed], "rows", "words")
        yield InferencePipeline("entity_recognition", [recognition.decode], "rows", "entities")
    if method.abstention:
        yield InferencePipeline("abstention", [method.abstention.score], "rows", "scores", Scores)


def _add_old_prefix(types: ArtifactTypes) -> ArtifactTypes:
    return {f"old_{name}": artifact_type for name, artifact_type in types.items()}


def _check_stages(
    method: "Method", stages: Iterable["AnyStage"], guaranteed: ArtifactTypes, optional: set[str]
) -> ArtifactTypes:
    """Return the artifacts guaranteed to exist after `stages`. The `optional` ones may be None."""
    parameters = {*method.settings.model_fields, "seed"}
    for step in stages:
        visible = {*parameters, *guaranteed, *optional}
        _check_names(
            step.name, step.reads, visible, "is no setting and no artifact that it can see"
        )
        missing = step.required_inputs - parameters - set(guaranteed)
        if missing and not step.optional:
            raise MethodDefinitionError(
                f"{step.name} needs {min(missing)!r}, which may not exist when it runs; "
                "write it in an earlier stage and list it in `keeps`, or annotate it `| None`"
            )
        for name in step.reads.keys() & guaranteed.keys() - parameters:
            _check_input_type(step, name, guaranteed[name])
        optional = optional | set(step.writes)
        if not step.optional:
            guaranteed = guaranteed | step.output_types
    return guaranteed


def _check_names(owner: str, names: Iterable[str], valid: Collection[str], reason: str) -> None:
    for name in names:
        if name not in valid:
            hint = "".join(f"; is {match!r} meant?" for match in get_close_matches(name, valid, 1))
            raise MethodDefinitionError(f"{owner} names {name!r}, which {reason}{hint}")


def _check_input_type(step: "AnyStage", name: str, actual: Any) -> None:
    expected = step.reads[name]
    are_classes = isinstance(expected, type) and isinstance(actual, type)
    if are_classes and not issubclass(actual, expected) and not issubclass(expected, actual):
        raise MethodDefinitionError(
            f"{step.name} reads {name!r} as a {expected.__name__}, but it is a {actual.__name__}"
        )

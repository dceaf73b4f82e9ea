"""Derives a stage's inputs and outputs from the type annotations of its function."""

from collections.abc import Callable, Mapping
from inspect import signature
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from relkeep.errors import MethodDefinitionError


class Bundle:
    """Marks a class for dependency injection.

    A stage parameter of such a type is constructed for the stage, and the parameters of its
    constructor count as the stage's inputs.
    """


def get_parameter_types(function: Callable[..., Any]) -> dict[str, Any]:
    """Return each parameter's annotation; for a class, those of its constructor."""
    annotations = get_type_hints(function.__init__ if isinstance(function, type) else function)  # type: ignore[misc]
    names = signature(function).parameters
    if unannotated := [name for name in names if name not in annotations]:
        raise MethodDefinitionError(
            f"{get_qualified_name(function)} does not annotate its parameter {unannotated[0]!r}"
        )
    return {name: annotations[name] for name in names}


def flatten_dependencies(name: str, annotation: Any) -> dict[str, Any]:
    """Return the types of the inputs that one parameter needs, expanding bundles recursively."""
    if not _is_bundle(annotation):
        return {name: annotation}
    dependencies: dict[str, Any] = {}
    for parameter_name, parameter_type in get_parameter_types(annotation).items():
        dependencies |= flatten_dependencies(parameter_name, parameter_type)
    return dependencies


def build_argument(name: str, annotation: Any, scope: Mapping[str, Any]) -> Any:
    """Look `name` up in `scope`, or construct a bundle from the values there."""
    if not _is_bundle(annotation):
        return scope.get(name)
    arguments = {
        parameter_name: build_argument(parameter_name, parameter_type, scope)
        for parameter_name, parameter_type in get_parameter_types(annotation).items()
    }
    return annotation(**arguments)


def get_output_types(function: Callable[..., Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Pair the output `names` with the types in the return annotation of `function`."""
    annotation = get_type_hints(function).get("return", NoneType)
    if get_origin(annotation) is tuple:
        types = get_args(annotation)
    else:
        types = () if annotation is NoneType else (annotation,)
    if len(types) != len(names):
        raise MethodDefinitionError(
            f"{get_qualified_name(function)} writes {', '.join(names)}, "
            f"but its return annotation has {len(types)} values"
        )
    return dict(zip(names, types, strict=True))


def strip_optional(annotation: Any) -> Any:
    """Return `T` for `T | None`, and any other annotation unchanged."""
    members = [member for member in get_args(annotation) if member is not NoneType]
    is_union = get_origin(annotation) in (UnionType, Union)
    return members[0] if is_union and len(members) == 1 else annotation


def get_qualified_name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}"


def _is_bundle(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Bundle)

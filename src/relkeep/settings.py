"""The base class of every group of settings."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Annotated, Any, Self, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from relkeep.errors import InputError

T = TypeVar("T")
# A list; a single value is accepted as a list of one.
OneOrMany = Annotated[
    list[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]


class Settings(BaseModel):
    """Typed, immutable settings that reject unknown keys. A field's alias is its config key."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, serialize_by_alias=True
    )

    @model_validator(mode="before")
    @classmethod
    def fill_group_defaults(cls, raw_settings: Any) -> Any:
        """Complete a partial nested group from the field's default, not from its class's."""
        if not isinstance(raw_settings, Mapping):
            return raw_settings
        completed = dict(raw_settings)
        for name, field in cls.model_fields.items():
            key = field.alias or name
            if isinstance(field.default, Settings) and isinstance(completed.get(key), dict):
                completed[key] = field.default.model_dump() | completed[key]
        return completed

    def get_warnings(self) -> list[str]:
        """Warnings about valid but questionable values."""
        return []

    @classmethod
    def parse(cls, raw_settings: Any, *key_prefix: str, sibling_keys: Iterable[str] = ()) -> Self:
        """Validate `raw_settings`; errors name each key by its dotted path below `key_prefix`.

        `sibling_keys` are valid at the same level but parsed by the caller. They are only used to
        suggest a replacement for an unknown key.
        """
        try:
            return cls.model_validate(raw_settings)
        except ValidationError as error:
            messages = []
            for detail in error.errors():
                location = [str(part) for part in detail["loc"]]
                message = detail["msg"]
                if detail["type"] == "extra_forbidden":
                    message = _describe_unknown_key(cls, location, list(sibling_keys))
                messages.append(f"{'.'.join([*key_prefix, *location])}: {message}")
            raise InputError("; ".join(messages)) from None


def apply_overrides(settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `settings`. A dotted key, as `optimizer.batch_size`, sets a nested value."""
    result = dict(settings)
    for dotted_key, value in overrides.items():
        key, separator, nested_key = dotted_key.partition(".")
        if separator:
            group = result.get(key)
            result[key] = (group if isinstance(group, dict) else {}) | {nested_key: value}
        else:
            result[key] = value
    return result


def _describe_unknown_key(
    group: type[Settings], location: Sequence[str], sibling_keys: list[str]
) -> str:
    """Name the valid key nearest to `location[-1]`, or list them all if none is similar."""
    *parent_keys, unknown_key = location
    for key in parent_keys:  # list indices and dictionary keys leave the group as it is
        group = _get_nested_groups(group).get(key, group)
    keys_by_spelling = _get_keys_by_spelling(group)
    if not parent_keys:
        keys_by_spelling |= {key: key for key in sibling_keys}
    valid_keys = sorted(set(keys_by_spelling.values()))
    for group_key, nested_group in _get_nested_groups(group).items():
        for spelling, key in _get_keys_by_spelling(nested_group).items():
            keys_by_spelling.setdefault(spelling, f"{group_key}.{key}")
    if matches := get_close_matches(unknown_key, keys_by_spelling, n=1):
        return f"unknown key (did you mean {keys_by_spelling[matches[0]]!r}?)"
    return f"unknown key (valid keys: {', '.join(valid_keys) or 'none'})"


def _get_keys_by_spelling(group: type[Settings]) -> dict[str, str]:
    """Map both the name and the alias of each field to its config key."""
    keys = {name: field.alias or name for name, field in group.model_fields.items()}
    return keys | {key: key for key in keys.values()}


def _get_nested_groups(group: type[Settings]) -> dict[str, type[Settings]]:
    return {
        field.alias or name: nested_group
        for name, field in group.model_fields.items()
        if (nested_group := _find_settings_type(field.annotation))
    }


def _find_settings_type(annotation: Any) -> type[Settings] | None:
    """The first Settings subclass in `annotation`, which may be a union or a container."""
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        return annotation
    return next(filter(None, map(_find_settings_type, get_args(annotation))), None)

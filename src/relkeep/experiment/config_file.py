"""Validation shared by experiment and extraction configs: the name, and duplicate YAML keys."""

import re
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, Field

from relkeep.errors import InputError

# Used as a directory name under results/.
ExperimentName = Annotated[str, BeforeValidator(str), Field(pattern=r"^[^\W_][\w .+=-]*$")]


def add_default_name(raw_config: dict[str, Any], config_file: Path) -> dict[str, Any]:
    """Return `raw_config` with `name` defaulting to the stem of `config_file`."""
    return {"name": re.sub(r"[^\w .+=-]", "_", config_file.stem)} | raw_config


def check_duplicate_keys(config_file: Path) -> None:
    """Reject a mapping with a duplicate key, of which PyYAML would silently keep the last."""
    if config_file.is_file():
        _check_yaml_node(yaml.compose(config_file.read_bytes()), config_file)


def _check_yaml_node(node: yaml.Node | None, config_file: Path) -> None:
    if not isinstance(node, yaml.MappingNode):
        return
    seen_keys = set()
    for key_node, value_node in node.value:
        key = str(key_node.value)
        if key in seen_keys:
            line_number = key_node.start_mark.line + 1
            raise InputError(f"{config_file}, line {line_number}: {key!r} occurs twice")
        seen_keys.add(key)
        _check_yaml_node(value_node, config_file)

"""Converts what older releases saved to the current format. No other module knows old formats.

Migrations run in memory, on loading. An update rewrites only the artifacts that it changes, so a
model directory may hold files of several formats under a current manifest. Each file is therefore
migrated according to its own content, and not to the manifest's `format_version`.

Format 2 removed the pooler from `LastLayer`. Format 3 replaced cloze's class statistics with an
example store, and began to crop pairs to their sentence and to tokenize texts whole. Format 4
renamed weights, moved a network's config from the header field `spec` to `config`, and added
cloze's `calibration` and the store's `zero_shot` and `assertion` columns.
"""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import polars as pl
from safetensors import safe_open

from relkeep.data.downloads import get_data_display_name
from relkeep.data.schemas import cast_to_schema
from relkeep.encoders.tokens import Tokenizer
from relkeep.fewshot.calibration import Calibration
from relkeep.fewshot.example_store import ExampleStore
from relkeep.fewshot.schemas import get_array_shape
from relkeep.stage import Artifacts
from relkeep.utils.artifacts import load_artifact

FORMAT_VERSION = 4

# The constants with which cloze models of formats 1 to 3 predicted. Never refit this file.
LEGACY_CALIBRATION_PATH = Path(__file__).with_name("legacy_calibration.json")

# From formats 1 to 3 to format 4. The first matching prefix applies.
WEIGHT_PREFIX_RENAMES = {
    "guide.leanings.": "adapter_heads.attention_bias_weights.",
    "guide.": "adapter_heads.",
    "top.mix.": "trainable_layer.attention_output.",
    "top.mix_norm.": "trainable_layer.attention_norm.",
    "top.widen.": "trainable_layer.up_proj.",
    "top.narrow.": "trainable_layer.down_proj.",
    "top.": "trainable_layer.",
}
ARTIFACT_RENAMES = {"spreads": "feature_stds"}  # the file keeps its name until it is rewritten
LAYER_CONFIG_RENAMES = {
    "width": "hidden_size",
    "inner": "intermediate_size",
    "inputs": "input_size",
}


def migrate_manifest(content: dict[str, Any]) -> dict[str, Any]:
    """Complete the parsed model.json. `format_version` remains that of the file."""
    content = {"by_sentence": content["format_version"] >= 3} | content
    if content["format_version"] < 4:
        content["files"] = _rename_keys(dict(content.get("files", {})), ARTIFACT_RENAMES)
        if content["method"] in ("erda", "cecf"):
            content["settings"] = _remove_directories(dict(content["settings"]))
    return {"resolves_all_pairs": content["by_sentence"]} | content  # both came with format 3


def load_migrated_artifact(artifact_type: Any, path: Path) -> Any:
    """Load one file of any format."""
    if artifact_type is Tokenizer:
        return Tokenizer.from_config({"in_pieces": True} | json.loads(path.read_bytes()))
    if path.suffix == ".safetensors":
        with safe_open(path, "pt") as file:
            if old_config := (file.metadata() or {}).get("spec"):
                state = _migrate_network(json.loads(old_config), file.get_tensors())
                return artifact_type.from_state_dict(*state)
    return load_artifact(artifact_type, path)


def migrate_artifacts(
    artifacts: Artifacts, requested_names: Collection[str], method: str, format_version: int
) -> Artifacts:
    """Add the artifacts and columns that older formats lack. This must not import torch.

    An added artifact is not in the manifest, so the next save writes it. A modified one still is,
    and is not rewritten: its migration must depend on its content and not on `format_version`.
    """
    if method != "cloze" or "relations" not in artifacts:
        return artifacts
    relations = artifacts["relations"]
    if "text" not in relations.columns:
        relations = relations.with_columns(text=pl.lit(""), symmetric=False)
    if "zero_shot" not in relations.columns:
        relations = relations.with_columns(zero_shot=False, assertion=pl.lit(None, pl.Float32))
    empty = ExampleStore.create_empty(get_array_shape(relations["mean"]), relations)
    modified = {"relations": relations[empty.relations.columns]}
    if "features" in artifacts and "assertion" not in artifacts["features"].columns:
        modified["features"] = cast_to_schema(artifacts["features"], empty.features.schema)
    if "scatter" in artifacts and artifacts["scatter"].is_empty():
        modified["scatter"] = empty.scatter  # format 3 saved it with a placeholder column

    added: Artifacts = {}
    if format_version < 3:
        added |= {"examples": empty.examples, "features": empty.features, "words": empty.words}
    if "calibration" not in artifacts:  # also in format 4, after an edit that did not request it
        added["calibration"] = Calibration.load(LEGACY_CALIBRATION_PATH)
    added = {name: artifact for name, artifact in added.items() if name in requested_names}
    return added | artifacts | modified


def _remove_directories(settings: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 to 3 stored ERDA's paths as the user gave them."""
    if corpus := settings.get("corpus"):
        settings["corpus"] = get_data_display_name(corpus)
    encoder = Path(settings.get("similarity_encoder", ""))
    if encoder.is_absolute():  # a relative path cannot be told from a hub name
        settings["similarity_encoder"] = encoder.name
    return settings


def _migrate_network(
    config: dict[str, Any], weights: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Convert a network of formats 1 to 3. One that a user's method defines stays as it is."""
    if "special" in config:  # a Transformer, with or without adapter heads
        config = {"adapted": False} | config
    elif config.get("top") == "last_layer":
        layer_config = _rename_keys(config["shape"], LAYER_CONFIG_RENAMES)
        config = config | {"shape": {"pooled": True} | layer_config}
    elif config.get("top") == "bilstm":
        config = config | {"shape": _rename_keys(config["shape"], LAYER_CONFIG_RENAMES)}
    else:
        return config, weights
    return config, {_rename_weight(name): tensor for name, tensor in weights.items()}


def _rename_weight(name: str) -> str:
    for old_prefix, new_prefix in WEIGHT_PREFIX_RENAMES.items():
        if name.startswith(old_prefix):
            return new_prefix + name.removeprefix(old_prefix)
    return name


def _rename_keys(mapping: Mapping[str, Any], renames: Mapping[str, str]) -> dict[str, Any]:
    return {renames.get(key, key): value for key, value in mapping.items()}

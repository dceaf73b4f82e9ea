"""Resolves a pretrained encoder's name: a local directory, or NAME[@REVISION] on the hub."""

import json
from pathlib import Path

from relkeep.errors import InputError, get_first_line
from relkeep.utils.hashing import hash_file, hash_strings

BERT = "google-bert/bert-base-uncased"
MODERN_BERT = "answerdotai/ModernBERT-base"
# Used wherever one of these names has no @REVISION.
PINNED_REVISIONS = {
    BERT: "86b5e0934494bd15c9632b12f734a8a67f723594",
    MODERN_BERT: "8949b909ec900327062f0ebf497f51aef5e6f0c8",
}
SUPPORT_FILES = ["config.json", "*token*", "vocab.*", "merges.txt", "*.model", "relkeep/*"]
VOCABULARY_FILES = ["tokenizer.json", "vocab.*", "*.model"]
WEIGHT_FILES = ["model*.safetensors*", "pytorch_model*.bin*"]  # in order of preference


def parse_hub_name(encoder: str) -> tuple[str, str | None]:
    """Split NAME[@REVISION] into the repository and a commit, tag or branch (None for main)."""
    repository, _, revision = encoder.partition("@")
    return repository, revision or PINNED_REVISIONS.get(repository)


def resolve_model_path(encoder: str) -> Path:
    """Return the encoder's directory. The hub is contacted only if its cache is incomplete."""
    path = Path(encoder)
    if path.is_dir():
        if not _has_config_and_weights(path):
            raise InputError(f"encoder {encoder!r} is a directory without config.json and weights")
        return path
    if path.is_file():
        raise InputError(f"encoder {encoder!r} is a file, and this method reads no word vectors")

    from huggingface_hub import snapshot_download, try_to_load_from_cache

    repository, revision = parse_hub_name(encoder)
    try:
        config_path = try_to_load_from_cache(repository, "config.json", revision=revision)
        if isinstance(config_path, str) and _is_complete_snapshot(Path(config_path).parent):
            return Path(config_path).parent
        for weight_pattern in WEIGHT_FILES:
            patterns = [*SUPPORT_FILES, weight_pattern]
            snapshot = snapshot_download(repository, revision=revision, allow_patterns=patterns)
            if _has_config_and_weights(Path(snapshot)):
                return Path(snapshot)
        reason = "it has no weights"
    except (OSError, ValueError) as error:
        reason = get_first_line(error)
    raise InputError(
        f"encoder {encoder!r} is not a directory and could not be downloaded ({reason})"
    )


def get_encoder_fingerprint(encoder: str) -> str:
    """Return a cache key: the hub name and revision, or the checksum of a local encoder."""
    path = Path(encoder)
    if path.is_file():
        return hash_file(path)
    if not path.is_dir():
        repository, revision = parse_hub_name(encoder)
        return f"{repository}@{revision}" if revision else repository
    files = {file for pattern in SUPPORT_FILES + WEIGHT_FILES for file in path.glob(pattern)}
    return hash_strings(*(hash_file(file) for file in sorted(files) if file.is_file()))


def get_revision(encoder: str) -> str:
    """Return the hub commit, or the checksum of a local encoder."""
    if Path(encoder).exists():
        return get_encoder_fingerprint(encoder)
    return resolve_model_path(encoder).name


def get_weights_size(encoder: str) -> int:
    """Return the size of the encoder's weight files, in bytes."""
    if Path(encoder).is_file():
        return Path(encoder).stat().st_size
    directory = resolve_model_path(encoder)
    return max(sum(f.stat().st_size for f in directory.glob(pattern)) for pattern in WEIGHT_FILES)


def get_display_name(encoder: str) -> str:
    """Return the name for reports and saved models, without a local path or a default revision."""
    if Path(encoder).exists():
        return Path(encoder).resolve().name
    repository, revision = parse_hub_name(encoder)
    return repository if revision == PINNED_REVISIONS.get(repository) else encoder


def _has_any_file(directory: Path, patterns: list[str]) -> bool:
    return any(any(directory.glob(pattern)) for pattern in patterns)


def _has_config_and_weights(directory: Path) -> bool:
    return (directory / "config.json").exists() and _has_any_file(directory, WEIGHT_FILES)


def _is_complete_snapshot(directory: Path) -> bool:
    """Other programs may cache no tokenizer, and an interrupted download may lack a shard."""
    indices = [json.loads(path.read_bytes()) for path in directory.glob("*.index.json")]
    shards = [directory / name for index in indices for name in index["weight_map"].values()]
    return (
        _has_config_and_weights(directory)
        and _has_any_file(directory, VOCABULARY_FILES)
        and all(shard.exists() for shard in shards)
    )

"""The optional capabilities of a `Method`. Generic code uses whichever a method declares."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from relkeep.stage import AnyStage


@dataclass(frozen=True)
class ExampleEditing:
    """The method keeps the tables of an `ExampleStore`, so its models can be inspected and edited.

    `show`, `forget` and `rename` need only those tables, and never import the method's module.
    """

    score_features: "AnyStage"  # `rows` of the store's `features` table -> `scores`
    find_known_pairs: "AnyStage"  # `records` -> the `known_pairs` among them
    find_nearest_examples: "AnyStage"  # `rows` -> `nearest`, for `predict --explain`
    embed_relation_names: "AnyStage"  # -> `relations`, run after every load and edit
    supports_zero_shot: bool = False  # a description alone adds a relation


@dataclass(frozen=True)
class EntityRecognition:
    """The method finds entities in raw text, in two stages so that the first can be cached."""

    embed: "AnyStage"  # `rows` with a sentence `text` -> `words`: encoder features, with `text`
    decode: "AnyStage"  # those features as `rows` -> `entities`: `text`, `span` and `type`


@dataclass(frozen=True)
class Abstention:
    """The method abstains on pairs that resemble a bundled set of unrelated pairs.

    A saved model holds the prepared rows of that set as the artifact `unrelated`.
    """

    unrelated_pairs: Path
    score: "AnyStage"  # `rows` -> `scores` with `Scores.unrelated`, to fit the abstention margin


@dataclass(frozen=True)
class Pretraining:
    """The pretrained weights that the method is designed for."""

    default_encoder: str
    has_seen_benchmarks: bool = False  # its weights were trained on FewRel or related relations
    # Settings that a benchmark run must use, such as disabling weights trained on its test data.
    benchmark_settings: Mapping[str, Any] = field(default_factory=dict)

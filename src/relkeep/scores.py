"""The output of a method's score stage."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from relkeep.tables import Array


@dataclass(frozen=True)
class Scores:
    """`logits` rank the relations. The optional fields let a model predict "no relation"."""

    suffix: ClassVar[str] = ".parquet"
    relations: list[str]
    logits: Array  # [row, relation]
    unrelated: Array | None = None  # [row]: similarity to unrelated pairs, on the logits' scale
    symmetric: tuple[str, ...] = ()
    # [row, relation]: the calibrated probability that the sentence states the relation. It is
    # final: the score stage has already accounted for symmetric relations.
    probabilities: Array | None = None
    candidate_threshold: float | None = None  # the default for `probabilities` of candidate pairs

    def select_relations(self, relations: list[str]) -> "Scores":
        """Return only the logits, for these relations."""
        return Scores(relations, self.logits[:, [self.relations.index(name) for name in relations]])

    def select_rows(self, indices: Array) -> Self:
        arrays: dict[str, Any] = {name: array[indices] for name, array in self._arrays.items()}
        return replace(self, **arrays)

    def symmetrize(self, reverse_indices: Array) -> Self:
        is_symmetric = np.array([name in self.symmetric for name in self.relations])
        return replace(self, logits=symmetrize_logits(self.logits, reverse_indices, is_symmetric))

    @property
    def _arrays(self) -> dict[str, Array]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def save(self, path: Path) -> None:
        metadata = {
            name: json.dumps(getattr(self, name))
            for name in ("relations", "symmetric", "candidate_threshold")
        }
        pl.DataFrame(self._arrays).write_parquet(path, metadata=metadata)

    @classmethod
    def load(cls, path: Path) -> Self:
        metadata = pl.read_parquet_metadata(path)
        table = pl.read_parquet(path, glob=False)
        arrays = {column.name: np.array(column.to_numpy(), order="C") for column in table}
        return cls(
            relations=json.loads(metadata["relations"]),
            symmetric=tuple(json.loads(metadata["symmetric"])),
            candidate_threshold=json.loads(metadata["candidate_threshold"]),
            **arrays,
        )


def symmetrize_logits(logits: Array, reverse_indices: Array, is_symmetric: Array) -> Array:
    """In the columns of symmetric relations, take the maximum of each row and its reverse."""
    if not is_symmetric.any():
        return logits
    return np.where(is_symmetric, np.maximum(logits, logits[reverse_indices]), logits)

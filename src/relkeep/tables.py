"""Table and array types, with conversions and small numeric functions."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

Table: TypeAlias = pl.DataFrame
Array: TypeAlias = NDArray[Any]


def to_matrix(table: Table, column: str) -> Array:
    """Copy a column of vectors into a writable, C-contiguous float32 array."""
    return np.array(table[column].to_numpy(), dtype=np.float32, order="C")


def relations_of(table: Table) -> list[str]:
    """Return the distinct relations, in order of first appearance."""
    return table["relation"].unique(maintain_order=True).to_list()


def softmax(logits: Array) -> Array:
    exponentials = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(exponentials / exponentials.sum(-1, keepdims=True))


def sigmoid(logits: Array) -> Array:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def format_columns(rows: Iterable[Iterable[Any]]) -> str:
    """Format `rows` as left-aligned columns of text."""
    lines = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

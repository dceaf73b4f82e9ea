"""Conversion between records and pandas or Polars data frames."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl


@runtime_checkable
class Frame(Protocol):
    """A pandas or Polars data frame."""

    @property
    def columns(self) -> Any: ...


def iter_rows(source: Any) -> Iterator[Any]:
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        source = source.iter_rows(named=True)
    elif _is_pandas(source):
        source = source.to_dict("records")
    return map(to_json_value, source)


def is_frame(source: Any) -> bool:
    return isinstance(source, pl.DataFrame | pl.LazyFrame) or _is_pandas(source)


def to_frame_like(source: Any, records: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> Any:
    """Build a frame of the same library as `source`. `columns` is used if there are no rows."""
    rows = list(map(flatten_record, records))
    if _is_pandas(source):
        return sys.modules["pandas"].DataFrame(rows, columns=None if rows else columns)
    return pl.DataFrame(rows, None if rows else columns, infer_schema_length=None)


def flatten_record(record: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten `h` and `t` into the `head*` and `tail*` columns that the table reader accepts."""
    row: dict[str, Any] = {}
    for key, value in record.items():
        if role := {"h": "head", "t": "tail"}.get(key):
            row[role] = value["name"]
            row[f"{role}_start"], row[f"{role}_end"] = value["pos"]
            row |= {f"{role}_{name}": value[name] for name in ("type", "id") if name in value}
        else:
            row[key] = value
    return row


def _is_pandas(source: Any) -> bool:
    """Check without importing pandas, which is not a dependency."""
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def to_json_value(value: Any) -> Any:
    """Recursively convert NumPy values and tuples to JSON types, and NaN, NA and inf to None."""
    if isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {key: to_json_value(element) for key, element in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(element) for element in value]
    if isinstance(value, np.ndarray | np.generic):
        return to_json_value(value.tolist())
    return None if str(value) in ("nan", "inf", "-inf", "<NA>", "NaT") else value

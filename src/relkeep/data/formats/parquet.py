"""The Parquet reader, which decodes the ClassLabel columns of Hugging Face datasets."""

import json
from collections.abc import Mapping
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

from relkeep.data.formats.containers import LocatedItems
from relkeep.errors import InputError, get_first_line
from relkeep.text.files import LocatedInputError


def iter_parquet_items(path: Path) -> LocatedItems:
    from pyarrow import ArrowException, parquet  # deferred: slow to import and rarely needed

    with path.open("rb") as file:
        try:
            parquet_file = parquet.ParquetFile(file if file.seekable() else BytesIO(file.read()))
            features = _parse_label_features(parquet_file.schema_arrow.metadata or {})
            batches = parquet_file.iter_batches(batch_size=1024)
            rows = chain.from_iterable(batch.to_pylist() for batch in batches)
            for row_number, row in enumerate(rows, 1):
                location = f"row {row_number}"
                yield location, _decode_class_labels(row, features, location)
        except ArrowException as error:
            raise InputError(f"not a Parquet file: {get_first_line(error)}") from None


def _parse_label_features(metadata: Mapping[bytes, bytes]) -> dict[str, Any]:
    """Return the Hugging Face feature of each column that contains a ClassLabel at any depth."""
    try:
        info = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {})
        features = info.get("features") or {}
        return {name: feature for name, feature in features.items() if "ClassLabel" in str(feature)}
    except (ValueError, AttributeError) as error:
        raise InputError(f"invalid Hugging Face metadata: {error}") from None


def _decode_class_labels(value: Any, feature: Any, location: str) -> Any:
    """Replace each ClassLabel index in `value` with its name, and -1 (unlabelled) with None."""
    if isinstance(feature, list):  # the short form of a list feature
        return _decode_class_labels(value, feature[0], location)
    if not feature:
        return value
    feature_type = feature.get("_type")
    if feature_type in ("Sequence", "List", "LargeList"):
        return _decode_class_labels(value, feature["feature"], location)
    if isinstance(value, list):
        return [_decode_class_labels(element, feature, location) for element in value]
    if isinstance(value, dict):
        return {
            key: _decode_class_labels(field, feature.get(key), location)
            for key, field in value.items()
        }
    if feature_type != "ClassLabel" or not isinstance(value, int):
        return value
    if value == -1:
        return None
    names = feature.get("names") or []
    if not 0 <= value < len(names):
        raise LocatedInputError(
            f"{location}: the class index {value} is out of range for the {len(names)} ClassLabel "
            "names in the file's Hugging Face metadata"
        )
    return names[value]

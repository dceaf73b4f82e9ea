"""Continual few-shot relation extraction."""

from typing import TYPE_CHECKING, Any

from relkeep.errors import InputError

if TYPE_CHECKING:
    from relkeep.model.extractor import Extractor

__all__ = ["Extractor", "InputError"]


def __getattr__(name: str) -> Any:
    """Import Extractor on first use, so that `relkeep --help` and light jobs start quickly."""
    if name != "Extractor":
        raise AttributeError(name)
    from relkeep.model.extractor import Extractor

    return Extractor

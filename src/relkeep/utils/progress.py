"""Progress bars, shown on standard error after a delay so that short loops print nothing."""

import sys
from collections.abc import Iterable
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")
DELAY_SECONDS = 5


def track_progress(
    items: Iterable[T], label: str, unit: str = "batch", **options: Any
) -> "tqdm[T]":
    refresh_seconds = 0.5 if sys.stderr.isatty() else 20
    bar: tqdm[T] = tqdm(
        items,
        label,
        unit=unit,
        delay=DELAY_SECONDS,
        mininterval=refresh_seconds,
        leave=False,
        **options,
    )
    return bar

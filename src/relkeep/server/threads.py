"""Runs torch in short-lived threads, so that only the batcher keeps an OpenMP thread pool.

Each thread that has run torch owns a pool of OpenMP workers until it exits. With more workers than
cores, they sleep between operations instead of spinning, and one pair takes two thirds longer.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def run_in_temporary_thread(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate `function` so that each call runs in a new thread and blocks for the result."""

    @wraps(function)
    def call_in_new_thread(*args: P.args, **kwargs: P.kwargs) -> R:
        with ThreadPoolExecutor(max_workers=1) as executor:
            return executor.submit(function, *args, **kwargs).result()

    return call_in_new_thread

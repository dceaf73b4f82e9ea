"""Limits BLAS threads, so that they do not compete with the encoder for cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

from threadpoolctl import ThreadpoolController

_limit_lock = RLock()  # the limit is process-wide, so callers must set and restore it in turn


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Use one thread for small products: OpenBLAS's workers busy-wait for 0.1 s after each."""
    with _limit_lock, _get_blas_controller().limit(limits=1):
        yield


@cache
def _get_blas_controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # loads SciPy's own OpenBLAS, which must be limited too

    return ThreadpoolController().select(user_api="blas")

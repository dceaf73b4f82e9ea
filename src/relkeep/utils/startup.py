"""Process configuration that must precede the heavy imports."""

import atexit
import gc


def configure_gc() -> None:
    """Make garbage collection rare, and skip it at exit.

    Importing torch and Transformers creates about a million long-lived objects. Traversing them
    at the default threshold costs about a second per process.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)

"""Peak memory use. It is separate from timing.py, whose import of torch would inflate it."""

import resource
import sys


def get_peak_megabytes(usage: resource.struct_rusage) -> float:
    """Convert `ru_maxrss`, which is in bytes on macOS and in kilobytes on Linux."""
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)

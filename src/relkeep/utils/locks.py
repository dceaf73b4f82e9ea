"""Advisory file locks (flock), which the kernel releases when their process exits."""

import errno
import fcntl
import os
from pathlib import Path


def acquire_lock(descriptor: int, operation: int) -> None:
    """Call flock. On a file system without locks, as on some clusters, continue unlocked."""
    try:
        fcntl.flock(descriptor, operation)
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise


def try_lock(path: Path, operation: int = fcntl.LOCK_EX) -> int | None:
    """Lock without blocking. Return the open descriptor, or None if the lock is held."""
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o666)
    try:
        acquire_lock(descriptor, operation | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor

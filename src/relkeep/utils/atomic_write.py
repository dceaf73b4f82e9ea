"""Atomic file replacement that preserves permissions and symbolic links."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PRIVATE_MODE = 0o600
DEFAULT_MODE = 0o666


@contextmanager
def write_atomically(path: Path, *, new_file_mode: int = DEFAULT_MODE) -> Iterator[Path]:
    """Yield a unique temporary path, which replaces `path` if the block succeeds.

    A symbolic link stays, and its target is replaced. An existing file keeps its mode; a new one
    gets `new_file_mode`, less the umask.
    """
    target = Path(os.path.realpath(path))
    temporary_path = target.with_name(f".relkeep-{secrets.token_hex(8)}.tmp")
    is_new = not target.exists()
    try:
        temporary_path.touch(new_file_mode if is_new else PRIVATE_MODE, exist_ok=False)
    except OSError as error:  # the message must name the caller's path
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        mode = stat.S_IMODE((temporary_path if is_new else target).stat().st_mode)
        yield temporary_path
        with temporary_path.open("rb") as file:
            os.fsync(file.fileno())
        temporary_path.chmod(mode)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)

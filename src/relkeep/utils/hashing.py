"""SHA-256 digests of files and strings."""

import hashlib
from pathlib import Path


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_strings(*parts: str) -> str:
    """Return the first 16 hexadecimal digits of the digest of the NUL-separated `parts`."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]

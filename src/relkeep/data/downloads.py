"""Download of benchmark files, verified against pinned checksums."""

import os
from pathlib import Path

from relkeep.errors import InputError, get_first_line
from relkeep.shipped import PACKAGE_DATA_DIRECTORY
from relkeep.utils.hashing import hash_file

PROJECT_PINS_PATH = Path(
    "resources/downloads.txt"
)  # relative, so that a project can add its own pins
PINS_PATH = PACKAGE_DATA_DIRECTORY / PROJECT_PINS_PATH
DOWNLOAD_DIRECTORY = Path("results/_downloads")


def get_local_data_directory() -> Path | None:
    directory = os.environ.get("RELKEEP_DATA")
    return Path(directory) if directory else None


def fetch_file(name: str, pins_path: Path) -> Path:
    """Return the file under $RELKEEP_DATA if that is set, or else a cached download."""
    checksum, url = _find_pin(name, pins_path)
    local_directory = get_local_data_directory()
    if local_directory:
        path = local_directory / name
        if hash_file(path) != checksum:
            raise InputError(f"{path} does not have the checksum that {pins_path} lists")
        return path
    path = DOWNLOAD_DIRECTORY / name
    if path.exists() and hash_file(path) == checksum:
        return path

    import pooch  # deferred: slow to import and rarely needed

    try:
        pooch.retrieve(url, checksum, fname=path.name, path=path.parent)
    except (OSError, ValueError) as error:
        raise InputError(
            f"could not download {url}; set RELKEEP_DATA to a directory that contains {name} "
            f"({get_first_line(error)})"
        ) from None
    return path


def _find_pin(name: str, pins_path: Path) -> tuple[str, str]:
    """Return the checksum and URL from the first line of the form "name checksum url"."""
    for path in filter(Path.exists, (pins_path, PROJECT_PINS_PATH)):
        for fields in map(str.split, path.read_text().splitlines()):
            if fields[:1] == [name]:
                _, checksum, url = fields
                return checksum, url
    raise InputError(f"{pins_path} does not list {name}")


def get_data_display_name(name: str | Path) -> str:
    """Return `pinned:NAME` unchanged, and a local path without its directory."""
    return str(name) if str(name).startswith("pinned:") else Path(name).name


def resolve_data_path(name: str) -> Path:
    """Fetch the file if `name` is `pinned:NAME`; otherwise treat `name` as a path."""
    if name.startswith("pinned:"):
        return fetch_file(name.removeprefix("pinned:"), PINS_PATH)
    return Path(name)

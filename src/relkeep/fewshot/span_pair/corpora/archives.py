"""Corpora of many small files, which are downloaded as GitHub's archive of a pinned commit.

GitHub does not guarantee the bytes of such an archive, so the checksum covers the extracted files.
"""

import hashlib
import json
import re
import tarfile
from pathlib import Path

from relkeep.data.downloads import DOWNLOAD_DIRECTORY, get_local_data_directory
from relkeep.errors import InputError
from relkeep.fewshot.span_pair.corpora.sources import read_package_csv


def read_archive(corpus: str) -> dict[str, str]:
    """Return the text of each file that archives.csv selects for `corpus`, sorted by path."""
    pin = next(row for row in read_package_csv("archives.csv") if row["corpus"] == corpus)
    path = _fetch_archive(corpus, pin["url"])
    files = extract_files(path, pin["path_pattern"])
    if hash_files(files) != pin["content_sha256"]:
        raise InputError(
            f"the files in {path} do not have the checksum that is pinned for {corpus}"
        )
    return files


def extract_files(path: Path, path_pattern: str) -> dict[str, str]:
    """Paths are relative to the repository, without the top directory that GitHub adds."""
    files = {}
    with tarfile.open(path) as archive:
        for member in archive:
            match = re.fullmatch(f"(?:[^/]+/)?({path_pattern})", member.name)
            if match and (file := archive.extractfile(member)):
                files[match[1]] = file.read().decode()
    return dict(sorted(files.items()))


def hash_files(files: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()


def _fetch_archive(corpus: str, url: str) -> Path:
    local_name = f"{corpus}/{corpus}.tar.xz"
    if local_directory := get_local_data_directory():
        return local_directory / local_name

    import pooch  # deferred: slow to import and rarely needed

    try:
        return Path(pooch.retrieve(url, known_hash=None, path=DOWNLOAD_DIRECTORY / corpus))
    except OSError as error:
        raise InputError(
            f"could not download {url}; set RELKEEP_DATA to a directory that contains {local_name}"
        ) from error

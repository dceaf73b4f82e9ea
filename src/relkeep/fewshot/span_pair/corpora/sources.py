"""Access to the pinned source files, and to the data files beside this module."""

import csv
import json
from pathlib import Path
from typing import Any

from relkeep.data.downloads import PINS_PATH, fetch_file


def fetch_source(name: str) -> Path:
    return fetch_file(name, PINS_PATH)


def read_json(name: str) -> Any:
    return json.loads(fetch_source(name).read_bytes())


def read_json_lines(name: str) -> list[Any]:
    return [json.loads(line) for line in fetch_source(name).read_bytes().splitlines()]


def read_package_csv(relative_path: str) -> list[dict[str, str]]:
    with (Path(__file__).parent / relative_path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))

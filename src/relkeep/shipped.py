"""Paths of the workflow files that are installed and upgraded with the package."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parent
_WHEEL_DATA_DIRECTORY = _PACKAGE_DIRECTORY / "template"
# A wheel contains the files; an editable install leaves them at the repository root.
PACKAGE_DATA_DIRECTORY = (
    _WHEEL_DATA_DIRECTORY if _WHEEL_DATA_DIRECTORY.is_dir() else _PACKAGE_DIRECTORY.parent.parent
)
# Public: the Snakefile of every project created by `relkeep init` imports this name.
SNAKEFILE = PACKAGE_DATA_DIRECTORY / "Snakefile"
PUBLISHED_RESULTS_PATH = PACKAGE_DATA_DIRECTORY / "resources/published.csv"

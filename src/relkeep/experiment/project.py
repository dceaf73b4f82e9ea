"""Creates a project directory in which `snakemake` runs the default experiment.

The project contains the files that a user may edit: configs, profiles and data. The rules remain
in the installed package, so that an upgrade updates them.
"""

import shutil
from pathlib import Path

from relkeep.errors import InputError
from relkeep.shipped import PACKAGE_DATA_DIRECTORY

TEMPLATE_PATTERNS = [
    "config/**/*.yaml",
    "profiles/*/*.yaml",
    "resources/*/*",
    "resources/README.md",
]
SNAKEFILE_CONTENT = """\
# Includes the rules of the installed relkeep package. Add your own rules below.
from relkeep.shipped import SNAKEFILE


include: SNAKEFILE


rule default:
    default_target: True
    input:
        rules.all.input,
"""


def create_project(directory: Path) -> None:
    """Copy the template files into `directory`, without overwriting existing files."""
    if (directory / "Snakefile").exists():
        raise InputError(f"{directory} already has Snakefile; nothing was changed")
    for pattern in TEMPLATE_PATTERNS:
        for source in PACKAGE_DATA_DIRECTORY.glob(pattern):
            target = directory / source.relative_to(PACKAGE_DATA_DIRECTORY)
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
    (directory / "Snakefile").write_text(SNAKEFILE_CONTENT)

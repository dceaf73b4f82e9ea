"""Copies the final artifacts of a run into a model directory."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from relkeep.model import storage
from relkeep.model.storage import Manifest


def export_model(
    manifest: dict[str, Any], artifact_files: dict[str, str], model_directory: Path
) -> None:
    writers = {
        name + Path(file).suffix: partial(shutil.copyfile, file)
        for name, file in artifact_files.items()
    }
    storage.write_model(model_directory, Manifest.model_validate(manifest), writers, replaces=None)

# The definitions with which the experiment, extraction and adapter workflows run a stage.

import os
import sys
from pathlib import Path

from relkeep.utils.startup import configure_gc

configure_gc()
os.environ["POLARS_MAX_THREADS"] = "1"  # Polars reads it on import; run_stage.sh overrides it

from relkeep.errors import exit_on_error
from relkeep.experiment.gpus import has_slurm_gpu
from relkeep.experiment.source_hash import hash_module_source
from relkeep.shipped import PACKAGE_DATA_DIRECTORY

disable_cluster_core_limit()

LOG_DIRECTORY = Path("results/_logs")
# A Slurm job does not inherit `--resources gpu=0`, so it requests a GPU only if it was given one.
GPUS_PER_JOB = int(not is_inside_slurm_job() or has_slurm_gpu())
PYTHON = sys.executable
STAGE_SCRIPT = PACKAGE_DATA_DIRECTORY / "workflow/scripts/run_stage.sh"
STAGE_COMMAND = (
    "bash {STAGE_SCRIPT:q} {PYTHON:q} {threads} {resources.gpu} "
    "{params.job_json:q} {output:q} {log:q}"
)

import sys
from pathlib import Path

from relkeep.experiment.job import run_job
from relkeep.utils.startup import configure_gc

configure_gc()
run_job(job_json=sys.argv[1], output_directory=Path(sys.argv[2]), gpu_count=int(sys.argv[3]))

# Every use of Snakemake's undocumented API. tests/test_snakemake_internals.py fails if it changes.

import os
from pathlib import Path


def get_config_file():
    """Return the last config file that was loaded, or None."""
    return Path(workflow.configfiles[-1]) if workflow.configfiles else None


def is_local_execution():
    return workflow.local_exec


def is_inside_slurm_job():
    """Whether this process was started by the Slurm executor."""
    return not workflow.is_main_process and "SLURM_JOB_ID" in os.environ


def get_core_count():
    return min(workflow.cores or 1, os.cpu_count())


def disable_cluster_core_limit():
    """The default profile's `cores: all` would limit each cluster job to this host's cores."""
    if workflow.is_main_process and not is_local_execution():
        workflow.global_resources["_cores"] = 2**20


def get_gpu_limit():
    """Return N of `--resources gpu=N`, or None."""
    return workflow.global_resources.get("gpu").value


def get_pending_jobs():
    """Return the rule name, inputs, outputs and GPU count of each job that has to run."""
    return [
        (job.name, set(map(Path, job.input)), set(map(Path, job.output)), job.resources.get("gpu"))
        for job in workflow.dag.needrun_jobs()
    ]


def is_requested(path):
    """Whether `path` is an output in the DAG of the targets, up to date or not."""
    return any(path == Path(file) for job in workflow.dag.jobs for file in job.output)


def disable_job_rate_limit():
    """Remove the scheduler's rate limiter, which no option disables.

    It keeps a recurring timer for each finished job, which costs a long run 10% of its CPU time.
    """
    workflow.scheduler.job_rate_limiter = None


def make_untracked_param(function):
    """Wrap a params function so that a changed value triggers no rerun.

    Snakemake does not track the value of a params function that takes `output`.
    """
    return lambda wildcards, output: function(wildcards)

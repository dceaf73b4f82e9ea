"""Checks that run once, on the submitting host, before the first job of an experiment."""

import sys
from pathlib import Path

import polars as pl

from relkeep.data.tasks import find_data_issues
from relkeep.encoders.hub import resolve_model_path
from relkeep.experiment.disk import check_disk_space, check_file_integrity
from relkeep.experiment.gpus import diagnose_gpu
from relkeep.experiment.job_locks import acquire_job_locks
from relkeep.experiment.plan import Plan, PlannedJob


def collect_warnings(plan: Plan) -> list[str]:
    """Return warnings about the first seed's data and about each run's settings."""
    tasks = plan.tasks[plan.experiment.seeds[0]]
    data_warnings = find_data_issues(
        pl.concat(task.train for task in tasks), pl.concat(task.test for task in tasks)
    )
    settings_warnings = [
        f"{run.name}: {warning}"
        for run in plan.experiment.runs
        for warning in run.settings.get_warnings()
    ]
    return data_warnings + settings_warnings


def run_preflight_checks(
    plan: Plan, input_paths: set[Path], output_paths: set[Path], has_local_gpu_jobs: bool
) -> None:
    """Lock the pending jobs' paths, check their inputs, download encoders and print warnings."""
    acquire_job_locks(plan.experiment.name, input_paths, output_paths)
    check_file_integrity(sorted(path for path in input_paths - output_paths if path.exists()))
    for directory in output_paths & plan.jobs.keys():
        _download_encoders(plan.jobs[directory])
    warnings = collect_warnings(plan) + check_disk_space(plan, output_paths)
    if has_local_gpu_jobs and (gpu_warning := diagnose_gpu()):
        warnings.append(gpu_warning)
    for warning in warnings:
        print(f"note: {warning}", file=sys.stderr)


def _download_encoders(planned_job: PlannedJob) -> None:
    """Fill the hub cache now, because compute nodes may have no network access."""
    for encoder in planned_job.job.encoder_names:
        is_word_vector_file = planned_job.rule == "load_encoder" and Path(encoder).is_file()
        if not is_word_vector_file:
            resolve_model_path(encoder)

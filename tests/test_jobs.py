"""A job's GPU assignment, thread limits and exhaust_resource messages."""

import errno
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import ROOT

from relkeep.errors import exit_on_error
from relkeep.experiment import gpus


@pytest.mark.parametrize(
    ("visible_devices", "gpu_count", "expected"),
    [
        (None, 2, "0 1 0 1"),
        ("3, 5", 2, "3 5 3 5"),
        ("GPU-ab12", 1, "GPU-ab12 GPU-ab12"),
        ("", 0, " "),
    ],
)
def test_concurrent_jobs_are_assigned_gpus_round_robin(
    visible_devices, gpu_count, expected, tmp_path, monkeypatch
):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpu_count)
    if visible_devices is None:
        monkeypatch.delenv(gpus.VISIBLE_DEVICES_ENV_VAR)
    else:
        monkeypatch.setenv(gpus.VISIBLE_DEVICES_ENV_VAR, visible_devices)
    assert [gpus.assign_gpu(tmp_path) for _ in expected.split(" ")] == expected.split(" ")


def run_as_stage(directory, code):
    """Run `code` through run_stage.sh with one thread, and return the exit status and the log."""
    (directory / "run_stage.py").write_text(code)
    (directory / "run_stage.sh").symlink_to(ROOT / "workflow/scripts/run_stage.sh")
    command = [
        "bash",
        directory / "run_stage.sh",
        sys.executable,
        "1",
        "0",
        "{}",
        "out",
        directory / "log",
    ]
    environment = os.environ | {"OMP_NUM_THREADS": "8"}
    status = subprocess.run(command, env=environment, check=False).returncode
    return status, (directory / "log").read_text()


def test_libraries_respect_the_thread_limit(tmp_path):
    code = """
import faiss, os, polars, pyarrow, torch
print(torch.get_num_threads(), faiss.omp_get_max_threads(), polars.thread_pool_size(),
      pyarrow.cpu_count(), os.environ["RAYON_NUM_THREADS"])"""
    assert run_as_stage(tmp_path, code) == (0, "1 1 1 1 1\n")


def test_killed_job_reports_probable_out_of_memory(tmp_path):
    status, log = run_as_stage(tmp_path, "import os; os.kill(os.getpid(), 9)")
    assert status == 137 and "memory runs out; run again with fewer jobs" in log


def raise_disk_full():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("exhaust_resource", "message"),
    [
        (lambda: torch.empty(2**60, dtype=torch.uint8), "out of memory; run again"),
        (lambda: np.empty(2**60, np.uint8), "out of memory; run again"),
        (raise_disk_full, "the disk is full; free some space"),
    ],
)
def test_resource_errors_exit_with_a_remedy(exhaust_resource, message):
    with pytest.raises(SystemExit, match=message), exit_on_error():
        exhaust_resource()

"""Assigns concurrent jobs to different GPUs. Snakemake's `gpu` resource only limits the count."""

import os
import socket
import subprocess
import sys
from itertools import count
from pathlib import Path

from relkeep.utils.locks import try_lock

VISIBLE_DEVICES_ENV_VAR = "CUDA_VISIBLE_DEVICES"


def count_gpus() -> int:
    import torch  # imported lazily, because most jobs need no GPU

    return int(torch.cuda.device_count())


def diagnose_gpu() -> str | None:
    """Return the reason why the encoder cannot run on a GPU, or None if it can.

    CUDA is initialised in a subprocess, so that this process allocates no GPU memory.
    """
    if not count_gpus():
        return "no GPU is visible, so the encoder runs on the CPU"
    code = "from relkeep.encoders.network import get_device; print(get_device().type)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    if result.stdout.strip() == "cuda":
        return None
    return result.stderr.strip().rpartition("\n")[2]


def has_slurm_gpu() -> bool:
    """Whether Slurm has allocated a GPU to this job, through the `gpu` or `gres` resource."""
    return any(os.environ.get(name) for name in ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS"))


def assign_gpu(lock_directory: Path) -> str:
    """Return the identifier of one visible GPU for this process, or "" if there is none.

    The process locks the lowest free slot on this host. Slots map to GPUs round-robin.
    """
    visible_devices = os.environ.get(VISIBLE_DEVICES_ENV_VAR, "")
    # torch initialises CUDA to count MIG instances, after which CUDA_VISIBLE_DEVICES is ignored.
    gpu_count = visible_devices.count("MIG-") or count_gpus()
    if not gpu_count:
        return ""
    # With one GPU, as under a scheduler, take no lock: a cluster file system may not support it.
    gpu_index = _acquire_slot(lock_directory) % gpu_count if gpu_count > 1 else 0
    return visible_devices.split(",")[gpu_index].strip() if visible_devices else str(gpu_index)


def _acquire_slot(lock_directory: Path) -> int:
    """Lock the lowest free slot until this process exits, and return its index."""
    lock_directory.mkdir(parents=True, exist_ok=True)
    host = socket.gethostname()
    return next(slot for slot in count() if try_lock(lock_directory / f"{host}-{slot}") is not None)

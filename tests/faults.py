"""Fault injection into real workflow runs: `make test-faults`. Linux only, and too slow for CI."""

import os
import random
import re
import shutil
import signal
import subprocess
import time

import pytest
from project import SAMPLE_DATA, SCKD_SETTINGS, Project, get_error_lines

JOB_DONE = "%) done"  # Snakemake's progress line, printed after each job


@pytest.fixture(scope="module")
def reference_project(tmp_path_factory, tiny_encoder):
    """The experiment, run without a fault."""
    config = {"data": SAMPLE_DATA, "encoder": tiny_encoder, "runs": {"sckd": SCKD_SETTINGS}}
    project = Project.create(tmp_path_factory.mktemp("reference"), config)
    project.job_count = project.run_snakemake().count(JOB_DONE)
    return project


@pytest.fixture
def project(reference_project, tmp_path):
    """The same experiment, not yet run."""
    return Project.create(tmp_path / "with space", reference_project.config)


def get_completion_times(project):
    """Return the mtime of each completed job's metadata file."""
    return {path: path.stat().st_mtime_ns for path in project.work_directory.glob("_about/*")}


def assert_run_resumes(project, reference_project):
    """A rerun gives the reference's results, and repeats no completed job."""
    completion_times = get_completion_times(project)
    project.run_snakemake()
    assert project.read_results() == reference_project.read_results()
    assert completion_times.items() <= get_completion_times(project).items()


@pytest.mark.parametrize("seed", range(20))
def test_run_resumes_after_signal_at_random_time(seed, project, reference_project):
    """The signal comes up to a second after a random job. SIGKILL simulates a power failure."""
    rng = random.Random(seed)
    remaining_job_count = rng.randrange(reference_project.job_count - 2)
    process = project.start_snakemake(start_new_session=True)
    for line in process.stdout:
        if remaining_job_count == 0:
            break
        if JOB_DONE in line:
            remaining_job_count -= 1
    time.sleep(rng.random())
    os.killpg(process.pid, signal.SIGKILL if seed % 4 else signal.SIGINT)
    process.communicate()
    assert process.returncode != 0
    project.run_snakemake()
    assert project.read_results() == reference_project.read_results()


def test_run_resumes_after_full_disk(project, reference_project):
    """results/ is a tmpfs that is too small, and is then copied to a larger file system."""
    (project.directory / "results").mkdir()
    checkpoints = reference_project.work_directory.glob("*/*/*.safetensors")
    size = sum(path.stat().st_size for path in checkpoints) * 3 // 4
    script = f'mount -t tmpfs -o size={size} x results && "$@"; s=$?; cp -a results full; exit $s'
    process = project.start_snakemake(command_prefix=["unshare", "-rm", "sh", "-c", script, "-"])
    output = process.communicate()[0]
    assert process.returncode != 0
    assert "this run will not fit" in output
    assert "the disk is full; free some space" in get_error_lines(output)[0]
    (project.directory / "full").replace(project.directory / "results")
    assert list(project.work_directory.glob("adapt/*"))
    assert_run_resumes(project, reference_project)


def test_run_resumes_after_allocation_failure(project, reference_project):
    """Only `consolidate` gets a batch that cannot be allocated."""
    oversized_batch = {"consolidation": {"dropout_passes": 10**12}}
    project.update_config(runs={"sckd": SCKD_SETTINGS | oversized_batch})
    output = project.run_snakemake(expect_success=False)
    assert "out of memory; run again" in get_error_lines(output)[0]
    project.update_config(runs=reference_project.config["runs"])
    assert list(project.work_directory.glob("adapt/*"))
    assert_run_resumes(project, reference_project)


def test_run_resumes_after_job_is_killed(project, reference_project):
    """SIGKILL for one job of this run simulates the kernel's OOM killer."""
    process = project.start_snakemake(start_new_session=True)
    command = [
        "pkill",
        "-KILL",
        "--session",
        str(process.pid),
        "-f",
        r"run_stage\.py .*consolidate",
    ]
    while subprocess.run(command, check=False).returncode:
        assert process.poll() is None
        time.sleep(0.2)
    assert "memory runs out; run again" in get_error_lines(process.communicate()[0])[0]
    assert_run_resumes(project, reference_project)


@pytest.mark.parametrize("pattern", ["adapt/*/model.safetensors", "adapt/*/features.parquet"])
def test_deleting_reported_path_repairs_truncated_file(pattern, project, reference_project):
    project.run_snakemake("all_select_memory", "--config", "data={tasks: 1}")
    [path] = project.work_directory.glob(pattern)
    os.truncate(path, path.stat().st_size // 2)
    [error] = get_error_lines(project.run_snakemake(expect_success=False))
    shutil.rmtree(project.directory / re.search("delete (.*) and run again", error)[1])
    project.run_snakemake()
    assert project.read_results() == reference_project.read_results()


def test_concurrent_experiments_run_shared_jobs_once(project, reference_project):
    """Both use the reference's thread counts, since floating-point rounding depends on them."""
    thread_options = ["--set-threads", "adapt=2", "consolidate=2", "score=2"]
    processes = [
        project.start_snakemake(),
        project.start_snakemake(*thread_options, "--config", "name=other", "seeds=100,200"),
    ]
    output = "".join(process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0, 0], output
    assert "note: waiting for" in output
    assert output.count("consolidate: sckd, seed 100") == 2
    assert project.read_results() == reference_project.read_results()

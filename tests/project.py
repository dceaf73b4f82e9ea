"""Runs the workflow in a temporary copy of the repository.

Importing torch and Transformers takes seconds, and dominates a tiny experiment. Commands therefore
run in children of a fork server that has imported them once. This module must not import relkeep
at its top level: each child imports its own project's copy.
"""

import gc
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

ROOT = Path(__file__).parent.parent
CONFIG_FILE = "tiny.yaml"
COMMON_ARGUMENTS = ["--cores", "2", "--configfile", CONFIG_FILE]
SAMPLE_DATA = {
    "file": "resources/sample/records.jsonl",
    "ways": 3,
    "shots": 4,
    "tasks": 2,
    "test_rows": 5,
}
SCKD_SETTINGS = {"threshold": 0.6, "optimizer": {"encoder_rate": "1e-3"}}

FORK_SERVER = multiprocessing.get_context("forkserver")
# Polars is left out, since its thread pool does not survive a fork.
FORK_SERVER.set_forkserver_preload(
    ["pytest", "snakemake.cli", "snakemake.workflow", "transformers.models.bert.modeling_bert"]
)


class Project:
    """A copy of the workflow and the library, which a test may edit."""

    def __init__(self, directory):
        self.directory = directory
        self.results_directory = directory / "results/tiny"
        self.work_directory = directory / "results/_work"

    @classmethod
    def create(cls, directory, config):
        # copytree preserves mtimes, so the bytecode that `make test` has compiled stays valid.
        for name in ("workflow", "profiles", "config", "resources", "src"):
            shutil.copytree(ROOT / name, directory / name)
        shutil.copy(ROOT / "Snakefile", directory)
        project = cls(directory)
        project.write_config(config)
        return project

    def copy_to(self, directory):
        return Project(Path(shutil.copytree(self.directory, directory, symlinks=True)))

    @property
    def config(self):
        return yaml.safe_load((self.directory / CONFIG_FILE).read_text())

    @property
    def environment(self):
        return os.environ | {"PYTHONPATH": str(self.directory / "src")}

    def write_config(self, config):
        (self.directory / CONFIG_FILE).write_text(yaml.safe_dump(config, sort_keys=False))

    def update_config(self, **changes):
        self.write_config(self.config | changes)

    def start_snakemake(self, *arguments, command_prefix=(), **popen_options):
        """Start Snakemake in a new interpreter, for tests that signal it or run two at once."""
        return subprocess.Popen(
            [*command_prefix, sys.executable, "-m", "snakemake", *arguments, *COMMON_ARGUMENTS],
            cwd=self.directory,
            env=self.environment,
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | popen_options,
        )

    def run_snakemake(self, *arguments, expect_success=True):
        """Return Snakemake's stdout and stderr. Each job is a new process, as it is for users."""
        exit_code, output = self._run_forked(_call_snakemake, [*arguments, *COMMON_ARGUMENTS])
        assert (exit_code == 0) == expect_success, output
        return output

    def run_stage_jobs(self):
        """Run the plan's unfinished jobs in one process, and return their stdout and stderr.

        A later `run_snakemake` accepts the outputs, and runs only the rules that follow the stages.
        """
        exit_code, output = self._run_forked(_run_plan, self.config)
        assert exit_code == 0, output
        return output

    def count_pending_jobs(self, *arguments):
        """Return the job count of each rule in a dry run, without the rule `all`."""
        output = self.run_snakemake(*arguments, "--dry-run")
        table = output.partition("Job stats:")[2].partition("total")[0]
        rows = re.findall(r"(\w+) +(\d+)\n", table)
        return {rule: int(count) for rule, count in rows if rule != "all"}

    def read_results(self):
        """Return the metrics and the models' manifests, which hold every file's checksum."""
        manifests = sorted(self.results_directory.glob("models/*/model.json"))
        return [path.read_text() for path in [self.results_directory / "metrics.csv", *manifests]]

    def get_result_mtimes(self):
        """Return the mtime of every file under results/, except the lock files."""
        return {
            path: path.stat().st_mtime_ns
            for path in (self.directory / "results").rglob("*")
            if path.is_file() and "_claims" not in path.parts
        }

    def _run_forked(self, function, argument):
        with tempfile.NamedTemporaryFile("r") as output_file:
            process = FORK_SERVER.Process(
                target=_run_in_project,
                args=(function, argument, self.directory, self.environment, output_file.name),
            )
            process.start()
            process.join()
            return process.exitcode, output_file.read()


def build_plan(config):
    """Return the plan of `config`, whose relative paths are resolved in the working directory."""
    from relkeep.experiment.config import Experiment
    from relkeep.experiment.plan import Plan

    return Plan(Experiment.parse(config, Path(CONFIG_FILE)))


def get_error_lines(output):
    return [line for line in output.splitlines() if line.startswith("error: ")]


def _run_in_project(function, argument, directory, environment, output_path):
    gc.freeze()  # a collection would touch, and so copy, every page of the preloaded modules
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, environment["PYTHONPATH"])
    output_descriptor = os.open(output_path, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output_descriptor, stream.fileno())
    function(argument)


def _call_snakemake(arguments):
    from snakemake.cli import main

    sys.argv = ["snakemake", *arguments]
    main()


def _run_plan(config):
    # The plan lists its jobs in topological order.
    for directory, planned_job in build_plan(config).jobs.items():
        if not directory.exists():
            planned_job.job.run(directory)

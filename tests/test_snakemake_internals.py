"""Tests the undocumented Snakemake API in workflow/rules/internals.smk on a two-rule Snakefile."""

import json
import re
import subprocess
import sys

from conftest import ROOT

SNAKEFILE = """
import json

include: {internals!r}

rule all:
    input: "output"

rule make:
    input: "input"
    output: "output"
    params: word=make_untracked_param(lambda wildcards: config["word"])
    resources: gpu=1
    shell: "echo {{params.word}} > {{output}}"

onstart:
    is_limited = workflow.scheduler.job_rate_limiter is not None
    disable_job_rate_limit()
    settings = [get_config_file(), is_local_execution(), get_core_count(), get_gpu_limit(), is_limited]
    jobs = sorted((name, *map(sorted, files), gpu) for name, *files, gpu in get_pending_jobs())
    requested = [is_requested(Path(name)) for name in ("output", "other")]
    Path("observed.json").write_text(json.dumps([settings, jobs, requested], default=lambda p: p.name))
"""


def test_internal_api_is_unchanged(tmp_path):
    internals = str(ROOT / "workflow/rules/internals.smk")
    (tmp_path / "Snakefile").write_text(SNAKEFILE.format(internals=internals))
    (tmp_path / "input").touch()
    for word in ("first", "second"):
        (tmp_path / "my.yaml").write_text(f"word: {word}")
        options = ["-c1", "--resources", "gpu=3", "--configfile", "my.yaml"]
        subprocess.run([sys.executable, "-m", "snakemake", *options], cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "observed.json").read_text()) == [
        ["my.yaml", True, 1, 3, True],
        [["all", ["output"], [], None], ["make", ["input"], ["output"], 1]],
        [True, False],
    ]
    assert (tmp_path / "output").read_text() == "first\n"  # the changed parameter reran nothing


def test_only_internals_smk_uses_the_internal_api():
    files = [ROOT / "Snakefile", *ROOT.glob("workflow/*.smk"), *ROOT.glob("workflow/*/*.*")]
    matching_files = [path.name for path in files if re.search(r"\bworkflow\.\w", path.read_text())]
    assert matching_files == ["internals.smk"]

"""The command line, run in process except where a test needs separate processes."""

import json
import re
import shlex
import subprocess
import sys
from inspect import signature

import pytest
from conftest import ROOT
from helpers import write_records

from relkeep import Extractor
from relkeep.cli import main
from relkeep.cli.commands import COMMANDS
from relkeep.cli.parser import build_parser


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capfd, sample, tiny_encoder):
    """Run a command in a directory with three task files and a model trained on the first."""
    monkeypatch.chdir(tmp_path)
    records_by_relation = list(sample.values())
    for index in range(3):
        records = records_by_relation[2 * index][:4] + records_by_relation[2 * index + 1][:4]
        write_records(tmp_path / f"{index}.jsonl", records)

    def run_command(command):
        main(shlex.split(command))
        return capfd.readouterr().out

    run_command(f"learn model 0.jsonl --encoder {tiny_encoder}")
    return run_command


@pytest.mark.parametrize("name", COMMANDS)
def test_parsed_options_match_the_command_parameters(name):
    positional_count = 1 if name in ("init", "convert", "show", "serve") else 2 + (name == "rename")
    options = vars(build_parser().parse_args([name, *["value"] * positional_count]))
    assert set(options) - {"command"} == set(signature(COMMANDS[name]).parameters)


def test_predict_preserves_order_and_extra_keys(run_cli, tmp_path, sample):
    records = [record | {"id": index} for index, record in enumerate(next(iter(sample.values())))]
    write_records(tmp_path / "new.jsonl", records)
    predictions = [json.loads(line) for line in run_cli("predict model new.jsonl").splitlines()]
    for prediction, record in zip(predictions, records, strict=True):
        assert prediction["id"] == record["id"]
        assert prediction["h"]["pos"] == record["h"]["pos"]
        best, runner_up = prediction["candidates"]
        assert prediction["score"] == best["score"] >= runner_up["score"]
        assert prediction["relation"] in (None, best["relation"])
    assert predictions == Extractor.load("model").predict(records)


def test_evaluate_prints_metrics_and_warns_of_training_rows(run_cli, caplog):
    metrics = json.loads(run_cli("evaluate model 0.jsonl --json"))
    assert "test rows that the model was trained on: 8" in caplog.text
    assert (metrics["rows"], metrics["accuracy"], metrics["macro_f1"]) == (8, 1, 1)
    assert re.search(r"accuracy +0.0\n(.|\n)*Most confused", run_cli("evaluate model 1.jsonl"))


def test_negative_label_persists_across_tasks(run_cli, sample):
    negative = list(sample)[2]
    run_cli(f"learn model 1.jsonl --negative '{negative}'")
    run_cli("learn model 2.jsonl")
    assert Extractor.load("model").manifest.negative == negative
    assert '"relation": null' not in run_cli(f"predict model {ROOT}/resources/sample/records.jsonl")


def test_concurrent_learn_commands_both_commit(run_cli):
    command = [sys.executable, "-m", "relkeep", "learn", "model"]
    processes = [subprocess.Popen([*command, name]) for name in ("1.jsonl", "2.jsonl")]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(Extractor.load("model").relations) == 6


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("learn model absent.csv", "absent.csv: No such file"),
        ("learn model 1.jsonl --method sckd", "made with method cloze"),
        ("learn model 1.jsonl --negative Other", "no example has the negative label"),
        (
            "learn new 1.jsonl --method sckd --set optimizer.batch=2",
            "optimizer.batch: unknown key .did you mean 'batch_size'",
        ),
        ("learn new 1.jsonl --encoder nobody/nothing", "could not be downloaded"),
        ("learn . 1.jsonl", "something other than a model"),
        ("predict new 1.jsonl", "no such model"),
        ("convert 0.jsonl --encoding klingon", "not a known encoding"),
    ],
)
def test_input_error_prints_one_line_and_writes_nothing(run_cli, tmp_path, command, message):
    paths_before = sorted(tmp_path.rglob("*"))
    with pytest.raises(SystemExit, match=f"^error: [^\n]*{message}[^\n]*$"):
        run_cli(command)
    assert sorted(tmp_path.rglob("*")) == paths_before


def test_init_copies_no_code_and_keeps_existing_files(tmp_path):
    (tmp_path / "config").mkdir()
    (tmp_path / "config/fewrel.yaml").write_text("existing")
    main(["init", str(tmp_path)])
    assert (tmp_path / "config/fewrel.yaml").read_text() == "existing"
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"Snakefile", "config", "profiles", "resources"}
    assert not [path for path in tmp_path.rglob("*") if path.suffix in (".py", ".smk", ".sh")]
    command = [sys.executable, "-m", "snakemake", "--dry-run"]
    assert "consolidate" in subprocess.check_output(command, cwd=tmp_path, text=True)
    with pytest.raises(SystemExit, match="already has Snakefile"):
        main(["init", str(tmp_path)])


def test_project_from_released_init_runs_with_current_rules(tmp_path, tiny_encoder):
    """Existing projects have this Snakefile, so it must never be updated here."""
    (tmp_path / "Snakefile").write_text(
        "from relkeep.shipped import SNAKEFILE\ninclude: SNAKEFILE\n"
        "rule default:\n    default_target: True\n    input: rules.all.input\n"
    )
    data = {"file": str(ROOT / "resources/sample/records.jsonl"), "tasks": 1, "test_rows": 1}
    config = {"data": data, "encoder": tiny_encoder, "runs": {"cloze": None}}
    (tmp_path / "my.yaml").write_text(json.dumps(config))
    command = [sys.executable, "-m", "snakemake", "-c2", "--configfile", "my.yaml"]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "Report: results/my/report.html" in output
    assert len(Extractor.load(tmp_path / "results/my/models/cloze").relations) == 5


def test_help_imports_no_numerical_library():
    code = (
        "import sys; from relkeep.cli import build_parser; build_parser().format_help(); "
        "print({'torch', 'polars', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_tutorial_commands_run(run_cli, tmp_path, tiny_encoder):
    (tmp_path / "resources").symlink_to(ROOT / "resources")
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    lines = re.findall(r"^relkeep (.*?)(?: +#.*)?$", tutorial, re.MULTILINE)
    assert len(lines) >= 5
    for line in lines:
        command, _, redirect_target = line.partition(" > ")
        if command.startswith("learn"):
            command += f" --encoder {tiny_encoder}"
        output = run_cli(command)
        assert output or command.startswith(("learn", "extract", "forget"))
        if redirect_target:
            (tmp_path / redirect_target).write_text(output)
    assert Extractor.load("tutorial-model").manifest.tasks == 3
    assert (tmp_path / "facts.csv").exists()

"""The example of docs/adding-a-method.md."""

import re

import polars as pl
from conftest import ROOT
from project import Project


def test_documented_new_method_runs_in_workflow(tmp_path, tiny_encoder):
    page = (ROOT / "docs/adding-a-method.md").read_text()
    module_source, registry_line = re.findall(r"```python\n(.*?)```", page, re.S)
    data = {"file": "resources/sample/records.jsonl", "ways": 2, "tasks": 2, "test_rows": 2}
    project = Project.create(
        tmp_path, {"data": data, "encoder": tiny_encoder, "runs": {"rehearsal": None}}
    )
    methods_directory = tmp_path / "src/relkeep/methods"
    (methods_directory / "rehearsal.py").write_text(module_source)
    registry = methods_directory / "__init__.py"
    registry.write_text(
        registry.read_text().replace("METHODS = {\n", "METHODS = {\n" + registry_line)
    )

    project.run_stage_jobs()
    project.run_snakemake("results/tiny/metrics.csv")
    assert pl.read_csv(project.results_directory / "metrics.csv")["rows"].to_list() == [4, 8]

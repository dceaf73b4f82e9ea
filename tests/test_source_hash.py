"""The source and data files on which a job depends."""

import pytest

from relkeep.experiment.source_hash import ImportGraph, get_import_graph
from relkeep.fewshot.cloze.adapter import ADAPTER_PATH
from relkeep.methods import get_method

PACKAGE_FILES = {
    "__init__.py": "",
    "unused.py": "",
    "jobs/__init__.py": "",
    "parts/__init__.py": "",
    "parts/helper.py": "from toy.parts.deep import work",
    "parts/deep.py": "def work(): pass",
    "front/__init__.py": "from toy.parts.helper import work",
    "assets/__init__.py": "",
    "assets/weights.safetensors": "",
    "assets/labels.json": "",
    "assets/tables/first.json": "",
    "assets/loaders.py": """
WEIGHTS_PATH = Path(__file__).with_name("weights.safetensors")
class Network:
    def load(self): return WEIGHTS_PATH
def load_labels(): return Path(__file__).parent / "labels.json"
def load_table(name): return Path(__file__).parent / "tables" / name
def load_by_name(name): return Path(__file__).with_name(name)
def compute(): pass
""",
}


@pytest.fixture
def build_graph(tmp_path, monkeypatch):
    """Build the graph of a package in which `toy.jobs.stage` has the given source."""
    monkeypatch.syspath_prepend(tmp_path)

    def build(source):
        for name, text in (PACKAGE_FILES | {"jobs/stage.py": source}).items():
            path = tmp_path / "toy" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return ImportGraph(tmp_path / "toy")

    return build


def to_relative_names(paths):
    return {path.as_posix().rpartition("/toy/")[2] for path in paths}


def get_data_file_names(paths):
    return {path.name for path in paths if path.suffix != ".py"}


@pytest.mark.parametrize(
    "source",
    [
        "from toy.parts.helper import work",
        "import toy.parts.helper",
        "import toy.parts.helper as other",
        "from toy.parts import helper",
        "from ..parts.helper import work",
        "from toy.parts.helper import *",
        "from toy.front import work",
        "def stage():\n    from toy.parts.helper import work",
        "try:\n    from toy.parts.helper import work\nexcept ImportError:\n    pass",
        "from toy.parts.helper import work\ndef stage(): work()\nMETHOD = (stage, work)",
        "from toy.parts.helper import work\ndef stage(): METHOD[1]()\nMETHOD = (stage, work)",
        "from toy.parts.helper import work\ndef stage():\n    import toy.parts.helper\nMETHOD = work",
    ],
)
def test_every_import_form_is_a_dependency(build_graph, source):
    files = to_relative_names(build_graph(source).find_job_files("toy.jobs.stage"))
    assert {"jobs/stage.py", "parts/helper.py", "parts/deep.py", "parts/__init__.py"} <= files
    assert "unused.py" not in files


def test_import_used_only_by_method_definition_is_not_a_dependency(build_graph):
    graph = build_graph(
        "from toy.parts.helper import work\ndef stage(): pass\nMETHOD = (stage, work)"
    )
    files = to_relative_names(graph.find_job_files("toy.jobs.stage"))
    assert files == {"__init__.py", "jobs/__init__.py", "jobs/stage.py"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("compute()", set()),
        ("Network().load()", {"weights.safetensors"}),
        ("loaders.WEIGHTS_PATH", {"weights.safetensors"}),
        ("aliased_load_labels()", {"labels.json"}),
        ("from toy.assets.loaders import load_labels as local; local()", {"labels.json"}),
        ("loaders.load_table('first.json')", {"first.json"}),
        ("loaders.load_by_name('labels.json')", {"weights.safetensors", "labels.json"}),
    ],
)
def test_stage_depends_only_on_reachable_data_files(build_graph, body, expected):
    graph = build_graph(f"""
from toy.assets import loaders
from toy.assets.loaders import Network, compute, load_labels as aliased_load_labels
def stage(): {body}
def other_stage(): Network()
""")
    assert get_data_file_names(graph.find_job_files("toy.jobs.stage", "stage")) == expected
    module_files = get_data_file_names(graph.find_job_files("toy.jobs.stage"))
    assert module_files == expected | {"weights.safetensors"}


def test_inference_depends_on_all_method_fields_except_training(build_graph):
    graph = build_graph("""
from toy.assets.loaders import Network, load_labels
from toy.parts.helper import work
METHOD = Method(first_task=(work, Network), score=load_labels)
""")
    files = to_relative_names(graph.find_inference_files("toy.jobs.stage"))
    assert {"assets/loaders.py", "assets/labels.json"} <= files
    assert files.isdisjoint({"parts/helper.py", "assets/weights.safetensors"})


def test_shipped_adapter_is_a_dependency_of_one_cloze_stage():
    method = get_method("cloze")
    stages = (method.load, *method.first_task, *method.later_tasks, *method.prepare, method.score)
    functions = [(stage.function.__module__, stage.function.__name__) for stage in stages]
    dependents = [
        name
        for module, name in functions
        if ADAPTER_PATH in get_import_graph().find_job_files(module, name)
    ]
    assert dependents == ["attach_adapter"]


def test_cloze_inference_depends_on_scoring_but_not_on_the_shipped_adapter():
    graph = get_import_graph()
    files = graph.find_inference_files("relkeep.methods.cloze")
    assert graph.get_source_path(get_method("cloze").score.function.__module__) in files
    assert ADAPTER_PATH not in files
    assert ADAPTER_PATH not in graph.find_job_files("relkeep.experiment.corpus.extract_shard")


@pytest.mark.parametrize("module", ["reporting.report", "corpus.report"])
def test_reports_depend_on_their_templates(module):
    files = get_import_graph().find_job_files(f"relkeep.experiment.{module}")
    assert {"page.html", "report.html", "facts.html"} <= get_data_file_names(files)

"""Task splits, benchmarks and downloads."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from conftest import ROOT
from helpers import write_records

from relkeep.data.benchmarks import Benchmark, get_task_order
from relkeep.data.downloads import fetch_file
from relkeep.data.record import Record, to_table
from relkeep.data.splits import SampledSplitSource, TaskFilesSource
from relkeep.data.tasks import find_data_issues
from relkeep.errors import InputError
from relkeep.utils.hashing import hash_file

SAMPLE_PATH = str(ROOT / "resources/sample/records.jsonl")


def test_task_orders_match_published_orders():
    orders = ["".join(map(str, get_task_order(seed))) for seed in range(100, 700, 100)]
    assert orders == ["70625143", "76521034", "73250641", "73160524", "70215436", "71364025"]


def test_sampled_split_uses_each_row_once():
    tasks_by_seed = SampledSplitSource(
        file=SAMPLE_PATH, ways=4, shots=3, first_ways=6, first_shots=10
    ).load([1, 2])
    tasks = tasks_by_seed[1]
    assert [len(task.train) for task in tasks] == [60, 12, 12, 12, 6]
    texts = [text for task in tasks for rows in (task.train, task.test) for text in rows["text"]]
    assert len(texts) == len(set(texts)) == 520
    assert all(set(task.train["relation"]) == set(task.test["relation"]) for task in tasks)
    assert not tasks[0].train.equals(tasks_by_seed[2][0].train)


def test_sampled_split_with_too_many_tasks_is_rejected():
    with pytest.raises(InputError, match="needs 25 relations, and the file has 20"):
        SampledSplitSource(file=SAMPLE_PATH, tasks=5).load([1])


def test_task_files_assign_test_rows_by_relation(tmp_path, sample, caplog):
    first_rows, second_rows, untrained_rows = list(sample.values())[:3]
    train = [
        write_records(tmp_path / "1.jsonl", first_rows[:2]),
        write_records(tmp_path / "2.jsonl", first_rows[2:3] + second_rows[:2]),
    ]
    test = write_records(
        tmp_path / "test.jsonl", first_rows[5:7] + second_rows[5:8] + untrained_rows[:4]
    )
    first, second = TaskFilesSource(train=list(map(str, train)), test=str(test)).load([1])[1]
    assert (len(first.train), len(first.test)) == (2, 2)
    assert (len(second.train), len(second.test)) == (3, 3)
    assert "no task trains on their relation: 4" in caplog.text


def test_negative_class_is_in_first_task():
    tasks = SampledSplitSource(file=SAMPLE_PATH, ways=3, negative="spouse").load([1])[1]
    assert ["spouse" in task.train["relation"] for task in tasks] == [True] + [False] * 6
    with pytest.raises(InputError, match="no training row has the label 'Other'"):
        SampledSplitSource(file=SAMPLE_PATH, negative="Other").load([1])


def test_find_data_issues_counts_duplicates_conflicts_and_leaks():
    record = Record("x y", (0, 1), (2, 3), "a")
    conflicting = Record("x y", (0, 1), (2, 3), "b")
    issues = find_data_issues(to_table([record, record, conflicting]), to_table([conflicting]))
    assert [issue.split(": ")[1] for issue in issues] == [
        f"{count}, the first being 'x y'" for count in (1, 2, 3)
    ]
    assert find_data_issues(to_table([record])) == []


def test_benchmark_tasks_follow_the_order_and_the_partition(splits):
    tasks = Benchmark(benchmark="tacred", folder=splits).load([100])[100]
    assert [task.train["relation"].item() for task in tasks] == [f"r{n}" for n in "81736254"]
    assert tasks[0].test.row(0) == ("test new york 8", [5, 13], [14, 15], "r8", ["r1", "r8"])


def test_development_rows_are_in_neither_five_shot_file(splits):
    tasks = Benchmark(benchmark="tacred", folder=splits, rows="dev").load([100])[100]
    assert tasks[0].test["text"].to_list() == ["fresh new york 8"]


def test_tacred_is_never_downloaded():
    with pytest.raises(InputError, match="never downloaded"):
        Benchmark(benchmark="tacred").load([100])


@pytest.fixture
def pins_path(tmp_path, monkeypatch):
    served = tmp_path / "served"
    served.mkdir()
    (served / "good").write_text("rows")
    (served / "changed").write_text("other rows")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    url = f"http://127.0.0.1:{server.server_port}"
    checksum = hash_file(served / "good")
    Path("pins").write_text(
        "".join(f"{name} {checksum} {url}/{name}\n" for name in ("good", "changed", "missing"))
    )
    yield Path("pins")
    server.shutdown()


def test_download_is_cached(pins_path):
    assert fetch_file("good", pins_path).read_text() == "rows"
    Path("served/good").unlink()
    assert fetch_file("good", pins_path).read_text() == "rows"


@pytest.mark.parametrize("name", ["changed", "missing"])
def test_failed_download_leaves_no_file(pins_path, name):
    with pytest.raises(InputError, match=r"could not download .* set RELKEEP_DATA"):
        fetch_file(name, pins_path)
    assert list(Path("results/_downloads").iterdir()) == []


def test_local_copy_checksum_is_verified(pins_path, monkeypatch):
    monkeypatch.setenv("RELKEEP_DATA", "served")
    assert fetch_file("good", pins_path) == Path("served/good")
    with pytest.raises(InputError, match="checksum"):
        fetch_file("changed", pins_path)

"""The workflow on annotated texts, and the sharded extraction of a corpus."""

import polars as pl
import pytest
from helpers import make_annotated_texts, write_records
from project import Project

from relkeep import Extractor, InputError

pytestmark = pytest.mark.xdist_group("workflow texts")


def test_experiment_link_metrics_equal_evaluate(tmp_path, tiny_encoder):
    runs = {"cloze": {"adaptation": None, "entities": False}}
    data = {"texts": "train.jsonl", "test": "test.jsonl"}
    project = Project.create(tmp_path, {"data": data, "encoder": tiny_encoder, "runs": runs})
    write_records(tmp_path / "train.jsonl", make_annotated_texts(30))
    test_path = write_records(tmp_path / "test.jsonl", make_annotated_texts(20, seed=1))
    project.run_stage_jobs()
    project.run_snakemake()

    [metrics] = pl.read_csv(project.results_directory / "metrics.csv").to_dicts()
    model_directory = project.results_directory / "models/cloze"
    extractor = Extractor.load(model_directory)
    expected = extractor.evaluate(test_path)
    assert metrics["recall"] > 0
    for name in ("precision", "recall", "f1"):
        assert metrics[name] == pytest.approx(expected[name])
    assert (project.results_directory / "figures/links.png").exists()
    with pytest.raises(InputError, match="copy it first"):
        extractor.learn(test_path).save(model_directory)


def test_corpus_extraction_reruns_only_changed_shards(tmp_path, make_adapter_extractor):
    extractor = make_adapter_extractor().learn(make_annotated_texts(10))
    extractor.save(tmp_path / "model")
    project = Project.create(
        tmp_path,
        {"extract": {"model": "model", "corpus": "docs", "shard_size": 450, "cache": True}},
    )
    results = project.results_directory
    corpus_directory = tmp_path / "docs"
    corpus_directory.mkdir()
    documents = [
        {"id": f"<i>{record['id']}", "text": record["text"]}
        for record in make_annotated_texts(9, seed=1)
    ]

    def extract_and_count_shard_jobs(*targets):
        output = project.run_snakemake(*targets)
        facts = pl.read_parquet(results / "facts.parquet")
        expected = extractor.extract(corpus_directory)
        assert sorted(facts["head", "relation", "tail"].rows()) == sorted(
            (fact["head"], fact["relation"], fact["tail"]) for fact in expected
        )
        return output.count("extract: shard")

    def get_feature_mtimes():
        return {path: path.stat().st_mtime_ns for path in results.glob("features/*/*/*")}

    write_records(corpus_directory / "a.jsonl", documents[1:])
    assert extract_and_count_shard_jobs() == 2
    report = (results / "report.html").read_text()
    assert "&lt;i&gt;" in report and '<mark class="tail">' in report and "base64,iVBOR" in report

    write_records(corpus_directory / "a.jsonl", documents)
    assert extract_and_count_shard_jobs("results/tiny/facts.parquet") == 1

    feature_mtimes = get_feature_mtimes()
    assert len(feature_mtimes) == 6
    extractor.rename("wrote", "penned").save(tmp_path / "model")
    assert extract_and_count_shard_jobs("results/tiny/facts.parquet") == 3
    assert feature_mtimes.items() <= get_feature_mtimes().items()

    assert "extract" not in project.count_pending_jobs()
    with (tmp_path / "src/relkeep/fewshot/scoring.py").open("a") as source:
        source.write("# edited\n")
    assert project.count_pending_jobs()["extract"] == 3

"""Corpora of records and directories, their shards, and the PubTator and WebAnno readers."""

import json

import polars as pl
import pytest
from helpers import make_annotated_texts
from project import Project

from relkeep.data import documents
from relkeep.data.documents import iter_documents
from relkeep.data.read import read_records
from relkeep.errors import InputError
from relkeep.experiment.corpus.config import CorpusSettings
from relkeep.experiment.corpus.shards import get_shard_path, read_shard, update_shards


def read_texts(source):
    errors = []
    return [part.text for part in iter_documents([source], errors.append)], list(map(str, errors))


@pytest.mark.parametrize(
    ("name", "content", "location"),
    [
        ("a.csv", "id,text\n1,One\n2,a, b\n3,Two\n", "row 3"),
        ("a.csv", 'id,text\n1,One\n2,"a" b\n3,Two\n', "row 3"),
        ("a.csv", 'id,text\n1,"unclosed\n2,One\n3,"Two"\n', "row 2"),
        ("a.jsonl", '{"text": "One"}\n{"text": "cut\n{"text": "Two"}\n', "line 2"),
        ("a.jsonl", '{"text": "cut\n{"text": "One"}\n{"text": "Two"}\n', "line 1"),
        ("a.jsonl", '{"text": "One"}\n{"text": 1, "text": 2}\n{"text": "Two"}\n', "line 2"),
    ],
)
def test_only_the_invalid_row_is_skipped(tmp_path, name, content, location):
    path = tmp_path / name
    path.write_text(content)
    texts, [error] = read_texts(path)
    assert texts == ["One", "Two"] and error.startswith(f"{path}, {location}: ")
    with pytest.raises(InputError, match=location):
        list(read_records(path))


@pytest.mark.parametrize(
    "metadata",
    [
        {"subject": "Re: shoes"},
        {"entities": {"hashtags": []}},
        {"entities": []},
        {"spans": []},
        {"t": 1700000000},
        {"head": "A headline", "relation": "supplier"},
        {"authors": [{"name": "Bo"}], "format": "letter"},
    ],
)
def test_other_fields_of_a_document_are_metadata(metadata):
    text = "Put <e1> first and </e2> last."
    [document] = iter_documents([[{"id": 7, "text": text} | metadata]], pytest.fail)
    assert (document.text, document.needs_ner, document.extra["id"]) == (text, True, "7")


def test_record_is_normalized_in_its_format_unless_it_has_entities():
    records = [
        {"text": "**A\ufb01** b", "format": "markdown"},
        {"text": "<p>A<p>b", "format": "html"},
        {"text": "**A\ufb01** b", "entities": [{"pos": [2, 4]}]},
    ]
    assert read_texts(records) == (["Afi b", "A\n\nb", "**A\ufb01** b"], [])


def test_directory_follows_links_and_skips_earlier_outputs(tmp_path, caplog):
    corpus, outside = tmp_path / "corpus", tmp_path / "outside"
    corpus.mkdir()
    outside.mkdir()
    (corpus / "a.txt").write_text("One")
    (outside / "b.txt").write_text("Two")
    (corpus / "linked").symlink_to(outside)
    (outside / "cycle").symlink_to(corpus)
    (corpus / "~$lock.docx").write_text("")
    (corpus / "facts.csv").write_text("head,relation,tail,score,sentence,evidence\nA,r,B,1,A B,[]")
    fact = {"head": "A", "relation": "r", "tail": "B", "score": 1, "evidence": []}
    (corpus / "facts.jsonl").write_text(json.dumps(fact))
    (corpus / "graph.html").write_text('<meta name="generator" content="relkeep"><p>A B')
    assert read_texts(corpus) == (["One", "Two"], [])
    assert "earlier outputs of relkeep skipped: 3" in caplog.text
    (corpus / "c.ods").write_text("")
    assert "c.ods: not a workbook" in read_texts(corpus)[1][0]


def test_shard_holds_every_part_of_a_document_as_it_was_read(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "CHUNK_CHARS", 30)
    path = tmp_path / "a.md"
    path.write_text("*Ann* ran Gar\ufb01eld.\n\nPut `<e1>` before `</e2>`.\n\n" * 3)
    statistics = update_shards(CorpusSettings(corpus=[str(path)], shard_size=10), tmp_path)
    [shard] = statistics["shards"]

    def describe_parts(parts):
        return [(part.text, part.needs_ner, json.dumps(part.extra["origin"])) for part in parts]

    expected = describe_parts(iter_documents([path], pytest.fail))
    assert describe_parts(read_shard(get_shard_path(tmp_path, shard))) == expected
    assert (len(expected), statistics["documents"]) == (6, 1)


def test_workflow_applies_aliases_and_fails_after_an_unreadable_file(tmp_path, make_span_pair):
    extractor = make_span_pair().learn(make_annotated_texts(10))
    extractor.save(tmp_path / "model")
    settings = {"model": "model", "corpus": "docs", "aliases": "aliases.csv", "threshold": 0}
    project = Project.create(tmp_path, {"extract": settings})
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.csv").write_text("text,head,tail\nAnn wrote Bo.,Ann,Bo\n")
    (tmp_path / "docs/b.pdf").write_text("cut")
    (tmp_path / "aliases.csv").write_text("name,alias\nAnn Lee,Ann\n")
    output = project.run_snakemake(expect_success=False)
    assert "could not be read: 1, the first being docs/b.pdf" in output
    results = project.results_directory
    assert set(pl.read_parquet(results / "facts.parquet")["head"]) == {"Ann Lee"}
    assert (results / "report.html").exists() and not (results / "features").exists()


def get_links(path):
    return [
        (record.text[slice(*record.head)], record.relation, record.text[slice(*record.tail)])
        for record in read_records(path)
    ]


def test_pubtator_links_mentions_in_one_sentence_or_else_the_closest(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text(
        "7|t|Abex causes itch.\n7|a|We gave abex. Fever came.\n7\t0\t4\tAbex\tChemical\tC1\n"
        "7\t12\t16\titch\tDisease\tD1\n7\t26\t30\tabex\tChemical\tC1\n7\t32\t37\tFever\tDisease\tD2|D3\n"
        "7\tCID\tC1\tD1\n7\tCID\tC1\tD3\tNovel\n\n"
    )
    assert get_links(path) == [("Abex", "CID", "itch"), ("abex", "CID", "Fever")]
    [document] = iter_documents([path], pytest.fail)
    assert document.details[26, 30] == {"type": "Chemical", "id": "C1"}


def test_webanno_reads_stacked_relations_and_utf16_offsets(tmp_path):
    path = tmp_path / "a.tsv"
    path.write_text(
        "#FORMAT=WebAnno TSV 3.3\n#T_SP=my.Entity|identifier|value\n#T_RL=my.Link|label|BT_my.Entity\n\n\n"
        "#Text=😀 Hi\n1-1\t0-2\t😀\t_\t_\t_\t_\t\n1-2\t3-5\tHi\t_\t_\t_\t_\t\n\n"
        "#Text=Ann Lee ran Acme\n2-1\t7-10\tAnn\t*[1]\tPER[1]\t_\t_\t\n2-2\t11-14\tLee\t*[1]\tPER[1]\t_\t_\t\n"
        "2-3\t15-18\tran\t_\t_\t_\t_\t\n2-4\t19-23\tAcme\t*\tORG\tboss\\_of|owns\t2-1[1_0]|2-1[1_0]\t\n"
    )
    assert get_links(path) == [("Ann Lee", "boss_of", "Acme"), ("Ann Lee", "owns", "Acme")]


def test_score_of_a_fact_row_is_dropped_without_a_warning(caplog):
    fact = {
        "head": "A",
        "relation": "r",
        "tail": "B",
        "score": 1,
        "sentence": "A B",
        "evidence": "",
    }
    [record] = read_records([fact])
    assert "input_score" not in record.extra and not caplog.text

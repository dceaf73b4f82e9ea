"""Entity recognition, fact extraction and merging, the feature cache and the fact writers."""

import csv
import gzip
import json
import shutil
import stat
from types import SimpleNamespace

import networkx
import numpy as np
import polars as pl
import pytest
import rdflib
from helpers import get_gold_links, get_predicted_links, make_annotated_texts, write_records

from relkeep import Extractor, InputError
from relkeep.cli import main
from relkeep.data import documents
from relkeep.data.read import read_records
from relkeep.data.record import Record, to_table
from relkeep.extraction.merging import MENTION_SCHEMA, RelationMention, merge_facts
from relkeep.extraction.resolution import ResolutionOptions, resolve_entities
from relkeep.extraction.writers import get_writer
from relkeep.fewshot.logistic import fit_logistic_with_offset
from relkeep.fewshot.ner import decode_spans
from relkeep.model.feature_cache import FeatureCache
from relkeep.model.prediction import PredictionOptions, iter_predictions
from relkeep.text.origin import Origin

FORMULA_NAME = '=HYPERLINK("x")'
MARKUP_NAME = '<b>O\'Neil & "Son"</b>'
CONTROL_CHARACTER_NAME = "-1+é\\ \x07"


@pytest.fixture
def model(make_adapter_extractor):
    return make_adapter_extractor().learn(make_annotated_texts(10))


@pytest.fixture
def ner_directory(tiny_encoder, tmp_path):
    """A token classifier that tags every word as an entity of type ANY."""
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    classifier = AutoModelForTokenClassification.from_pretrained(
        tiny_encoder, id2label={0: "O", 1: "B-ANY"}
    )
    classifier.classifier.bias.data[1] = 1000
    classifier.save_pretrained(tmp_path / "ner")
    AutoTokenizer.from_pretrained(tiny_encoder).save_pretrained(tmp_path / "ner")
    return tmp_path / "ner"


def get_triples(facts):
    return {(fact["head"], fact["relation"], fact["tail"]) for fact in facts}


def make_facts(*scored_triples, symmetric_relations=()):
    mentions = []
    for head, relation, tail, score in scored_triples:
        text = f"{head} {tail}"
        extra = {"origin": Origin("d", 0, text)}
        pair = Record(text, (0, len(head)), (len(head) + 1, len(text)), extra=extra)
        [pair] = resolve_entities([pair], ResolutionOptions())
        mention = RelationMention(pair, relation, score, symmetric_relations)
        mentions.append(mention.to_row(merge_names=True))
    return merge_facts(pl.DataFrame(mentions, MENTION_SCHEMA).lazy()).collect()


def test_decoded_spans_do_not_overlap():
    # Start, end and inside logits of four words: the first two are one entity, the last another.
    logits = np.array([[[3, -1, 2], [-2, 3, 2], [-3, -3, -3], [1, 1, -1]]], float)
    assert list(decode_spans(logits, span_bonus=1.5)) == [(0, 2), (3, 4)]
    other_group = np.array([[[-9] * 3, [-9] * 3, [1] * 3, [-9] * 3]], float)
    assert list(decode_spans(np.concatenate([logits, other_group]), span_bonus=1.5)) == [
        (0, 2),
        (2, 3),
        (3, 4),
    ]


def test_logistic_fit_balances_log_loss_and_l2_penalty():
    # Four positives with offset -log 3 reach probability 1/2 when 4 (1 - 1/2) = penalty * log 3.
    ones = np.ones((4, 1), np.float32)
    weights = fit_logistic_with_offset(ones, ones, -np.log(3) * ones, ones, 2 / np.log(3))
    assert weights.item() == pytest.approx(np.log(3), abs=0.01)


def test_ner_runs_only_on_texts_without_entities(model):
    first, second = make_annotated_texts(2, 1)
    predictions = model.predict(
        [
            {"text": first["text"], "id": 1},
            {"text": second["text"], "entities": second["entities"][:2], "id": 2},
        ]
    )
    assert get_predicted_links(predictions[:2]) == get_gold_links(first)
    assert [prediction["id"] for prediction in predictions] == [1, 1, 2]


def test_ner_learns_entities_from_a_later_task(model):
    def find_spans():
        entities = model.predictor.find_entities(pl.DataFrame({"text": ["k wrote and ."]}))
        return entities["span"].to_list()

    assert [8, 11] not in find_spans()
    model.learn(
        [
            {"text": f"{name} wrote and .", "h": name, "t": "and", "relation": "describes"}
            for name in "bcdfg"
        ]
    )
    assert find_spans() == [[0, 1], [8, 11]]


def test_model_without_ner_names_the_entities_option(tiny_encoder, tasks):
    with pytest.raises(InputError, match="--entities"):
        Extractor(encoder=tiny_encoder, entities=False).learn(tasks[0]).predict([{"text": "a b"}])


def test_token_classifier_replaces_builtin_ner(model, ner_directory, tiny_encoder):
    predictions = model.predict([{"text": "b wrote c"}], entities=ner_directory, all_pairs=True)
    assert [prediction["h"]["type"] for prediction in predictions] == ["ANY"] * 6
    with pytest.raises(InputError, match="not a token classifier"):
        model.predict([{"text": "b wrote c"}], entities=tiny_encoder)


def test_predict_command_uses_the_entities_option(model, ner_directory, tmp_path, capfd):
    model.save(tmp_path / "model")
    path = write_records(tmp_path / "text.jsonl", [{"text": "b wrote c"}])
    options = ["--entities", str(ner_directory), "--all-pairs"]
    main(["predict", str(tmp_path / "model"), str(path), *options])
    lines = capfd.readouterr().out.splitlines()
    assert [json.loads(line)["h"]["type"] for line in lines] == ["ANY"] * 6


def test_extract_merges_facts_of_a_directory_with_exact_offsets(
    model, tmp_path, monkeypatch, capfd
):
    monkeypatch.setattr(documents, "CHUNK_CHARS", 40)
    directory = tmp_path / "docs"
    (directory / ".git").mkdir(parents=True)
    first, second = make_annotated_texts(2, 1)
    texts = {
        "a.txt": "\r\n\r\n".join(
            [first["text"].replace(" and ", "\r\nand "), second["text"], second["text"]]
        ),
        "b.md": f"```\n{second['text']}\n```\n\n**{first['text'][0]}**{first['text'][1:]}\n",
        ".git/c.txt": second["text"],
    }
    for name, text in texts.items():
        (directory / name).write_text(text, newline="")
    (directory / "bad.txt").write_bytes(b"caf\xe9")
    rows = f"id,text\nrow7,{first['text']}\n"
    (directory / "rows.csv.gz").write_bytes(gzip.compress(rows.encode()))
    model.save(tmp_path / "model")

    message = r"could not be read: 1, the first being .*bad\.txt, line 1"
    with pytest.raises(SystemExit, match=message):
        main(["extract", str(tmp_path / "model"), str(directory)])
    facts = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert get_triples(facts) == get_gold_links(first) | get_gold_links(second)
    assert facts == model.extract(directory)
    assert sorted(len(fact["evidence"]) for fact in facts) == [2, 2, 3, 3]
    for fact in facts:
        for evidence in fact["evidence"]:
            text = texts.get(evidence["document"].rpartition("/")[2], first["text"])
            assert text[slice(*evidence["sentence_pos"])] == evidence["sentence"]
            assert text[slice(*evidence["head_pos"])] == fact["head"]
            assert text[slice(*evidence["tail_pos"])] == fact["tail"]


def test_extract_skips_an_invalid_row(model, tmp_path):
    path = write_records(tmp_path / "a.jsonl", [{"text": 5}, *make_annotated_texts(1, 1)])
    errors = []
    assert len(model.extract(path, skip=errors.append)) == 2
    assert "line 1" in str(errors[0])


@pytest.mark.parametrize(
    ("output_name", "message"),
    [
        ("facts.xml", "suffix must be"),
        ("a.jsonl", "is an input too"),
        ("missing/facts.csv", "does not exist"),
    ],
)
def test_extract_validates_output_path_before_loading_the_model(tmp_path, output_name, message):
    path = write_records(tmp_path / "a.jsonl", make_annotated_texts(1, 1))
    with pytest.raises(SystemExit, match=message):
        main(["extract", "no-model", str(path), "-o", str(tmp_path / output_name)])


def test_saved_feature_cache_serves_the_next_model_revision(model, tmp_path):
    texts = [{"text": item["text"]} for item in make_annotated_texts(3, 1)]

    def predict_with_cache(cache):
        predictor = model.predictor.use_cache(cache)
        return list(iter_predictions(read_records(texts), predictor, PredictionOptions()))

    cold_cache = FeatureCache()
    predict_with_cache(cold_cache)
    cold_cache.save(tmp_path)
    warm_cache = FeatureCache()
    warm_cache.load(tmp_path)
    model.learn(make_annotated_texts(2, 2))
    assert predict_with_cache(warm_cache) == model.predict(texts)
    assert cold_cache.miss_count == 3 + 36  # sentences and ordered pairs
    assert warm_cache.miss_count == 0


def test_pair_cache_returns_one_row_per_pair_even_with_a_text_column():
    pairs = to_table([Record("a b", (0, 1), (2, 3)), Record("a b", (2, 3), (0, 1))])
    pairs = pairs.with_columns(head_type=pl.lit("PER"), tail_type=pl.lit("PER"))
    features = FeatureCache().get_pair_features(pairs, lambda misses: misses["text", "head"])
    assert features.equals(pairs["text", "head"])


@pytest.mark.parametrize(("free_bytes", "file_count"), [(10**10, 1), (10**9, 0)])
def test_feature_cache_is_saved_only_with_enough_disk_space(
    free_bytes, file_count, tmp_path, monkeypatch
):
    usage = SimpleNamespace(free=free_bytes, total=10**12)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    cache = FeatureCache()
    cache.get_word_features(pl.DataFrame({"text": ["a"]}), lambda sentences: sentences)
    cache.save(tmp_path)
    assert len(list(tmp_path.iterdir())) == file_count


def test_merged_fact_takes_spelling_and_score_of_its_best_mention():
    facts = make_facts(
        ("ann", "wed", "Bo", 0.5),
        ("Bo", "wed", "Ann", 0.7),
        ("Bo", "saw", "Ann", 0.9),
        ("Bo", "saw", "BO", 1),
        symmetric_relations=["wed"],
    )
    assert facts["head", "relation", "tail", "score"].rows() == [
        ("Bo", "saw", "Ann", 0.9),
        ("Ann", "wed", "Bo", 0.7),
    ]
    assert facts["evidence"].list.len().to_list() == [1, 2]


@pytest.mark.parametrize("fact_count", [0, 2])
@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet", "ttl", "graphml"])
def test_writers_round_trip_special_characters(suffix, fact_count, tmp_path):
    facts = make_facts(
        (FORMULA_NAME, "@is a", MARKUP_NAME, 0.9),
        (CONTROL_CHARACTER_NAME, "<b>", FORMULA_NAME, 0.5),
    ).head(fact_count)
    path = tmp_path / f"facts.{suffix}"
    get_writer(path)(facts)
    expected = get_triples(facts.to_dicts())
    if suffix == "csv":
        rows = list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
        assert not [cell for row in rows for cell in row.values() if cell[:1] in set("=+-@")]
        actual = {tuple(cell.removeprefix("'") for cell in triple) for triple in get_triples(rows)}
        assert actual == expected
        assert [json.loads(row["evidence"]) for row in rows] == facts["evidence"].to_list()
    elif suffix == "ttl":
        graph = rdflib.Graph().parse(path)
        labels = {node: str(label) for node, label in graph.subject_objects(rdflib.RDFS.label)}
        actual = {tuple(map(labels.get, triple)) for triple in graph if triple[1] in labels}
        assert actual == expected
        sentences = graph.objects(predicate=rdflib.URIRef("urn:relkeep:term:sentence"))
        expected_sentences = {evidence[0]["sentence"] for evidence in facts["evidence"]}
        assert set(map(str, sentences)) == expected_sentences
    elif suffix == "graphml":
        graph = networkx.read_graphml(path)
        labels = dict(graph.nodes(data="label"))
        actual = {
            (labels[head].replace("\ufffd", "\x07"), relation, labels[tail])
            for head, tail, relation in graph.edges(data="relation")
        }
        assert actual == expected
    elif suffix == "parquet":
        assert pl.read_parquet(path).equals(facts)
    else:
        assert [json.loads(line) for line in path.read_text().splitlines()] == facts.to_dicts()


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet", "ttl", "graphml"])
def test_writers_preserve_file_mode_and_symlink(suffix, tmp_path):
    target = tmp_path / "target"
    target.touch(0o600)
    link = tmp_path / f"facts.{suffix}"
    link.symlink_to(target)
    get_writer(link)(make_facts(("Ann", "saw", "Bo", 0.9)))
    assert link.is_symlink()
    assert target.stat().st_size > 0
    assert stat.S_IMODE(target.stat().st_mode) == 0o600

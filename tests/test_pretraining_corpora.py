import random
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from relkeep.errors import InputError
from relkeep.fewshot.span_pair.corpora import (
    archives,
    brat,
    core,
    fewnerd,
    fewrel,
    gum,
    hyperred,
    knowledgenet,
    redocred,
    relations,
    semeval,
)
from relkeep.fewshot.span_pair.corpora.assertion import generation
from relkeep.fewshot.span_pair.corpora.assertion.clauses import find_clauses
from relkeep.fewshot.span_pair.corpora.assertion.verbs import inflect_verb, read_word_list
from relkeep.fewshot.span_pair.corpora.build import create_table
from relkeep.fewshot.span_pair.corpora.conllu import parse_conllu
from relkeep.fewshot.span_pair.corpora.distractors import add_distractor_pairs, add_distractor_spans
from relkeep.fewshot.span_pair.corpora.filtering import filter_sentences, normalize_text
from relkeep.fewshot.span_pair.corpora.markup import parse_markup
from relkeep.fewshot.span_pair.corpora.patterns import extract_patterns
from relkeep.fewshot.span_pair.corpora.schema import RELATIONS_SCHEMA, SENTENCES_SCHEMA
from relkeep.fewshot.span_pair.corpora.sentence import Sentence, merge_duplicates
from relkeep.fewshot.span_pair.corpora.sources import read_package_csv
from relkeep.fewshot.span_pair.corpora.typesetting import detokenize


def get_mentions(sentence):
    return [sentence.get_mention(index) for index in range(len(sentence.spans))]


def get_triples(sentence):
    mentions = get_mentions(sentence)
    return {(mentions[head], relation, mentions[tail]) for head, tail, relation in sentence.links}


def get_mention_pairs(sentence, pairs):
    return {(sentence.get_mention(first), sentence.get_mention(second)) for first, second in pairs}


def create_linked_sentence(markup, relation="related"):
    sentence, indices = parse_markup(markup)
    sentence.add_link(indices["e1"], indices["e2"], relation)
    return sentence


def test_redocred_leaves_a_pair_unknown_when_its_evidence_is_elsewhere():
    document = {
        "sents": [["Ada", "of", "Acme", "saw", "Oslo"], ["She", "lives", "there"]],
        "vertexSet": [[{"sent_id": 0, "pos": [i, i + 1], "type": "MISC"}] for i in (0, 2, 4)],
        "labels": [
            {"h": 0, "t": 1, "r": "P1", "evidence": [0]},
            {"h": 0, "t": 2, "r": "P2", "evidence": [1]},
        ],
    }
    sentence, _ = redocred.parse_document(document, {"P1": "employer", "P2": "residence"})
    assert get_triples(sentence) == {("Ada", "employer", "Acme")}
    assert get_mention_pairs(sentence, sentence.unlinked) == {("Acme", "Oslo")}


def test_fewrel_links_the_nearest_mentions_and_skips_whitespace_tokens():
    tokens = ["Ada", " ", "said", "Ada", "likes", "Oslo"]
    row = {"tokens": tokens, "h": ["", "", [[0], [3]]], "t": ["", "", [[5]]]}
    sentence = fewrel.parse_row(row, "likes")
    assert sentence.text == "Ada said Ada likes Oslo"
    assert sentence.spans == [(9, 12), (19, 23)]


def test_hyperred_links_a_qualifier_from_the_tail():
    row = {
        "sentences": [["Ada", "joined", "Acme", "Ltd", "in", "1990"]],
        "relations": [[[0, 0, 2, 3, "[r]employer", [[5, 5, "[k]start time"]]]]],
    }
    expected = {("Ada", "employer", "Acme Ltd"), ("Acme Ltd", "start time", "1990")}
    assert get_triples(hyperred.parse_row(row)) == expected


def test_knowledgenet_rows_of_one_sentence_are_merged():
    subject = '<span id="subject"><a href="x">A &amp; B</a></span>'
    passages = [
        f'{subject} is in <span id="object">Oslo</span>, Norway.',
        f'{subject} is in Oslo, <span id="object">Norway</span>.',
        "Nothing is marked.",
    ]
    table = "".join(f"<tr><td>SEAT</td><td><p> {passage}</p></td></tr>" for passage in passages)
    (sentence,) = merge_duplicates(knowledgenet.parse_table(table))
    assert get_triples(sentence) == {("A & B", "SEAT", "Oslo"), ("A & B", "SEAT", "Norway")}


def test_core_applies_invert_relation_and_treats_undefined_as_unlinked():
    row = {"context": ["Acme", "bought", "Bolt"], "invert_relation": 1}
    row |= {"e1_start": 0, "e1_end": 0, "e2_start": 2, "e2_end": 2}
    linked = core.parse_row(row | {"relation": "acquired_by"})
    undefined = core.parse_row(row | {"relation": "undefined"})
    assert get_triples(linked) == {("Bolt", "acquired_by", "Acme")}
    assert (undefined.links, undefined.unlinked) == ([], [(0, 1)])


def test_semeval_direction_determines_head_and_tail():
    linked, other = semeval.parse_records(
        '1\t"The <e1>smoke</e1> of a <e2>fire</e2>."\nCause-Effect(e2,e1)\nComment:\n\n'
        '2\t"A <e1>cat</e1> and a <e2>hat</e2>."\nOther\nComment:\n'
    )
    assert get_triples(linked) == {("fire", "Cause-Effect", "smoke")}
    assert (other.links, other.unlinked) == ([], [(0, 1)])


def test_brat_resolves_events_and_drops_links_across_sentences():
    annotations = (
        "T1\tAction 0 4\tStir\nT2\tReagent 5 10\twater\nT3\tTime 11 16\t5 min\n"
        "T4\tAction 18 22\tWait\nE1\tAction:T1 Acts-on2:T2\n"
        "R1\tSetting Arg1:E1 Arg2:T3\nR2\tSetting Arg1:T4 Arg2:T3\n"
    )
    first, second = brat.parse_document("Stir water 5 min.\nWait.", annotations)
    assert get_triples(first) == {("Stir", "Acts-on", "water"), ("Stir", "Setting", "5 min")}
    assert get_mention_pairs(first, first.unlinked) == {("water", "5 min")}
    assert (get_mentions(second), second.types, second.links) == (["Wait"], ["Action"], [])


@pytest.mark.parametrize("adverb", ["often", "never"])
def test_gum_names_links_by_dependency_path_unless_negated(adverb):
    rows = [
        "1 The the DET DT _ 2 det 2:det Entity=(1-person-new",
        "2 poet poet NOUN NN _ 4 nsubj 4:nsubj Entity=1)",
        f"3 {adverb} {adverb} ADV RB _ 4 advmod 4:advmod _",
        "4 lived live VERB VBD _ 0 root 0:root _",
        "5 in in ADP IN _ 6 case 6:case _",
        "6 Oslo Oslo PROPN NNP _ 4 obl 4:obl:in Entity=(2-place-new)",
    ]
    (tree,) = parse_conllu("\n".join(rows).replace(" ", "\t"))
    sentence = gum.parse_tree(tree)
    is_negated = adverb == "never"
    assert set(zip(get_mentions(sentence), sentence.types, strict=True)) == {
        ("poet", "person"),
        ("Oslo", "place"),
    }
    assert get_triples(sentence) == (set() if is_negated else {("poet", "live in", "Oslo")})
    assert sentence.unasserted == ([(0, 1)] if is_negated else [])


@pytest.mark.parametrize(("sentence_count", "expected_count"), [(5, 0), (6, 6), (50, 40)])
def test_patterns_need_six_sentences_and_keep_at_most_forty(sentence_count, expected_count):
    sources = [
        fewnerd.parse_tags(["Ada", "toured", "the", "Low", str(i)], ["per", "O", "O", "loc", "loc"])
        for i in range(sentence_count)
    ]
    sentences = extract_patterns(sources, random.Random(0))
    assert [sentence.links[0].relation for sentence in sentences] == ["toured"] * expected_count


def test_distractor_spans_exclude_conjuncts_and_repeats():
    sentence = create_linked_sentence(
        "<e1>Ada Berg</e1> visited <e2>Oslo</e2>, Rome and Bern in May 1990 as Berg told Carl."
    )
    add_distractor_spans(sentence, random.Random(0))
    assert set(get_mentions(sentence)[2:]) == {"May 1990", "Carl"}
    assert sorted(sentence.distractors) == [(0, 2), (0, 3), (1, 2), (1, 3)]


def test_distractor_pairs_exclude_a_conjunct_of_the_tail():
    sentence = create_linked_sentence(
        "<e1>Ada</e1> saw <e2>Oslo</e2> and <e3>Rome</e3> with <e4>Bo</e4>."
    )
    add_distractor_pairs(sentence)
    pairs = get_mention_pairs(sentence, sentence.distractors)
    assert ("Ada", "Bo") in pairs
    assert ("Ada", "Rome") not in pairs


def test_detokenize_shifts_spans():
    sentence, _ = parse_markup('<e1>Ada</e1> \'s " <e2>Ice - Age</e2> " ( $ 1 , 000 ) sold .')
    detokenized = detokenize(sentence)
    assert detokenized.text == 'Ada\'s "Ice-Age" ($1,000) sold.'
    assert get_mentions(detokenized) == ["Ada", "Ice-Age"]


def test_long_duplicate_and_benchmark_sentences_are_dropped():
    texts = ["Kept.", "Kept.", "word " * 81, "A TEST sentence."]
    filtered = filter_sentences(map(Sentence, texts), {normalize_text("a test sentence .")})
    assert [sentence.text for sentence in filtered] == ["Kept."]


def test_tables_have_the_declared_schemas(monkeypatch):
    monkeypatch.setattr(relations, "read_property_descriptions", lambda: {"spouse": "partner"})
    sentence = create_linked_sentence("<e1>Ada</e1> wed <e2>Bo</e2>.", "spouse")
    table = create_table("fewrel", [sentence, Sentence("No entity.")], random.Random(0))
    described = relations.describe_relations(table)
    assert (table.schema, described.schema) == (SENTENCES_SCHEMA, RELATIONS_SCHEMA)
    (row,) = described.to_dicts()
    assert row["is_symmetric"]
    assert row["names"] == ["spouse", "is married to"]
    assert row["descriptions"][0] == "partner"


@pytest.mark.parametrize(
    ("verb_group", "expected"),
    [("joined", "did not join"), ("joins", "does not join"), ("has joined", "has not joined")],
)
def test_a_real_clause_is_negated_grammatically(verb_group, expected):
    sentence = create_linked_sentence(f"<e1>Ada</e1> {verb_group} <e2>Acme</e2> in 1990.")
    (clause,) = find_clauses(sentence, dict.fromkeys(["joined", "joins"], inflect_verb("join")))
    assert "{aux} not {bare}".format_map(clause.cue_slots) == expected
    assert clause.complement == " <e2>Acme</e2> in 1990"


def test_assertion_data_files_contain_no_held_out_word():
    entries = [
        row["template"]
        for name in ("cues", "templates")
        for row in read_package_csv(f"assertion/{name}.csv")
    ]
    entries += read_word_list("name_verbs") + read_word_list("noun_verbs")
    assert list(filter(generation.HELD_OUT_WORDS.search, entries)) == []


def test_assertion_corpus_is_balanced_and_reproducible(monkeypatch):
    for name in ("REAL_CLAUSE_COUNT", "SYNTHETIC_CLAUSE_COUNT", "TEMPLATE_SENTENCE_COUNT"):
        monkeypatch.setattr(generation, name, 300)
    real = create_linked_sentence("The <e1>key</e1> is in the <e2>box</e2>.")
    types = ["person-other", "location-GPE", "art-film", "other-disease"]
    corpora = {name: [real] for name in generation.UNEDITED_CORPORA}
    corpora["fewnerd"] = [fewnerd.parse_tags(["Ada", "Oslo", "Jaws", "flu"], types)]
    sentences = generation.generate_assertion_corpus(corpora, [], random.Random(0))
    assert sentences == generation.generate_assertion_corpus(corpora, [], random.Random(0))
    assert 0.4 < sum(bool(row.unasserted) for row in sentences) / len(sentences) < 0.65
    for sentence in sentences:
        assert set(sentence.unasserted).isdisjoint(link[:2] for link in sentence.links)
        assert not set(sentence.text) & set("<>{}")


@pytest.fixture
def archive_pin(tmp_path, monkeypatch):
    """A pin of a GitHub-style archive that a loopback server offers."""
    (tmp_path / "file").write_text("content")
    with tarfile.open(tmp_path / "commit.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "file", "repository-commit/data/a.txt")
        archive.add(tmp_path / "file", "repository-commit/README.md")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        pin = {
            "corpus": "tiny",
            "path_pattern": r"data/\w+\.txt",
            "content_sha256": archives.hash_files({"data/a.txt": "content"}),
            "url": f"http://127.0.0.1:{server.server_port}/commit.tar.gz",
        }
        monkeypatch.setattr(archives, "read_package_csv", lambda _: [pin])
        monkeypatch.delenv("RELKEEP_DATA", raising=False)
        monkeypatch.chdir(tmp_path)
        yield pin
        server.shutdown()


@pytest.mark.usefixtures("archive_pin")
def test_archive_is_downloaded_once(tmp_path):
    assert archives.read_archive("tiny") == {"data/a.txt": "content"}
    (tmp_path / "commit.tar.gz").unlink()
    assert archives.read_archive("tiny") == {"data/a.txt": "content"}


def test_archive_with_other_content_is_rejected(archive_pin):
    archive_pin["content_sha256"] = archives.hash_files({"data/a.txt": "other"})
    with pytest.raises(InputError, match="checksum"):
        archives.read_archive("tiny")


def test_failed_archive_download_names_the_local_alternative(archive_pin):
    archive_pin["url"] += ".missing"
    with pytest.raises(InputError, match="RELKEEP_DATA"):
        archives.read_archive("tiny")

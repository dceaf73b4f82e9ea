"""Every format yields the same record; an invalid file raises a one-line error with a location."""

import csv
import io
import json

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from relkeep.cli.parser import FORMATS
from relkeep.data.dataset import read_labelled
from relkeep.data.documents import iter_documents
from relkeep.data.formats.layouts import LAYOUTS
from relkeep.data.read import DataFile, read_descriptions, read_records
from relkeep.errors import InputError
from relkeep.text.readers.formats import DOCUMENT_FORMATS
from relkeep.text.spans import locate_mention

TEXT = "Zoë Ball joined Radio 2 ."
TOKENS = TEXT.split()
EXPECTED = [(TEXT, (16, 23), (0, 8), "employs")]
RECORD = {"text": TEXT, "h": {"pos": [16, 23]}, "t": {"pos": [0, 8]}, "relation": "employs"}


def make_region(region_id, start, end, text=TEXT):
    return {
        "id": region_id,
        "type": "labels",
        "value": {"start": start, "end": end, "text": text[start:end]},
    }


def make_link(head, tail, direction="right", labels=("employs",)):
    return {
        "type": "relation",
        "from_id": head,
        "to_id": tail,
        "direction": direction,
        "labels": labels,
    }


def make_label_studio_task(*links):
    return {
        "data": {"body": TEXT},
        "annotations": [{"result": [make_region("a", 0, 8), make_region("b", 16, 23), *links]}],
    }


ITEMS = {
    "records": RECORD,
    "opennre": {"token": TOKENS, "h": {"pos": [3, 5]}, "t": {"pos": [0, 2]}, "relation": "employs"},
    "fewrel": {
        "employs": [{"tokens": TOKENS, "h": ["x", "Q1", [[3, 4]]], "t": ["y", "Q2", [[0, 1]]]}]
    },
    "tacred": [
        {
            "token": TOKENS,
            "relation": "employs",
            "subj_start": 3,
            "subj_end": 4,
            "obj_start": 0,
            "obj_end": 1,
        }
    ],
    "spert": [
        {
            "tokens": TOKENS,
            "entities": [
                {"type": "PER", "start": 0, "end": 2},
                {"type": "ORG", "start": 3, "end": 5},
            ],
            "relations": [{"type": "employs", "head": 1, "tail": 0}],
            "orig_id": 83,
        }
    ],
    "label-studio": [make_label_studio_task(make_link("a", "b", "left"))],
    "doccano": {
        "text": TEXT,
        "entities": [
            {"id": 7, "start_offset": 0, "end_offset": 8},
            {"id": 0, "start_offset": 16, "end_offset": 23},
        ],
        "relations": [{"from_id": 0, "to_id": 7, "type": "employs"}],
    },
    "prodigy": {
        "text": TEXT,
        "relations": [
            {
                "head_span": {"start": 16, "end": 23},
                "child_span": {"start": 0, "end": 8},
                "label": "employs",
            }
        ],
        "answer": "accept",
    },
}


def read_pairs(source):
    return [
        (record.text, record.head, record.tail, record.relation) for record in read_records(source)
    ]


@pytest.fixture
def write_file(tmp_path):
    def write(content, name="data"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize("name", ITEMS)
@pytest.mark.parametrize("indent", [None, 2])
def test_json_formats(write_file, name, indent):
    path = write_file("\ufeff\r\n" + json.dumps(ITEMS[name], indent=indent))
    assert read_pairs(path) == read_pairs(DataFile(path, name)) == EXPECTED


def test_cli_lists_every_format():
    table_formats = {"csv", "tsv", "xlsx", "parquet"}
    assert set(FORMATS.split()) == set(LAYOUTS) - {"table"} | table_formats | DOCUMENT_FORMATS


@pytest.mark.parametrize(
    "content",
    [
        f"text,head,tail,relation\n{TEXT},Radio 2,Zoë Ball,employs",
        f"March, final;;;\r\n\r\nRelation;Text; HEAD ;Tail;\r\n;;;;\r\n employs ;{TEXT};radio 2;Zoë Ball ;\r\n",
        f"sep=;\rtext;head;tail;label\r{TEXT};Radio 2;Zoe\u0308 Ball;employs\r",
        f"text\thead start\thead end\ttail_start\ttail_end\trelation\n{TEXT}\t16.0\t23\t0\t8\temploys\n",
    ],
)
def test_csv_dialects_and_header_variants(write_file, content):
    assert read_pairs(write_file(content)) == EXPECTED


def test_quotes_are_literal_in_plain_tsv(write_file):
    [record] = read_records(write_file('text\thead\ttail\n"Help!" is by Lennon\tHelp!\tLennon\n'))
    assert (record.text, record.head) == ('"Help!" is by Lennon', (1, 6))


def test_spert_keeps_entity_types_ids_and_sentences_without_relations():
    [sentence] = ITEMS["spert"]
    linked, unlinked = read_records([sentence, sentence | {"relations": []}], annotated=True)
    assert linked.details == {(0, 8): {"type": "PER"}, (16, 23): {"type": "ORG"}}
    assert linked.extra == {"id": 83}
    assert (unlinked.entities, unlinked.links) == ([(0, 8), (16, 23)], [])


@pytest.mark.parametrize("index", [-1, 2])
def test_spert_entity_index_out_of_range_is_rejected(index):
    [sentence] = ITEMS["spert"]
    relations = [{"type": "employs", "head": index, "tail": 0}]
    with pytest.raises(InputError, match=f"item 1: a link refers to entity {index}"):
        list(read_records([sentence | {"relations": relations}]))


def test_parquet(tmp_path):
    pl.DataFrame([RECORD]).write_parquet(tmp_path / "a.parquet")
    assert read_pairs(tmp_path / "a.parquet") == EXPECTED


def test_semeval_keeps_the_direction_in_the_label(write_file):
    content = (
        '1\t"A "big" <e1>fire</e1>s <e2>smoke</e2>"\r\nCause-Effect(e2,e1)\r\nComment:\r\n\r\n'
    )
    content += '2\t"<e1>a</e1> <e2>b</e2>"\r\n'
    assert read_pairs(write_file(content)) == [
        ('A "big" fires smoke', (8, 12), (14, 19), "Cause-Effect(e2,e1)"),
        ("a b", (0, 1), (2, 3), None),
    ]


def test_brat_counts_carriage_returns(write_file, caplog):
    write_file("Title\r\n" + TEXT, "doc.txt")
    standoff = "T1\tPER 7 15\tZoë Ball\nT2\tORG 23 30\tRadio 2\nR1\temploys Arg2:T1 Arg1:T2\t\n#1\tNote T1\tx\n"
    path = write_file(standoff, "doc.ann")
    assert (
        read_pairs(path)
        == read_pairs(path.parent)
        == [("Title\r\n" + TEXT, (23, 30), (7, 15), "employs")]
    )
    assert "comments skipped: 1" in caplog.text


@pytest.fixture
def brat_text_path(write_file):
    write_file(
        "T1\tPER 0 8\tZoë Ball\nT2\tORG 16 23\tRadio 2\nR1\towns Arg1:T2 Arg2:T1\n", "doc.ann"
    )
    return write_file(TEXT, "doc.txt")


@pytest.mark.parametrize("name", ["doc.jsonl", "doc.json", "doc"])
def test_named_file_is_read_instead_of_sibling_brat_annotations(write_file, brat_text_path, name):
    path = write_file(json.dumps(RECORD), name)
    assert read_pairs(path) == EXPECTED
    assert read_pairs(brat_text_path) == [(TEXT, (16, 23), (0, 8), "owns")]
    with pytest.raises(InputError, match="not a brat file"):
        read_pairs(DataFile(path, "brat"))


def test_markdown_is_read_instead_of_sibling_brat_annotations(write_file, brat_text_path):
    [document] = iter_documents([write_file("Ann founded Acme.", "doc.md")], pytest.fail)
    assert (document.text, document.needs_ner) == ("Ann founded Acme.", True)


def test_label_studio_directions_labels_and_cancelled_annotations(caplog):
    task = make_label_studio_task(make_link("a", "b", "bi", ["x", "y"]))
    task["annotations"] += [task["annotations"][0], {"was_cancelled": True, "result": []}]
    links = [(head[0], relation) for _, head, _, relation in read_pairs([task])]
    assert links == [(0, "x"), (0, "y"), (16, "x"), (16, "y")]
    assert "cancelled annotations skipped: 1" in caplog.text


def test_label_studio_offsets_in_utf16_units():
    result = [
        make_region("a", 3, 11, "..." + TEXT),
        make_region("b", 19, 26, "..." + TEXT),
        make_link("b", "a"),
    ]
    task = {"data": {"text": "😀 " + TEXT}, "completions": [{"result": result}]}
    assert read_pairs([task]) == [("😀 " + TEXT, (18, 25), (2, 10), "employs")]


def test_prodigy_keeps_only_accepted_answers(caplog):
    assert read_pairs([ITEMS["prodigy"] | {"answer": "reject"}]) == []
    assert "rejected or ignored answers skipped: 1" in caplog.text


def test_export_without_relations_yields_entities_but_no_labelled_pairs():
    [document] = read_records([make_label_studio_task()])
    assert (document.text, document.entities, document.links) == (TEXT, [(0, 8), (16, 23)], None)
    with pytest.raises(InputError, match="were the relations exported"):
        read_labelled([make_label_studio_task()])


def test_locate_mention_prefers_whole_words_and_supports_unspaced_scripts():
    assert locate_mention("Stuart studies art", None, "art") == (15, 18)
    assert locate_mention("東京は日本の首都", None, "日本") == (3, 5)
    with pytest.raises(InputError, match="ambiguous"):
        locate_mention("東京、そして東京都", None, "東京")


def to_json_lines(*items):
    return "\n".join(item if isinstance(item, str) else json.dumps(item) for item in items)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (to_json_lines(RECORD, "", "{'text': 1}"), ", line 3: not JSON"),
        (
            to_json_lines(RECORD, RECORD | {"h": {"pos": [16, 99]}}),
            r", line 2: the head \[16, 99\] covers no",
        ),
        (
            to_json_lines(RECORD | {"h": {"pos": [3, 5], "name": "Radio 2"}}),
            ", line 1: .* not 'Radio 2'",
        ),
        (
            to_json_lines(RECORD | {"h": {"pos": [1.5, 4]}}),
            ", line 1: the offset 1.5 is not an integer",
        ),
        (to_json_lines(RECORD | {"text": None}), ", line 1: text must be a string"),
        (to_json_lines(RECORD | {"text": TEXT + "\ud83d"}), ", line 1: .* surrogate"),
        (
            to_json_lines(RECORD | {"text": "a" * 1_000_001}),
            ", line 1: .* more than 1,000,000 characters",
        ),
        (to_json_lines(RECORD | {"relation": " "}), ", line 1: the pair has no relation label"),
        (
            to_json_lines(RECORD, RECORD | {"relation": "Employs"}),
            ", line 2: is 'Employs' the same as 'employs'",
        ),
        (
            to_json_lines([RECORD, {"text": TEXT, "h": {"pos": [0, 3]}}]),
            ", record 2: 't' is missing",
        ),
        (to_json_lines({"words": 1}), ", line 1: no known format has the keys words"),
        (
            to_json_lines([make_label_studio_task(make_link("a", "z"))]),
            ", record 1: a relation refers to 'z'",
        ),
        ('{"text": "a", "text": "b"}', ", line 1: the key 'text' occurs twice"),
        ("text,head,tail,relation\n\na b a,a,b,r", ", row 3: the mention 'a' is ambiguous"),
        ("text,head,tail,relation\na, b,a,b,r", ", row 2: more cells than columns"),
        ('text,head,tail,relation\n"a b,a,b,r\n', ", row 2: invalid quoting"),
        ("text,head,Head,tail\n", ", row 1: the column 'head' occurs twice"),
        ("a,b,c\n1,2,3", ": no header that names text"),
        (
            f"text,head,tail\n{TEXT},Radio,Ball".encode("cp1252"),
            ", line 2: not utf-8 .* --encoding",
        ),
        (to_json_lines(RECORD).encode("utf-16-le"), ", line 1: not utf-8 .* --encoding"),
        ("text,head,tail\na\0 b,a,b", ", line 2: .* remove the NUL character"),
        ("", ": no labelled pairs"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_file_raises_one_line_error(write_file, content, message):
    with pytest.raises(InputError, match=f"data{message}") as error:
        read_labelled(write_file(content))
    assert "\n" not in str(error.value)


def test_offset_inside_word_logs_warning(caplog):
    read_pairs([RECORD, RECORD | {"t": {"pos": [0, 7]}}])
    assert "inside a word; check the offsets: 1, the first at item 2" in caplog.text


def test_explicit_encoding_is_used(write_file):
    path = write_file(json.dumps(RECORD, ensure_ascii=False).encode("utf-16"))
    assert read_pairs(DataFile(path, encoding="utf-16")) == EXPECTED


def test_read_descriptions_omits_empty_descriptions(write_file):
    path = write_file("Relation;Description\nemploys;pays, for work\nblank;\n")
    assert read_descriptions(DataFile(path)) == {"employs": "pays, for work"}


FILLER_TEXT = st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0\ufeff"), max_size=12
)


@given(FILLER_TEXT, FILLER_TEXT, FILLER_TEXT, st.sampled_from(",;\t"))
def test_arbitrary_text_round_trips_through_json_lines_and_csv(
    tmp_path_factory, before, between, after, delimiter
):
    text = f"{before}H{between}T{after}"
    head = len(before)
    tail = head + 1 + len(between)
    expected = [(text, (head, head + 1), (tail, tail + 1), "r")]
    row = {
        "text": text,
        "head_start": head,
        "head_end": head + 1,
        "tail_start": tail,
        "tail_end": tail + 1,
        "relation": "r",
    }
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([row.keys(), row.values()])
    path = tmp_path_factory.getbasetemp() / "any"
    path.write_bytes(table.getvalue().encode())
    assert read_pairs(path) == expected
    path.write_bytes(json.dumps(next(read_records(path)).to_json(), ensure_ascii=False).encode())
    assert read_pairs(path) == expected


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 30) | st.text("ab ", max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["pos", "id"]), inner)
    ),
    max_leaves=5,
)


@pytest.mark.parametrize("name", ["records", "opennre", "doccano", "prodigy"])
@given(data=st.data())
def test_corrupted_item_is_parsed_or_raises_input_error(name, data):
    item = ITEMS[name] | {data.draw(st.sampled_from(sorted(ITEMS[name]))): data.draw(JSON_VALUES)}
    try:
        assert all(isinstance(record.text, str) for record in read_records([item]))
    except InputError as error:
        assert str(error).startswith("records, item 1: ")


ROW = {"text": TEXT, "head": "Radio 2", "tail": "Zoë Ball", "relation": "employs"}
ANNOTATED_TEXT = {
    "text": TEXT,
    "entities": [[0, 8], [16, 23]],
    "links": [{"h": 1, "t": 0, "relation": "employs"}],
}


@pytest.mark.parametrize("is_alias_first", [False, True])
@pytest.mark.parametrize(
    ("item", "extra"),
    [
        (RECORD, {"sentence": "3"}),
        (RECORD, {"Text": "3", "RELATION": "owns"}),
        (ROW, {"subject": "joined", "object": "Radio"}),
        (ROW, {"label": "owns"}),
        ({key.title(): value for key, value in ROW.items()}, {"sentence": "3"}),
        (ANNOTATED_TEXT, {"ents": [[9, 15]]}),
        (ANNOTATED_TEXT, {"subject": "joined"}),
        (ANNOTATED_TEXT, {"subject": "joined", "object": "Radio"}),
    ],
)
def test_alias_never_overrides_canonical_key(item, extra, is_alias_first):
    [record] = read_records([extra | item if is_alias_first else item | extra])
    [expected] = read_records([item])
    assert record.to_json() == expected.to_json() | extra


@pytest.mark.parametrize("item", [ITEMS["opennre"], *ITEMS["spert"], *ITEMS["tacred"]])
def test_sentence_key_never_overrides_tokens(item):
    assert read_pairs([item | {"sentence": "Zoë Ball joined Radio 2."}]) == EXPECTED


def test_aliases_are_used_in_absence_of_canonical_keys():
    row = {"Sentence": TEXT, "subject": "Radio 2", "Object": "Zoë Ball", "relation": "employs"}
    assert read_pairs([row]) == EXPECTED
    assert next(read_records([row])).extra == {}


def test_subject_without_object_is_an_extra_field():
    [document] = read_records([{"text": TEXT, "subject": "Re: news"}])
    assert (document.needs_ner, document.extra) == (True, {"subject": "Re: news"})


def test_alias_column_beside_canonical_column_is_an_extra_field(write_file):
    path = write_file(f"text,sentence,head,tail,relation\n{TEXT},3,Radio 2,Zoë Ball,employs")
    assert read_pairs(path) == EXPECTED
    assert next(read_records(path)).extra == {"sentence": "3"}


def test_two_inexact_spellings_of_one_key_are_rejected():
    with pytest.raises(
        InputError, match="item 1: the key 'text' occurs twice, as 'Text' and 'TEXT'"
    ):
        read_pairs([{"Text": TEXT, "TEXT": "3"}])


def test_renamed_reserved_key_does_not_overwrite_another_field():
    [record] = read_records([RECORD | {"score": 1, "input_score": 2}])
    assert record.extra == {"input_score": 2, "input_input_score": 1}


CLASS_LABEL = {"_type": "ClassLabel", "names": ["owns", "employs"]}


def write_hugging_face_parquet(path, rows, features):
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    parquet.write_table(pa.Table.from_pylist(rows).replace_schema_metadata(metadata), path)
    return path


@pytest.mark.parametrize("column", ["relation", "label"])
def test_parquet_class_labels_are_decoded(tmp_path, column):
    pair = {key: ROW[key] for key in ("text", "head", "tail")}
    rows = [pair | {column: index, "id": 0} for index in (1, 0, -1, None)]
    features = {column: CLASS_LABEL, "id": {"_type": "Value", "dtype": "int64"}}
    records = list(read_records(write_hugging_face_parquet(tmp_path / "a.parquet", rows, features)))
    assert [record.relation for record in records] == ["employs", "owns", None, None]
    assert records[0].extra["id"] == 0


@pytest.mark.parametrize(
    "links_feature",
    [[{"relation": CLASS_LABEL}], {"_type": "List", "feature": {"relation": CLASS_LABEL}}],
)
def test_nested_parquet_class_labels_are_decoded(tmp_path, links_feature):
    rows = [ANNOTATED_TEXT | {"links": [{"h": 1, "t": 0, "relation": 1}]}]
    path = write_hugging_face_parquet(tmp_path / "a.parquet", rows, {"links": links_feature})
    [document] = read_records(path)
    assert document.links == [((16, 23), (0, 8), "employs")]


def test_parquet_class_index_out_of_range_is_rejected(tmp_path):
    rows = [ROW | {"relation": 2}]
    path = write_hugging_face_parquet(tmp_path / "a.parquet", rows, {"relation": CLASS_LABEL})
    with pytest.raises(InputError, match="row 1: the class index 2 is out of range"):
        read_pairs(path)

"""Third-party formats: offset conventions, annotation errors, compression and encodings."""

import gzip
import json
import zipfile

import pytest
import regex
from helpers import get_gold_links, get_predicted_links, make_annotated_texts
from hypothesis import given
from hypothesis import strategies as st

from relkeep import Extractor
from relkeep.cli import main
from relkeep.data.read import DataFile, read_records
from relkeep.data.splits import SampledSplitSource
from relkeep.errors import InputError
from relkeep.text.offsets import AnnotatedSpan, convert_to_char_offsets

LENGTH_FUNCTIONS = [
    len,
    lambda text: len(text.encode("utf-16-le")) // 2,
    lambda text: len(text.replace("\r\n", "\n").encode("utf-16-le")) // 2,
    lambda text: len(text.replace("\r\n", "\n")),
    lambda text: len(regex.findall(r"\X", text)),
]
FILLER_TEXT = st.lists(
    st.sampled_from(["🎉", "e\u0301", "\r\n", "👩\u200d🔬", "ab "]), max_size=3
).map("".join)
CSV = "text,head,tail,relation\nZoë runs Acme.,Acme,Zoë,boss\n"
EXPECTED_TRIPLES = [("Acme", "Zoë", "boss")]


def read_triples(source):
    return [
        (record.text[slice(*record.head)], record.text[slice(*record.tail)], record.relation)
        for record in read_records(source)
    ]


@pytest.fixture
def write_file(tmp_path):
    def write(content, name="data"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@given(FILLER_TEXT, FILLER_TEXT, st.sampled_from(LENGTH_FUNCTIONS), st.booleans())
def test_offsets_in_any_convention_are_converted_or_rejected(
    before, between, measure_length, has_mentions
):
    names = ["Wolfeschlegelsteinhausen", "Llanfairpwllgwyngyllgogery"]
    text = f"{before} {names[0]} {between} {names[1]} and so forth, onwards"
    spans = [(text.index(name), text.index(name) + len(name)) for name in names]
    annotations = [
        AnnotatedSpan(
            (measure_length(text[:start]), measure_length(text[:end])),
            text[start:end] if has_mentions else None,
        )
        for start, end in spans
    ]
    try:
        assert convert_to_char_offsets(text, annotations) == spans
    except InputError:
        assert not has_mentions


def test_ambiguous_offset_convention_is_rejected():
    assert convert_to_char_offsets("🎉🎉 Ada works", [AnnotatedSpan((5, 8))]) == [(3, 6)]
    with pytest.raises(InputError, match="cannot tell"):
        convert_to_char_offsets("🎉🎉🎉 Al Bo Cy", [AnnotatedSpan((7, 9))])


def make_region(region_id, start, end, field="text", **value):
    return {"id": region_id, "to_name": field, "value": {"start": start, "end": end, **value}}


def make_task(*result, **data):
    return {
        "data": {"text": "Zoë runs Acme."} | data,
        "annotations": [{"result": [make_region("z", 0, 3), make_region("a", 9, 13), *result]}],
    }


def make_link(head, tail, *labels):
    return {"type": "relation", "from_id": head, "to_id": tail, "labels": labels}


def test_annotation_errors_are_skipped_and_logged_with_location(caplog):
    invalid_results = [
        make_region("b", 3, 4),
        make_link("b", "a", "boss"),
        make_link("z", "a"),
        make_link("a", "a", "boss"),
    ]
    assert (
        read_triples([make_task(make_link("a", "z", "boss"), *invalid_results)]) == EXPECTED_TRIPLES
    )
    for reason in ("cover no word", "without a label", "to itself"):
        assert f"{reason} skipped: 1, the first at item 1" in caplog.text


def test_label_studio_region_refers_to_its_text_field():
    title_results = [
        make_region("x", 0, 5, "title", text="Al\\nBo"),
        make_region("y", 6, 8, "title"),
        make_link("x", "y", "r"),
    ]
    assert read_triples(
        [make_task(make_link("a", "z", "boss"), *title_results, title="Al\nBo Cy")]
    ) == [
        *EXPECTED_TRIPLES,
        ("Al\nBo", "Cy", "r"),
    ]
    with pytest.raises(InputError, match="HTML"):
        read_triples([make_task(make_region("x", "/p[1]", "/p[1]", startOffset=0))])


def test_convert_annotated_prints_links(write_file, capfd):
    main(
        [
            "convert",
            "--annotated",
            str(write_file(json.dumps([make_task(make_link("a", "z", "boss"))]))),
        ]
    )
    assert json.loads(capfd.readouterr().out)["links"] == [{"h": 1, "t": 0, "relation": "boss"}]


TOKENS = ["Zoë", "runs", "Acme"]
MENTIONS = [[{"sent_id": 1, "pos": [i, i + 1], "type": "X"}] for i in (0, 2)]


@pytest.mark.parametrize(
    "content",
    [
        {
            "sentence": TOKENS,
            "ner": [[0, 0, "P"], [2, 2, "O"]],
            "relations": [[2, 2, 0, 0, "boss", "", False]],
        },
        {
            "sentences": [["Hi"], TOKENS],
            "ner": [[], [[1, 1, "P"]]],
            "relations": [[], [[3, 3, 1, 1, "boss"]]],
        },
        [
            {
                "sents": [["Hi"], TOKENS],
                "vertexSet": MENTIONS,
                "labels": [{"h": 1, "t": 0, "r": "boss"}],
            }
        ],
        "#doc 1\n0\tZoë\tB-P\t['N']\t[0]\n1\tCOMMA\tO\t['N']\t[1]\n2\tAcme\tB-O\t['boss']\t[0]\n",
        "boss\t<e2> Zoë </e2> runs <e1> Acme </e1>.\n",
        "sentence,relation,head,head_offset,tail,tail_offset\nAcme: Zoë runs Acme,boss,Acme,15,Zoë,6\n",
        CSV.replace(",", "\t"),
    ],
)
def test_common_layouts(write_file, content):
    assert (
        read_triples(
            write_file(content if isinstance(content, str | bytes) else json.dumps(content))
        )
        == EXPECTED_TRIPLES
    )


def test_compressed_files_and_workbooks(write_file, tmp_path):
    assert read_triples(write_file(gzip.compress(CSV.encode()), "a.csv.gz")) == EXPECTED_TRIPLES
    with pytest.raises(InputError, match="damaged"):
        read_triples(write_file(gzip.compress(CSV.encode())[:-9], "a.csv.gz"))
    rows = [["March"], *(line.split(",") for line in CSV.splitlines())]
    cells = "".join(
        "<row>" + "".join(f'<c t="inlineStr"><is><t>{cell}</t></is></c>' for cell in row) + "</row>"
        for row in rows
    )
    namespace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as workbook:
        workbook.writestr(
            "_rels/.rels",
            f'<Relationships><Relationship Id="a" Type="{namespace}/officeDocument" Target="xl/workbook.xml"/></Relationships>',
        )
        workbook.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns:r="{namespace}"><sheets><sheet name="s" sheetId="1" r:id="a"/></sheets></workbook>',
        )
        workbook.writestr(
            "xl/_rels/workbook.xml.rels",
            f'<Relationships><Relationship Id="a" Type="{namespace}/worksheet" Target="worksheets/s.xml"/></Relationships>',
        )
        workbook.writestr(
            "xl/worksheets/s.xml", f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
        )
    assert read_triples(tmp_path / "a.xlsx") == EXPECTED_TRIPLES


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (
            {"token": TOKENS, "h": {"name": "runs Acme", "pos": [1, 2]}, "t": {"pos": [0, 1]}},
            "'runs', not 'runs Acme'",
        ),
        ({"document": "a b", "tokens": [], "relations": [{"head": 0}]}, "no known format"),
        ({"text": "a b", "relations": [{"subject": "a"}]}, "no known format"),
        ({"text": "a b", "entity1": "a", "relation": "r"}, "a relation, but no entities"),
        ({"text": "a b", "entities": ["a"], "links": [{"h": 0, "t": -1}]}, "refers to entity -1"),
        ({"text": "a " * 200_000, "h": "a", "t": "a"}, "occurs 200000 times"),
    ],
)
def test_ambiguous_or_inconsistent_item_is_rejected(item, message):
    with pytest.raises(InputError, match=f"item 1: .*{message}"):
        read_triples([item])


def test_unclosed_quote_in_tsv_loses_no_rows(write_file):
    assert (
        len(read_triples(write_file('text\thead\ttail\n"a b\ta\tb\nc d\tc\td\ne f"\te\tf\n'))) == 3
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf8_is_read_with_or_without_byte_order_mark(write_file, encoding):
    assert read_triples(write_file(CSV.encode(encoding))) == EXPECTED_TRIPLES


@pytest.mark.parametrize(
    ("encoding", "line_number"), [("cp1252", 2), ("utf-16", 1), ("utf-16-be", 1), ("utf-32", 1)]
)
def test_other_encoding_is_rejected_unless_named(write_file, encoding, line_number):
    path = write_file(CSV.encode(encoding))
    with pytest.raises(InputError, match=f"line {line_number}: not utf-8 text.*--encoding"):
        read_triples(path)
    assert read_triples(DataFile(path, encoding=encoding)) == EXPECTED_TRIPLES


def test_extra_fields_pass_through_as_valid_json(write_file, capfd):
    main(
        [
            "convert",
            str(
                write_file(
                    '{"text": "a b", "head": "a", "tail": "b", "t": 7, "score": NaN, "n": 1e400}'
                )
            ),
        ]
    )
    record = json.loads(capfd.readouterr().out, parse_constant=pytest.fail)
    assert (record["input_t"], record["input_score"], record["n"], record["t"]["name"]) == (
        7,
        None,
        None,
        "b",
    )


def test_entity_over_token_limit_error_names_its_line(write_file, tiny_encoder, tasks):
    file = write_file(
        "\n" + json.dumps({"text": "z." * 200 + " b", "h": [0, 400], "t": "b", "relation": "r"})
    )
    model = Extractor(encoder=tiny_encoder).learn(tasks[0])
    for method in (model.predict, model.learn, model.evaluate):
        with pytest.raises(InputError, match="data, line 2: the entity"):
            method(file)
    assert (
        len(
            model.predict(
                [{"text": "z," * 200 + " b", "entities": [[0, 400], "b"]}], all_pairs=True
            )
        )
        == 2
    )


def test_duplicate_row_does_not_leak_from_train_to_test(write_file):
    rows = "".join(f"{name} runs Acme.,Acme,{name},boss\n" * 2 for name in "xyz")
    [task] = SampledSplitSource(
        file=str(write_file("text,head,tail,relation\n" + rows)), ways=1, shots=2
    ).load([1])[1]
    assert len({*task.train["text"], *task.test["text"]}) == len(task.train) + len(task.test) == 3


def test_tagged_tsv_is_unquoted_and_headerless_csv_is_rejected(tmp_path):
    (tmp_path / "a.tsv").write_text('wrote\t"<e1>Ann</e1>, ""we"" hear, wrote <e2>it</e2>"\n')
    [record] = read_records(tmp_path / "a.tsv")
    assert (record.text, record.head, record.relation) == (
        'Ann, "we" hear, wrote it',
        (0, 3),
        "wrote",
    )
    (tmp_path / "a.csv").write_text("wrote,<e1>Ann</e1> wrote <e2>it</e2>\n")
    with pytest.raises(InputError, match="no header that names text"):
        list(read_records(tmp_path / "a.csv"))


def test_convert_format_text_prints_one_record_per_paragraph(write_file, capfd):
    path = write_file('\ufeff\r\n[1] Zoë runs\r\nAcme.\r\n \r\n{"It" grew.\r\n', "notes.txt")
    main(["convert", "--format", "text", str(path)])
    records = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert records == [{"text": "[1] Zoë runs\r\nAcme."}, {"text": '{"It" grew.'}]
    locations = [document.location for document in read_records(DataFile(path, "text"))]
    assert locations == [f"{path}, line 2", f"{path}, line 5"]


def test_format_text_removes_markdown_markup(write_file):
    path = write_file("```\nAl runs Bo.\n```\n\n**Zoë** runs Acme.\n", "notes.md")
    [document] = read_records(DataFile(path, "text"))
    assert (document.text, document.needs_ner) == ("Zoë runs Acme.", True)


def test_predict_format_text_finds_links(write_file, make_adapter_extractor, tmp_path, capfd):
    make_adapter_extractor().learn(make_annotated_texts(10)).save(tmp_path / "model")
    first, second = make_annotated_texts(2, 1)
    path = write_file(f"{first['text']}\n\n{second['text']}\n", "notes.txt")
    capfd.readouterr()
    main(["predict", "--format", "text", str(tmp_path / "model"), str(path)])
    predictions = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert get_predicted_links(predictions) == get_gold_links(first) | get_gold_links(second)

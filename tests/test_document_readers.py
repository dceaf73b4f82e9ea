"""The document readers, normalisation, and the offset map from normalised text to the source."""

import bz2
import io
import zipfile

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from relkeep.data.documents import iter_documents
from relkeep.data.read import read_records
from relkeep.text import files
from relkeep.text.parts import iter_parts
from relkeep.text.readers import plain
from relkeep.text.readers.formats import iter_string_blocks


def read_string(text, document_format="text", max_chars=100_000):
    return list(iter_parts("name", iter_string_blocks(text, document_format), max_chars))


def read_blocks(path):
    return [b for part in iter_documents([path], pytest.fail) for b in part.text.split("\n\n")]


def read_error(path):
    errors = []
    assert not list(iter_documents([path], errors.append))
    [error] = errors
    assert str(path) in str(error)
    return str(error)


def locate_text(text, origin, substring):
    start = text.index(substring)
    return origin.locate_span((start, start + len(substring)))


def write_pdf(path, pages):
    """Each page is None for an image, or lines of (x, y, text, font size), in points."""
    with rc_context({"pdf.use14corefonts": True, "font.weight": "medium"}), PdfPages(path) as pdf:
        for lines in pages:
            figure = Figure((600 / 72, 800 / 72))
            if lines is None:
                figure.figimage([[0, 1], [1, 0]])
            for x, y, text, size in lines or []:
                figure.text(x / 600, y / 800, text, size=size, family="Helvetica")
            pdf.savefig(figure)
    return path


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Ann Gar-\nfield and Gar\xad\r\nfield, Gar\xadfield, Gar\ufb01eld.", "Ann Garfield and Garfield, Garfield, Garfield."),
        ("A Hull-\nbased arm of Rolls-\nRoyce, 1990-\n95.", "A Hull-based arm of Rolls-Royce, 1990-95."),
        ("An in-\nhouse lab is in-house.", "An in-house lab is in-house."),
        ("Its short-\nand long-term debt.", "Its short- and long-term debt."),
        ("\u200b\x1b[32mAc\u200bme\u200d\x07 is\xa0 in \u202aHull\u202c.", "Acme is in Hull."),
        ("\u0645\u06cc\u200c\u0631\u0648\u0645", "\u0645\u06cc\u200c\u0631\u0648\u0645"),
        ("Zoe\u0308 left.² Acme[12] fell in Hull.3,4 Then 5 km² burnt.", "Zoë left. Acme fell in Hull. Then 5 km² burnt."),
        ("Title\r\r \rAnn ran\rAcme.\r", "Title\n\nAnn ran\nAcme."),
    ],
)  # fmt: skip
def test_plain_text_is_normalized(source, expected):
    assert [text for text, _ in read_string(source)] == [expected]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("---\rtitle: No\r---\r# One\r**Two** b\r\r```\rNo\r```\r- Three\r- [x] Four", "One|Two b|Three|Four"),
        ('+++\na = "No"\n+++\nOne\n===\nTwo', "One|Two"),
        ("---\n\nOne.\n\n---\n\nTwo.", "One.|Two."),
        ("1. One\n\n   ```\n   No\n   ```\n\nTwo\n\n    No\n\n````\n```\nNo\n````", "One|Two"),
        ('[A](http://x.org/a_(b) "c (d)"). [B][r] [[x/y|C]] ![No](i.png)\n\n[r]: /u', "A. B C"),
        ("P&amp;G, AT\\&T and A&nbsp;B.[^a]\n\n[^a]: A note.", "P&G, AT&T and A B.|A note."),
        ("Use `<!--` here.\n\nOne.\n\nUse `-->`, not `f(a, b, c, d)`.", "Use <!-- here.|One.|Use -->, not ."),
        ("If a<b and Acme>c, <em>stop</em><sup>1</sup>.<!-- No -->", "If a<b and Acme>c, stop."),
        ("<div>One<p>Two &amp; b</p></div>\n\n<script>\nNo\n\nNo\n</script>", "One|Two & b"),
        ("| A | B |\n|---|---|\n| One | ~~No~~ *Two* |", "A|B|One|Two"),
    ],
)  # fmt: skip
def test_markdown_yields_only_prose(source, expected):
    [(text, _)] = read_string(source, "markdown")
    assert text.replace("\n\n", "|") == expected


def test_code_fence_across_parts_is_not_prose():
    source = "Ann ran Acme.\n\n```\n" + "Bo ran Code.\n\n" * 20 + "```\nCy ran Dyno.\n"
    assert [text for text, _ in read_string(source, "markdown", 20)] == [
        "Ann ran Acme.",
        "Cy ran Dyno.",
    ]


def test_spans_map_to_the_text_as_written():
    source = "# T\r\n\r\n> [P&amp;G](http://a.b/ran) ran Gar\ufb01eld\r\n> *Mills*[^1]."
    [(text, origin)] = read_string(source, "markdown")
    assert locate_text(text, origin, "P&G") == ((10, 17), "P&amp;G", None)
    assert locate_text(text, origin, "ran").span == (35, 38)
    assert locate_text(text, origin, "Garfield\nMills").text == "Gar\ufb01eld\r\n> *Mills"


FRAGMENTS = ["Ann", "ran", "é", " ", "  ", ". ", "\n", "\r\n", "\r", "\n\n", "-\n", "\xad", "\u200b", "\t", "\xa0"]  # fmt: skip
MARKUP = ["*", "**", "`", "```", "[", "]", "](u)", "<b>", "<p>", "> ", "- ", "# ", "|", "\\", "|-|\n", "[[", "]]", "~~", "![", "<a@b.c>"]  # fmt: skip


@given(
    st.lists(st.sampled_from(FRAGMENTS + MARKUP), max_size=40).map("".join),
    st.sampled_from(["text", "markdown"]),
    st.sampled_from([7, 1000]),
)
def test_every_letter_maps_to_itself_in_order(source, document_format, max_chars):
    offsets = []
    parts = read_string(source, document_format, max_chars)
    for text, origin in parts:
        assert len(text) <= max_chars
        assert source.startswith(origin.text, origin.offset)
        for index, character in enumerate(text):
            if character.isalpha():
                span, written, _ = origin.locate_span((index, index + 1))
                assert written == source[slice(*span)] == character
                offsets.append(span[0])
    assert offsets == sorted(set(offsets))
    assert [origin.offset == 0 for _, origin in parts] == [i == 0 for i in range(len(parts))]
    if document_format == "text":
        assert len(offsets) == sum(map(str.isalpha, source))


def test_long_paragraph_is_cut_between_sentences(monkeypatch):
    monkeypatch.setattr(plain, "BUFFER_CHARS", 100)
    texts = [text for text, _ in read_string("Ann Lee ran Acme. " * 50, max_chars=60)]
    assert all(text.startswith("Ann") and text.endswith("Acme.") for text in texts)
    assert "".join(texts).count("Ann Lee ran Acme.") == 50


def test_html_yields_only_prose_in_its_declared_encoding(tmp_path):
    path = tmp_path / "page.html"
    path.write_bytes(
        """<meta charset="windows-1252"><title>No</title><header>No</header><nav>No</nav>
        <article><header><h1>Café</h1></header><script>No</script><pre>No</pre><p hidden>No
        <p>P&amp;G is\n in <b>H</b>ull.<sup><a>[1]</a></sup><!-- No --><ul><li>One<li>Two</ul>
        <table><tr><td>A<td>B</table></article><footer>No</footer>""".encode("cp1252")
    )
    assert read_blocks(path) == ["Café", "P&G is in Hull.", "One", "Two", "A", "B"]
    path.write_bytes(b"<p>Caf\xe9")
    assert "--encoding" in read_error(path)
    path.write_text("<div>" * 5000 + "Deep")
    assert read_blocks(path) == ["Deep"]


def test_file_without_prose_is_counted(tmp_path, caplog):
    (tmp_path / "a.html").write_text("<script>render()</script>")
    assert read_blocks(tmp_path) == []
    assert "no text was found: 1" in caplog.text


def test_oversized_markup_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_MARKUP_SIZE", 10)
    for name in ("a.md", "a.html"):
        (tmp_path / name).write_text("Ann ran Acme.")
        assert "split the document" in read_error(tmp_path / name)


def test_docx_accepts_tracked_changes_and_reads_text_boxes_once(tmp_path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "No"
    document.add_heading("Title")
    document.add_paragraph("No", document.styles.add_style("Source Code", 1))
    box = "<w:txbxContent><w:p><w:r><w:t>Box</w:t></w:r></w:p></w:txbxContent>"
    paragraph = f"""<w:p {nsdecls("w")} xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006">
        <w:r><w:t>Rolls</w:t><w:noBreakHyphen/><w:t xml:space="preserve">Royce hired </w:t></w:r>
        <w:del><w:r><w:delText>No</w:delText></w:r></w:del><w:moveFrom><w:r><w:t>No</w:t></w:r></w:moveFrom>
        <w:r><mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r>
        <w:r><w:rPr><w:vanish/></w:rPr><w:t>No</w:t></w:r><w:ins><w:r><w:t>Ann</w:t></w:r></w:ins>
        <w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>2</w:t></w:r></w:p>"""
    document.element.body.insert(1, parse_xml(paragraph))
    for cell, text in zip(document.add_table(1, 2).row_cells(0), "AB", strict=True):
        cell.text = text
    document.save(tmp_path / "a.docx")
    assert read_blocks(tmp_path / "a.docx") == ["Title", "Rolls-Royce hired Ann", "Box", "A", "B"]


def test_pdf_sentence_crosses_columns_pages_and_running_headers(tmp_path):
    def make_page(number, *lines):
        return [(50, 770, "Acme annual report", 10), *lines, (300, 30, f"Page {number}", 10)]

    first_page = make_page(
        1,
        (50, 700, "Early Years", 14),
        (50, 680, "Bo Dunn opened the first of the Gar-", 10),
        (50, 668, "field shops, and then hired Ann", 10),
        (320, 700, "Lee. After many years of slow trade,", 10),
        (320, 688, "the shops were all bought by Cy", 10),
        (320, 150, "A footnote.", 7),
    )
    second_page = make_page(
        2, (50, 700, "Marsh. He lived in Hull.", 10), (50, 600, "Acme", 10), (200, 600, "York", 10)
    )
    path = write_pdf(tmp_path / "a.pdf", [first_page, second_page])
    assert read_blocks(path) == [
        "Early Years",
        "Bo Dunn opened the first of the Garfield shops, and then hired Ann Lee. After many years "
        "of slow trade, the shops were all bought by Cy Marsh. He lived in Hull.",
        "A footnote.",
        "Acme",
        "York",
    ]
    [part] = iter_documents([path], pytest.fail)
    spans = [locate_text(part.text, part.extra["origin"], s) for s in ("Garfield", "Cy M", "Hull")]
    assert [span[1:] for span in spans] == [("Gar-\nfield", 1), ("Cy M", 1), ("Hull", 2)]
    assert [record.extra["page"] for record in read_records(path)] == [1, 1, 1, 2, 2]


def test_pdf_keeps_a_sentence_that_is_alone_on_every_page(tmp_path):
    path = write_pdf(tmp_path / "a.pdf", [[(50, 770, "Ann ran Acme.", 10)]] * 3)
    assert read_blocks(path) == ["Ann ran Acme."] * 3


def test_scanned_pdf_pages_are_reported(tmp_path, caplog):
    assert "scanned" in read_error(write_pdf(tmp_path / "a.pdf", [None, None]))
    path = write_pdf(tmp_path / "b.pdf", [[(50, 500, "Ann ran Acme.", 10)], None])
    assert read_blocks(path) == ["Ann ran Acme."]
    assert "no text: 1, the first being page 2" in caplog.text


def test_encrypted_pdf_is_reported(tmp_path):
    path = write_pdf(tmp_path / "a.pdf", [[(50, 500, "Ann ran Acme.", 10)]])
    key = b"<" + b"00" * 32 + b">"
    encryption = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O %s /U %s >> /Root" % (key, key)
    path.write_bytes(path.read_bytes().replace(b"/Root", encryption))
    assert "encrypted" in read_error(path)


def make_zip():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.txt", "a")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", b"%PDF-1.4 cut", "damaged"),
        ("a.pdf", b"", "damaged"),
        ("a.docx", b"", "not a DOCX"),
        ("a.docx", make_zip(), "not a DOCX"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "encrypted"),
        ("a.odt", make_zip(), "save it as DOCX"),
        ("a.txt.bz2", b"not bzip2", "damaged"),
        ("a.html.bz2", bz2.compress(b"<p>Ann")[:-5], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in read_error(tmp_path / name)

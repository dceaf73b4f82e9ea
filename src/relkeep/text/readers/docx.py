"""The reader of Word files, with tracked changes accepted.

The source text is the body's paragraphs, each followed by its text boxes, and then the notes.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.pkgreader import PackageReader
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from relkeep.errors import InputError
from relkeep.text.blocks import Block

MAX_UNCOMPRESSED_BYTES = 2**29
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # the container of encrypted files and of .doc files
TEXT_PARTS = (
    RELATIONSHIP_TYPE.OFFICE_DOCUMENT,
    RELATIONSHIP_TYPE.FOOTNOTES,
    RELATIONSHIP_TYPE.ENDNOTES,
)
NON_PROSE_STYLE = re.compile(r"\bcode\b|preformatted|verbatim|^(toc|contents) \d", re.I)
NOTE_LABEL = re.compile(r"[\d\s,*\u2020\u2021\u2013-]+")
PARAGRAPH, RUN, TEXT, VALUE = map(qn, ["w:p", "w:r", "w:t", "w:val"])
# A Fallback repeats the text box of its sibling Choice.
FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
EXCLUDED_ANCESTORS = (qn("w:del"), qn("w:moveFrom"), qn("w:rt"), FALLBACK)
RUN_CHARACTERS = {
    qn("w:tab"): "\t",
    qn("w:ptab"): "\t",
    qn("w:br"): "\n",
    qn("w:cr"): "\n",
    qn("w:noBreakHyphen"): "\u2011",
    qn("w:softHyphen"): "\xad",
}
STYLE_PATH = f"{qn('w:pPr')}/{qn('w:pStyle')}"
DELETED_MARK_PATH = f"{qn('w:pPr')}/{qn('w:rPr')}/{qn('w:del')}"
HIDDEN_PATH = f"{qn('w:rPr')}/{qn('w:vanish')}"
SUPERSCRIPT_PATH = f"{qn('w:rPr')}/{qn('w:vertAlign')}[@{VALUE}='superscript']"


def iter_docx_blocks(path: Path) -> Iterator[Block]:
    with path.open("rb") as file:
        roots, excluded_styles = _load_document(file)
    for root in roots:
        text = ""
        for paragraph in root.iter(PARAGRAPH):
            style = paragraph.find(STYLE_PATH)
            if style is None or style.get(VALUE) not in excluded_styles:
                text += "".join(_iter_run_texts(paragraph))
            # Deleting a paragraph mark joins the paragraph with the next one.
            if paragraph.find(DELETED_MARK_PATH) is None:
                if text.strip():
                    yield Block.from_extracted_text(text.strip())
                text = ""
        if text.strip():
            yield Block.from_extracted_text(text.strip())


def _load_document(file: IO[bytes]) -> tuple[list[Any], set[str]]:
    """Return the XML roots of the body and the notes, and the ids of the non-prose styles."""
    if file.read(len(OLE_SIGNATURE)) == OLE_SIGNATURE:
        raise InputError(
            "the Word file is encrypted or in the old .doc format; "
            "save it as .docx without a password"
        )
    try:
        with ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
                raise InputError("larger than 512 MiB when uncompressed; split the document")
        # Unlike `docx.Document`, this leaves no reference cycles that would retain the XML trees.
        parts = PackageReader.from_file(file).iter_sparts()  # type: ignore[no-untyped-call]
        roots: dict[str, Any] = {}
        for _, _, relationship_type, blob in parts:
            if relationship_type in (*TEXT_PARTS, RELATIONSHIP_TYPE.STYLES):
                roots.setdefault(relationship_type, parse_xml(blob))
    except InputError:
        raise
    except (BadZipFile, ZlibError, KeyError, ValueError, SyntaxError, RuntimeError):
        roots = {}
    if TEXT_PARTS[0] not in roots or roots[TEXT_PARTS[0]].tag != qn("w:document"):
        raise InputError("not a DOCX file, or a damaged one; save it again as a Word Document")
    excluded_styles = {
        style.get(qn("w:styleId"))
        for style in roots.get(RELATIONSHIP_TYPE.STYLES, [])
        if any(NON_PROSE_STYLE.search(name.get(VALUE, "")) for name in style.findall(qn("w:name")))
    }
    return [roots[part] for part in TEXT_PARTS if part in roots], excluded_styles


def _iter_run_texts(paragraph: Any) -> Iterator[str]:
    for run in paragraph.iter(RUN):
        # A run of a text box has a nearer paragraph, with which it is read.
        if next(run.iterancestors(PARAGRAPH)) is not paragraph or _is_hidden(run):
            continue
        text = "".join(
            child.text or "" if child.tag == TEXT else RUN_CHARACTERS.get(child.tag, "")
            for child in run
        )
        is_note_label = run.find(SUPERSCRIPT_PATH) is not None and NOTE_LABEL.fullmatch(text)
        yield re.sub(r"\S", "", text) if is_note_label else text


def _is_hidden(run: Any) -> bool:
    hidden = run.find(HIDDEN_PATH)
    if hidden is not None and hidden.get(VALUE) not in ("0", "false", "off"):
        return True
    return next(run.iterancestors(*EXCLUDED_ANCESTORS), None) is not None

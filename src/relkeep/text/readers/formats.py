"""The document formats, and dispatch to their readers, which are imported on first use."""

from collections.abc import Iterator
from io import StringIO
from pathlib import Path

from relkeep.text.blocks import Block
from relkeep.text.files import get_suffix, iter_lines, read_text
from relkeep.text.readers.plain import iter_plain_blocks

DOCUMENT_FORMATS_BY_SUFFIX = {
    ".txt": "text",
    ".text": "text",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
    ".xhtml": "html",
    ".pdf": "pdf",
    ".docx": "docx",
}
DOCUMENT_FORMATS = frozenset(DOCUMENT_FORMATS_BY_SUFFIX.values())


def resolve_format(path: Path, document_format: str) -> str:
    """For the format "text", the suffix may select a more specific one."""
    if document_format == "text":
        return DOCUMENT_FORMATS_BY_SUFFIX.get(get_suffix(path), "text")
    return document_format


def iter_file_blocks(path: Path, document_format: str, encoding: str) -> Iterator[Block]:
    document_format = resolve_format(path, document_format)
    if document_format == "pdf":
        from relkeep.text.readers.pdf import iter_pdf_blocks

        return iter_pdf_blocks(path)
    if document_format == "docx":
        from relkeep.text.readers.docx import iter_docx_blocks

        return iter_docx_blocks(path)
    if document_format == "html":
        from relkeep.text.readers.html import iter_html_file_blocks

        return iter_html_file_blocks(path, encoding)
    if document_format == "markdown":
        return iter_string_blocks(read_text(path, encoding), document_format)
    return iter_plain_blocks(iter_lines(path, encoding))


def iter_string_blocks(text: str, document_format: str) -> Iterator[Block]:
    """Read `text` as "markdown" or "html", or as plain text for any other `document_format`."""
    if document_format == "markdown":
        from relkeep.text.readers.markdown import iter_markdown_blocks

        return iter_markdown_blocks(text)
    if document_format == "html":
        from relkeep.text.readers.html import iter_html_blocks

        return iter_html_blocks(text)
    return iter_plain_blocks(StringIO(text, newline=""))

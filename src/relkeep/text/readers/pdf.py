"""The reader of PDF files, which holds a few pages at a time.

The source text is the paragraphs in the file's content order, without running headers.
"""

import logging
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from threading import Lock
from typing import IO

import pypdfium2
from pypdfium2 import raw as pdfium

from relkeep.errors import InputError
from relkeep.text.blocks import Block
from relkeep.text.readers.pdf_layout import iter_layout_blocks
from relkeep.text.readers.pdf_lines import Line, read_lines

log = logging.getLogger("relkeep")

PDFIUM_LOCK = Lock()  # PDFium is not thread-safe, even across documents
BATCH_PAGES = 32  # PDFium caches parsed objects until the document is closed
MIN_PAGE_CHARS = 80  # an image with less text, such as a stamp or a page number, counts as a scan


def iter_pdf_blocks(path: Path) -> Iterator[Block]:
    return iter_layout_blocks(_iter_pages(path))


def _iter_pages(path: Path) -> Iterator[list[Line]]:
    scanned_pages: list[int] = []
    has_text = False
    start, page_count = 0, 1
    while start < page_count:
        with path.open("rb") as file, PDFIUM_LOCK, closing(_open_document(file)) as document:
            page_count = len(document)
            indices = range(start, min(start + BATCH_PAGES, page_count))
            pages = [_read_page(document, index) for index in indices]
        for index, (lines, is_scanned) in zip(indices, pages, strict=True):
            has_text = has_text or bool(lines)
            if is_scanned:
                scanned_pages.append(index + 1)
            yield lines
        start += BATCH_PAGES
    advice = "add a text layer with an OCR program, such as OCRmyPDF"
    if not has_text:
        raise InputError(f"the PDF has no text, so it is probably scanned; {advice}")
    if scanned_pages:
        log.warning(
            "%s: pages with an image and little or no text: %d, the first being page %d; "
            "if they are scanned, %s",
            *(path, len(scanned_pages), scanned_pages[0], advice),
        )


def _open_document(file: IO[bytes]) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(file)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise InputError("the PDF is encrypted; save a copy without a password") from None
        raise InputError("not a PDF file, or a damaged one") from None


def _read_page(document: pypdfium2.PdfDocument, index: int) -> tuple[list[Line], bool]:
    """Return the page's lines, and whether it appears to be scanned."""
    try:
        with closing(document[index]) as page:
            lines = read_lines(page, index + 1)
            has_little_text = sum(len(line.text) for line in lines) < MIN_PAGE_CHARS
            return lines, has_little_text and any(page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    except pypdfium2.PdfiumError:
        raise InputError(f"page {index + 1} of the PDF is damaged") from None

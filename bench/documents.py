"""Measures the document readers' time per sentence and peak memory, on generated files.

Each case is read in a new process, so that its peak memory is its own.
"""

import ctypes
import random
import resource
import textwrap
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

from memory import get_peak_megabytes

from relkeep.data.documents import iter_documents
from relkeep.errors import InputError

PARAGRAPHS_PER_PAGE = 8
SENTENCES_PER_PARAGRAPH = 5
PEOPLE = ["Nora Whitfield", "Owen Pell", "Ida Crane", "Tom Ferris", "Ruth Dunn"]
COMPANIES = ["Alder Mills", "Crane Glass", "Brightwell Holdings", "Ferris Tools"]

Pages = list[list[str]]  # the paragraphs of each page


def generate_pages(page_count: int) -> Pages:
    rng = random.Random(0)

    def generate_paragraph() -> str:
        return " ".join(
            f"{rng.choice(COMPANIES)} was founded in {rng.randrange(1800, 2000)} by "
            f"{rng.choice(PEOPLE)}, who later sold it to {rng.choice(COMPANIES)}."
            for _ in range(SENTENCES_PER_PARAGRAPH)
        )

    return [[generate_paragraph() for _ in range(PARAGRAPHS_PER_PAGE)] for _ in range(page_count)]


def write_pdf(pages: Pages, path: Path) -> None:
    import pypdfium2
    from pypdfium2 import raw as pdfium

    document = pypdfium2.PdfDocument.new()
    for number, paragraphs in enumerate(pages, 1):
        page = document.new_page(595, 842)
        lines = [line for text in paragraphs for line in [*textwrap.wrap(text, 100), ""]]
        for index, line in enumerate([f"Annual report, page {number}", "", *lines]):
            if line:
                text_object = pdfium.FPDFPageObj_NewTextObj(document, b"Helvetica", 10)
                buffer = ctypes.create_string_buffer(f"{line}\0".encode("utf-16-le"))
                pdfium.FPDFText_SetText(text_object, ctypes.cast(buffer, pdfium.FPDF_WIDESTRING))
                pdfium.FPDFPageObj_Transform(text_object, 1, 0, 0, 1, 60, 800 - 13 * index)
                pdfium.FPDFPage_InsertObject(page, text_object)
        page.gen_content()
        page.close()
    document.save(path)


def write_docx(pages: Pages, path: Path) -> None:
    import docx

    document = docx.Document()
    for paragraphs in pages:
        for text in paragraphs:
            document.add_paragraph(text)
    document.save(str(path))


def write_markup(pages: Pages, path: Path) -> None:
    """Write plain text, or Markdown or HTML with a link in every sentence."""
    paragraph_template, link = {
        ".txt": ("{}\n\n", "founded"),
        ".md": ("{}\n\n", "[founded](https://example.org/)"),
        ".html": ("<p>{}</p>\n", '<a href="https://example.org/">founded</a>'),
    }[path.suffix]
    paragraphs = (textwrap.fill(text).replace("founded", link) for page in pages for text in page)
    path.write_text("".join(map(paragraph_template.format, paragraphs)))


WRITERS = {".pdf": write_pdf, ".docx": write_docx} | dict.fromkeys(
    [".html", ".md", ".txt"], write_markup
)


def write_corpus(directory: Path, suffix: str, file_count: int, page_count: int) -> None:
    first_path = directory / f"0{suffix}"
    WRITERS[suffix](generate_pages(page_count), first_path)
    for index in range(1, file_count):
        (directory / f"{index}{suffix}").hardlink_to(first_path)


def raise_error(error: InputError) -> NoReturn:
    raise error


def measure_reading(directory: Path, suffix: str) -> tuple[int, float, float]:
    """Return the number of sentences, the CPU seconds, and the peak megabytes."""
    next(iter_documents([directory / f"0{suffix}"], raise_error))  # imports the reader
    start_time = time.process_time()
    sentence_count = sum(part.text.count(".") for part in iter_documents([directory], raise_error))
    seconds = time.process_time() - start_time
    return sentence_count, seconds, get_peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))


def run_in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def main() -> None:
    print("format  files  pages each  sentences  ms per sentence  peak MB")
    for suffix in WRITERS:
        for file_count, page_count in [(1, 50), (1, 500), (10, 5), (100, 5)]:
            with TemporaryDirectory() as name:
                run_in_new_process(write_corpus, Path(name), suffix, file_count, page_count)
                sentence_count, seconds, peak = run_in_new_process(
                    measure_reading, Path(name), suffix
                )
            print(
                f"{suffix:<6} {file_count:>6} {page_count:>11} {sentence_count:>10} "
                f"{1000 * seconds / sentence_count:>16.3f} {peak:>8.0f}"
            )


if __name__ == "__main__":
    main()

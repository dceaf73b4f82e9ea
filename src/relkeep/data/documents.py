"""Streaming of documents from files, directories and records, for fact extraction."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from relkeep.data.directories import expand_directories
from relkeep.data.read import (
    DataFile,
    Records,
    add_source_to_errors,
    get_source_name,
    iter_located_records,
)
from relkeep.data.record import Document, Record
from relkeep.errors import InputError
from relkeep.text.blocks import Block
from relkeep.text.files import RelkeepOutputError, get_suffix
from relkeep.text.origin import Origin
from relkeep.text.parts import iter_parts
from relkeep.text.readers.formats import iter_file_blocks, iter_string_blocks
from relkeep.utils.progress import track_progress

log = logging.getLogger("relkeep")

CHUNK_CHARS = 100_000  # of prose in one part of a document

ErrorHandler = Callable[[InputError], None]


def iter_documents(sources: Iterable[Records], skip: ErrorHandler) -> Iterator[Record | Document]:
    """Yield documents with `id` and `origin` in `extra`. Read errors are passed to `skip`.

    A text without entities is normalised, and comes in consecutive parts of at most about
    CHUNK_CHARS characters, of which only the first has an `origin.offset` of 0.
    """
    files = expand_directories(sources)
    paths = [Path(file.path) for file in files if isinstance(file, DataFile)]
    total_bytes = None  # file sizes predict the amount of text only for plain text
    if len(paths) == len(files) and all(get_suffix(path) in (".txt", ".md") for path in paths):
        total_bytes = sum(path.stat().st_size for path in paths if path.exists())
    output_names: list[str] = []
    empty_names: list[str] = []
    with track_progress(
        list[bytes](), "reading", total=total_bytes, unit="B", unit_scale=True
    ) as progress_bar:
        for file in files:
            try:
                is_empty = True
                for document in _iter_source_documents(file, skip):
                    is_empty = False
                    yield document
                    progress_bar.update(len(document.extra["origin"].text.encode()))
                if is_empty and isinstance(file, DataFile):
                    empty_names.append(get_source_name(file))
            except RelkeepOutputError:
                output_names.append(get_source_name(file))
            except InputError as error:
                skip(error)
    for description, names in [
        ("earlier outputs of relkeep skipped", output_names),
        ("files in which no text was found", empty_names),
    ]:
        if names:
            log.warning("%s: %d, the first being %s", description, len(names), names[0])


def build_read_error(errors: Sequence[InputError | str]) -> InputError:
    """Summarise the errors that were passed to `skip`."""
    return InputError(
        f"files or rows that could not be read: {len(errors)}, the first being {errors[0]}"
    )


def _iter_source_documents(source: Records, skip: ErrorHandler) -> Iterator[Record | Document]:
    if isinstance(source, DataFile):
        with add_source_to_errors(source):
            if document_format := source.detect_document_format():
                name = str(source.path).encode(errors="backslashreplace").decode()
                blocks = iter_file_blocks(Path(source.path), document_format, source.encoding)
                yield from _iter_text_parts(name, blocks)
                return
    yield from _iter_record_documents(source, skip)


def _iter_record_documents(source: Records, skip: ErrorHandler) -> Iterator[Record | Document]:
    for location, record in iter_located_records(source, skip, as_corpus=True):
        record_id = record.extra.get("id")
        has_id = record_id not in (None, "")
        name = str(record_id) if has_id else f"{get_source_name(source)}, {location}"
        if isinstance(record, Document) and record.needs_ner:
            blocks = iter_string_blocks(record.text, str(record.extra.get("format")).lower())
            yield from _iter_text_parts(name, blocks, record.location)
            continue
        if isinstance(record, Document) and record.is_exported and not record.has_entity_ids:
            # Annotation tools' ids identify mentions, so they must not be used to merge entities.
            record.details = {
                span: {"type": details["type"]}
                for span, details in record.details.items()
                if "type" in details
            }
        yield replace(record, extra={"id": name, "origin": Origin(name, 0, record.text)})


def _iter_text_parts(name: str, blocks: Iterable[Block], location: str = "") -> Iterator[Document]:
    for text, origin in iter_parts(name, blocks, CHUNK_CHARS):
        yield Document(text, [], {"id": name, "origin": origin}, needs_ner=True, location=location)

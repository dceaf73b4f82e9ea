"""Partitions a corpus into content-addressed shards.

A shard is retained while all of its documents are in the corpus, so added documents create new
shards and invalidate no existing one.
"""

import json
import logging
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from relkeep.data.documents import iter_documents
from relkeep.data.read import read_records
from relkeep.data.record import Document, Record
from relkeep.experiment.corpus.config import CorpusSettings
from relkeep.text.origin import Origin
from relkeep.utils.atomic_write import write_atomically
from relkeep.utils.hashing import hash_strings

logger = logging.getLogger("relkeep")

MAX_DOCUMENT_PARTS = 100  # bounds a shard, at about ten million characters
SHARD_OUTPUT_DIRECTORIES = ["mentions", "features"]  # each has one subdirectory per shard


def get_shard_path(results_directory: Path, shard: str) -> Path:
    return results_directory / "shards" / f"{shard}.jsonl"


def read_shard(path: Path) -> Iterator[Record | Document]:
    """Each line holds the parts of one document, since names and pronouns refer across them."""
    with path.open() as file:
        for line in file:
            yield from map(_deserialize_part, json.loads(line))


def update_shards(corpus: CorpusSettings, results_directory: Path) -> dict[str, Any]:
    """Synchronise the shards with `corpus`, and return their names and the corpus statistics."""
    shard_directory = results_directory / "shards"
    shard_directory.mkdir(parents=True, exist_ok=True)
    read_errors: list[str] = []
    unassigned_hashes: set[str] = set()
    document_count = 0
    character_count = 0
    with TemporaryFile("w+", dir=results_directory) as spool_file:
        documents = iter_documents(corpus.get_files(), lambda error: read_errors.append(str(error)))
        for parts in _group_parts(documents):
            line = json.dumps(list(map(_serialize_part, parts)), default=str) + "\n"
            spool_file.write(line)
            unassigned_hashes.add(hash_strings(line))
            document_count += parts[0].extra["origin"].offset == 0
            character_count += sum(len(part.text) for part in parts)

        for path in sorted(shard_directory.glob("*.jsonl")):
            line_hashes = set(map(hash_strings, path.read_text().splitlines(keepends=True)))
            if line_hashes <= unassigned_hashes:
                unassigned_hashes -= line_hashes
            else:
                _remove_shard(results_directory, path.stem)

        spool_file.seek(0)
        for content in _pack_shards(spool_file, unassigned_hashes, corpus.shard_size):
            shard_path = get_shard_path(results_directory, hash_strings(content))
            with write_atomically(shard_path) as temporary_path:
                temporary_path.write_text(content)

    for message in read_errors:
        logger.warning("skipped %s", message)
    return {
        "shards": sorted(path.stem for path in shard_directory.glob("*.jsonl")),
        "documents": document_count,
        "characters": character_count,
        "unread": read_errors,
    }


def _group_parts(parts: Iterable[Record | Document]) -> Iterator[list[Record | Document]]:
    """Yield the parts of each document together, but at most MAX_DOCUMENT_PARTS at a time."""
    group: list[Record | Document] = []
    for part in parts:
        if group and (part.extra["origin"].offset == 0 or len(group) == MAX_DOCUMENT_PARTS):
            yield group
            group = []
        group.append(part)
    if group:
        yield group


def _serialize_part(part: Record | Document) -> dict[str, Any]:
    """The source text is stored only if it differs from `part.text`."""
    origin: Origin = part.extra["origin"]
    if origin.text == part.text:
        origin = origin._replace(text="")
    return replace(part, extra={"origin": origin}).to_json()


def _deserialize_part(item: dict[str, Any]) -> Record | Document:
    origin = Origin(*item["origin"])
    extra = {"origin": origin._replace(text=origin.text or item["text"])}
    if item.keys().isdisjoint({"entities", "h"}):
        return Document(item["text"], [], extra, needs_ner=True)
    return replace(next(read_records([item])), extra=extra)


def _pack_shards(
    lines: Iterable[str], unassigned_hashes: set[str], shard_size: int
) -> Iterator[str]:
    """Concatenate the unassigned lines, each once, into shards of about `shard_size` characters."""
    content = ""
    for line in lines:
        line_hash = hash_strings(line)
        if line_hash in unassigned_hashes:
            unassigned_hashes.remove(line_hash)
            content += line
        if len(content) >= shard_size:
            yield content
            content = ""
    if content:
        yield content


def _remove_shard(results_directory: Path, shard: str) -> None:
    for name in SHARD_OUTPUT_DIRECTORIES:
        shutil.rmtree(results_directory / name / shard, ignore_errors=True)
    get_shard_path(results_directory, shard).unlink()

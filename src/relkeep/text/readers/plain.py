"""The reader of plain text, in which blank lines separate blocks."""

from collections.abc import Iterable, Iterator

from relkeep.text.blocks import Block
from relkeep.text.mapped_text import MappedText
from relkeep.text.parts import split_long_block

BUFFER_CHARS = 100_000  # a longer paragraph is yielded in several blocks


def iter_plain_blocks(lines: Iterable[str]) -> Iterator[Block]:
    buffer = ""
    for line in lines:
        for start in range(0, len(line), BUFFER_CHARS):
            buffer += line[start : start + BUFFER_CHARS]
            if len(buffer) > BUFFER_CHARS:
                *blocks, remainder = split_long_block(_build_block(buffer), BUFFER_CHARS // 2)
                yield from blocks
                buffer = remainder.source
                if not blocks:  # mostly whitespace
                    yield remainder
                    buffer = ""
        if line.isspace():
            yield _build_block(buffer)
            buffer = ""
    yield _build_block(buffer)


def _build_block(source: str) -> Block:
    return Block(source, MappedText.from_source(source).strip_whitespace())

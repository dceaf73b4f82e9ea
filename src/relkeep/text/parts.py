"""Assembly of a document's blocks into normalised parts of bounded size."""

from collections.abc import Iterable, Iterator

from relkeep.text.blocks import BLOCK_SEPARATOR, Block
from relkeep.text.mapped_text import MappedText
from relkeep.text.normalization import normalize_text
from relkeep.text.origin import Origin
from relkeep.text.sentences import split_sentences


def iter_parts(name: str, blocks: Iterable[Block], max_chars: int) -> Iterator[tuple[str, Origin]]:
    """Yield the normalised text and the origin of each part that has any prose.

    The origins' texts are consecutive slices of the source text, the first at offset 0.
    """
    offset = 0
    unused_source = ""  # of groups without prose
    for group in _group_blocks(blocks, max_chars):
        merged = _merge_blocks([Block(unused_source, MappedText.from_source("")), *group])
        prose = normalize_text(merged.prose)
        unused_source = "" if prose.text else merged.source
        if prose.text:
            anchors = prose.encode_anchors()
            yield prose.text, Origin(name, offset, merged.source, anchors, merged.pages)
            offset += len(merged.source)


def split_long_block(block: Block, max_chars: int) -> Iterator[Block]:
    """Yield blocks with at most `max_chars` of prose, cut between sentences if possible."""
    source, prose, pages = block
    source_start = 0

    def build_block(piece: MappedText, source_end: int) -> Block:
        piece_pages = [(max(0, i - source_start), page) for i, page in pages if i < source_end]
        return Block(source[source_start:source_end], piece.shift_spans(-source_start), piece_pages)

    while len(prose.text) > max_chars:
        window = prose.text[:max_chars]
        end = split_sentences(window)[-1][0] or window.rfind(" ") + 1 or max_chars
        source_end = int(prose.spans[end, 0])
        yield build_block(prose[:end], source_end)
        prose, source_start = prose[end:], source_end
    yield build_block(prose, len(source)) if source_start else block


def _group_blocks(blocks: Iterable[Block], max_chars: int) -> Iterator[list[Block]]:
    group: list[Block] = []
    char_count = 0
    for block in blocks:
        for piece in split_long_block(block, max_chars):
            if group and char_count + len(piece.prose.text) > max_chars:
                yield group
                group, char_count = [], 0
            group.append(piece)
            char_count += len(piece.prose.text) + len(BLOCK_SEPARATOR)
    yield group


def _merge_blocks(blocks: list[Block]) -> Block:
    pieces = []
    pages: list[tuple[int, int]] = []
    offset = 0
    for block in blocks:
        if block.prose.text:
            prose = block.prose.shift_spans(offset)
            end = prose.spans[-1, 1]
            pieces += [prose, MappedText.from_span(BLOCK_SEPARATOR, (end, end))]
        for index, page in block.pages:
            if not pages or pages[-1][1] != page:
                pages.append((offset + index, page))
        offset += len(block.source)
    return Block("".join(block.source for block in blocks), MappedText.concatenate(pieces), pages)

"""Block, the structure that every document reader produces."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from relkeep.text.mapped_text import MappedText

BLOCK_SEPARATOR = "\n\n"


class Block(NamedTuple):
    """A paragraph, heading, list item or table cell. No sentence continues beyond it."""

    source: str  # the blocks' sources concatenate to the document's source text
    prose: MappedText  # without markup, and mapped to `source`; may be empty
    pages: Sequence[tuple[int, int]] = ()  # (index in `source`, page number), for a PDF

    @classmethod
    def from_extracted_text(cls, text: str, pages: Sequence[tuple[int, int]] = ()) -> Self:
        """Build a block of a format whose source text is its extracted text."""
        return cls(text + BLOCK_SEPARATOR, MappedText.from_source(text), pages)

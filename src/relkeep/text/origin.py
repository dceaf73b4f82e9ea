"""Origin, which maps spans of normalised text back to the source document."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from relkeep.text.spans import Span


class SourceSpan(NamedTuple):
    span: Span  # in characters from the start of the source text
    text: str  # as written, before normalisation
    page: int | None  # the PDF page, from 1, on which the span starts


class Origin(NamedTuple):
    """The source of one part of a document. It is JSON-serialisable as a list.

    The source text is the decoded file for plain text and Markdown, the `text` field for a record,
    and the extracted text for PDF, DOCX and HTML.
    """

    document: str
    offset: int  # of `text` in the source text
    text: str  # the slice of the source text that this part covers
    # Run-length encoded offset map of (index, start, end): the normalised character at `index`
    # comes from text[start:end], and the following ones advance by one until the next anchor.
    anchors: Sequence[Sequence[int]] = ((0, 0, 1),)
    pages: Sequence[Sequence[int]] = ()  # (index in `text`, page number) where each page starts

    def locate_span(self, span: Span) -> SourceSpan:
        """Map a non-empty span of the normalised text to the source."""
        start, end = self._locate_character(span[0])[0], self._locate_character(span[1] - 1)[1]
        page_index = bisect_right(self.pages, start, key=itemgetter(0)) - 1
        page = self.pages[page_index][1] if self.pages else None
        return SourceSpan((self.offset + start, self.offset + end), self.text[start:end], page)

    def _locate_character(self, index: int) -> Span:
        anchor = self.anchors[bisect_right(self.anchors, index, key=itemgetter(0)) - 1]
        anchor_index, start, end = anchor
        return start + index - anchor_index, end + index - anchor_index

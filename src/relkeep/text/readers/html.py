"""The reader of HTML. The source text is the page's prose, without markup."""

import re
from collections.abc import Iterator
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser, LexborNode

from relkeep.text.blocks import BLOCK_SEPARATOR, Block
from relkeep.text.files import RelkeepOutputError, read_bytes, read_text
from relkeep.text.readers.html_elements import BLOCK_TAGS, NON_PROSE_TAGS, is_inline_name

NON_PROSE_ROLES = frozenset(
    {"banner", "contentinfo", "doc-noteref", "menu", "navigation", "search"}
)
HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
FOOTNOTE_LABEL = re.compile(r"\[.{1,30}\]|[\d\s,*\u2020\u2021\u2013-]+")
HTML_WHITESPACE = re.compile(r"[ \t\r\n\f]+")
SECTION_TAGS = frozenset({"article", "aside", "blockquote", "main", "section"})


def iter_html_file_blocks(path: Path, encoding: str) -> Iterator[Block]:
    """A byte-order mark or a <meta> charset takes precedence over `encoding`."""
    content = LexborHTMLParser(read_bytes(path), encoding=True).raw_html
    markup = content.decode(errors="ignore")
    if "\0" in markup or len(markup.encode()) < len(content):
        markup = read_text(path, encoding)
    return iter_html_blocks(markup)


def iter_html_blocks(markup: str) -> Iterator[Block]:
    tree = LexborHTMLParser(markup)
    if tree.css_first('meta[name="generator"][content="relkeep"]'):
        raise RelkeepOutputError
    text = "".join(_iter_text(tree.body)) if tree.body else ""
    text = re.sub(r" ?\n ?", "\n", re.sub(" {2,}", " ", text))
    for paragraph in text.split(BLOCK_SEPARATOR):
        if paragraph.strip():
            yield Block.from_extracted_text(paragraph.strip())


def _iter_text(root: LexborNode) -> Iterator[str]:
    """Traverse with an explicit stack, since nesting may exceed the recursion limit."""
    stack: list[tuple[LexborNode | None, bool]] = [(root, False)]  # None closes a block element
    while stack:
        node, is_in_section = stack.pop()
        if node is None:
            yield BLOCK_SEPARATOR
        elif node.is_text_node:
            yield HTML_WHITESPACE.sub(" ", node.text_content or "")
        elif node.tag == "br":
            yield "\n"
        elif node.is_element_node:
            if node.tag in BLOCK_TAGS:
                yield BLOCK_SEPARATOR
                stack.append((None, False))
            if node is root or _is_prose(node, is_in_section):
                is_in_section = is_in_section or node.tag in SECTION_TAGS
                children = list(node.iter(include_text=True))
                stack += [(child, is_in_section) for child in reversed(children)]


def _is_prose(element: LexborNode, is_in_section: bool) -> bool:
    attributes = element.attributes
    if (
        element.tag in NON_PROSE_TAGS
        or attributes.get("role") in NON_PROSE_ROLES
        or attributes.get("hidden", "until-found") != "until-found"
        or HIDDEN_STYLE.search(attributes.get("style") or "")
    ):
        return False
    if element.tag in ("header", "footer"):  # the site's, unless it has the page's title
        return is_in_section or element.css_first("h1") is not None
    if element.tag == "sup":
        return not FOOTNOTE_LABEL.fullmatch(element.text().strip())
    return element.tag != "code" or is_inline_name(element.text())

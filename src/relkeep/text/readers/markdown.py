"""The reader of CommonMark with tables, front matter, footnotes and wiki links.

The source text is the file itself. markdown-it reports only the lines of each block, so inline
tokens are aligned with the source by searching for their text in order.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from relkeep.text.blocks import BLOCK_SEPARATOR, Block
from relkeep.text.mapped_text import MappedText
from relkeep.text.readers.html_elements import BLOCK_TAGS, NON_PROSE_TAGS, is_inline_name

# YAML's first line must be a key or a comment, since "---" is also a thematic break.
FRONT_MATTER = re.compile(
    r"---[ \t]*[\r\n]+(?=[\w\"' -]+:|#[^\r\n]*(?:\r\n?|\n)[\w#])"
    r".*?[\r\n](?:---|\.\.\.)[ \t]*(?![^\r\n])"
    r"|\+\+\+[ \t]*[\r\n].*?(?<=[\r\n])\+\+\+",
    re.S,
)
# A footnote label, a task checkbox, a callout type, an embed, or a wiki link with its label.
EXTENSION = re.compile(
    r"\[\^[^\s\]]{1,100}\](?:: )?|\A\[[ xX]\] |\A\[!\w+\]|!\[\[[^\]\n]{1,500}\]\]"
    r"|\[\[(?:[^\]|\n]{1,500}\|)?(?P<label>[^\]|\n]{1,500})\]\](?![(\[])"
)
LINE_PIECE = re.compile(r"[^\s|](?:[^\n|]*[^\s|])?|\|")  # a table cell unescapes its bars
HTML_TAG = re.compile(r"<(?P<slash>/?)(?P<name>[\w-]+)")
COMPARISON = re.compile(r"<\w+(?:\s+\w+){2,}>")  # valid as a tag, but prose in "a<b and c>d"
InlineRule = Callable[[StateInline, bool], bool]


def iter_markdown_blocks(source: str) -> Iterator[Block]:
    parser = _build_parser()
    front_matter = FRONT_MATTER.match(source)
    body_start = front_matter.end() if front_matter else 0
    newlines = re.compile(r"\r\n?|\n").finditer(source, body_start)
    line_starts = [body_start, *(match.end() for match in newlines), len(source)]
    environment: dict[str, object] = {}  # receives the link reference definitions
    block_start = 0
    for token in parser.parse(source[body_start:], environment):
        if token.type not in ("inline", "html_block") or not token.map:
            continue
        first_line, end_line = token.map
        start = max(block_start, line_starts[first_line])
        content = _align_content(token.content, source, start, line_starts[end_line])
        if content.text:
            children = parser.inline.parse(content.text, parser, environment, [])
            prose = MappedText.concatenate(list(_iter_prose(children, content)))
            block_end = int(content.spans[-1, 1])
            yield Block(source[block_start:block_end], prose.shift_spans(-block_start))
            block_start = block_end
    yield Block(source[block_start:], MappedText.from_source(""))


@cache
def _build_parser() -> MarkdownIt:
    """Inline content is parsed one block at a time, which bounds the number of live tokens."""
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    parser.core.ruler.disable(["inline", "text_join"])
    parser.inline.ruler.before("link", "extension", _record_end(_parse_extension))
    for name in ("link", "image", "autolink"):
        parser.inline.ruler.at(name, _record_end(getattr(rules_inline, name)))
    parser.inline.ruler.at("backticks", _record_end(rules_inline.backtick))
    return parser


def _record_end(rule: InlineRule) -> InlineRule:
    """Wrap `rule` so that its last token stores the offset at which its syntax ends."""

    def apply_rule(state: StateInline, silent: bool) -> bool:
        token_count = len(state.tokens)
        is_match = rule(state, silent)
        if is_match and len(state.tokens) > token_count:
            state.tokens[-1].meta["end"] = state.pos
        return is_match

    return apply_rule


def _parse_extension(state: StateInline, silent: bool) -> bool:
    """Not applied while `silent`, when a link would take it for a nested link and be rejected."""
    match = EXTENSION.match(state.src, state.pos, state.posMax)
    if silent or not match:
        return False
    state.push("extension", "", 0).meta["label"] = match.span("label")
    state.pos = match.end()
    return True


def _align_content(content: str, source: str, start: int, end: int) -> MappedText:
    """Map a block's `content`, which lacks indentation and container markers, to `source`."""
    pieces: list[MappedText] = []
    content_position = 0
    for match in LINE_PIECE.finditer(content):
        piece_start = source.find(match[0], start, end)
        if piece_start < 0:  # the parser replaced a NUL character
            continue
        if pieces:
            whitespace = content[content_position : match.start()]
            pieces.append(MappedText.from_span(whitespace, (start, piece_start)))
        pieces.append(MappedText.from_source(match[0], piece_start))
        content_position, start = match.end(), piece_start + len(match[0])
    return MappedText.concatenate(pieces)


def _iter_prose(tokens: list[Token], content: MappedText) -> Iterator[MappedText]:
    position = 0
    hidden_until = ""  # the closing tag of the element that is being skipped
    for token in tokens:
        written, replacement = _get_token_text(token)
        start = max(position, content.text.find(written, position))
        end = start + len(written)
        position = token.meta.get("end", end)
        tag = HTML_TAG.match(token.content) if token.type == "html_inline" else None
        if hidden_until:
            if tag and tag[0].lower() == hidden_until:
                hidden_until = ""
        elif token.type == "s_open":
            hidden_until = "~~"
        elif tag and not tag["slash"] and not token.content.endswith("/>") and _is_hidden(tag):
            hidden_until = f"</{tag['name'].lower()}"
        elif token.type == "extension":
            yield content[slice(*token.meta["label"])]
        elif replacement == written:
            yield content[start:end]
        elif replacement and start < end <= len(content.text):
            yield content[start:end].replace_spans([((0, end - start), replacement)])
        if token.type == "s_close" and hidden_until == "~~":
            hidden_until = ""


def _is_hidden(tag: re.Match[str]) -> bool:
    return tag["name"].lower() in NON_PROSE_TAGS | {"sup"}


def _get_token_text(token: Token) -> tuple[str, str]:
    """Return the token as written, or "" if that is unknown, and the prose that it stands for."""
    match token.type:
        case "text":
            return token.content, token.content
        case "text_special":  # an escape or a character reference
            return token.markup, token.content
        case "softbreak" | "hardbreak":
            return "\n", "\n"
        case "code_inline" if is_inline_name(token.content):
            return token.content, token.content
        case "html_inline":
            return token.content, _get_tag_text(token.content)
        case "link_open":
            return "<" if token.markup == "autolink" else "[", ""
        case "code_inline" | "link_close" | "image" | "extension":
            return "", ""
    return token.markup, ""


def _get_tag_text(markup: str) -> str:
    if COMPARISON.fullmatch(markup):
        return markup
    tag = HTML_TAG.match(markup)
    name = tag["name"].lower() if tag else ""
    if name in BLOCK_TAGS:
        return BLOCK_SEPARATOR
    return "\n" if name == "br" else ""

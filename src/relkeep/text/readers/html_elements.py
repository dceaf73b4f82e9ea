"""The roles of HTML elements, which Markdown may contain too."""

BLOCK_TAGS = frozenset(
    """address article aside blockquote body caption center dd details dialog div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p
    pre section summary table td th tr ul""".split()  # noqa: SIM905
)
NON_PROSE_TAGS = frozenset(
    """audio button canvas datalist del iframe math nav noscript object pre rp rt script select
    style svg template textarea title video""".split()  # noqa: SIM905
)
MAX_CODE_WORDS = 3  # shorter inline code is usually a name, and part of its sentence


def is_inline_name(code: str) -> bool:
    return len(code.split()) <= MAX_CODE_WORDS

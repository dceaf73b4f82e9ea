"""Entity markers: a pair's features are the hidden states at its two start markers."""

from collections.abc import Sequence
from copy import deepcopy

from torch import Tensor

from relkeep.encoders.backbone import Backbone
from relkeep.encoders.tokens import TokenizedPair

MARKER_COUNT = 4  # head start, head end, tail start, tail end


def add_marker_embeddings(pretrained: Backbone) -> Backbone:
    """Return a copy with MARKER_COUNT new token ids, which the tokenizer never produces."""
    backbone = deepcopy(pretrained)
    vocab_size = backbone.transformer.config.vocab_size
    backbone.transformer.resize_token_embeddings(vocab_size + MARKER_COUNT, mean_resizing=False)
    return backbone


def insert_entity_markers(row: TokenizedPair, first_marker: int) -> tuple[list[int], list[int]]:
    """Return the tokens with markers, and the positions of the head's and tail's start markers."""
    # At equal positions, end markers precede start markers, and the longer entity is outermost.
    insertions = []
    for role, (start, end) in enumerate((row.head, row.tail)):
        start_marker = first_marker + 2 * role
        insertions.append((start, 1, -end, role, start_marker))
        insertions.append((end, 0, -start, -role, start_marker + 1))
    tokens = list(row.tokens)
    for position, *_, marker in sorted(insertions, reverse=True):
        tokens.insert(position, marker)
    return tokens, [tokens.index(first_marker), tokens.index(first_marker + 2)]


def get_marked_tokens(backbone: Backbone, row: TokenizedPair) -> tuple[list[int], list[int]]:
    """Insert `backbone`'s markers, unless the row has no entities, as for a relation name."""
    if row.head == row.tail == (0, 0):
        return row.tokens, [0, 0]
    return insert_entity_markers(row, backbone.transformer.config.vocab_size - MARKER_COUNT)


def compute_marker_features(backbone: Backbone, rows: Sequence[TokenizedPair]) -> Tensor:
    """Concatenate the hidden states at the two start markers: [batch, 2 * hidden]."""
    sequences, positions = zip(*(get_marked_tokens(backbone, row) for row in rows), strict=True)
    return backbone.forward(sequences, positions)[0].flatten(1)

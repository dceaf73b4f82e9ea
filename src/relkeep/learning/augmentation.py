"""SCKD's bidirectional data augmentation (section 3.5): swap entities with similar states."""

import numpy as np

from relkeep.encoders.tokens import TokenizedPair, to_row_table, to_tokenized_pairs
from relkeep.stage import stage
from relkeep.tables import Table, to_matrix
from relkeep.utils.neighbors import find_nearest_neighbors

ROLES = ("head", "tail")
NEIGHBOR_COUNT = 64  # per entity; well above `max_swaps`, since identical mentions are skipped


def swap_entity(row: TokenizedPair, role: str, mention: list[int]) -> TokenizedPair | None:
    """Replace the `role` entity's tokens by `mention`. Return None if head and tail overlap."""
    start, end = getattr(row, role)
    other_start, other_end = row.tail if role == "head" else row.head
    if other_start < end and start < other_end:
        return None
    shift = len(mention) - (end - start) if other_start >= end else 0
    new_span = (start, start + len(mention))
    other_span = (other_start + shift, other_end + shift)
    head, tail = (new_span, other_span) if role == "head" else (other_span, new_span)
    return TokenizedPair(row.tokens[:start] + mention + row.tokens[end:], head, tail)


def find_similar_swaps(
    features: Table, threshold: float, max_swaps: int
) -> list[list[TokenizedPair]]:
    """Return up to `max_swaps` variants of each row, by descending cosine similarity.

    A variant has one entity replaced by another whose similarity to it exceeds `threshold`.
    """
    rows = to_tokenized_pairs(features)
    entities = [(row_index, role) for role in ROLES for row_index in range(len(rows))]
    states = np.concatenate([to_matrix(features, f"{role}_state") for role in ROLES])
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    similarities, neighbor_indices = find_nearest_neighbors(
        states, states, NEIGHBOR_COUNT, by_product=True
    )
    is_similar = similarities > threshold
    order = np.argsort(-similarities[is_similar], kind="stable")

    variants: list[list[TokenizedPair]] = [[] for _ in rows]
    for entity_index, rank in np.argwhere(is_similar)[order]:
        row_index, role = entities[entity_index]
        source_index, source_role = entities[neighbor_indices[entity_index, rank]]
        row = rows[row_index]
        mention = rows[source_index].get_mention(source_role)
        if len(variants[row_index]) < max_swaps and mention not in map(row.get_mention, ROLES):
            variant = swap_entity(row, role, mention)
            if variant and variant not in variants[row_index]:
                variants[row_index].append(variant)
    return variants


@stage("augment", writes="added_rows, added_memory")
def augment(
    features: Table, memory: Table, threshold: float, max_swaps: int
) -> tuple[Table, Table]:
    """Return the rows that extend the task's data D to D*, and the memory M to M*."""
    row_keys = map(str, to_tokenized_pairs(features))
    variants_by_row = dict(
        zip(row_keys, find_similar_swaps(features, threshold, max_swaps), strict=True)
    )

    def collect_variants(table: Table) -> Table:
        groups = [variants_by_row[str(row)] for row in to_tokenized_pairs(table)]
        original_indices = np.repeat(range(len(table)), [len(group) for group in groups])
        variants = to_row_table([variant for group in groups for variant in group])
        return variants.with_columns(table["relation"].gather(original_indices))

    return collect_variants(features.filter("new")), collect_variants(memory)

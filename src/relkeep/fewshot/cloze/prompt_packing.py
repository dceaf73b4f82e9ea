"""Packs the prompts of all pairs of a sentence into one sequence, with a block attention mask.

The sentence is followed by `<head> is` once per head, `<tail>.` once per tail, and two masks per
pair. A token attends to the sentence and to the tokens of its own entities, and has the position
id that it would have in a prompt of its own. A pair's features therefore do not depend on the
other pairs, and each further pair costs little more than two tokens.
"""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relkeep.encoders.network import to_device
from relkeep.encoders.tokens import TokenizedPair
from relkeep.text.spans import Span

MASK_COUNT = 2
BIAS_MASK_COUNT = 8
MAX_PAIRS = 132  # per prompt: all pairs of 12 entities. Attention is quadratic in it
MAX_MENTION_TOKENS = 16  # of a longer mention, only the last tokens are repeated
MASK_POSITION_OFFSET = 6  # from the end of the sentence to the first mask
LENGTH_MULTIPLE = 8
SENTENCE, HEAD, TAIL, MASK, PADDING = range(5)  # token roles
NO_SPAN = (-1, -1)


class PackedPrompt(NamedTuple):
    tokens: list[int]  # the sentence
    pairs: list[tuple[Span, Span]]

    @property
    def length(self) -> int:
        """The approximate token count, for batching."""
        heads = {head for head, _ in self.pairs}
        tails = {tail for _, tail in self.pairs}
        mention_lengths = [min(end - start, MAX_MENTION_TOKENS) for start, end in [*heads, *tails]]
        mention_token_count = sum(length + 1 for length in mention_lengths)
        return len(self.tokens) + mention_token_count + MASK_COUNT * len(self.pairs)


class PromptTemplate(NamedTuple):
    """The token ids of `<before> <text> <after> <head> <verb> <mask> <mask> <tail> <period>`."""

    before: list[int]
    after: list[int]
    verb: list[int]
    mask: int
    period: list[int]


def pack_prompts(rows: Sequence[TokenizedPair]) -> tuple[list[PackedPrompt], list[list[int]]]:
    """Group unique `rows` by sentence. Return the prompts, and each one's row indices."""
    indices_by_sentence: dict[tuple[int, ...], list[int]] = {}
    for index, row in enumerate(rows):
        indices_by_sentence.setdefault(tuple(row.tokens), []).append(index)
    groups = [
        chunk.tolist()
        for indices in indices_by_sentence.values()
        for chunk in np.array_split(indices, ceil(len(indices) / MAX_PAIRS))
    ]
    prompts = [
        PackedPrompt(rows[group[0]].tokens, [(rows[i].head, rows[i].tail) for i in group])
        for group in groups
    ]
    return prompts, groups


def collate_prompts(prompts: Sequence[PackedPrompt], template: PromptTemplate) -> dict[str, Tensor]:
    """Return the inputs of `compute_packed_states`, and each token's role: [batch, token]."""
    layouts = [_build_token_layout(prompt, template) for prompt in prompts]
    length = ceil(max(map(len, layouts)) / LENGTH_MULTIPLE) * LENGTH_MULTIPLE
    padded = np.tile(np.array([0, 0, PADDING, *NO_SPAN, *NO_SPAN]), (len(layouts), length, 1))
    for row, layout in zip(padded, layouts, strict=True):
        row[: len(layout)] = layout
    input_ids, positions, roles, *span_bounds = to_device(padded).unbind(2)
    sentence_positions = positions - len(template.before)
    return {
        "input_ids": input_ids,
        "position_ids": positions,
        "attention_mask": roles != PADDING,
        "roles": roles,
        "query_key_mask": _build_query_key_mask(roles, span_bounds)[:, None],
        "bias_masks": _build_bias_masks(sentence_positions, roles, span_bounds),
    }


def _build_token_layout(prompt: PackedPrompt, template: PromptTemplate) -> list[tuple[int, ...]]:
    """Return each token's (id, position, role, head start, head end, tail start, tail end)."""
    layout: list[tuple[int, ...]] = []

    def append_tokens(ids: list[int], start: int, role: int, head: Span, tail: Span) -> None:
        for position, token_id in enumerate(ids, start):
            layout.append((token_id, position, role, *head, *tail))

    def get_mention(span: Span) -> list[int]:
        return prompt.tokens[span[0] : span[1]][-MAX_MENTION_TOKENS:]

    append_tokens(template.before + prompt.tokens + template.after, 0, SENTENCE, NO_SPAN, NO_SPAN)
    mask_position = len(layout) + MASK_POSITION_OFFSET
    for head in dict.fromkeys(head for head, _ in prompt.pairs):
        prefix = get_mention(head) + template.verb
        append_tokens(prefix, mask_position - len(prefix), HEAD, head, NO_SPAN)
    for tail in dict.fromkeys(tail for _, tail in prompt.pairs):
        suffix = get_mention(tail) + template.period
        append_tokens(suffix, mask_position + MASK_COUNT, TAIL, NO_SPAN, tail)
    for head, tail in prompt.pairs:
        append_tokens([template.mask] * MASK_COUNT, mask_position, MASK, head, tail)
    return layout


def _build_query_key_mask(roles: Tensor, span_bounds: list[Tensor]) -> Tensor:
    """Return [batch, query, key]: true if every span that the key has is also the query's."""
    mask = roles[:, None] != PADDING
    for bound in span_bounds:
        mask = mask & ((bound[:, None] < 0) | (bound[:, None] == bound[:, :, None]))
    return mask


def _build_bias_masks(positions: Tensor, roles: Tensor, span_bounds: list[Tensor]) -> Tensor:
    """Return [batch, BIAS_MASK_COUNT, query, key]: the query-key types with a learned bias."""
    query_roles = roles[:, :, None]
    key_roles = roles[:, None]
    key_positions = positions[:, None]
    head_start, head_end, tail_start, tail_end = (bound[:, :, None] for bound in span_bounds)

    def is_key_in_span(start: Tensor, end: Tensor) -> Tensor:
        return (key_roles == SENTENCE) & (start <= key_positions) & (key_positions < end)

    is_in_head = is_key_in_span(head_start, head_end)
    is_in_tail = is_key_in_span(tail_start, tail_end)
    is_between = is_key_in_span(head_end.minimum(tail_end), head_start.maximum(tail_start))
    is_mask_query = query_roles == MASK
    is_mention_query = (query_roles == HEAD) | (query_roles == TAIL)
    masks = [
        is_mask_query & is_in_head,
        is_mask_query & is_in_tail,
        is_mask_query & is_between,
        is_mask_query & (key_roles == HEAD),
        is_mask_query & (key_roles == TAIL),
        is_mask_query & (key_roles == MASK),
        is_mention_query & (is_in_head | is_in_tail),
        is_mention_query & (key_roles == query_roles),
    ]
    return torch.stack(masks, 1)

"""Entity spans stay exact through tokenization, truncation, markers and entity swaps."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relkeep.data.record import Record, from_tokens, to_table
from relkeep.encoders.marker import insert_entity_markers
from relkeep.encoders.tokens import TokenizedPair, encode, to_tokenized_pairs
from relkeep.errors import InputError
from relkeep.learning.augmentation import swap_entity

WORDS = st.sampled_from(["the", "river", "Zürich", "東京", "[MASK]", "[SEP]", "x1", "😀", ","])


def generate_spans(length, max_length=6):
    starts = st.integers(0, length - 1)
    return starts.flatmap(
        lambda i: st.tuples(st.just(i), st.integers(i + 1, min(length, i + max_length)))
    )


@st.composite
def generate_records(draw):
    words = draw(st.lists(WORDS, min_size=2, max_size=12)) * draw(st.sampled_from([1, 1, 30, 400]))
    head, tail = draw(st.lists(generate_spans(len(words)), min_size=2, max_size=2, unique=True))
    return from_tokens(words, head, tail, "r")


ROWS = st.integers(1, 8).flatmap(
    lambda n: st.builds(
        TokenizedPair, st.just(list(range(n))), generate_spans(n), generate_spans(n)
    )
)


@given(generate_records())
def test_token_spans_match_mentions_for_any_text(tokenizer, backbone_and_tokenizer, record):
    [row] = to_tokenized_pairs(encode(to_table([record]), tokenizer))
    mentions = tokenizer([record.text[slice(*span)] for span in (record.head, record.tail)])
    assert [row.get_mention("head"), row.get_mention("tail")] == mentions
    assert len(row.tokens) <= tokenizer.max_length
    assert backbone_and_tokenizer[0].special_tokens.mask not in row.tokens


def test_entity_may_end_inside_a_word(tokenizer):
    [row] = to_tokenized_pairs(encode(to_table([Record("theriver", (0, 3), (3, 8))]), tokenizer))
    assert [row.get_mention("head"), row.get_mention("tail")] == tokenizer(["the", "river"])


def test_entity_longer_than_max_length_is_rejected(tokenizer):
    with pytest.raises(InputError, match="reads at most 128"):
        encode(to_table([Record("a " * 300, (0, 399), (400, 401))]), tokenizer)


@given(ROWS)
def test_markers_enclose_their_entities(row):
    tokens, (head, tail) = insert_entity_markers(row, 100)
    assert [token for token in tokens if token < 100] == row.tokens
    for role, start, end_marker in (("head", head, 101), ("tail", tail, 103)):
        assert [t for t in tokens[start : tokens.index(end_marker)] if t < 100] == row.get_mention(
            role
        )


@given(ROWS, st.sampled_from([("head", "tail"), ("tail", "head")]), st.integers(1, 3))
def test_swap_replaces_only_one_entity(row, roles, length):
    swapped = swap_entity(row, roles[0], [50] * length)
    if set(row.get_mention("head")) & set(row.get_mention("tail")):
        assert swapped is None
    else:
        assert swapped.get_mention(roles[0]) == [50] * length
        assert swapped.get_mention(roles[1]) == row.get_mention(roles[1])

"""Sentence boundaries at quotes, abbreviations, footnote marks, line breaks and in run-ons."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relkeep.text.sentences import MAX_SENTENCE_BYTES, count_run_ons, split_sentences

FRAGMENTS = [
    "Ann ",
    "met ",
    "Pty. ",
    "it.",
    "[1]",
    '"',
    "(",
    "\r",
    "\n",
    "é😀",
    "。",
    "x" * 700,
    " ",
]


def get_sentence_texts(text, entities=()):
    return [s for span in split_sentences(text, entities) if (s := text[slice(*span)].strip())]


@pytest.mark.parametrize(
    "sentences",
    [
        ['She cut a 7" record.', "Bo lives in Oslo.", 'He owns a 12" record.'],
        ["She said: “Al left.", "Bo stayed.”", "“Why?”", "Nobody knew."],
        ["In the '80s Al left.", "Bo stayed.", "It was his parents' house."],
        ["(Al left.", "Bo stayed.)", "Cy came -- late.", "Di came -- early."],
        ['He said , " Al left . "', "Bo stayed ( for good . )"],
        ["“Who came?” asked Bo.", "Al works at St. Anne's.", "Cy does not."],
        ["Kelp Pte. Ltd. is in Oslo.", "Voss Intl. Trading and Berg Mfg. Co. are not."],
        ["Kelp Sdn. Bhd. is in Ipoh.", "He joined Voss Mfg.", "The firm grew."],
        ["Kelp Inc. CEO Al Voss left Berg Corp. (BRG) for Dahl.", "Co-founder Bo stayed."],
        [
            "Al left.[^n]",
            "Bo came.²",
            "Cy stayed.3,4",
            "Di ran. [5] [6]",
            "Ed hid.\u200b",
            "Fay won.",
        ],
        ["He saw Oliver! (1968) in R-S.C. twice."],
        ["al left oslo.", "bo came."],
        ["AL LEFT OSLO.", "BO CAME."],
        ["2.1. Results of the survey.", "None."],
    ],
)
def test_sentence_boundaries(sentences):
    assert get_sentence_texts(" ".join(sentences)) == sentences


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "sentences",
    [
        ["Al Voss founded Kelp", "Bo Berg wrote Tides"],
        ["Al founded Kelp", "Bo wrote Tides", "Cy left Oslo", "Di left Rome."],
        ["History", "Kelpworks was founded in Oslo by Mira Voss in 1990."],
        ["Kelpworks was founded by\nMira Voss"],
        ["Kelpworks was founded in Oslo in 1990 by Mira\nVoss.", "It grew."],
    ],
)
def test_line_breaks(sentences, newline):
    expected = [sentence.replace("\n", newline) for sentence in sentences]
    assert get_sentence_texts(newline.join(expected)) == expected


@pytest.mark.parametrize("width", range(30, 90, 7))
def test_hard_wrapping_keeps_sentences(width):
    sentences = ["Mira Voss founded Kelpworks Marine Holdings in Oslo, Norway, with Al Berg."] * 5
    text = textwrap.fill(" ".join(sentences), width)
    assert [s.replace("\n", " ") for s in get_sentence_texts(text)] == sentences


def test_run_on_is_cut_between_clauses():
    text = "Mira Voss, a diver, was born in Oslo; " * 300
    segments = get_sentence_texts(text)
    assert count_run_ons(text) == 1 < len(segments)
    assert all(s.startswith("Mira Voss") and s.endswith("Oslo;") for s in segments)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join), st.integers(0, 2000))
def test_sentences_partition_the_text_and_are_bounded(text, entity_start):
    entity = (entity_start, min(entity_start + 100, len(text)))
    assert all(len(s.encode()) <= MAX_SENTENCE_BYTES for s in get_sentence_texts(text))
    spans = split_sentences(text, [entity])
    assert "".join(text[slice(*span)] for span in spans) == text
    assert all(start < end and not entity[0] < start < entity[1] for start, end in spans)

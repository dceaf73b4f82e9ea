"""Sentence splitting, cropping a pair to its sentences, and candidate pair generation."""

from hypothesis import given
from hypothesis import strategies as st

from relkeep import Extractor
from relkeep.data.candidates import crop_to_sentence, iter_candidate_pairs
from relkeep.data.record import Document, Record
from relkeep.text.sentences import split_sentences

FRAGMENTS = st.sampled_from(
    ["Ann", "met", "Dr.", "it.", "U.S.", "\n", "\n\n", "\r\n- ", "é😀", "。", '"', "?"]
)


def get_sentence_texts(text, entities=()):
    return [
        part for span in split_sentences(text, entities) if (part := text[slice(*span)].strip())
    ]


def test_sentence_boundaries():
    assert get_sentence_texts("She joined the U.S.\nArmy and\r\nleft. He stayed.") == [
        "She joined the U.S.\nArmy and\r\nleft.",
        "He stayed.",
    ]
    assert get_sentence_texts("# Title\nBody one\n\nBody two\n- item\n- other") == [
        "# Title",
        "Body one",
        "Body two",
        "- item",
        "- other",
    ]
    assert len(get_sentence_texts("They love Panic! At The Disco.")) == 2
    assert len(get_sentence_texts("They love Panic! At The Disco.", [(10, 29)])) == 1


@given(st.lists(FRAGMENTS, min_size=2, max_size=14), st.data())
def test_crop_to_sentence_preserves_both_mentions(fragments, data):
    text = "Al " + " ".join(fragments) + " Bo"
    starts = [i for i, character in enumerate(text) if not character.isspace()]
    spans = st.tuples(st.sampled_from(starts), st.integers(1, 9)).map(
        lambda start_and_length: (start_and_length[0], min(sum(start_and_length), len(text)))
    )
    head, tail = data.draw(st.lists(spans, min_size=2, max_size=2, unique=True))
    assert "".join(text[slice(*span)] for span in split_sentences(text, [head, tail])) == text
    cropped = crop_to_sentence(Record(text, head, tail, details={head: {"type": "x"}}))
    assert [cropped.text[slice(*span)] for span in cropped.entities] == [
        text[slice(*head)],
        text[slice(*tail)],
    ]
    assert cropped.details == {cropped.head: {"type": "x"}}


def test_candidate_pairs_are_intra_sentence_but_explicit_pairs_may_span_two():
    text = "Al met Bo. It rained. Cy left."
    [candidate], [] = iter_candidate_pairs(Document(text, [(0, 2), (7, 9), (22, 24)]))
    assert [(record.text, record.head) for record in candidate.cropped_records] == [
        ("Al met Bo.", (0, 2)),
        ("Al met Bo.", (7, 9)),
    ]
    assert crop_to_sentence(Record(text, (22, 24), (0, 2))) == Record(
        "Al met Bo. Cy left.", (11, 13), (0, 2)
    )


def test_crop_to_sentence_limits_context_length():
    assert len(crop_to_sentence(Record("word " * 100_000, (5, 9), (400_000, 400_004))).text) < 7000


def test_neighbouring_sentences_do_not_change_scores(saved_model_directory, unseen):
    def add_context(record, prefix="It was late. Nobody came.\n\n"):
        spans = {role: [offset + len(prefix) for offset in record[role]["pos"]] for role in "ht"}
        return {"text": f"{prefix}{record['text']}\n\nThen it rained.", **spans}

    model = Extractor.load(saved_model_directory)
    expected = [prediction["candidates"] for prediction in model.predict(unseen)]
    predictions = model.predict(map(add_context, unseen))
    assert [prediction["candidates"] for prediction in predictions] == expected

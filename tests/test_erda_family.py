"""ERDA, CECF, and their augmentation from a corpus."""

import numpy as np
import polars as pl
import pytest
import torch
from helpers import write_records

from relkeep import Extractor, InputError
from relkeep.data.record import Record, to_table
from relkeep.encoders.frozen_encoder import embed
from relkeep.encoders.marker import add_marker_embeddings, get_marked_tokens
from relkeep.encoders.tokens import TokenizedPair, to_row_table
from relkeep.encoders.word_vectors import read_word_vectors
from relkeep.methods.cecf import CollisionSettings, find_distinct_neighbors
from relkeep.methods.erda import sample_hard_negatives
from relkeep.methods.matching.corpus.batches import BatchedTable
from relkeep.methods.matching.corpus.retrieval import RetrievalSettings, retrieve
from relkeep.methods.matching.corpus.similarity import sample_training_pairs
from relkeep.methods.matching.corpus.text import add_match_keys, read_corpus
from relkeep.methods.matching.matcher import compute_features, load_matcher


@pytest.fixture
def train_and_predict(sample):
    """A function that trains on two tasks and predicts their records."""
    first, second = (
        [r for rows in list(sample.values())[i : i + 2] for r in rows[:4]] for i in (0, 2)
    )

    def run(method, encoder, **settings):
        extractor = Extractor(method, encoder, recipe={"rate": 1e-2}, **settings)
        return extractor.learn(first).learn(second).predict(first + second)

    return run


def test_cecf_without_colliding_effects_equals_erda(train_and_predict, tiny_encoder):
    erda_predictions = train_and_predict("erda", tiny_encoder)
    assert (
        train_and_predict("cecf", tiny_encoder, collision={"new_data": False, "memory": False})
        == erda_predictions
    )
    for effect in ("new_data", "memory"):
        assert (
            train_and_predict("cecf", tiny_encoder, collision={effect: False}) != erda_predictions
        )


def test_adaptive_memory_weight_grows_with_old_relation_count():
    assert CollisionSettings().compute_memory_weight(40, 10) == pytest.approx(2.4)
    assert CollisionSettings(adaptive=False).compute_memory_weight(40, 10) == 1.2


def test_neighbor_search_skips_duplicates():
    points = np.array([[0], [0], [1], [3]], dtype=np.float32)
    assert find_distinct_neighbors(points, 2)[[0, 1, 3], 0].tolist() == [2, 2, 2]
    assert find_distinct_neighbors(points[1:3], 2).tolist() == [[1, 0], [0, 1]]


def test_hard_negatives_take_entities_from_a_random_row():
    other_row = TokenizedPair([1, 0, 2], (0, 1), (2, 3))
    exemplar = TokenizedPair([3, 9, 4], (0, 1), (2, 3))
    torch.manual_seed(0)
    samples = [sample_hard_negatives([other_row, exemplar], {str(exemplar)}) for _ in range(20)]
    assert not any(other_negatives for other_negatives, _ in samples)
    tokens = {str([row.tokens for row in negatives]) for _, negatives in samples}
    assert tokens == {"[[1, 9, 4], [3, 9, 2]]", "[]"}  # none if the exemplar itself is sampled


def test_frozen_encoder_and_last_layer_equal_the_full_bert(
    tiny_encoder, backbone_and_tokenizer, monkeypatch
):
    monkeypatch.setattr("relkeep.encoders.network.has_bfloat16", lambda: False)
    frozen_encoder, model, _ = load_matcher(tiny_encoder)
    full_bert = add_marker_embeddings(backbone_and_tokenizer[0]).transformer
    full_bert.set_input_embeddings(frozen_encoder.body.transformer.get_input_embeddings())
    rows = [
        TokenizedPair([70, 71, 72, 73, 74], (0, 1), (3, 5)),
        TokenizedPair([80, 81], (1, 2), (0, 1)),
    ]
    all_features = compute_features(model.eval(), embed(frozen_encoder, to_row_table(rows)))
    for row, features in zip(rows, all_features, strict=True):
        states = full_bert(
            torch.tensor([[2, *get_marked_tokens(frozen_encoder.body, row)[0], 3]])
        ).last_hidden_state
        torch.testing.assert_close(features, states[0, 0], atol=0.01, rtol=0)


def test_bilstm_learns_from_a_file_of_word_vectors(train_and_predict, word_vectors, sample):
    predictions = train_and_predict("cecf", word_vectors, replay_epochs=8)
    expected = [name for name in list(sample)[:4] for _ in range(4)]
    predicted = [prediction["candidates"][0]["relation"] for prediction in predictions]
    assert predicted[8:] == expected[8:]  # the second task


def test_word_vector_file_is_parsed_and_validated(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("3 2\nThe 1 2\n. . 3 4\nthe 5 6\n")
    vectors, tokenizer = read_word_vectors(path)
    assert vectors[1:].tolist() == [[1, 2], [3, 4]]
    assert tokenizer(["THE unheard"]) == [[1, 0]]
    path.write_text("the 1 2\nshort 1\n")
    with pytest.raises(InputError, match="line 2: expected a word and 2 numbers"):
        read_word_vectors(path)


def make_corpus_rows(*texts, **columns):
    """Rows such as "A x B", whose first and last letters are the entities."""
    records = [Record(text, (0, 1), (len(text) - 1, len(text))) for text in texts]
    return add_match_keys(to_table(records)).with_columns(**columns)


def test_read_corpus_drops_labels_and_held_out_sentences(tmp_path):
    rows = make_corpus_rows("A likes B", "C, met D", "E is E", relation=pl.lit("secret"))
    path = write_records(
        tmp_path / "corpus.jsonl", rows["text", "head", "tail", "relation"].to_dicts()
    )
    [batch] = read_corpus(path, pl.DataFrame({"text": ["c , met d"]}))
    assert batch["text"].to_list() == ["A likes B"]
    assert "relation" not in batch.columns


def test_similarity_pairs_share_both_entities_or_exactly_one():
    pairs = sample_training_pairs(
        make_corpus_rows("A x B", "A y B", "A x B", "A z C", "D w E"), max_pairs=9
    )
    assert pairs.rows() == [(1, 0, True), (3, 1, False)]


def test_retrieval_prefers_entity_matches_to_similarity_search():
    def make_unit_vectors(*angles):
        return np.array([[np.cos(a), np.sin(a)] for a in angles], dtype=np.float32)

    queries = make_corpus_rows(
        "A q B", "C q D", vector=make_unit_vectors(0, 2), relation=pl.Series(["r", "s"])
    )
    corpus = BatchedTable.from_tables(
        [
            make_corpus_rows(
                "A near B", "A far B", "E like F", "C q D", vector=make_unit_vectors(0.5, 1.2, 0, 2)
            ),
            make_corpus_rows(
                "A nearer B", "G best H", "C far D", vector=make_unit_vectors(0.2, 2.1, 4)
            ),
        ]
    )
    retrieved = retrieve(queries, corpus, RetrievalSettings())["text", "relation"].rows()
    assert retrieved == [("A nearer B", "r"), ("A near B", "r"), ("G best H", "s")]
    strict = retrieve(queries, corpus, RetrievalSettings(max_matches=1, search_threshold=0.999))
    assert strict["text"].to_list() == ["A nearer B"]


@pytest.mark.parametrize("min_pairs", [2, 500])
def test_corpus_augmentation_changes_predictions(
    train_and_predict, tiny_encoder, sample, tmp_path, capsys, min_pairs
):
    records = [record for rows in sample.values() for record in rows[-2:]]
    records += [record | {"text": record["text"] + " Indeed."} for record in records]
    records += [
        record | {"t": {"pos": [len(record["text"]) - 1, len(record["text"])]}}
        for record in records
    ]
    settings = {
        "corpus": write_records(tmp_path / "corpus.jsonl", records),
        "similarity_encoder": tiny_encoder,
        "similarity": {"min_pairs": min_pairs},
    }
    assert train_and_predict("erda", tiny_encoder, **settings) != train_and_predict(
        "erda", tiny_encoder
    )
    assert ("no similarity model" in capsys.readouterr().err) == (min_pairs == 500)


def test_erda_warns_without_a_corpus(train_and_predict, tiny_encoder, caplog):
    train_and_predict("erda", tiny_encoder)
    assert "not augmented" in caplog.text

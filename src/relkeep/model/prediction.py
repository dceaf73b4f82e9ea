"""Streams records through a predictor in chunks, and formats the predictions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from relkeep.data.candidates import (
    CandidatePair,
    assign_pair_ids,
    iter_candidate_pairs,
    to_candidate_table,
)
from relkeep.data.record import Document, Record
from relkeep.errors import InputError
from relkeep.extraction.decoding import RelationProbabilities, resolve_directions
from relkeep.model.ner import EntityRecognizer, add_entities, load_token_classifier
from relkeep.model.predictor import EncodedPairs, Predictor
from relkeep.tables import Array, Table

# A chunk ends with the first sentence that reaches either limit.
CHUNK_PAIRS = 1024
CHUNK_CHARACTERS = 2**24
SCORE_DECIMALS = 6

Prediction = dict[str, Any]


@dataclass(frozen=True)
class PredictionOptions:
    top: int = 5
    all_pairs: bool = False
    threshold: float | None = None
    explain: bool = False
    ner_model: str | None = None  # a token classifier that replaces the model's entity recognition

    def __post_init__(self) -> None:
        if self.top < 1:
            raise InputError(f"top must be at least 1, got {self.top}")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be between 0 and 1, got {self.threshold}")


class Chunk(NamedTuple):
    records: list[Record]  # one per row of `encoded.pairs`, with the offsets of the input text
    encoded: EncodedPairs


def iter_predictions(
    inputs: Iterable[Record | Document], predictor: Predictor, options: PredictionOptions
) -> Iterator[Prediction]:
    if options.explain and predictor.method.editing is None:
        raise InputError(
            f"explain is not supported: the method {predictor.manifest.method} keeps no examples"
        )
    return (
        prediction
        for chunk in iter_chunks(inputs, predictor, options.ner_model)
        for prediction in predict_chunk(chunk, predictor, options)
    )


def iter_chunks(
    inputs: Iterable[Record | Document], predictor: Predictor, ner_model: str | None
) -> Iterator[Chunk]:
    """Find the entities of the inputs that have none, and encode all pairs."""
    yield from iter_encoded_chunks(
        add_entities(inputs, get_recognizer(predictor, ner_model)), predictor
    )


def get_recognizer(predictor: Predictor, ner_model: str | None) -> EntityRecognizer:
    return load_token_classifier(ner_model) if ner_model else predictor.find_entities


def iter_encoded_chunks(
    inputs: Iterable[Record | Document], predictor: Predictor
) -> Iterator[Chunk]:
    """Encode the inputs' pairs. A sentence is never split, since its candidates compete."""
    sentences: list[list[CandidatePair]] = []
    pair_count = character_count = 0
    for item in inputs:
        for sentence in filter(None, iter_candidate_pairs(item, predictor.manifest.by_sentence)):
            sentences.append(sentence)
            pair_count += len(sentence)
            character_count += sum(len(pair.cropped_records[0].text) for pair in sentence)
            if pair_count >= CHUNK_PAIRS or character_count > CHUNK_CHARACTERS:
                yield _encode_chunk(sentences, predictor)
                sentences = []
                pair_count = character_count = 0
    if sentences:
        yield _encode_chunk(sentences, predictor)


def predict_chunk(
    chunk: Chunk, predictor: Predictor, options: PredictionOptions
) -> list[Prediction]:
    """Return one prediction per explicit pair, and one per accepted relation of a candidate pair.

    With `all_pairs`, each candidate pair also gets exactly one.
    """
    pairs = chunk.encoded.pairs
    predictions = predictor.predict_proba(chunk.encoded, options.threshold)
    if predictor.manifest.resolves_all_pairs or not options.all_pairs:
        predictions = resolve_directions(predictions, pairs, predictor.symmetric)
    has_single_output = ~pairs["is_candidate"].to_numpy() | options.all_pairs
    indices = np.flatnonzero(has_single_output | predictions.accepted.any(1))
    labels = predictions.predicted_labels
    explanations = _explain_rows(chunk.encoded.rows[indices], predictor, options)

    outputs = []
    for row, explanation in zip(indices.tolist(), explanations, strict=True):
        ranking = np.argsort(-predictions.probabilities[row], stable=True)
        top_relations = _format_relations(predictions, row, ranking[: options.top])
        accepted = _format_relations(predictions, row, ranking[predictions.accepted[row, ranking]])
        if has_single_output[row]:
            abstention = {"relation": labels[row], "score": top_relations[0]["score"]}
            accepted = accepted[:1] or [abstention]
        outputs += [
            chunk.records[row].to_json() | relation | {"candidates": top_relations} | explanation
            for relation in accepted
        ]
    return outputs


def _encode_chunk(sentences: list[list[CandidatePair]], predictor: Predictor) -> Chunk:
    pairs = assign_pair_ids(sentences)
    return Chunk([pair.record for pair in pairs], predictor.encode(to_candidate_table(pairs)))


def _format_relations(
    predictions: RelationProbabilities, row: int, columns: Array
) -> list[Prediction]:
    return [
        {
            "relation": predictions.relations[column],
            "score": round(float(predictions.probabilities[row, column]), SCORE_DECIMALS),
        }
        for column in columns
    ]


def _explain_rows(
    rows: Table, predictor: Predictor, options: PredictionOptions
) -> list[Prediction]:
    """Return the fields that `explain` adds to each row's prediction."""
    editing = predictor.method.editing
    if not options.explain or editing is None or rows.is_empty():
        return [{}] * len(rows)
    explanations: list[Prediction] = [{"examples": []} for _ in range(len(rows))]
    for example in predictor.run_stage(editing.find_nearest_examples, rows).to_dicts():
        explanations[example.pop("row")]["examples"].append(example)
    return explanations

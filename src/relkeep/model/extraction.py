"""Extracts relation mentions from a stream of documents."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import numpy as np
import polars as pl

from relkeep.data.record import Document, Record
from relkeep.extraction.decoding import resolve_directions
from relkeep.extraction.merging import MENTION_SCHEMA, RelationMention
from relkeep.extraction.resolution import ResolutionOptions, resolve_entities
from relkeep.model.ner import add_entities
from relkeep.model.prediction import (
    SCORE_DECIMALS,
    PredictionOptions,
    get_recognizer,
    iter_encoded_chunks,
)
from relkeep.model.predictor import Predictor
from relkeep.tables import Table

TABLE_ROWS = 4096  # mentions that are converted to a table at once


def extract_mentions(
    documents: Iterable[Record | Document],
    predictor: Predictor,
    options: PredictionOptions,
    resolution: ResolutionOptions | None = None,
) -> Table:
    """Return one row of MENTION_SCHEMA per predicted link, holding one chunk of input at a time.

    The parts of a document must be consecutive in `documents`.
    """
    resolution = resolution or ResolutionOptions()
    parts = add_entities(documents, get_recognizer(predictor, options.ner_model))
    mentions = _iter_mentions(resolve_entities(parts, resolution), predictor, options.threshold)
    rows = (
        mention.to_row(resolution.merge_names)
        for _, document_mentions in groupby(mentions, lambda mention: mention.document_index)
        for mention in list(document_mentions)  # a later part may contain a fuller name
    )
    tables = [MENTION_SCHEMA.to_frame()]
    while batch := list(islice(rows, TABLE_ROWS)):
        tables.append(pl.DataFrame(batch, MENTION_SCHEMA))
    return pl.concat(tables)


def _iter_mentions(
    parts: Iterable[Record | Document], predictor: Predictor, threshold: float | None
) -> Iterator[RelationMention]:
    for chunk in iter_encoded_chunks(parts, predictor):
        predictions = predictor.predict_proba(chunk.encoded, threshold)
        predictions = resolve_directions(predictions, chunk.encoded.pairs, predictor.symmetric)
        for row, column in np.argwhere(predictions.accepted):
            score = round(float(predictions.probabilities[row, column]), SCORE_DECIMALS)
            relation = predictions.relations[column]
            yield RelationMention(chunk.records[row], relation, score, predictor.symmetric)

"""Development episodes: example stores like those of users, with annotated texts to score."""

import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from relkeep.data.dataset import LabelledDataset, ReadOptions, read_labelled_dataset
from relkeep.data.record import TYPE_COLUMNS, Document
from relkeep.data.tasks import to_description_table
from relkeep.encoders.tokens import Tokenizer
from relkeep.fewshot.example_store import ExampleStore
from relkeep.fewshot.span_pair.encoder import SpanPairEncoder
from relkeep.fewshot.span_pair.entity_examples import select_span_examples
from relkeep.fewshot.span_pair.families import SHOT_COUNT, AnnotatedDataset, draw_support
from relkeep.fewshot.span_pair.pair_features import embed, embed_task
from relkeep.fewshot.span_pair.span_features import embed_spans
from relkeep.fewshot.update import encode_dataset, encode_pairs, initialize_store
from relkeep.tables import Array, Table

MAX_ENTITIES = 16  # a sentence with more is left out, since its pairs would dominate


class SupportSet(NamedTuple):
    mode: str
    store: ExampleStore


class DevelopmentSet(NamedTuple):
    family: str
    pairs: Table  # the embedded candidate pairs
    links: Table  # `pair_id` and `relation`
    spans: Table  # the embedded candidate spans, with `is_entity` and `type`
    entity_count: int
    support_sets: list[SupportSet]
    span_examples: list[Table]

    def get_link_targets(self, relations: list[str]) -> Array:
        """Return [pair, relation]."""
        linked = (self.links.filter(relation=name)["pair_id"].drop_nulls() for name in relations)
        return np.stack([np.isin(self.pairs["pair_id"], pair_ids) for pair_ids in linked], 1)


def build_development_set(
    dataset: AnnotatedDataset,
    encoder: SpanPairEncoder,
    tokenizer: Tokenizer,
    sentence_count: int,
    draw_count: int,
) -> DevelopmentSet:
    documents = [d for d in dataset.read_split("dev") if len(d.entities) <= MAX_ENTITIES]
    documents = random.Random(0).sample(documents, min(sentence_count, len(documents)))
    candidates, links = _to_dataset(documents).get_candidate_pairs()
    entities = pl.DataFrame(
        [
            (d.text, list(span), True, d.details[span].get("type"))
            for d in documents
            for span in d.entities
        ],
        {
            "text": pl.String,
            "span": pl.Array(pl.Int64, 2),
            "is_entity": pl.Boolean,
            "type": pl.String,
        },
        orient="row",
    ).unique(["text", "span"], keep="first")
    spans = embed_spans(encoder, tokenizer, entities[["text"]].unique().sort("text"))
    spans = spans.join(entities, ["text", "span"], "left", maintain_order="left")
    pairs = embed(encoder, encode_pairs(candidates, tokenizer))

    train, descriptions = dataset.read_split("train"), dataset.read_descriptions()
    description_table = to_description_table(descriptions, list(descriptions))
    support_sets: list[SupportSet] = []
    span_examples = []
    for seed in range(draw_count):
        records, negatives = _to_dataset([train[index] for index in draw_support(train, seed)])
        rows = encode_dataset(records, negatives, tokenizer)
        rows, names = embed_task(encoder, tokenizer, rows, description_table, None)
        support_sets += _iter_support_sets(rows, names, list(descriptions), random.Random(seed))
        span_examples += [
            select_span_examples(encoder, tokenizer, records, negatives),
            select_span_examples(encoder, tokenizer, records, None),
        ]
    spans = spans.with_columns(pl.col("is_entity").fill_null(False))
    return DevelopmentSet(
        dataset.family, pairs, links, spans, len(entities), support_sets, span_examples
    )


def _to_dataset(documents: list[Document]) -> LabelledDataset:
    return read_labelled_dataset([[document.to_json() for document in documents]], ReadOptions())


def _iter_support_sets(
    rows: Table, names: Table, relations: list[str], rng: random.Random
) -> Iterator[SupportSet]:
    """Vary the number of relations and examples, and whether they have types or descriptions."""
    undescribed = names.with_columns(zero_shot=False, text=pl.lit(""))
    pairs = rows.drop_nulls("relation")

    def build(mode: str, examples: Table, described: list[str] | None = None) -> SupportSet:
        mentioned = names.filter(pl.col("relation").is_in(described)) if described else undescribed
        return SupportSet(mode, ExampleStore(*initialize_store(examples, mentioned, None)))

    def sample_pairs(chosen: list[str], shot_count: int, *, typed: bool) -> Table:
        examples = pairs.filter(pl.col("relation").is_in(chosen))
        examples = examples.filter(pl.int_range(pl.len()).over("relation") < shot_count)
        return (
            examples
            if typed
            else examples.with_columns(pl.lit(None, pl.String).alias(c) for c in TYPE_COLUMNS)
        )

    def sample_relations(count: int) -> list[str]:
        return rng.sample(relations, min(count, len(relations)))

    yield build("annotated", rows)
    yield build("pairs", pairs)
    yield build("few", sample_pairs(sample_relations(3), SHOT_COUNT, typed=False))
    chosen = sample_relations(5)
    yield build(
        "few",
        sample_pairs(chosen, rng.choice([1, 2, SHOT_COUNT]), typed=rng.random() < 0.5),
        chosen,
    )
    for index, relation in enumerate(sample_relations(6)):
        yield build("one relation", sample_pairs([relation], SHOT_COUNT, typed=index % 3 != 2))
    for chosen in (relations, sample_relations(2)):
        yield build("descriptions", pairs.clear(), chosen)

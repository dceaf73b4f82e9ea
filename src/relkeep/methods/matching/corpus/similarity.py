"""ERDA's relational similarity model: the cosine between two sentences' marker features."""

import sys
from functools import partial
from itertools import islice

import polars as pl
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from relkeep.classifier import Classifier, Optimizer, train_classifier
from relkeep.encoders.backbone import Backbone, load_encoder
from relkeep.encoders.batching import infer
from relkeep.encoders.marker import add_marker_embeddings, compute_marker_features
from relkeep.encoders.tokens import Tokenizer, encode, to_tokenized_pairs
from relkeep.learning import losses
from relkeep.learning.training import AdamSettings, build_epoch_batches, run_training_loop
from relkeep.methods.matching.corpus.batches import BatchedTable
from relkeep.methods.matching.corpus.text import add_match_keys
from relkeep.settings import Settings
from relkeep.stage import stage
from relkeep.tables import Table

SAMPLED_BATCH_COUNT = 32  # training pairs come from the first 262,144 rows of the corpus


class SimilaritySettings(Settings):
    min_pairs: PositiveInt = 500
    max_pairs: PositiveInt = 20_000
    epochs: PositiveInt = 1
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = Field(default=2e-5, alias="rate")


def sample_training_pairs(sample: Table, max_pairs: int) -> Table:
    """Sample equally many positive and negative pairs of row indices, up to `max_pairs` of each.

    The rows of a positive pair share both entities, and those of a negative pair exactly one.
    """
    rows = sample.with_row_index("first").unique(
        ["sentence", "head_key", "tail_key"], keep="first", maintain_order=True
    )

    def pair_with_previous(*keys: str) -> Table:
        """Pair each row with the previous row that has the same `keys`."""
        entities = pl.struct("head_key", "tail_key")
        return rows.select(
            "first",
            second=pl.col("first").shift().over(keys),
            is_positive=entities == entities.shift().over(keys),
        ).drop_nulls()

    positives = pair_with_previous("head_key", "tail_key")
    negatives = pl.concat([pair_with_previous("head_key"), pair_with_previous("tail_key")])
    negatives = negatives.filter(~pl.col("is_positive"))
    pair_count = min(len(positives), len(negatives), max_pairs)
    return pl.concat(pairs.sample(pair_count, seed=0) for pairs in (positives, negatives))


@stage("adapt", writes="similarity_model, similarity_tokenizer", optional=True)
def train_similarity(
    corpus_rows: BatchedTable,
    records: Table,
    similarity_encoder: str,
    similarity: SimilaritySettings,
) -> tuple[Backbone, Tokenizer]:
    """Train on pairs of corpus rows or, below `min_pairs`, as a classifier on `records`.

    The seed is fixed, so that all runs and seeds share one embedding of the corpus.
    """
    pretrained, tokenizer = load_encoder(similarity_encoder)
    torch.manual_seed(0)
    sample = pl.concat(islice(corpus_rows, SAMPLED_BATCH_COUNT))
    pairs = sample_training_pairs(sample, similarity.max_pairs)
    if len(pairs) < 2 * similarity.min_pairs:
        print(  # workflow jobs suppress the logger's warnings
            f"note: the corpus gives {len(pairs) // 2} pairs of sentences with the same entities, "
            f"fewer than similarity.min_pairs={similarity.min_pairs}, so no similarity model is "
            "trained; an encoder fine-tuned on the first task takes its place",
            file=sys.stderr,
        )
        optimizer = Optimizer(
            batch_size=similarity.batch_size, encoder_rate=similarity.learning_rate
        )
        classifier = Classifier.from_task(pretrained, None, records)
        train_classifier(classifier, encode(records, tokenizer), optimizer, similarity.epochs)
        return classifier.backbone, tokenizer

    model = add_marker_embeddings(pretrained)
    first_rows = to_tokenized_pairs(encode(sample[pairs["first"]], tokenizer))
    second_rows = to_tokenized_pairs(encode(sample[pairs["second"]], tokenizer))
    is_positive = torch.tensor(pairs["is_positive"].to_list())

    def compute_loss(indices: list[int]) -> Tensor:
        rows = [first_rows[i] for i in indices] + [second_rows[i] for i in indices]
        features = compute_marker_features(model, rows)
        return losses.compute_pair_similarity(
            features[: len(indices)], features[len(indices) :], is_positive[indices]
        )

    batches = build_epoch_batches(first_rows, similarity.epochs, similarity.batch_size)
    run_training_loop(model, batches, compute_loss, AdamSettings(similarity.learning_rate))
    return model, tokenizer


def _add_embeddings(records: Table, model: Backbone, tokenizer: Tokenizer) -> Table:
    """Add the `vector` column: L2-normalised marker features in float16."""
    rows = to_tokenized_pairs(encode(records, tokenizer))
    features = infer(partial(compute_marker_features, model), rows)
    return records.with_columns(vector=F.normalize(features).half().cpu().numpy())


@stage("embed", writes="corpus_vectors", optional=True)
def embed_corpus(
    corpus_rows: BatchedTable, similarity_model: Backbone, similarity_tokenizer: Tokenizer
) -> BatchedTable:
    return BatchedTable.from_tables(
        _add_embeddings(batch, similarity_model, similarity_tokenizer) for batch in corpus_rows
    )


@stage("embed", writes="queries", optional=True)
def embed_queries(
    records: Table, similarity_model: Backbone, similarity_tokenizer: Tokenizer
) -> Table:
    return _add_embeddings(add_match_keys(records), similarity_model, similarity_tokenizer)

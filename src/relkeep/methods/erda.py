"""ERDA: embedding space regularisation and data augmentation (Qin and Joty, 2022)."""

from functools import partial
from pathlib import Path
from typing import Annotated

import torch
from pydantic import NonNegativeFloat, PlainSerializer
from torch import Tensor

from relkeep.data.downloads import get_data_display_name
from relkeep.encoders.hub import BERT, get_display_name
from relkeep.encoders.tokens import TokenizedPair, Tokenizer, encode, to_tokenized_pairs
from relkeep.learning import losses
from relkeep.learning.augmentation import ROLES, swap_entity
from relkeep.learning.training import Batch
from relkeep.memory import select_memory
from relkeep.methods.matching.corpus.retrieval import RetrievalSettings, retrieve
from relkeep.methods.matching.corpus.similarity import (
    SimilaritySettings,
    embed_corpus,
    embed_queries,
    train_similarity,
)
from relkeep.methods.matching.corpus.text import read_corpus
from relkeep.methods.matching.matcher import Matcher
from relkeep.methods.matching.trainer import (
    ReplaySettings,
    Trainer,
    adapt_first_task,
    build_replay_method,
    concat_rows,
)
from relkeep.settings import Settings
from relkeep.stage import AnyStage, Method, stage
from relkeep.tables import Table


class ContrastSettings(Settings):
    weight: NonNegativeFloat = 0.1
    margin: NonNegativeFloat = 0.01


class ErdaSettings(ReplaySettings):
    """Only the first task reads `corpus` and `similarity_encoder`, so the JSON form, which a saved
    model stores, omits their directories.
    """

    contrast: ContrastSettings = ContrastSettings()
    corpus: Annotated[Path, PlainSerializer(get_data_display_name, when_used="json")] | None = None
    similarity_encoder: Annotated[str, PlainSerializer(get_display_name, when_used="json")] = BERT
    similarity: SimilaritySettings = SimilaritySettings()
    retrieval: RetrievalSettings = RetrievalSettings()

    def get_warnings(self) -> list[str]:
        return [] if self.corpus else ["corpus is not set, so the tasks were not augmented"]


def expand_rows(rows: Table, retrieved: Table | None, tokenizer: Tokenizer) -> Table:
    """Append the records `retrieved` from the corpus to the task's `rows`."""
    return concat_rows(rows, None if retrieved is None else encode(retrieved, tokenizer))


def sample_hard_negatives(
    rows: list[TokenizedPair], exemplar_keys: set[str]
) -> list[list[TokenizedPair]]:
    """Return each row's hard negatives: copies with the head, or the tail, of a random row.

    Only the rows whose `str(row)` is in `exemplar_keys` get any.
    """
    source_rows = [rows[i] for i in torch.randint(len(rows), (len(rows),))]
    negatives_by_row = []
    for row, source_row in zip(rows, source_rows, strict=True):
        roles = ROLES if str(row) in exemplar_keys else ()
        variants = [swap_entity(row, role, source_row.get_mention(role)) for role in roles]
        negatives_by_row.append([variant for variant in variants if variant and variant != row])
    return negatives_by_row


@stage("adapt", writes="model, features")
def adapt(
    trainer: Trainer,
    rows: Table,
    retrieved: Table | None,
    tokenizer: Tokenizer,
    memory: Table,
    adapt_epochs: int,
) -> tuple[Matcher, Table]:
    """Train on the expand_rows rows without the memory. Retrieved rows never become exemplars."""
    trainer.train(expand_rows(rows, retrieved, tokenizer), trainer.compute_base_loss, adapt_epochs)
    return trainer.model, trainer.build_feature_table(rows, memory)


@stage("consolidate", writes="model")
def consolidate(
    trainer: Trainer,
    rows: Table,
    retrieved: Table | None,
    tokenizer: Tokenizer,
    memory: Table,
    replay_epochs: int,
    contrast: ContrastSettings,
) -> Matcher:
    """Train on the expanded rows and `memory`, with a hinge loss on exemplars' hard negatives."""
    model = trainer.model
    table = concat_rows(expand_rows(rows, retrieved, tokenizer), memory)
    all_rows = to_tokenized_pairs(table)
    exemplar_keys = set(map(str, to_tokenized_pairs(memory))) if contrast.weight else set()
    # Sample every epoch's negatives first, so that the frozen encoder runs on large batches.
    negatives_by_epoch = [
        sample_hard_negatives(all_rows, exemplar_keys) for _ in range(replay_epochs)
    ]
    trainer.state_cache.compute(
        [row for epoch in negatives_by_epoch for negatives in epoch for row in negatives]
    )

    def compute_loss(negatives_by_row: list[list[TokenizedPair]], batch: Batch) -> Tensor:
        loss = trainer.compute_base_loss(batch)
        groups = [negatives_by_row[i] for i in batch.indices.tolist()]
        negatives = [negative for group in groups for negative in group]
        if not negatives:
            return loss
        # For each negative, the position of its exemplar in the batch.
        positions = torch.tensor([i for i, group in enumerate(groups) for _ in group])
        exemplar_cosines = model.compute_cosines(batch.features[positions])
        negative_cosines = model.compute_cosines(trainer.encode(negatives))
        hinge_loss = losses.compute_negative_hinge(
            exemplar_cosines, negative_cosines, batch.labels[positions], contrast.margin
        )
        return loss + contrast.weight * hinge_loss

    for negatives_by_row in negatives_by_epoch:
        trainer.train(table, partial(compute_loss, negatives_by_row), epochs=1)
    return model


def build_erda_method(settings: type[ErdaSettings], adapt_stage: AnyStage) -> Method:
    """Build ERDA with `adapt_stage` for later tasks. The corpus stages run if `corpus` is set."""
    indexing_stages = (read_corpus, train_similarity, embed_corpus)
    return build_replay_method(
        settings,
        first_task=(*indexing_stages, adapt_first_task, select_memory, consolidate),
        later_tasks=(embed_queries, retrieve, adapt_stage, select_memory, consolidate),
        keeps=("memory", "similarity_model", "similarity_tokenizer", "corpus_vectors"),
        encoder_settings=("similarity_encoder",),
    )


METHOD = build_erda_method(ErdaSettings, adapt)

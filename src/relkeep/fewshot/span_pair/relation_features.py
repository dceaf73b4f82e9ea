"""The inputs of the logistic regressions that calibrate a relation's score.

Every tensor broadcasts to [pair, relation].
"""

from typing import NamedTuple, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from relkeep.data.candidates import get_reverse_indices
from relkeep.encoders.network import to_device
from relkeep.fewshot.example_store import ExampleStore
from relkeep.fewshot.span_pair.calibration import Features
from relkeep.fewshot.span_pair.kernel import KernelRegression
from relkeep.fewshot.span_pair.projections import reverse_pair_vectors
from relkeep.fewshot.span_pair.relation_regression import (
    KernelScores,
    RelationRegression,
    to_flat_vectors,
)
from relkeep.fewshot.targets import Targets
from relkeep.tables import Table, to_matrix

NEGATIVE_COUNT_SCALE = 50  # the number of annotated negatives at which `coverage` is a half
LINK_LOGIT_SCALE = 4  # link logits saturate, since they are overconfident in a new domain
REJECTION_MARGIN = 0.15


class SupportSizes(NamedTuple):
    """Each is [relation]."""

    log_example_count: Tensor
    has_no_example: Tensor
    is_described: Tensor
    coverage: Tensor  # from 0 to 1, rising with the number of annotated negatives

    @classmethod
    def from_targets(cls, targets: Targets) -> Self:
        store = targets.store
        relation_count = len(store.relation_names)
        examples = np.bincount(store.label_indices, minlength=relation_count)
        unlinked = targets.table.filter(~pl.col("is_positive"), ~pl.col("is_rejection"))
        negatives = np.bincount(unlinked["column"].to_numpy(), minlength=relation_count)
        arrays = [
            np.log(examples.clip(1, 20)),
            examples == 0,
            store.active_relations["zero_shot"].to_numpy(),
            negatives / (negatives + NEGATIVE_COUNT_SCALE),
        ]
        return cls(*to_device(np.array(arrays, np.float32)))


class RelationFeatures:
    """Computes the features of pairs against one example store."""

    def __init__(self, store: ExampleStore, kernel: KernelRegression) -> None:
        self.targets = Targets(store)
        self.regression = RelationRegression(self.targets, kernel)
        self.sizes = SupportSizes.from_targets(self.targets)
        self.is_symmetric = to_device(self.regression.is_symmetric)

    def compute(self, rows: Table) -> tuple[Features, KernelScores]:
        """A pair whose reverse is not among `rows` is scored in that direction too."""
        vectors = to_flat_vectors(rows)
        reverses = get_reverse_indices(rows)
        unpaired = np.flatnonzero(reverses == np.arange(len(rows)))
        reverses[unpaired] = len(rows) + np.arange(len(unpaired))
        vectors = torch.cat([vectors, reverse_pair_vectors(vectors[to_device(unpaired)])])
        both_ways = self.regression.score(vectors)
        scores = KernelScores(*(values[: len(rows)] for values in both_ways))
        reverse_regression = both_ways.regression[to_device(reverses)] * ~self.is_symmetric
        type_scores = to_device(np.stack(self.targets.score_types(rows)))
        features = _build_features(scores, reverse_regression, rows, type_scores, self.sizes)
        features["has_several_positives"] = self.regression.has_several_positives
        features["concentration"] = self.regression.concentrations
        return features, scores


def _build_features(
    scores: KernelScores,
    reverse_regression: Tensor,
    rows: Table,
    type_scores: Tensor,
    sizes: SupportSizes,
) -> Features:
    """`type_scores` is [head or tail, pair, relation], as `Targets.score_types` gives them."""
    regression = scores.regression
    link = (to_device(to_matrix(rows, "link")) / LINK_LOGIT_SCALE).tanh()[:, None]
    mismatch = -type_scores.clamp(max=0).sum(0)
    return {
        "intercept": torch.ones_like(link[:1]),
        "regression": regression,
        "reverse_regression": reverse_regression,
        "competing_regression": _compute_best_other(regression * (-mismatch).exp()),
        "prototype_cosine": scores.prototype_cosine,
        "positive_similarity": scores.positive_similarity,
        "link": link,
        "type_match": type_scores.clamp(min=0).sum(0),
        "type_mismatch": mismatch,
        "regression_by_coverage": regression * sizes.coverage,
        "regression_without_example": regression * sizes.has_no_example,
        "regression_by_log_example_count": regression * sizes.log_example_count,
        "link_by_coverage": link * sizes.coverage,
        **sizes._asdict(),
    }


class SentenceGroups(NamedTuple):
    """For each candidate pair, the index of its sentence, head, tail and reverse."""

    sentences: Tensor
    heads: Tensor
    tails: Tensor
    reverses: Tensor
    log_entity_counts: Tensor

    @classmethod
    def from_rows(cls, rows: Table) -> Self:
        def index_groups(*columns: pl.Expr) -> pl.Expr:
            return pl.struct("sentence_id", *columns).rank("dense").cast(pl.Int64) - 1

        groups = rows.select(
            sentences=index_groups(),
            heads=index_groups(pl.col("head").arr.first()),
            tails=index_groups(pl.col("tail").arr.first()),
        )
        counts = np.log(to_matrix(rows, "entity_count") - 1)
        arrays = [*(np.array(column) for column in groups), get_reverse_indices(rows), counts]
        return cls(*map(to_device, arrays))


def compute_candidate_features(logits: Tensor, groups: SentenceGroups) -> Features:
    """A sentence holds few links, so each is discounted by the expected number of others."""
    probabilities = logits.sigmoid()

    def sum_others(values: Tensor, group_indices: Tensor) -> Tensor:
        totals = torch.zeros_like(values).index_add(0, group_indices, values)
        return (totals[group_indices] - values).clamp(min=0).log1p()

    pair_totals = probabilities.sum(1, keepdim=True)
    return {
        "intercept": torch.ones_like(logits[:1, :1]),
        "pair_logit": logits,
        "other_relations": (pair_totals - probabilities).clamp(min=0).log1p(),
        "other_pairs": sum_others(pair_totals, groups.sentences),
        "other_pairs_of_relation": sum_others(probabilities, groups.sentences),
        "other_pairs_of_head": sum_others(probabilities, groups.heads),
        "other_pairs_of_tail": sum_others(probabilities, groups.tails),
        "log_entity_count": groups.log_entity_counts[:, None],
    }


def compute_explicit_features(logits: Tensor) -> Features:
    return {"intercept": torch.ones_like(logits[:1, :1]), "pair_logit": logits}


def compute_rejection_features(scores: KernelScores) -> Features:
    """Each is zero without rejections and never falls as they are added; its weight is negative."""
    similarity = scores.rejection_similarity
    lead = similarity - scores.positive_similarity
    return {
        "similarity": similarity**2,
        "lead": similarity * lead.relu(),
        "near_lead": similarity * (lead + REJECTION_MARGIN).relu(),
    }


def _compute_best_other(values: Tensor) -> Tensor:
    """For each column, the maximum of its row's other columns and zero."""
    best, second = torch.nn.functional.pad(values, (0, 1)).topk(2).values.T[..., None]
    return torch.where(values == best, second, best)

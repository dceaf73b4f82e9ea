"""Finds entities among the candidate spans, by kernel ridge regression on the span examples."""

from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor

from relkeep.data.record import MAX_MENTION, SPAN_DTYPE
from relkeep.encoders.network import to_device
from relkeep.fewshot.span_pair.calibration import Features, SpanPairCalibration, apply_weights
from relkeep.fewshot.span_pair.kernel import KernelRegression
from relkeep.fewshot.span_pair.relation_regression import to_flat_vectors
from relkeep.stage import Bundle, stage
from relkeep.tables import Array, Table, to_matrix

MAX_EXAMPLES = 2000  # per group; the store sorts them by hash, so these are a random sample
PRIOR_LOGIT_SCALE = 5


class SpanScores(NamedTuple):
    probabilities: Array
    types: Array  # of str or None


class GroupRegression:
    """The regression of one group of examples, which share an annotation scheme."""

    def __init__(self, examples: Table, kernel: KernelRegression) -> None:
        examples = examples.head(MAX_EXAMPLES)
        self.kernel = kernel
        self.is_exhaustive = examples["group"][0] != ""
        self.support = to_flat_vectors(examples)
        self.types = examples["type"].drop_nulls().unique().sort().to_list()
        self.is_entity = to_device(np.array(examples["is_entity"]))
        has_type = [examples["type"].eq_missing(name).to_numpy() for name in self.types]
        targets = [
            self.is_entity[:, None],
            torch.ones_like(self.is_entity)[:, None],
            to_device(to_matrix(examples, "prior")).sigmoid(),
            to_device(np.array(has_type).reshape(-1, len(examples)).T.astype(np.float32)),
        ]
        self.coefficients = kernel.fit(self.support, self.is_entity.long(), torch.cat(targets, 1))

    def compute_features(self, spans: Table) -> tuple[Features, Tensor]:
        """Return the calibrator's features, and the regression output [span, type] of each type."""
        similarities = self.kernel.compute_kernel(to_flat_vectors(spans), self.support)
        outputs = similarities @ self.coefficients
        regression, coverage, nearby_mention_prior, nearby_name_prior = outputs[:, :4].T
        features = compute_prior_features(spans) | {
            "regression": regression,
            "coverage": coverage,
            "nearby_mention_prior": nearby_mention_prior,
            "nearby_name_prior": nearby_name_prior,
            "positive_similarity": (similarities * self.is_entity).amax(1),
            "log_entity_count": self.is_entity.sum().clamp(1, 200).log().expand(len(spans)),
        }
        exhaustive = {
            f"{name}_if_exhaustive": value * self.is_exhaustive for name, value in features.items()
        }
        return features | exhaustive, outputs[:, 4:]


def compute_prior_features(spans: Table) -> Features:
    priors = to_device(to_matrix(spans, "prior"))
    mention, name = (priors / PRIOR_LOGIT_SCALE).tanh().T
    return {"intercept": torch.ones_like(mention), "mention_prior": mention, "name_prior": name}


class EntityRecognizer(Bundle):
    """Any group may find an entity, so an older annotation scheme does not hide a newer one."""

    def __init__(self, words: Table, calibration: SpanPairCalibration) -> None:
        self.calibration = calibration.entities
        kernel = self.calibration.kernel.build_kernel()
        self.groups = [
            GroupRegression(examples, kernel) for examples in words.partition_by("group")
        ]

    def score(self, spans: Table) -> SpanScores:
        calibration = self.calibration
        logits, type_scores = (
            [],
            [to_device(np.full((len(spans), 1), calibration.type_threshold, np.float32))],
        )
        for group in self.groups:
            features, group_type_scores = group.compute_features(spans)
            logits.append(apply_weights(features, calibration.weights))
            type_scores.append(group_type_scores)
        if not self.groups:
            logits.append(apply_weights(compute_prior_features(spans), calibration.prior_weights))
        types = np.array([None, *(name for group in self.groups for name in group.types)], object)
        return SpanScores(
            torch.stack(logits).amax(0).sigmoid().cpu().numpy(),
            types[torch.cat(type_scores, 1).argmax(1).cpu().numpy()],
        )


def select_disjoint_spans(spans: Table, probabilities: Array, threshold: float) -> Array:
    """Greedily, the indices of the most probable spans of each `text` that do not overlap."""
    candidates = np.flatnonzero(probabilities >= threshold)
    candidates = candidates[np.argsort(-probabilities[candidates], stable=True)]
    taken: dict[str, list[tuple[int, int]]] = {}
    selected = []
    for index, (text, (start, end)) in zip(
        candidates, spans["text", "span"][candidates].rows(), strict=True
    ):
        others = taken.setdefault(text, [])
        if end - start <= MAX_MENTION and all(
            end <= first or last <= start for first, last in others
        ):
            others.append((start, end))
            selected.append(index)
    return np.sort(np.array(selected, int))


@stage("classify", writes="entities")
def find_entities(recognizer: EntityRecognizer, rows: Table) -> Table:
    """From the candidates of `embed_spans` to each entity's `text`, `span` and `type`."""
    probabilities, types = recognizer.score(rows)
    indices = select_disjoint_spans(rows, probabilities, recognizer.calibration.threshold)
    return rows["text", "span"][indices].with_columns(
        pl.col("span").cast(SPAN_DTYPE), type=pl.Series(types[indices].tolist(), dtype=pl.String)
    )

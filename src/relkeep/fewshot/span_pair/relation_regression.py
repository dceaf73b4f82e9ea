"""One kernel ridge regression per relation, on the support set that the example store gives."""

from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn import functional as F

from relkeep.encoders.network import to_device
from relkeep.fewshot.span_pair.kernel import KernelRegression, SupportRole
from relkeep.fewshot.span_pair.projections import reverse_pair_vectors
from relkeep.fewshot.targets import Targets
from relkeep.tables import Array, Table, to_matrix

MAX_SUPPORT = 384  # positives per relation, and as many negatives
SHORTLIST_SIZE = 8  # a pair is scored in full against the relations with the nearest prototypes


class Regression(NamedTuple):
    """Indices refer to `RelationRegression.vectors`."""

    positives: Tensor
    support: Tensor  # starts with the positives
    coefficients: Tensor
    rejections: Tensor


class KernelScores(NamedTuple):
    """Each is [pair, relation]. Outside a pair's shortlist, all but the first are zero."""

    prototype_cosine: Tensor
    regression: Tensor
    positive_similarity: Tensor  # the kernel value of the nearest positive
    rejection_similarity: Tensor  # likewise, of the pairs that were labelled (none)


def to_flat_vectors(table: Table, column: str = "vector") -> Tensor:
    return to_device(to_matrix(table, column)).flatten(1)


class RelationRegression:
    """Each regression is fitted on first use, so `learn` does not pay for it.

    Rejections stay out of the regressions, where a new negative could raise other pairs.
    """

    def __init__(self, targets: Targets, kernel: KernelRegression) -> None:
        store = targets.store
        self.kernel = kernel
        self.is_symmetric = np.array([name in store.symmetric for name in store.relation_names])
        # The stored pairs, followed by each relation's description.
        self.pair_count = len(store.features)
        self.vectors = torch.cat(
            [
                to_flat_vectors(store.features),
                to_flat_vectors(store.active_relations, "description"),
            ]
        )
        described = np.flatnonzero(store.active_relations["zero_shot"])
        labelled = targets.table.filter("is_positive")
        self.positive_columns = np.concatenate([labelled["column"], described]).astype(int)
        self.positive_indices = np.concatenate(
            [labelled["feature_index"], self.pair_count + described]
        ).astype(int)
        self.negatives = targets.table.filter(~pl.col("is_positive"))
        sums = self.vectors.new_zeros(len(self.is_symmetric), self.vectors.shape[1]).index_add_(
            0, to_device(self.positive_columns), self.vectors[to_device(self.positive_indices)]
        )
        self.prototypes = F.normalize(sums)
        counts = to_device(np.bincount(self.positive_columns, minlength=len(sums)))
        self.has_several_positives = (counts > 1).float()
        # The mean cosine of a relation's positives to their prototype, or 0 for a single one.
        self.concentrations = self.has_several_positives * sums.norm(dim=1) / counts.clamp(min=1)
        self._regressions: dict[int, Regression] = {}

    def score(self, queries: Tensor) -> KernelScores:
        cosines = queries @ self.prototypes.T
        shortlists = cosines.topk(min(SHORTLIST_SIZE, cosines.shape[1])).indices
        is_shortlisted = torch.zeros_like(cosines).scatter_(1, shortlists, 1)
        regressions = {
            column: self._get_regression(column) for column in shortlists.unique().tolist()
        }
        outputs = cosines.new_zeros(3, *cosines.shape[::-1])
        if regressions:
            used = torch.cat(
                [part for fit in regressions.values() for part in (fit.support, fit.rejections)]
            ).unique()
            similarities = self.kernel.compute_kernel(self._get_vectors(used), queries)
            for column, fit in regressions.items():
                support = similarities[torch.searchsorted(used, fit.support)]
                outputs[0, column] = fit.coefficients @ support
                outputs[1, column] = support[: len(fit.positives)].amax(0)
                if len(fit.rejections):
                    outputs[2, column] = similarities[
                        torch.searchsorted(used, fit.rejections)
                    ].amax(0)
        return KernelScores(cosines, *(outputs.mT * is_shortlisted))

    def _get_vectors(self, indices: Tensor) -> Tensor:
        """The index `~n` stands for the reverse of pair n."""
        is_reversed = indices < 0
        vectors = self.vectors[torch.where(is_reversed, ~indices, indices)]
        vectors[is_reversed] = reverse_pair_vectors(vectors[is_reversed])
        return vectors

    def _get_regression(self, column: int) -> Regression:
        if column not in self._regressions:
            self._regressions[column] = self._fit_regression(column)
        return self._regressions[column]

    def _fit_regression(self, column: int) -> Regression:
        """The negatives are the reversed positives, and the nearest of the other known pairs."""
        own = self.positive_indices[self.positive_columns == column]
        positives: Array = own[-MAX_SUPPORT:]
        denied = self.negatives.filter(column=column)
        rejections = denied.filter("is_rejection")["feature_index"].to_numpy().astype(int)
        unlinked = denied.filter(~pl.col("is_rejection"))["feature_index"].to_numpy().astype(int)
        negatives = np.setdiff1d(np.concatenate([self.positive_indices, unlinked]), own)
        cosines = (self.vectors @ self.prototypes[column]).cpu().numpy()
        negatives = negatives[np.argsort(-cosines[negatives], stable=True)[:MAX_SUPPORT]]
        if self.is_symmetric[column]:
            positives = np.concatenate([positives, ~positives])
        else:
            negatives = np.concatenate([negatives, ~positives])
        is_description = np.maximum(positives, ~positives) >= self.pair_count
        roles = np.where(is_description, SupportRole.DESCRIPTION, SupportRole.POSITIVE)
        roles = np.concatenate([roles, np.full(len(negatives), SupportRole.NEGATIVE)])
        support = to_device(np.concatenate([positives, negatives]))
        targets = to_device((roles != SupportRole.NEGATIVE).astype(np.float32))
        coefficients = self.kernel.fit(self._get_vectors(support), to_device(roles), targets)
        return Regression(to_device(positives), support, coefficients, to_device(rejections))

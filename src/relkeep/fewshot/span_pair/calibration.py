"""The fitted parameters of span_pair's heads.

`config/pretraining.yaml` fits calibration.json. A model stores a copy when it is created, so
refitting that file changes no existing model's predictions.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from relkeep.encoders.network import get_device
from relkeep.fewshot.calibration import JsonArtifact, Parameters
from relkeep.fewshot.span_pair.kernel import KernelRegression

CALIBRATION_PATH = Path(__file__).with_name("calibration.json")

Features = dict[str, Tensor]  # by name; the tensors broadcast to one shape
Weights = dict[str, float]  # the logistic regression coefficient of each feature


class KernelParameters(Parameters):
    log_gamma: float
    log_ridges: list[float]

    @classmethod
    def from_kernel(cls, kernel: KernelRegression) -> Self:
        return cls(**{name: value.tolist() for name, value in kernel.state_dict().items()})

    def build_kernel(self) -> KernelRegression:
        kernel = KernelRegression().requires_grad_(False)
        kernel.load_state_dict({name: torch.tensor(value) for name, value in self})
        return kernel.to(get_device())


class RelationCalibration(Parameters):
    kernel: KernelParameters
    pair_weights: Weights  # from the pair alone to a logit
    candidate_weights: Weights  # from that logit and the sentence's other pairs to the final one
    explicit_weights: Weights  # likewise, for a pair that the user specifies
    rejection_weights: Weights  # the penalty near a pair that was labelled (none)
    assertion_threshold: float  # the assertion logit at which a link's probability is halved
    threshold: float  # the default minimum probability of a predicted link


class EntityCalibration(Parameters):
    kernel: KernelParameters
    weights: Weights
    prior_weights: Weights  # for a model without entity examples
    threshold: float
    type_threshold: float  # the regression output below which an entity has no learnt type


class SpanPairCalibration(JsonArtifact):
    relations: RelationCalibration
    entities: EntityCalibration


def apply_weights(features: Features, weights: Mapping[str, float | Tensor]) -> Tensor:
    terms = (weights[name] * feature for name, feature in features.items())
    return sum(terms, torch.zeros((), device=get_device()))

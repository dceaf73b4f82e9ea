"""The stage that fits span_pair's calibration for a set of pretrained weights."""

from pydantic import PositiveInt

from relkeep.encoders.backbone import Backbone
from relkeep.encoders.tokens import Tokenizer
from relkeep.fewshot.span_pair.calibration import SpanPairCalibration
from relkeep.fewshot.span_pair.calibration_fitting.entities import (
    build_entity_episodes,
    fit_entity_calibration,
)
from relkeep.fewshot.span_pair.calibration_fitting.episodes import (
    DevelopmentSet,
    build_development_set,
)
from relkeep.fewshot.span_pair.calibration_fitting.relations import (
    build_episodes,
    fit_relation_calibration,
)
from relkeep.fewshot.span_pair.families import DATASETS
from relkeep.fewshot.span_pair.weights import PretrainedWeights
from relkeep.settings import Settings
from relkeep.stage import stage


class CalibrationSettings(Settings):
    sentences: PositiveInt = 200  # per data set
    draws: PositiveInt = 4


class CalibrationFitter:
    def __init__(self, weights: PretrainedWeights, development_sets: list[DevelopmentSet]) -> None:
        self.weights = weights.requires_grad_(False)
        self.episodes = [
            e for d in development_sets for e in build_episodes(d, weights.relation_kernel)
        ]
        self.entity_episodes = [
            e for d in development_sets for e in build_entity_episodes(d, weights.entity_kernel)
        ]

    def fit(self, held_out_family: str | None = None) -> SpanPairCalibration:
        """A benchmark holds out the family that it scores."""
        episodes = [e for e in self.episodes if e.development.family != held_out_family]
        entity_episodes = [
            e for e in self.entity_episodes if e.development.family != held_out_family
        ]
        return SpanPairCalibration(
            relations=fit_relation_calibration(episodes, self.weights.relation_kernel),
            entities=fit_entity_calibration(entity_episodes, self.weights.entity_kernel),
        )


def build_fitter(
    pretrained: Backbone,
    tokenizer: Tokenizer,
    weights: PretrainedWeights,
    settings: CalibrationSettings,
) -> CalibrationFitter:
    encoder = weights.build_encoder(pretrained)
    development_sets = [
        build_development_set(dataset, encoder, tokenizer, settings.sentences, settings.draws)
        for dataset in DATASETS
    ]
    return CalibrationFitter(weights, development_sets)


@stage("adapt", writes="calibration")
def fit_calibration(
    pretrained: Backbone,
    tokenizer: Tokenizer,
    weights: PretrainedWeights,
    fitting: CalibrationSettings,
) -> SpanPairCalibration:
    return build_fitter(pretrained, tokenizer, weights, fitting).fit()

"""The fitted constants of the verifier and the entity tagger.

calibration.json was fitted on the development sets of CoNLL04 and CrossRE. A model stores a copy
when it is created, so refitting that file changes no existing model's predictions.
"""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict

from relkeep.stage import stage

CALIBRATION_PATH = Path(__file__).with_name("calibration.json")


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class JsonArtifact(Parameters):
    suffix: ClassVar[str] = ".json"

    def save(self, path: Path) -> None:
        path.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())


class VerifierWeights(Parameters):
    """The logistic regression coefficient of each feature of `Verifier.compute_features`."""

    intercept: float
    log_probability: float  # log-softmax of the LDA logits
    link_logit: float  # the adapter's logit that the pair has any relation
    kernel_score: float  # the output of the relation's kernel ridge regression
    covered_kernel_score: float  # kernel_score * negative_coverage
    negative_coverage: float
    type_match: float
    type_mismatch: float


class KernelParameters(Parameters):
    gamma: float  # scales the cosine distance
    distance_decay: float  # scales the difference in log token distance
    opposite_order_factor: float  # applies if the head precedes the tail in only one of two pairs
    ridge_alpha: float
    top_relation_count: int  # the regression is evaluated for this many relations per pair
    max_examples: int  # positives per regression, and as many negatives


class VerifierParameters(Parameters):
    weights: VerifierWeights
    kernel: KernelParameters
    negative_count_prior: float  # the number of negative pairs at which negative_coverage is 0.5
    known_label_logit: float  # replaces the logit of a labelled pair; negated for a negative one


class CandidateParameters(Parameters):
    competition_weight: float  # of log(1 + the summed odds of the sentence's other links)
    entity_count_weight: float  # of log(entity_count - 1)
    max_competitor_logit: float
    threshold: float  # the default minimum probability of a predicted link


class ExplicitPairParameters(Parameters):
    """An affine map of the logits: a pair that the user specifies has a higher prior."""

    scale: float
    bias: float


class TaggerParameters(Parameters):
    prior_weight: float  # of the adapter's tag logits
    l2_penalty: float
    span_bonus: float  # added to each span's logit, so that adjacent entities do not merge
    intercept_scale: float  # the constant input feature


class Calibration(JsonArtifact):
    verifier: VerifierParameters
    candidates: CandidateParameters
    explicit_pairs: ExplicitPairParameters
    tagger: TaggerParameters


@stage("load_encoder", writes="calibration")
def load_calibration() -> Calibration:
    return Calibration.load(CALIBRATION_PATH)

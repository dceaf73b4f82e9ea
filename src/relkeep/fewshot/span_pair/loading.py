"""The stage that gives a new model its copy of the pretrained encoder and the calibration."""

from dataclasses import replace

from relkeep.encoders.backbone import load_encoder
from relkeep.encoders.hub import MODERN_BERT, resolve_model_path
from relkeep.encoders.tokens import Tokenizer
from relkeep.errors import InputError
from relkeep.fewshot.span_pair.calibration import CALIBRATION_PATH, SpanPairCalibration
from relkeep.fewshot.span_pair.encoder import SpanPairEncoder
from relkeep.fewshot.span_pair.span_features import MAX_SENTENCE_BYTES
from relkeep.fewshot.span_pair.weights import WEIGHTS_PATH, PretrainedWeights, hash_encoder_weights
from relkeep.stage import stage


@stage("load_encoder", writes="encoder, tokenizer, calibration")
def load_pretrained(encoder: str) -> tuple[SpanPairEncoder, Tokenizer, SpanPairCalibration]:
    """The encoder's directory may hold the outputs of pretraining, to replace the shipped ones."""
    base, tokenizer = load_encoder(encoder)
    directory = resolve_model_path(encoder) / "relkeep"
    weights_path, calibration_path = WEIGHTS_PATH, CALIBRATION_PATH
    if directory.is_dir():
        weights_path = directory / WEIGHTS_PATH.name
        calibration_path = directory / CALIBRATION_PATH.name
    weights = PretrainedWeights.load(weights_path)
    if weights.base_fingerprint != hash_encoder_weights(base):
        raise InputError(
            f"span_pair has no pretrained weights for encoder {encoder!r}; use {MODERN_BERT}, "
            "or the method cloze"
        )
    tokenizer = replace(tokenizer, max_length=MAX_SENTENCE_BYTES)  # a token has a byte or more
    return weights.build_encoder(base), tokenizer, SpanPairCalibration.load(calibration_path)

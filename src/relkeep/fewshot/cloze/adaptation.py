"""Prepares the encoder of cloze: merges the LoRA adapter, or fine-tunes on the first task."""

from copy import deepcopy
from functools import partial

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from relkeep.encoders.backbone import Backbone
from relkeep.encoders.batching import infer
from relkeep.encoders.modernbert import FrozenModernBert
from relkeep.encoders.tokens import Tokenizer, encode, to_tokenized_pairs
from relkeep.fewshot.cloze.adapter import ADAPTER_PATH, LAYERS, LoraAdapter, hash_encoder_weights
from relkeep.fewshot.cloze.encoder import ClozeEncoder
from relkeep.fewshot.cloze.pair_features import compute_mask_states
from relkeep.learning.training import AdamSettings, Batch, Examples, fit
from relkeep.settings import Settings
from relkeep.stage import stage
from relkeep.tables import Table, relations_of

INITIALIZATION_ROWS = 16  # per relation; their mean initializes its class vector
CLASS_LEARNING_RATE = 1e-3
TEMPERATURE = 0.1


class AdaptationSettings(Settings):
    min_rows: PositiveInt = 200
    epochs: NonNegativeInt = 1
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = Field(default=5e-5, alias="rate")
    frozen_fraction: float = Field(default=0.5, ge=0, lt=1, alias="frozen_share")
    seed: int = 0  # not the run's seed, so that all task orders share one encoder and its features


def compute_loss(center: Tensor, class_vectors: Tensor, batch: Batch) -> Tensor:
    """Cross-entropy of a cosine classifier, whose similarities are averaged over the masks."""
    features = (batch.features - center)[:, None]
    similarities = F.cosine_similarity(features, class_vectors, dim=-1).mean(-1)
    return F.cross_entropy(similarities / TEMPERATURE, batch.labels)


@stage("load_encoder", writes="encoder")
def attach_adapter(pretrained: Backbone, adapter: bool, layers: list[int]) -> ClozeEncoder:
    """Merge the shipped LoRA adapter, if it was trained for this encoder and these `layers`."""
    transformer = pretrained.transformer
    adapter_heads = None
    if adapter and layers == LAYERS:
        lora_adapter = LoraAdapter.load(ADAPTER_PATH)
        if lora_adapter.base == hash_encoder_weights(transformer):
            transformer = lora_adapter.merge_lora_weights(transformer)
            adapter_heads = lora_adapter.adapter_heads
    return ClozeEncoder(transformer, pretrained.special_tokens, adapter_heads).eval()


@stage("adapt", writes="encoder", optional=True)
def adapt(
    encoder: ClozeEncoder,
    tokenizer: Tokenizer,
    records: Table,
    layers: list[int],
    adaptation: AdaptationSettings,
) -> ClozeEncoder:
    """Fine-tune a copy's upper layers on the first task, if that has `adaptation.min_rows` rows.

    An encoder with an adapter is frozen: fine-tuning would invalidate its link and entity heads.
    """
    rows = encode(records, tokenizer).unique(keep="first", maintain_order=True)
    relations = relations_of(rows)
    has_enough_data = len(rows) >= adaptation.min_rows and len(relations) >= 2
    is_frozen = isinstance(encoder.transformer, FrozenModernBert)
    if is_frozen or not has_enough_data or not adaptation.epochs:
        return encoder
    torch.manual_seed(adaptation.seed)
    encoder = deepcopy(encoder)
    encoder.is_fine_tuned = True
    forward = partial(compute_mask_states, encoder, tokenizer, [max(layers)])

    samples = [group.head(INITIALIZATION_ROWS) for group in rows.partition_by("relation")]
    means = torch.stack([infer(forward, to_tokenized_pairs(sample)).mean(0) for sample in samples])
    center = means.mean(0)
    class_vectors = nn.Parameter(F.normalize(means - center, dim=-1))

    # `fit` receives only the parameters, so the encoder stays in eval mode, without dropout.
    parameters = encoder.freeze_lower_layers(adaptation.frozen_fraction)
    adam = AdamSettings(
        adaptation.learning_rate,
        {nn.ParameterList([class_vectors]): CLASS_LEARNING_RATE},
        max_grad_norm=1.0,
        weight_decay=0.01,
        use_linear_schedule=True,
    )
    fit(
        parameters,
        Examples.from_table(rows, relations),
        forward,
        partial(compute_loss, center, class_vectors),
        adam,
        epochs=adaptation.epochs,
        batch_size=adaptation.batch_size,
    )
    return encoder

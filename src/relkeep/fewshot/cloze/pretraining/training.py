"""Trains an adapter to tell relations apart, links from their absence, and entities from words."""

from collections import Counter
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from relkeep.encoders.backbone import Backbone
from relkeep.encoders.batching import shuffle_batches
from relkeep.encoders.network import get_compute_dtype, get_device, to_device
from relkeep.encoders.tokens import Tokenizer, tokenize_with_spans
from relkeep.errors import InputError
from relkeep.fewshot.cloze.adapter import LAYERS, UNLINKED_CLASSES, LoraAdapter
from relkeep.fewshot.cloze.adapter_heads import BOUNDARY_TAGS, ENTITY_TYPES, AdapterHeads
from relkeep.fewshot.cloze.pair_features import build_template
from relkeep.fewshot.cloze.prompt_packing import MAX_PAIRS, PackedPrompt, PromptTemplate
from relkeep.learning.training import AdamSettings, run_training_loop
from relkeep.settings import Settings
from relkeep.stage import stage
from relkeep.tables import Array, Table
from relkeep.text.spans import Span

LEANING_RATE = 0.03
CENTRING_SENTENCES = 32
UNKNOWN = -1  # the tags of a sentence whose entities are not all marked


class Training(Settings):
    rank: PositiveInt = 16
    lowest_layer: NonNegativeInt = 7
    epochs: PositiveInt = 1
    batch_size: PositiveInt = 12  # sentences
    rate: PositiveFloat = 1e-3
    common: PositiveInt = 300  # a relation with more links than this gets no more weight
    unlinked: NonNegativeFloat = 0.3  # the weight of a pair without a link
    link: NonNegativeFloat = 1.0
    tags: NonNegativeFloat = 2.0


class Targets(NamedTuple):
    """For the pairs and tokens of one sentence, or of a batch."""

    shares: Array  # [pair, relation], summing to 1 where there is a link
    weights: Array  # [pair]
    tags: Array  # [token, mark or kind]


@stage("adapt", writes="adapter")
def pretrain(
    pretrained: Backbone, tokenizer: Tokenizer, sentences: Table, training: Training, seed: int
) -> LoraAdapter:
    if pretrained.transformer.config.model_type != "modernbert":
        raise InputError("an adapter can be built for ModernBERT only")
    torch.manual_seed(seed)
    template = build_template(pretrained, tokenizer)
    passages, targets = _examples(sentences, tokenizer, template, training)

    transformer = deepcopy(pretrained.transformer).requires_grad_(False)
    relations = targets[0].shares.shape[1]
    adapter = LoraAdapter.from_encoder(transformer, training.rank, training.lowest_layer, relations)
    adapter_heads = adapter.to(get_device()).adapter_heads
    adapter_heads.attention_bias_weights[: training.lowest_layer].requires_grad_(False)
    for name in adapter.shapes:
        transformer.get_submodule(name).to(get_compute_dtype())
    with torch.no_grad():
        sample = passages[:: -(-len(passages) // CENTRING_SENTENCES)]
        adapter_heads.centre.copy_(
            adapter_heads.encode(transformer, template, sample, LAYERS).pairs.mean(0)
        )
    adapter.register_lora_hooks(transformer)

    def step(batch: list[int]) -> Tensor:
        joined = zip(*(targets[i] for i in batch), strict=True)
        wanted = [to_device(np.concatenate(each)) for each in joined]
        reading = adapter_heads.encode(transformer, template, [passages[i] for i in batch], LAYERS)
        return objective(adapter_heads, training, *reading, *wanted)

    lengths, size = [passage.length for passage in passages], training.batch_size
    steps = [batch for _ in range(training.epochs) for batch in shuffle_batches(lengths, size)]
    rates: dict[nn.Module, float] = {adapter_heads.attention_bias_weights: LEANING_RATE}
    run_training_loop(
        adapter,
        steps,
        step,
        AdamSettings(training.rate, rates, 1.0, 0.01, use_linear_schedule=True),
    )
    return adapter.half()


def objective(
    adapter_heads: AdapterHeads,
    training: Training,
    pairs: Tensor,
    words: Tensor,
    shares: Tensor,
    weights: Tensor,
    tags: Tensor,
) -> Tensor:
    chances, linked = adapter_heads.compute_class_logits(pairs).log_softmax(1), shares.sum(1)
    unlinked, named = chances[:, :UNLINKED_CLASSES].logsumexp(1), chances[:, UNLINKED_CLASSES:]
    relation = -(shares * named).sum(1) - (1 - linked) * unlinked
    link = F.binary_cross_entropy_with_logits(
        adapter_heads.compute_link_logits(pairs), linked, reduction="none"
    )
    tagging = F.binary_cross_entropy_with_logits(
        adapter_heads.tagger(words), tags, reduction="none"
    )
    return _mean(relation + training.link * link, weights) + training.tags * _mean(
        tagging.sum(1), tags[:, 0] != UNKNOWN
    )


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def _examples(
    sentences: Table, tokenizer: Tokenizer, template: PromptTemplate, training: Training
) -> tuple[list[PackedPrompt], list[Targets]]:
    counts = Counter(name for each in sentences["labels"].to_list() for ls in each for name in ls)
    index = {name: i for i, name in enumerate(sorted(counts))}
    passages, targets = [], []
    texts = tokenize_with_spans(sentences["text", "spans"].rows(), tokenizer)
    rest = sentences["kinds", "pairs", "labels"].rows()
    for (tokens, spans), (kinds, pairs, labels) in zip(texts, rest, strict=True):
        if len(tokens) > tokenizer.max_length:
            continue
        pairs = [(spans[head], spans[tail]) for head, tail in pairs[:MAX_PAIRS]]
        shares = np.zeros((len(pairs), len(index)), np.float32)
        weights = np.full(len(pairs), training.unlinked, np.float32)
        for i, names in enumerate(labels[:MAX_PAIRS]):
            if names:
                shares[i, [index[name] for name in names]] = 1 / len(names)
                weights[i] = min(1, training.common / min(counts[name] for name in names))
        passages.append(PackedPrompt(tokens, pairs))
        tags = _tags(len(tokens), spans, kinds, template)
        targets.append(Targets(shares, weights, tags))
    return passages, targets


def _tags(length: int, spans: list[Span], kinds: list[str], template: PromptTemplate) -> Array:
    tags = np.full(
        (length, len(BOUNDARY_TAGS) + len(ENTITY_TYPES)), 0 if kinds else UNKNOWN, np.float32
    )
    for (start, end), kind in zip(spans, kinds, strict=False):
        tags[start, 0] = tags[end - 1, 1] = 1
        tags[start:end, [2, len(BOUNDARY_TAGS) + ENTITY_TYPES.index(kind)]] = 1
    frame = len(template.before), len(template.after)
    return np.pad(tags, [frame, (0, 0)], constant_values=UNKNOWN)

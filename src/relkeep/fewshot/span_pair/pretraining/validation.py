"""Scores a checkpoint on the development splits of the held-out families."""

from collections import defaultdict
from itertools import combinations
from statistics import mean

import numpy as np
import torch
from torch import Tensor

from relkeep.data.record import Document
from relkeep.encoders.network import to_device
from relkeep.encoders.tokens import Tokenizer
from relkeep.fewshot.span_pair.encoder import SpanPairEncoder
from relkeep.fewshot.span_pair.families import SHOT_COUNT, AnnotatedDataset, draw_support
from relkeep.fewshot.span_pair.kernel import SupportRole
from relkeep.fewshot.span_pair.pretraining.batch import NOT_AN_ENTITY, BatchBuilder
from relkeep.fewshot.span_pair.pretraining.losses import BatchFeatures, EpisodicLoss, encode_batch
from relkeep.fewshot.span_pair.pretraining.sentences import Sentence, tokenize_description
from relkeep.fewshot.span_pair.words import tokenize_words

MAX_ENTITIES = 14  # a sentence with more is left out, since its pairs would dominate
NEGATIVE_SPANS = 8  # per support sentence


class ValidationSet:
    """One data set's development sentences, with several support sets and its descriptions."""

    def __init__(
        self, dataset: AnnotatedDataset, tokenizer: Tokenizer, sentence_count: int, draw_count: int
    ) -> None:
        self.family = dataset.family
        self.tokenizer = tokenizer
        self.builder = BatchBuilder()
        documents = [d for d in dataset.read_split("dev") if len(d.entities) <= MAX_ENTITIES]
        self.queries = self._add_documents(documents[:sentence_count])
        train = dataset.read_split("train")
        self.supports = [
            self._add_documents([train[index] for index in draw_support(train, seed)])
            for seed in range(draw_count)
        ]
        descriptions = dataset.read_descriptions()
        sentences = (tokenize_description(*item, tokenizer) for item in descriptions.items())
        self.descriptions = [self.builder.add_sentence(text, [(0, 1)])[0] for text in sentences]
        self.batch = self.builder.build()
        self.has_relation = np.array(
            [[name in labels for labels in self.builder.pair_labels] for name in descriptions]
        )

    def _add_documents(self, documents: list[Document]) -> tuple[range, range]:
        """Returns the indices of their ordered pairs and of their spans."""
        builder = self.builder
        first_pair, first_span = len(builder.pair_labels), builder.span_count
        tokenized = tokenize_words([document.text for document in documents], self.tokenizer)
        for document, words in zip(documents, tokenized, strict=True):
            entities = document.entities
            sentence = Sentence(
                words.tokens,
                words.to_token_spans(entities).tolist(),
                [document.details[span].get("type") for span in entities],
                words.token_spans.tolist(),
            )
            for head, tail, relation in document.links or []:
                pair = entities.index(head), entities.index(tail)
                sentence.labels.setdefault(pair, set()).add(str(relation))
            builder.add_sentence(sentence, list(combinations(range(len(entities)), 2)))
            builder.add_spans(sentence, is_named=False)
        return range(first_pair, len(builder.pair_labels)), range(first_span, builder.span_count)

    def evaluate(self, encoder: SpanPairEncoder, model: EpisodicLoss) -> dict[str, float]:
        """The F1 of each support mode at its best threshold."""
        features = encode_batch(encoder, self.batch)
        targets = to_device(self.has_relation[:, self.queries[0]])
        scores = defaultdict(list)
        for pair_range, span_range in self.supports:
            pairs = np.array(pair_range)
            has_relation = self.has_relation[:, pairs]
            logits = self._score_pairs(
                model, features, np.tile(pairs, (len(targets), 1)), has_relation
            )
            scores["annotated"].append(compute_best_f1(logits, targets))
            positives = np.array([pairs[row][:SHOT_COUNT] for row in has_relation])
            logits = self._score_pairs_and_reverses(
                model, features, positives, SupportRole.POSITIVE
            )
            scores["single"].append(mean(map(compute_best_f1, logits, targets)))
            scores["entities"].append(self._score_entities(model, features, span_range))
        descriptions = np.array(self.descriptions)[:, None]
        logits = self._score_pairs_and_reverses(
            model, features, descriptions, SupportRole.DESCRIPTION
        )
        scores["descriptions"].append(compute_best_f1(logits, targets))
        return {mode: mean(values) for mode, values in scores.items()}

    def _score_pairs_and_reverses(
        self, model: EpisodicLoss, features: BatchFeatures, pairs: np.ndarray, role: SupportRole
    ) -> Tensor:
        roles = np.hstack([np.full_like(pairs, role), np.full_like(pairs, SupportRole.NEGATIVE)])
        return self._score_pairs(model, features, np.hstack([pairs, pairs ^ 1]), roles)

    def _score_pairs(
        self, model: EpisodicLoss, features: BatchFeatures, support: np.ndarray, roles: np.ndarray
    ) -> Tensor:
        arrays = (support, roles.astype(int), np.array(self.queries[0]))
        return model.score_pairs(features.pairs, *(to_device(array[None]) for array in arrays))[0]

    def _score_entities(self, model: EpisodicLoss, features: BatchFeatures, spans: range) -> float:
        span_types = to_device(self.batch.span_types)
        support, queries = to_device(np.array(spans)), to_device(np.array(self.queries[1]))
        is_entity = span_types != NOT_AN_ENTITY
        negatives = support[~is_entity[support]]
        count = NEGATIVE_SPANS * len(np.unique(self.batch.spans[spans, 0]))
        negatives = negatives[features.spans.priors[negatives, 0].argsort(descending=True)[:count]]
        positives = support[is_entity[support]]
        logits, _ = model.score_spans(features.spans, span_types, positives, negatives, queries)
        return compute_best_f1(logits, is_entity[queries])


@torch.no_grad()
def validate_checkpoint(
    encoder: SpanPairEncoder, model: EpisodicLoss, validation_sets: list[ValidationSet]
) -> dict[str, dict[str, float]]:
    """Each family's F1 in each mode. A family with several domains has their mean."""
    by_family = defaultdict(list)
    for validation_set in validation_sets:
        by_family[validation_set.family].append(validation_set.evaluate(encoder, model))
    return {
        family: {mode: mean(result[mode] for result in results) for mode in results[0]}
        for family, results in by_family.items()
    }


def compute_best_f1(logits: Tensor, is_positive: Tensor) -> float:
    hits = is_positive.flatten()[logits.flatten().argsort(descending=True)].cumsum(0)
    predicted = torch.arange(1, len(hits) + 1, device=hits.device)
    return float((2 * hits / (predicted + hits[-1])).max())

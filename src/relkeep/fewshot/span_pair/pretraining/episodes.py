"""Draws training episodes whose support sets are like those that users give."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch.utils.data import Dataset

from relkeep.fewshot.span_pair.kernel import SupportRole
from relkeep.fewshot.span_pair.pretraining.batch import NOT_AN_ENTITY, BatchBuilder, EncoderBatch
from relkeep.fewshot.span_pair.pretraining.corpus import Corpus
from relkeep.fewshot.span_pair.pretraining.sentences import EntityPair, Sentence
from relkeep.fewshot.span_pair.pretraining.settings import EpisodeSettings
from relkeep.tables import Array

SUPPORT_SIZE = 96
SUPPORT_MODES = ["description"] * 2 + ["single"] * 2 + ["pairs"] * 2 + ["annotated"] * 3
CONJUNCTIONS = [" and", ", and", ";", ", while", ", but", ", whereas", ","]


class RelationEpisode(NamedTuple):
    support: Array  # [relation, SUPPORT_SIZE]: indices of ordered pairs
    roles: Array  # [relation, SUPPORT_SIZE]
    queries: Array  # [query]
    targets: Array  # [relation, query]


class EntityEpisode(NamedTuple):
    positives: Array  # indices of spans, like the next two
    negatives: Array  # the loss keeps those with the highest priors
    queries: Array  # likewise, with every entity
    support_types: Array
    is_exhaustive: bool


class TrainingStep(NamedTuple):
    batch: EncoderBatch
    relation_episodes: list[RelationEpisode]
    entity_episodes: list[EntityEpisode]


class EpisodeDataset(Dataset[TrainingStep]):
    """Step n depends on `seed` and n alone, so a resumed run sees the same episodes."""

    def __init__(self, corpora: dict[str, Corpus], settings: EpisodeSettings, seed: int) -> None:
        self.corpora = corpora
        self.settings = settings
        self.seed = seed
        self.conjunctions = next(iter(corpora.values())).tokenizer(CONJUNCTIONS)

    def __getitem__(self, step: int) -> TrainingStep:
        settings = self.settings
        rng, builder = random.Random(f"{self.seed} {step}"), BatchBuilder()
        relation_episodes = [
            self._add_relation_episode(builder, corpus, rng)
            for corpus in self._sample_corpora(settings.relation_weights, settings.relations, rng)
        ]
        entity_episodes = [
            self._add_entity_episode(builder, corpus, rng)
            for corpus in self._sample_corpora(settings.entity_weights, settings.entities, rng)
        ]
        for sentence in rng.choices(self.corpora["assertion"].sentences, k=settings.assertions):
            builder.add_sentence(sentence, sentence.get_linked_pairs() + sentence.unasserted)
        return TrainingStep(builder.build(), relation_episodes, entity_episodes)

    def _sample_corpora(
        self, weights: dict[str, float], count: int, rng: random.Random
    ) -> list[Corpus]:
        return [
            self.corpora[name]
            for name in rng.choices(list(weights), list(weights.values()), k=count)
        ]

    def _add_relation_episode(
        self, builder: BatchBuilder, corpus: Corpus, rng: random.Random
    ) -> RelationEpisode:
        settings = self.settings
        similar = corpus.name not in settings.lexical_corpora and rng.random() < 0.5
        relations = corpus.sample_relations(settings.ways, rng, similar=similar)
        shot_count = rng.choice([1, 2, 3, 5, 5])
        is_support: dict[int, bool] = {}
        for relation in relations:
            indices = corpus.sentence_indices[relation]
            drawn = rng.sample(indices, min(len(indices), shot_count + settings.queries))
            for rank, index in enumerate(drawn):
                is_support.setdefault(index, rank < min(shot_count, len(drawn) - 2))
        for index in rng.sample(range(len(corpus.sentences)), settings.ways):
            is_support.setdefault(index, False)

        support: list[int] = []
        queries: list[int] = []
        for index, in_support in is_support.items():
            sentence = corpus.sentences[index]
            if not in_support:
                sentence = self._join_at_random(sentence, corpus, rng)
            pairs = builder.add_sentence(sentence, self._sample_pairs(sentence, rng))
            (support if in_support else queries).extend(pairs)
        descriptions = [
            builder.add_sentence(corpus.sample_description(relation, rng), [(0, 1)])[0]
            for relation in relations
        ]

        entries = np.zeros((settings.ways, SUPPORT_SIZE, 2), int)
        entries[..., 1] = SupportRole.PADDING
        targets = np.zeros((settings.ways, len(queries)), np.float32)
        for row, relation in enumerate(relations):
            chosen = _sample_support(
                builder.pair_labels,
                support,
                relation,
                [descriptions[row], *descriptions[:row], *descriptions[row + 1 :]],
                relation in corpus.symmetric,
                rng,
            )
            entries[row, : len(chosen)] = chosen
            targets[row] = [relation in builder.pair_labels[query] for query in queries]
        return RelationEpisode(entries[..., 0], entries[..., 1], np.array(queries), targets)

    def _sample_pairs(self, sentence: Sentence, rng: random.Random) -> list[EntityPair]:
        limit = self.settings.max_pairs
        linked = sentence.get_linked_pairs()
        others = sentence.unlinked + sentence.distractors
        linked = rng.sample(linked, min(len(linked), limit * 2 // 3))
        return linked + rng.sample(others, min(len(others), limit - len(linked)))

    def _join_at_random(self, sentence: Sentence, corpus: Corpus, rng: random.Random) -> Sentence:
        """Corpora that mark few pairs get hard negatives from two sentences of one relation."""
        if sentence.words or not sentence.labels or rng.random() > self.settings.joined_fraction:
            return sentence
        relation = rng.choice(sorted(set().union(*sentence.labels.values())))
        other = corpus.sentences[rng.choice(corpus.sentence_indices[relation])]
        if len(sentence.tokens) + len(other.tokens) > self.settings.max_tokens:
            return sentence
        return sentence.join(other, rng.choice(self.conjunctions))

    def _add_entity_episode(
        self, builder: BatchBuilder, corpus: Corpus, rng: random.Random
    ) -> EntityEpisode:
        """Half of them are like pairs without annotated sentences: some entities are unmarked."""
        support_count = rng.choice([3, 6, 12, 20])
        first_span, first_sentence = builder.span_count, len(builder.spans)
        span_ranges: list[range] = []
        while len(span_ranges) < support_count + self.settings.entity_queries:
            sentence = rng.choice(corpus.sentences)
            if sentence.words and (sentence.spans or len(span_ranges) >= support_count):
                builder.add_sentence(sentence, [])
                is_named = corpus.name in self.settings.named_entity_corpora
                span_ranges.append(builder.add_spans(sentence, is_named=is_named))
        support_size = span_ranges[support_count].start - first_span
        spans = np.concatenate(builder.spans[first_sentence:])[:support_size]
        types = np.concatenate(builder.span_types[first_sentence:])[:support_size]
        all_types = sorted(set(types.tolist()) - {NOT_AN_ENTITY})
        support_types = list(builder.type_ids.values())
        if all_types and rng.random() < 0.4:
            support_types = rng.sample(all_types, rng.randint(1, len(all_types)))
        positives = np.flatnonzero(np.isin(types, support_types))
        is_negative = ~np.isin(types, support_types)
        is_exhaustive = rng.random() < 0.6
        if not is_exhaustive:
            positives = np.array(rng.sample(positives.tolist(), (len(positives) + 1) // 2), int)
            is_negative &= _has_overlap(spans, spans[positives])
        return EntityEpisode(
            first_span + positives[:SUPPORT_SIZE],
            first_span + np.flatnonzero(is_negative),
            np.arange(first_span + support_size, builder.span_count),
            np.array(support_types),
            is_exhaustive,
        )


def _sample_support(
    labels: Sequence[set[str]],
    support: list[int],
    relation: str,
    descriptions: list[int],
    is_symmetric: bool,
    rng: random.Random,
) -> list[tuple[int, SupportRole]]:
    """One relation's support pairs with their roles. Its own description is `descriptions[0]`."""
    positives = [pair for pair in support if relation in labels[pair]]
    mode = rng.choice(SUPPORT_MODES) if positives else "description"
    positives = rng.sample(positives, 0 if mode == "description" else min(len(positives), 8))
    entries = [(pair, SupportRole.POSITIVE) for pair in positives]
    is_described = mode == "description" or rng.random() < 0.4
    if is_described:
        entries.append((descriptions[0], SupportRole.DESCRIPTION))
    negatives = [] if is_symmetric else [pair ^ 1 for pair, _ in entries]
    if mode == "description" and rng.random() < 0.6:
        negatives += descriptions[1:]
    if mode in ("pairs", "annotated"):
        pool = [pair for pair in support if mode == "annotated" or labels[pair]]
        negatives += rng.sample(pool, len(pool))
    negatives = [pair for pair in dict.fromkeys(negatives) if relation not in labels[pair]]
    return (entries + [(pair, SupportRole.NEGATIVE) for pair in negatives])[:SUPPORT_SIZE]


def _has_overlap(spans: Array, others: Array) -> Array:
    """Whether each span, as [sentence, start, end], shares a token with one of `others`."""
    sentences, starts, ends = spans.T[..., None]
    overlaps = (sentences == others[:, 0]) & (starts < others[:, 2]) & (others[:, 1] < ends)
    return np.asarray(overlaps.any(1))

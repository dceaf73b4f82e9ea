"""One pretraining corpus, indexed for drawing episodes."""

import random
from collections import defaultdict

import numpy as np

from relkeep.encoders.tokens import Tokenizer
from relkeep.fewshot.span_pair.pretraining.sentences import Sentence, tokenize_description
from relkeep.tables import Array, Table

MIN_SENTENCES = 4  # of a relation that episodes use
HASH_BUCKETS = 2048
PROFILE_SENTENCES = 200


class Corpus:
    def __init__(self, name: str, rows: Table, relations: Table, tokenizer: Tokenizer) -> None:
        """`rows` and `relations` are the corpus's parts of the tables of all corpora."""
        self.name = name
        self.tokenizer = tokenizer
        self.symmetric = set(relations.filter("is_symmetric")["relation"])
        self.sentences = [
            Sentence.from_row(row, self.symmetric) for row in rows.iter_rows(named=True)
        ]
        self.texts = {
            relation: (names, descriptions)
            for relation, names, descriptions in relations[
                "relation", "names", "descriptions"
            ].iter_rows()
        }
        self.sentence_indices: dict[str, list[int]] = defaultdict(list)
        for index, sentence in enumerate(self.sentences):
            for relation in set().union(*sentence.labels.values()):
                self.sentence_indices[relation].append(index)
        self.relations = sorted(
            relation
            for relation, indices in self.sentence_indices.items()
            if len(indices) >= MIN_SENTENCES
        )
        sizes = [len(self.sentence_indices[relation]) for relation in self.relations]
        self.relation_weights = np.array(sizes) ** 0.25
        self._profiles: Array | None = None

    def sample_relations(self, count: int, rng: random.Random, *, similar: bool) -> list[str]:
        """With `similar`, the others tend to have entities and words like those of the first."""
        noise = np.random.default_rng(rng.getrandbits(32)).exponential(size=len(self.relations))
        keys = noise / self.relation_weights
        if similar:
            first = keys.argmin()
            profiles = self._get_profiles()
            keys /= (profiles @ profiles[first]).clip(0.01) ** 2
            keys[first] = -1
        return [self.relations[index] for index in np.argsort(keys)[:count]]

    def sample_description(self, relation: str, rng: random.Random) -> Sentence:
        names, descriptions = self.texts.get(relation, ([relation], []))
        description = rng.choice([*descriptions, *descriptions, ""])
        return tokenize_description(rng.choice(names), description, self.tokenizer)

    def _get_profiles(self) -> Array:
        """[relation, bucket]: centred, hashed counts of the tokens in and between its entities."""
        if self._profiles is None:
            counts = np.zeros((len(self.relations), HASH_BUCKETS), np.float32)
            for row, relation in zip(counts, self.relations, strict=True):
                for index in self.sentence_indices[relation][:PROFILE_SENTENCES]:
                    sentence = self.sentences[index]
                    pair = next(p for p, names in sentence.labels.items() if relation in names)
                    (start, _), (_, end) = sorted(sentence.spans[entity] for entity in pair)
                    row[np.array(sentence.tokens[start:end]) % HASH_BUCKETS] += 1
            profiles = np.sqrt(counts / counts.sum(1, keepdims=True))
            profiles -= profiles.mean(0)
            self._profiles = profiles / np.linalg.norm(profiles, axis=1, keepdims=True).clip(1e-9)
        return self._profiles

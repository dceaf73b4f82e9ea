"""cloze's inference stages: LDA ranks the relations, and the verifier calibrates each one."""

from functools import cached_property
from pathlib import Path

import numpy as np

from relkeep.data.candidates import get_reverse_indices
from relkeep.fewshot.calibration import Calibration
from relkeep.fewshot.competition import compute_probabilities
from relkeep.fewshot.diagnostics import list_nearest_examples
from relkeep.fewshot.example_store import ExampleStore
from relkeep.fewshot.lda import LdaSettings, LdaWhitening, normalize_and_concat, smooth_class_means
from relkeep.fewshot.verifier import Verifier
from relkeep.scores import Scores, symmetrize_logits
from relkeep.stage import Bundle, stage
from relkeep.tables import Array, Table
from relkeep.utils.blas import limit_blas_threads

UNRELATED_PAIRS_PATH = Path(__file__).with_name("unrelated.jsonl")
UNRELATED_NEIGHBOR_COUNT = 10
DUPLICATE_COSINE = 0.999  # only a row and its own copy exceed this


class LdaClassifier(Bundle):
    """The fitted LDA of one model revision. A predictor builds it once, for all its stages."""

    def __init__(
        self, store: ExampleStore, unrelated: Table | None, discriminant: LdaSettings
    ) -> None:
        self.store = store
        self.temperature = discriminant.temperature
        self.lda = LdaWhitening(store, discriminant)
        means = smooth_class_means(
            self.lda.means, self.lda.counts, store.active_relations, discriminant
        )
        self.class_vectors = normalize_and_concat(means)
        self.unrelated_vectors = None if unrelated is None else self.lda.transform_rows(unrelated)

    @cached_property
    def example_vectors(self) -> Array:
        return self.lda.transform_rows(self.store.join_features(self.store.labels))

    def compute_logits(self, vectors: Array) -> Array:
        """Return the cosines of whitened `vectors` to the class means, over the temperature."""
        return np.asarray(vectors @ self.class_vectors.T / self.temperature)

    def compute_unrelated_similarities(self, vectors: Array) -> Array | None:
        """Return the mean cosine to the nearest unrelated pairs, over the temperature."""
        if self.unrelated_vectors is None:
            return None
        similarities = vectors @ self.unrelated_vectors.T
        similarities[similarities > DUPLICATE_COSINE] = -1
        nearest = np.sort(similarities)[:, -UNRELATED_NEIGHBOR_COUNT:]
        return np.asarray(nearest.mean(1) / self.temperature)


class OptionalVerifier(Bundle):
    """`verifier` is None if the model lacks the data that one needs."""

    def __init__(
        self, store: ExampleStore, unrelated: Table | None, calibration: Calibration
    ) -> None:
        self.verifier = None
        if unrelated is not None and Verifier.is_applicable(store):
            self.verifier = Verifier(store, unrelated, calibration.verifier)


@stage("classify", writes="scores")
@limit_blas_threads()
def classify(
    classifier: LdaClassifier, verification: OptionalVerifier, calibration: Calibration, rows: Table
) -> Scores:
    """Score the rows of `encode_pairs`, with calibrated probabilities if there is a verifier."""
    if verification.verifier is None:
        return _score_with_lda(classifier, rows)
    store = classifier.store
    logits = classifier.compute_logits(classifier.lda.transform_rows(rows))
    verifier_logits = symmetrize_logits(
        verification.verifier.compute_logits(rows, logits),
        get_reverse_indices(rows),
        np.array([name in store.symmetric for name in store.relation_names]),
    )
    return Scores(
        store.relation_names,
        logits,
        symmetric=store.symmetric,
        probabilities=compute_probabilities(verifier_logits, rows, calibration),
        candidate_threshold=calibration.candidates.threshold,
    )


@stage("classify", writes="scores")
@limit_blas_threads()
def score_features(classifier: LdaClassifier, rows: Table) -> Scores:
    """Score with LDA alone, which reads only the `vector` column."""
    return _score_with_lda(classifier, rows)


@stage("classify", writes="vectors")
def represent(classifier: LdaClassifier, rows: Table) -> Table:
    return rows.with_columns(vector=classifier.lda.transform_rows(rows))


@stage("classify", writes="nearest")
@limit_blas_threads()
def find_nearest_examples(classifier: LdaClassifier, rows: Table) -> Table:
    similarities = classifier.lda.transform_rows(rows) @ classifier.example_vectors.T
    return list_nearest_examples(classifier.store, similarities)


def _score_with_lda(classifier: LdaClassifier, rows: Table) -> Scores:
    vectors = classifier.lda.transform_rows(rows)
    return Scores(
        classifier.store.relation_names,
        classifier.compute_logits(vectors),
        unrelated=classifier.compute_unrelated_similarities(vectors),
        symmetric=classifier.store.symmetric,
    )

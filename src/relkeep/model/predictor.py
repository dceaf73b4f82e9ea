"""Inference on one immutable revision of a model. Training creates a new predictor."""

from collections.abc import Callable, Hashable
from copy import copy
from functools import partial
from math import inf
from typing import Any, NamedTuple, Self

from relkeep.data.candidates import (
    add_reverse_pairs,
    get_pair_indices,
    get_reverse_indices,
    to_explicit_pairs,
)
from relkeep.data.record import Record, to_table
from relkeep.data.schemas import PAIR_CONTEXT_SCHEMA
from relkeep.errors import InputError
from relkeep.extraction.decoding import RelationProbabilities, fit_abstention_margin
from relkeep.method_validation import UNRELATED
from relkeep.model.feature_cache import FeatureCache
from relkeep.model.storage import Manifest
from relkeep.scores import Scores
from relkeep.settings import Settings
from relkeep.stage import AnyStage, Artifacts, Method, StageRunner
from relkeep.tables import Table

PROBE_RECORD = Record("a b", (0, 1), (2, 3))


def build_stage_runner(settings: Settings, seed: int, task: int) -> StageRunner:
    """Run stages in process, with the same parameters as the workflow's jobs."""

    def run_stage(stage: AnyStage, scope: Artifacts) -> Artifacts:
        return stage.run(scope | stage.get_parameters(settings, seed, task))

    return run_stage


class EncodedPairs(NamedTuple):
    """Valid for every revision that has the same encoder and symmetric relations."""

    pairs: Table  # the requested pairs, in CANDIDATE_SCHEMA
    # The input of the score stage, with PAIR_CONTEXT_SCHEMA's columns: a row per requested pair,
    # followed by the reverses of explicit pairs if the model has a symmetric relation.
    rows: Table


class Predictor:
    def __init__(
        self, method: Method, settings: Settings, manifest: Manifest, artifacts: Artifacts
    ) -> None:
        self.method = method
        self.manifest = manifest
        self.artifacts = artifacts
        self._settings = settings
        self._stage_runner = build_stage_runner(settings, manifest.seed, manifest.tasks)
        self._feature_cache: FeatureCache | None = None
        self._bound_stages: dict[AnyStage, Callable[[Artifacts], Artifacts]] = {}
        self._stage_arguments: dict[Hashable, Any] = {}

        # Only a method's scores list its relations, so some rows must be scored.
        probe: Scores
        if method.abstention:
            probe = self.run_stage(method.abstention.score, artifacts[UNRELATED])
        else:
            probe = self.score_rows(self._prepare_rows(to_explicit_pairs(to_table([PROBE_RECORD]))))
        self.relations = tuple(probe.relations)
        self.symmetric = probe.symmetric
        self.abstention_margin = fit_abstention_margin(probe)
        self.abstains = self.abstention_margin > -inf or probe.probabilities is not None

    def use_cache(self, feature_cache: FeatureCache) -> Self:
        """Return a copy that looks up the encoder's outputs in `feature_cache`."""
        predictor = copy(self)
        predictor._feature_cache = feature_cache
        return predictor

    def encode(self, pairs: Table) -> EncodedPairs:
        """Run the method's `prepare` stages on a table of CANDIDATE_SCHEMA."""
        inputs = add_reverse_pairs(pairs) if self.symmetric else pairs
        if self._feature_cache is None:
            rows = self._prepare_rows(inputs)
        else:
            rows = self._feature_cache.get_pair_features(inputs, self._prepare_rows)
        # `prepare` may drop these columns, and cached rows have those of another table.
        return EncodedPairs(pairs, rows.with_columns(inputs[PAIR_CONTEXT_SCHEMA.names()]))

    def score_rows(self, rows: Table) -> Scores:
        scores: Scores = self.run_stage(self.method.score, rows)
        return scores

    def predict_proba(
        self, encoded: EncodedPairs, threshold: float | None = None
    ) -> RelationProbabilities:
        """Return a row for each of `encoded.pairs`."""
        pairs, rows = encoded
        scores = self.score_rows(rows).symmetrize(get_reverse_indices(rows))
        return RelationProbabilities.from_scores(
            scores.select_rows(get_pair_indices(rows, pairs["pair_id"])),
            self.abstention_margin,
            self.manifest.negative,
            pairs["is_candidate"].to_numpy(),
            threshold,
        )

    def find_entities(self, sentences: Table) -> Table:
        """Run the method's entity recognition on a table of distinct `text` values."""
        recognition = self.method.entity_recognition
        if recognition is None:
            raise InputError(
                f"{self.manifest.method} finds no entities; pass a token classifier with --entities"
            )
        embed = partial(self.run_stage, recognition.embed)
        if self._feature_cache is None:
            words = embed(sentences)
        else:
            words = self._feature_cache.get_word_features(sentences, embed)
        entities: Table = self.run_stage(recognition.decode, words)
        return entities

    def find_known_pairs(self, records: Table) -> Table:
        """Select the `records` that are in the model's example store, if it has one."""
        if self.method.editing is None:
            return records.clear()
        scope = self.artifacts | {"records": records}
        known: Table = self._stage_runner(self.method.editing.find_known_pairs, scope)[
            "known_pairs"
        ]
        return known

    def run_stage(self, stage: AnyStage, rows: Table) -> Any:
        """Return the single output of `stage` for `rows`. Its bundles are built on first use."""
        if stage not in self._bound_stages:
            manifest = self.manifest
            parameters = stage.get_parameters(self._settings, manifest.seed, manifest.tasks)
            self._bound_stages[stage] = stage.bind_inputs(
                {"rows"}, self.artifacts | parameters, self._stage_arguments
            )
        [output] = self._bound_stages[stage]({"rows": rows}).values()
        return output

    def _prepare_rows(self, pairs: Table) -> Table:
        rows: Table = self.method.prepare_rows(self.artifacts, pairs, self._stage_runner)
        return rows

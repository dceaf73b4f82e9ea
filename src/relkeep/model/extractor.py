"""Extractor, the Python API for training, editing and running a model."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import polars as pl

from relkeep.data.dataset import ReadOptions, read_labelled_dataset
from relkeep.data.documents import ErrorHandler, iter_documents
from relkeep.data.frames import is_frame, to_frame_like
from relkeep.data.pairs import read_pairs
from relkeep.data.read import Records, read_records
from relkeep.encoders.hub import get_display_name
from relkeep.errors import InputError
from relkeep.extraction.aliases import AliasSource, read_aliases
from relkeep.extraction.merging import merge_facts
from relkeep.extraction.resolution import ResolutionOptions
from relkeep.method_validation import UNRELATED
from relkeep.methods import DEFAULT_METHOD, get_default_encoder, get_method
from relkeep.model import storage
from relkeep.model.active_learning import SUGGESTION_COLUMNS, suggest_pairs
from relkeep.model.confusion import find_confusable_relations
from relkeep.model.evaluation import evaluate_dataset
from relkeep.model.extraction import extract_mentions
from relkeep.model.ner import add_entities
from relkeep.model.prediction import Prediction, PredictionOptions, iter_predictions
from relkeep.model.predictor import Predictor, build_stage_runner
from relkeep.model.state import ModelState
from relkeep.model.storage import Manifest
from relkeep.model.task_inputs import TaskInputs
from relkeep.stage import Artifacts

log = logging.getLogger("relkeep")

PREDICTION_COLUMNS = ["text", "head", "tail", "relation", "score", "candidates"]


class Extractor:
    """Learns relations task by task, and predicts the relation of entity pairs.

    Every `records` argument also accepts a file path or a data frame. An update that raises an
    exception leaves the model unchanged.
    """

    def __init__(
        self,
        method: str = DEFAULT_METHOD,
        encoder: str | Path | None = None,
        *,
        seed: int = 100,
        **settings: Any,
    ) -> None:
        self._method = get_method(method)
        self._settings = self._method.settings.parse(settings)
        self._encoder = str(encoder or get_default_encoder(method))
        manifest = Manifest(
            method=method,
            encoder=get_display_name(self._encoder),
            settings=self._settings.model_dump(mode="json"),
            seed=seed,
            tasks=0,
        )
        self._state = ModelState(manifest, {})
        self._predictor: Predictor | None = None
        self._ancestor_revisions: set[str] = set()  # the saved revisions that `save` may replace

    @property
    def manifest(self) -> Manifest:
        return self._state.manifest

    @property
    def relations(self) -> list[str]:
        return list(self._predictor.relations) if self._predictor else []

    @property
    def predictor(self) -> Predictor:
        """An immutable snapshot of the current revision."""
        if self._predictor is None:
            raise InputError("this model knows no relation yet; add examples with learn")
        return self._predictor

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with storage.open_model(Path(path)) as manifest:
            extractor = cls(manifest.method, **manifest.settings)
            method = extractor._method
            artifacts = storage.load_artifacts(Path(path), manifest, method.get_saved_types())
        if missing := method.get_required_artifacts() - artifacts.keys():
            raise InputError(f"{path} is damaged: it lists no {min(missing)}")
        extractor._ancestor_revisions.add(manifest.revision)
        return extractor._set_state(ModelState(manifest, artifacts))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Create or atomically update the model directory.

        Without `overwrite`, an existing model must be an earlier revision of this one.
        """
        state = self._require_trained_state()
        manifest = state.save(Path(path), None if overwrite else self._ancestor_revisions)
        self._state = ModelState(manifest, state.artifacts)
        self._ancestor_revisions.add(manifest.revision)

    def learn(
        self,
        records: Records | None = None,
        *more: Records,
        descriptions: Mapping[str, str] | None = None,
        negative: str | None = None,
        symmetric: str | Iterable[str] = (),
        partial: bool = False,
        keep_text: bool = False,
    ) -> Self:
        """Train on one more task. `negative` is the label that means no relation.

        The unlinked pairs of annotated texts are negatives for their file's relations, unless
        `partial`. With `keep_text`, the model stores each example's text. With
        `span_pair`, `descriptions` alone add their relations.
        """
        if records is None and not descriptions:
            raise InputError("learn needs a file of examples, or descriptions")
        known_relations = self.relations
        manifest = self.manifest
        ignore_unlinked = partial or not self._method.has_input("examined")
        options = ReadOptions(known_relations, ignore_unlinked, manifest.by_sentence)
        dataset = read_labelled_dataset(more if records is None else [records, *more], options)
        editing = self._method.editing
        task = TaskInputs(
            dataset,
            known_relations,
            manifest,
            descriptions or {},
            negative,
            _to_list(symmetric),
            supports_zero_shot=editing is not None and editing.supports_zero_shot,
        )
        for warning in self._settings.get_warnings() + task.get_warnings(self._method):
            log.warning(warning)

        artifacts = self._fit_task(task.to_artifacts(keep_text))
        state = self._state.update(artifacts, tasks=manifest.tasks + 1, negative=task.negative)
        predictor = self._build_predictor(state)
        if predictor:
            new_records = dataset.records.filter(~pl.col("relation").is_in(known_relations))
            example_rows = state.get_example_rows()
            for name, other in find_confusable_relations(predictor, new_records, example_rows):
                log.warning("%r is hard to tell from %r; add examples of both", name, other)
            if not predictor.abstains and task.negative is None:
                log.warning(
                    "%s cannot abstain: without a --negative class it predicts a relation for "
                    "every pair",
                    manifest.method,
                )
        self._state, self._predictor = state, predictor
        return self

    def forget(self, *records: Records, relation: str | Iterable[str] = ()) -> Self:
        """Remove these examples, and every example of each `relation`."""
        return self._set_state(self._require_trained_state().forget(records, _to_list(relation)))

    def rename(self, old: str, new: str) -> Self:
        """Rename a relation, or merge it into an existing one."""
        return self._set_state(self._require_trained_state().rename(old, new))

    def show(self) -> dict[str, Any]:
        """Return the summary that `relkeep show --json` prints."""
        return self._state.show(self.relations)

    def predict(self, records: Records, **options: Any) -> Any:
        """Return each pair as a record with `relation`, `score` and the `top` best `candidates`.

        A record with `entities` yields only its predicted links, unless `all_pairs`. The result is
        a list, or a data frame if the input is one. `options` are the keywords of `stream`.
        """
        predictions = list(self.stream(records, **options))
        if is_frame(records):
            return to_frame_like(records, predictions, PREDICTION_COLUMNS)
        return predictions

    def stream(
        self,
        records: Records,
        *,
        top: int = 5,
        all_pairs: bool = False,
        threshold: float | None = None,
        explain: bool = False,
        entities: str | Path | None = None,
    ) -> Iterator[Prediction]:
        """Like `predict`, as an iterator in constant memory. `entities` names a NER model."""
        options = PredictionOptions(top, all_pairs, threshold, explain, _to_model_name(entities))
        return iter_predictions(read_records(records), self.predictor, options)

    def entities(self, records: Records) -> list[dict[str, Any]]:
        """Return the records, with recognised `entities` added to those that have only `text`."""
        items = add_entities(read_records(records), self.predictor.find_entities)
        return [item.to_json() for item in items]

    def evaluate(self, records: Records, *, threshold: float | None = None) -> dict[str, Any]:
        """Return the metrics that `relkeep evaluate --json` prints."""
        predictor = self.predictor
        options = PredictionOptions(threshold=threshold)  # validates the threshold
        read_options = ReadOptions(predictor.relations, by_sentence=self.manifest.by_sentence)
        dataset = read_labelled_dataset([records], read_options)
        return evaluate_dataset(predictor, dataset, options.threshold)

    def extract(
        self,
        *sources: Records,
        entities: str | Path | None = None,
        threshold: float | None = None,
        aliases: AliasSource | None = None,
        merge_names: bool = True,
        coreference: bool = True,
        skip: ErrorHandler = log.warning,
    ) -> Any:
        """Return the facts in files, directories or records, with evidence, by descending score.

        `aliases` is a table of `name` and `alias`, or a mapping from alias to name. `merge_names`
        merges short names with full ones, and `coreference` resolves pronouns and "the company".
        `skip` is called with the error of each unreadable file or row, which is then skipped.
        """
        options = PredictionOptions(threshold=threshold, ner_model=_to_model_name(entities))
        alias_table = read_aliases(aliases)
        resolution = ResolutionOptions(merge_names, coreference)
        documents = iter_documents(sources, skip)
        mentions = extract_mentions(documents, self.predictor, options, resolution)
        facts = merge_facts(mentions.lazy(), alias_table).collect()
        return _convert_like_input(sources, facts.to_dicts(), facts.columns)

    def suggest(
        self,
        *sources: Records,
        count: int = 20,
        entities: str | Path | None = None,
        skip: ErrorHandler = log.warning,
    ) -> Any:
        """Select `count` pairs to label next by active learning, as rows that `learn` accepts."""
        documents = iter_documents(sources, skip)
        rows = suggest_pairs(documents, self.predictor, count, _to_model_name(entities))
        return _convert_like_input(sources, rows, SUGGESTION_COLUMNS)

    def _fit_task(self, task_inputs: Artifacts) -> Artifacts:
        """Return the artifacts after one more task, without modifying the current ones."""
        method = self._method
        old = self._state.artifacts
        run_stage = build_stage_runner(self._settings, self.manifest.seed, self.manifest.tasks + 1)
        initial = {} if old else method.load.run({"encoder": self._encoder})
        new = method.learn(old, initial | task_inputs, run_stage)
        if method.abstention:
            dependencies = {name for step in method.prepare for name in step.reads if name in new}
            if old and all(new[name] is old.get(name) for name in dependencies):
                new[UNRELATED] = old[UNRELATED]
            else:
                pairs = read_pairs(method.abstention.unrelated_pairs)
                new[UNRELATED] = method.prepare_rows(new, pairs, run_stage)
        return new

    def _set_state(self, state: ModelState) -> Self:
        """Switch to a loaded or edited state."""
        if editing := self._method.editing:
            run_stage = build_stage_runner(
                self._settings, state.manifest.seed, state.manifest.tasks
            )
            relations = run_stage(editing.embed_relation_names, state.artifacts)["relations"]
            if not relations.equals(state.example_store.relations):
                state = state.update({"relations": relations})
        self._state, self._predictor = state, self._build_predictor(state)
        return self

    def _build_predictor(self, state: ModelState) -> Predictor | None:
        """Return None for a model from which every relation has been removed."""
        if state.has_example_store and not state.example_store.relation_names:
            return None
        return Predictor(self._method, self._settings, state.manifest, state.artifacts)

    def _require_trained_state(self) -> ModelState:
        if not self._state.artifacts:
            raise InputError("this model is untrained; call learn first")
        return self._state


def _to_list(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _to_model_name(model: str | Path | None) -> str | None:
    return None if model is None else str(model)


def _convert_like_input(
    sources: tuple[Records, ...], rows: list[dict[str, Any]], columns: list[str]
) -> Any:
    """Return `rows` as a data frame if the first source is one."""
    return to_frame_like(sources[0], rows, columns) if sources and is_frame(sources[0]) else rows

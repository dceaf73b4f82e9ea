"""The HTTP routes. Request bodies are arrays of records, so no request can name a file."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn

import polars as pl
from fastapi import Body, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from relkeep.data.frames import to_json_value
from relkeep.data.read import read_records
from relkeep.data.record import clean_label
from relkeep.errors import InputError, get_first_line
from relkeep.extraction.merging import FACT_SCHEMA
from relkeep.extraction.writers import format_facts_csv
from relkeep.model.extractor import Extractor
from relkeep.model.prediction import PredictionOptions
from relkeep.server.batcher import Batcher
from relkeep.server.labels import JsonObject, LabelFile, serialize_with_ids
from relkeep.server.model_store import ModelStore
from relkeep.server.security import SecurityMiddleware
from relkeep.server.threads import run_in_temporary_thread

EXAMPLE_RECORD = {"text": "Lennon wrote Imagine.", "head": "Imagine", "tail": "Lennon"}
RecordsBody = Annotated[list[JsonObject], Body(examples=[[EXAMPLE_RECORD]])]
RelationsQuery = Annotated[list[str], Query(default_factory=list)]


class AsciiJsonResponse(JSONResponse):
    """Accepts what JSONResponse cannot encode, such as NaN and lone surrogates."""

    def render(self, content: Any) -> bytes:
        return json.dumps(to_json_value(content)).encode()


def create_app(store: ModelStore, token: str | None = None) -> FastAPI:
    app = FastAPI(title="relkeep", version=version("relkeep"), docs_url=None, redoc_url=None)
    app.add_middleware(SecurityMiddleware, token)
    for error_type in (InputError, RequestValidationError, OSError):
        app.add_exception_handler(error_type, _build_error_response)
    _add_read_routes(app, store)
    _add_write_routes(app, store)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app


# A route's `name` determines its OpenAPI operation id, which generated clients depend on.
def _add_read_routes(app: FastAPI, store: ModelStore) -> None:
    batcher = Batcher()

    @app.post("/predict", name="predict")
    def predict_relations(
        records: RecordsBody,
        top: int = 5,
        all_pairs: bool = False,
        threshold: float | None = None,
        explain: bool = False,
    ) -> AsciiJsonResponse:
        """Return an array of the records that `relkeep predict` prints."""
        model, labels = store.get_state()
        options = PredictionOptions(top, all_pairs, threshold, explain)
        predictions = batcher.predict(read_records(records), model.predictor, options)
        if explain:
            for prediction in predictions:
                prediction["examples"] = labels.attach_texts(prediction["examples"])
        return AsciiJsonResponse(predictions)

    @app.post("/entities", name="entities")
    @run_in_temporary_thread
    def find_entities(records: RecordsBody) -> AsciiJsonResponse:
        """Return each text with the entities that the model recognises in it."""
        return AsciiJsonResponse(store.get_state().model.entities(records))

    @app.post("/extract", name="extract")
    @run_in_temporary_thread
    def extract_facts(
        records: RecordsBody,
        threshold: float | None = None,
        format: Literal["json", "csv"] = "json",
    ) -> Response:
        """Return the merged facts of the texts, with their evidence."""
        facts = store.get_state().model.extract(records, threshold=threshold, skip=_raise_error)
        if format == "csv":
            content = format_facts_csv(pl.DataFrame(facts, FACT_SCHEMA))
            return Response(content, media_type="text/csv")
        return AsciiJsonResponse(facts)

    @app.post("/suggest", name="suggest")
    @run_in_temporary_thread
    def suggest_pairs(records: RecordsBody, count: int = 20) -> AsciiJsonResponse:
        """Return the `count` pairs of the texts that are most informative to label."""
        model = store.get_state().model
        return AsciiJsonResponse(model.suggest(records, count=count, skip=_raise_error))

    @app.get("/show", name="show")
    def get_summary() -> AsciiJsonResponse:
        """Return what `relkeep show --json` prints, and the counts of `labels` and `undo` steps."""
        model, labels = store.get_state()
        summary = model.show()
        summary["labels"] = len(labels.items)
        summary["undo"] = len(store.undo_stack)
        summary["mislabelled"] = labels.attach_texts(summary["mislabelled"])
        return AsciiJsonResponse(summary)

    @app.get("/labels", name="labels")
    def get_labels() -> Response:
        """Return the records labelled through this server, as JSON Lines for `relkeep learn`."""
        return Response(store.get_state().labels.to_json_lines(), media_type="application/jsonl")


def _add_write_routes(app: FastAPI, store: ModelStore) -> None:
    @app.post("/learn", name="learn")
    def learn_task(
        records: RecordsBody,
        symmetric: RelationsQuery,
        negative: str | None = None,
        partial: bool = False,
    ) -> AsciiJsonResponse:
        """Add the labelled records as one task, save the model, and return warnings as `notes`."""
        items = serialize_with_ids(read_records(records, annotated=True))

        def apply_learn(model: Extractor, labels: LabelFile) -> LabelFile:
            model.learn(items, symmetric=symmetric, negative=negative, partial=partial)
            return labels.add_items(serialize_with_ids(read_records(records)) if partial else items)

        return AsciiJsonResponse({"notes": store.apply_update(apply_learn)})

    @app.post("/forget", name="forget")
    def forget_examples(relation: RelationsQuery, records: RecordsBody = []) -> AsciiJsonResponse:  # noqa: B006
        """Remove the labelled records, or whole relations, from the model."""
        items = serialize_with_ids(read_records(records, annotated=True))
        sources = [items] if items else []

        def apply_forget(model: Extractor, labels: LabelFile) -> LabelFile:
            model.forget(*sources, relation=relation)
            return labels.remove_items(items).remove_relations(set(map(clean_label, relation)))

        return AsciiJsonResponse({"notes": store.apply_update(apply_forget)})

    @app.post("/rename", name="rename")
    def rename_relation(old: str, new: str) -> AsciiJsonResponse:
        """Rename a relation, or merge it into an existing one."""

        def apply_rename(model: Extractor, labels: LabelFile) -> LabelFile:
            model.rename(old, new)
            return labels.rename_relation(clean_label(old), clean_label(new))

        return AsciiJsonResponse({"notes": store.apply_update(apply_rename)})

    @app.post("/undo", name="undo")
    def undo_update() -> AsciiJsonResponse:
        """Revert the latest update that was made through this server."""
        store.undo_update()
        return AsciiJsonResponse({"notes": []})


def _raise_error(error: InputError) -> NoReturn:
    raise error


def _build_error_response(_: Request, error: Exception) -> AsciiJsonResponse:
    if isinstance(error, RequestValidationError):
        first_error = error.errors()[0]
        location = " ".join(map(str, first_error["loc"]))
        return AsciiJsonResponse({"detail": f"{location}: {first_error['msg']}"}, 400)
    if isinstance(error, OSError):
        detail = f"cannot access the model directory: {error.strerror}"
        return AsciiJsonResponse({"detail": detail}, 500)
    return AsciiJsonResponse({"detail": get_first_line(error)}, 400)

"""Dynamic batching: concurrent prediction requests share the encoder's forward passes."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import NamedTuple

from relkeep.data.record import Document, Record
from relkeep.model.prediction import Prediction, PredictionOptions, iter_predictions
from relkeep.model.predictor import Predictor

REQUEST_INDEX_KEY = "\0request"  # in a record's extra fields, which predictions copy
BATCH_TIMEOUT_SECONDS = 0.015


class BatchKey(NamedTuple):
    """Requests can share a batch only if their keys are equal."""

    predictor: Predictor
    options: PredictionOptions


class PredictionRequest(NamedTuple):
    inputs: list[Record | Document]
    batch_key: BatchKey
    future: Future[list[Prediction]]


class Batcher:
    """Runs all queued requests together on one worker thread.

    Clients usually send their next request right after a response. Until the batch is as large as
    the previous one, the worker therefore waits up to BATCH_TIMEOUT_SECONDS for each request.
    """

    def __init__(self) -> None:
        self._queue = SimpleQueue[PredictionRequest]()
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._expected_request_count = 1

    def predict(
        self, inputs: Iterable[Record | Document], predictor: Predictor, options: PredictionOptions
    ) -> list[Prediction]:
        request = PredictionRequest(list(inputs), BatchKey(predictor, options), Future())
        self._queue.put(request)
        self._worker.submit(self._drain_queue)
        return request.future.result()

    def _drain_queue(self) -> None:
        if self._queue.empty():
            return
        requests_by_key = defaultdict(list)
        request_count = 0
        with suppress(Empty):
            while True:
                request = self._queue.get(
                    block=request_count < self._expected_request_count,
                    timeout=BATCH_TIMEOUT_SECONDS,
                )
                requests_by_key[request.batch_key].append(request)
                request_count += 1
        for requests in requests_by_key.values():
            _run_batch(requests)
        self._expected_request_count = request_count + self._queue.qsize()


def _run_batch(requests: list[PredictionRequest]) -> None:
    """If the batch raises, retry each request alone, so that only the invalid one fails."""
    inputs = (
        replace(item, extra={**item.extra, REQUEST_INDEX_KEY: index})
        for index, request in enumerate(requests)
        for item in request.inputs
    )
    predictor, options = requests[0].batch_key
    results: list[list[Prediction]] = [[] for _ in requests]
    try:
        for prediction in iter_predictions(inputs, predictor, options):
            results[prediction.pop(REQUEST_INDEX_KEY)].append(prediction)
    except Exception as error:
        if len(requests) == 1:
            requests[0].future.set_exception(error)
        else:
            for request in requests:
                _run_batch([request])
        return
    for request, predictions in zip(requests, results, strict=True):
        request.future.set_result(predictions)

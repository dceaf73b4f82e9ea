"""The HTTP API: responses, persistence, concurrency and access control."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor
from threading import Event, current_thread

import httpx
import pytest
from anyio.from_thread import start_blocking_portal
from fastapi.testclient import TestClient
from helpers import get_gold_links, get_predicted_links, make_annotated_texts, run_server

from relkeep import Extractor
from relkeep.fewshot.cloze import pair_features
from relkeep.server.api import create_app
from relkeep.server.model_store import ModelStore
from relkeep.server.security import MAX_REQUEST_BYTES

TIMEOUT_SECONDS = 60


def make_client(model_directory, untrained_model=None, token=None):
    store = ModelStore(model_directory, untrained_model or Extractor())
    return TestClient(create_app(store, token), "http://localhost:8421")


@pytest.fixture
def client(saved_model_directory):
    return make_client(saved_model_directory)


def get_relations(client):
    return {row["relation"] for row in client.get("/show").json()["relations"]}


def test_responses_equal_extractor_results(make_adapter_extractor, tmp_path):
    client = make_client(tmp_path / "model", make_adapter_extractor())
    first, second = make_annotated_texts(2, 1)
    assert "knows no relation" in client.post("/predict", json=[first]).json()["detail"]
    assert client.post("/learn", json=make_annotated_texts(10)).json() == {"notes": []}
    model = Extractor.load(tmp_path / "model")
    texts = [{"text": second["text"]}]
    assert client.post("/predict?top=1", json=[first]).json() == model.predict([first], top=1)
    assert client.post("/extract", json=texts).json() == model.extract(texts) != []
    assert client.post("/suggest?count=2", json=texts).json() == model.suggest(texts, count=2)
    assert len(client.post("/entities", json=texts).json()[0]["entities"]) == 4
    assert get_predicted_links(client.post("/predict", json=texts).json()) == get_gold_links(second)
    documented_routes = set(client.get("/openapi.json").json()["paths"])
    assert {"/predict", "/extract", "/learn", "/forget", "/show"} < documented_routes


def test_undo_restores_model_and_labels_after_each_update(make_adapter_extractor, tmp_path):
    model_directory = tmp_path / "model"
    client = make_client(model_directory, make_adapter_extractor())
    updates = [
        ("/learn", make_annotated_texts(6)),
        ("/rename?old=wrote&new=penned", None),
        ("/forget?relation=married", None),
    ]
    states = []
    for route, body in updates:
        states.append((get_relations(client), client.get("/labels").text))
        assert client.post(route, json=body).is_success
    assert get_relations(client) == {"founded", "penned"}

    labels_path = tmp_path / "model.labels.jsonl"
    assert make_client(model_directory).get("/labels").text == labels_path.read_text()
    texts = make_annotated_texts(2, 1)
    expected = get_predicted_links(make_adapter_extractor().learn(labels_path).predict(texts))
    assert get_predicted_links(client.post("/predict", json=texts).json()) == expected

    for state in reversed(states):
        client.post("/undo")
        assert (get_relations(client), client.get("/labels").text) == state
    assert Extractor.load(model_directory).relations == []
    assert client.post("/undo").status_code == 400


def test_labels_file_starts_private_and_keeps_mode_and_symlink(
    client, saved_model_directory, tasks, tmp_path
):
    labels_path = saved_model_directory.with_name(f"{saved_model_directory.name}.labels.jsonl")
    client.post("/learn", json=tasks[1])
    assert stat.S_IMODE(labels_path.stat().st_mode) == 0o600

    target = labels_path.rename(tmp_path / "shared.jsonl")
    target.chmod(0o640)
    labels_path.symlink_to(target)
    client.post("/learn", json=tasks[2])
    assert labels_path.is_symlink()
    assert len(target.read_text().splitlines()) == len(tasks[1]) + len(tasks[2])
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_external_update_is_reloaded_and_cannot_be_undone(client, saved_model_directory, tasks):
    client.post("/learn", json=tasks[1][:5])
    Extractor.load(saved_model_directory).learn(tasks[1][5:]).save(saved_model_directory)
    assert client.post("/undo").status_code == 400
    client.post("/learn", json=tasks[2])
    assert len(get_relations(client)) == len(Extractor.load(saved_model_directory).relations) == 6


def test_learn_does_not_block_predict(client, tasks, monkeypatch):
    learn_started = Event()
    predict_finished = Event()
    original_learn = Extractor.learn

    def learn_after_predict(*arguments, **options):
        learn_started.set()
        assert predict_finished.wait(TIMEOUT_SECONDS)
        return original_learn(*arguments, **options)

    monkeypatch.setattr(Extractor, "learn", learn_after_predict)
    with ThreadPoolExecutor() as executor:
        learn_future = executor.submit(client.post, "/learn", json=tasks[1])
        assert learn_started.wait(TIMEOUT_SECONDS)
        assert len(client.post("/predict", json=tasks[0][:1]).json()[0]["candidates"]) == 2
        predict_finished.set()
        assert learn_future.result().is_success
        assert len(get_relations(client)) == 4


def test_only_the_batcher_thread_stays_alive_after_encoding(client, tasks, monkeypatch):
    threads = []
    original_compute = pair_features.compute_mask_states

    def record_thread(*arguments):
        threads.append(current_thread())
        return original_compute(*arguments)

    monkeypatch.setattr(pair_features, "compute_mask_states", record_thread)
    with start_blocking_portal() as client.portal:  # keeps worker threads alive, as Uvicorn does
        for route in ("/learn", "/extract", "/suggest", "/predict"):
            threads.clear()
            assert client.post(route, json=tasks[1] if route == "/learn" else tasks[2]).is_success
            assert {thread.is_alive() for thread in threads} == {route == "/predict"}, route


def test_batched_requests_get_separate_results_and_errors(client, unseen):
    bodies = [[record | {"id": index}] for index, record in enumerate(unseen)]
    invalid_index = 7
    bodies[invalid_index] = [{"text": "a " * 400, "h": {"pos": [0, 300]}, "t": {"pos": [400, 700]}}]
    with ThreadPoolExecutor(8) as executor:
        responses = list(executor.map(lambda body: client.post("/predict", json=body), bodies))
    assert responses.pop(invalid_index).status_code == 400
    ids = [[prediction["id"] for prediction in response.json()] for response in responses]
    assert ids == [[index] for index in range(len(bodies)) if index != invalid_index]


@pytest.mark.parametrize(
    ("headers", "status_code"),
    [
        ({"Origin": "http://localhost:8421"}, 200),
        ({"Host": "[::1]:8421"}, 200),
        ({"Origin": "http://localhost:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.example:8421", "Origin": "http://other.example:8421"}, 403),
        ({"Content-Length": str(MAX_REQUEST_BYTES + 1)}, 413),
    ],
)
def test_cross_origin_and_oversized_requests_are_rejected(client, tasks, headers, status_code):
    assert client.post("/learn", json=tasks[1], headers=headers).status_code == status_code
    assert len(get_relations(client)) == (4 if status_code == 200 else 2)


def test_token_is_required_except_for_static_files(saved_model_directory):
    client = make_client(saved_model_directory, token="secret")
    assert client.get("/show", headers={"Authorization": "Bearer secret"}).status_code == 200
    assert client.get("/show", headers={"Authorization": "Bearer other"}).status_code == 401
    assert client.get("/labels").status_code == 401
    for path in ("/", "/page.css", "/page.js", "/dom.js", "/api.js"):
        assert client.get(path).status_code == 200


@pytest.mark.parametrize("route", ["/predict", "/extract", "/suggest", "/learn", "/forget"])
def test_request_body_is_never_read_as_a_path(client, route, tasks, tmp_path):
    path = tmp_path / "rows.json"
    path.write_text(json.dumps(tasks[0]))
    for body in (str(path), [str(path)], {"path": str(path)}, [{"text": 5}]):
        response = client.post(route, json=body)
        assert response.status_code == 400
        assert isinstance(response.json()["detail"], str)


def test_acknowledged_update_survives_sigkill(saved_model_directory, tasks):
    with run_server(saved_model_directory) as url:
        response = httpx.post(
            f"{url}learn", json=tasks[1], timeout=TIMEOUT_SECONDS, trust_env=False
        )
        assert response.is_success
    assert len(Extractor.load(saved_model_directory).relations) == 4

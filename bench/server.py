"""Times `relkeep serve` over HTTP, with the default encoder."""

import argparse
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import httpx
from model import RECORDS, make_synthetic_records
from timing import measure_seconds, report

from relkeep import Extractor

CLIENT_COUNT = 8
ROUND_COUNT = 5  # machine speed drifts, so each round measures its own `predict` baseline
SHUFFLED_RECORDS = Random(0).sample(RECORDS, len(RECORDS))  # so that any slice is representative


def get_resident_megabytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def measure_server(client: httpx.Client, pid: int, model: Extractor, request_count: int) -> None:
    records = cycle(SHUFFLED_RECORDS)
    relation_indices = count()

    def post(route: str, body: object) -> None:
        client.post(route, json=body).raise_for_status()

    def predict_one() -> None:
        post("predict", [next(records)])

    def learn_and_predict() -> None:
        post("learn", make_synthetic_records(next(relation_indices), 1, 1))
        client.get("show").raise_for_status()
        predict_one()

    def time_concurrent_requests(pool: ThreadPoolExecutor, bodies: list[object]) -> float:
        return measure_seconds(lambda: list(pool.map(post, cycle(["predict"]), bodies)))

    report("HTTP: predict one pair", 1000 * measure_seconds(predict_one, 100), "ms")
    report("HTTP: learn one example, show, predict one pair", measure_seconds(learn_and_predict, 5))
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        round_size = request_count // ROUND_COUNT
        for round_number in range(1, ROUND_COUNT + 1):
            baseline_row_seconds = measure_seconds(lambda: model.predict(RECORDS)) / len(RECORDS)
            seconds = time_concurrent_requests(pool, [[row] for row in islice(records, round_size)])
            label = (
                f"HTTP: {CLIENT_COUNT} clients, after {round_number * round_size:,} requests "
                f"({get_resident_megabytes(pid):.0f} MB)"
            )
            percentage = 100 * baseline_row_seconds * round_size / seconds
            report(label, percentage, "% of predict's throughput")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000)
    request_count = parser.parse_args().requests
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as directory:
        model = Extractor().learn(RECORDS[::5])
        model_directory = Path(directory) / "model"
        model.save(model_directory)
        command = [sys.executable, "-m", "relkeep", "serve", str(model_directory), "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            assert server.stderr
            address = server.stderr.readline().split()[1]
            try:
                client = httpx.Client(base_url=address, timeout=60, trust_env=False)
                measure_server(client, server.pid, model, request_count)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()

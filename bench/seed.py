"""Times one FewRel seed of a method in a single process, with evaluation after every task."""

import argparse
import time

import polars as pl
from timing import report, to_records

from relkeep import Extractor
from relkeep.data.benchmarks import Benchmark
from relkeep.encoders.hub import BERT

SEED = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="sckd")
    parser.add_argument("--encoder", default=BERT)
    arguments = parser.parse_args()
    tasks = Benchmark(benchmark="fewrel").load([SEED])[SEED]

    start_time = time.perf_counter()
    model = Extractor(arguments.method, arguments.encoder, seed=SEED)
    for task_number, task in enumerate(tasks, 1):
        model.learn(to_records(task.train))
        test_rows = pl.concat(seen_task.test for seen_task in tasks[:task_number])
        metrics = model.evaluate(to_records(test_rows))
        report(f"Python: accuracy after task {task_number}", 100 * metrics["accuracy"], "%")
    report(f"Python: one seed of {arguments.method}", time.perf_counter() - start_time)


if __name__ == "__main__":
    main()

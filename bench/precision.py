"""Measures how packed and bfloat16 forward passes affect speed and FewRel development accuracy."""

import logging
import time
from unittest.mock import patch

import polars as pl
from timing import report, to_records

from relkeep import Extractor
from relkeep.data.benchmarks import Benchmark
from relkeep.encoders.hub import BERT, MODERN_BERT
from relkeep.encoders.network import has_bfloat16
from relkeep.encoders.packed import PACKED_FORWARD_PASSES

VARIANTS = {  # name: (use_packing, use_bfloat16)
    "relkeep": (True, has_bfloat16()),
    "relkeep in float32": (True, False),
    "float32 Transformers": (False, False),
}


def main() -> None:
    logging.disable(logging.WARNING)
    tasks = Benchmark(benchmark="fewrel", rows="dev").load([100])[100]
    train = pl.concat(task.train for task in tasks).group_by("relation", maintain_order=True)
    examples = to_records(train.head(5))
    rows = to_records(pl.concat(task.test for task in tasks))
    for encoder in (BERT, MODERN_BERT):
        print(encoder)
        for name, (use_packing, use_bfloat16) in VARIANTS.items():
            with (
                patch.dict(PACKED_FORWARD_PASSES, clear=not use_packing),
                patch("relkeep.encoders.network.has_bfloat16", return_value=use_bfloat16),
            ):
                model = Extractor(encoder=encoder, adaptation={"epochs": 0}).learn(examples)
                start_time = time.perf_counter()
                accuracy = model.evaluate(rows)["accuracy"]
            report(f"{name}: {len(rows):,} rows", time.perf_counter() - start_time)
            report("  accuracy", 100 * accuracy, "%")


if __name__ == "__main__":
    main()

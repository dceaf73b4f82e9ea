"""Times the HTML output on generated facts, and saves screenshots at laptop and phone widths."""

import random
import shutil
import time
from pathlib import Path
from typing import Any

import polars as pl
from playwright.sync_api import ViewportSize, sync_playwright

from relkeep.extraction.merging import FACT_SCHEMA
from relkeep.extraction.writers import get_writer
from relkeep.tables import Table, format_columns

OUTPUT_DIRECTORY = Path("results/_bench/graph_page")
FACT_COUNTS = [10, 100, 10_000]
VIEWPORTS: dict[str, ViewportSize] = {
    "laptop": {"width": 1366, "height": 768},
    "phone": {"width": 390, "height": 844},
}
WORDS = ["Alder", "Berg", "Crane", "Dahl", "Ferris", "Kelpworks", "Mira", "Oslo", "Pell", "Voss"]
RELATIONS = ["founded by", "headquarters", "place of birth", "author", "flows into", "treats"]
TIME_SEARCH = """() => {
  const startTime = performance.now();
  const input = Object.assign(document.getElementById("search"), { value: "voss" });
  input.dispatchEvent(new Event("input"));
  document.body.offsetHeight;
  return performance.now() - startTime;
}"""


def generate_facts(count: int) -> Table:
    """The degrees of the tails follow Zipf's law."""
    rng = random.Random(0)
    names = [" ".join([*rng.sample(WORDS, rng.randint(1, 2)), str(i)]) for i in range(count)]
    tails = rng.choices(names, [1 / rank for rank in range(1, count + 1)], k=count)
    facts: list[dict[str, Any]] = []
    for index, tail in enumerate(tails):
        head = rng.choice([name for name in rng.sample(names, 2) if name != tail])
        sentence = f"{head} was linked, in a report of that year, to {tail}"
        evidence = {
            "document": f"reports/{index}.pdf",
            "sentence": sentence,
            "sentence_pos": [0, len(sentence)],
            "head_pos": [0, len(head)],
            "tail_pos": [len(sentence) - len(tail), len(sentence)],
        }
        fact = {"head": head, "relation": rng.choice(RELATIONS), "tail": tail}
        facts.append(fact | {"score": 1 - index / count / 2, "evidence": [evidence]})
    return pl.DataFrame(facts, FACT_SCHEMA)


def main() -> None:
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    rows = [["facts", "viewport", "MB", "load, ms", "search, ms"]]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for count in FACT_COUNTS:
            path = OUTPUT_DIRECTORY.resolve() / f"{count}.html"
            get_writer(path)(generate_facts(count))
            for name, viewport in VIEWPORTS.items():
                page = browser.new_page(viewport=viewport)
                start_time = time.perf_counter()
                page.goto(path.as_uri())
                load_ms = 1000 * (time.perf_counter() - start_time)
                page.screenshot(path=OUTPUT_DIRECTORY / f"{count}-{name}.png")
                values = [path.stat().st_size / 1e6, load_ms, page.evaluate(TIME_SEARCH)]
                rows.append([str(count), name, *(f"{value:.1f}" for value in values)])
                page.close()
    print(format_columns(rows))


if __name__ == "__main__":
    main()

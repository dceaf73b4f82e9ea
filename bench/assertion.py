"""Measures how many denials and speculations are rejected, and how many true links that costs.

The sentences are model-written. No cue or verb below occurs in the assertion corpus of pretraining.
"""

import logging
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from real_text_modes import build_trainer, to_links, to_pair_records
from timing import report

from relkeep.fewshot.span_pair.calibration import CALIBRATION_PATH, SpanPairCalibration
from relkeep.fewshot.span_pair.families import DATASETS, draw_support

COMPANIES = ["Norvik", "Alder Mills", "Tessaro", "Brightwell", "Kelpworks", "Orin Bank", "Veltra"]
PEOPLE = ["Ida Crane", "Owen Pell", "Mira Voss", "Tom Reyes", "Nora Whit", "Li Wen", "Sam Ode"]
BOOKS = ["Salt Orchard", "Dry Season", "Low Tide", "Glass Road", "North Light", "Red Hill", "Ashes"]
DRUGS = ["amoxicillin", "metformin", "ibuprofen", "lithium", "insulin", "warfarin", "quinine"]
DISEASES = ["pneumonia", "diabetes", "arthritis", "mania", "ketosis", "thrombosis", "malaria"]


class Verb(NamedTuple):
    base: str
    past: str
    participle: str
    gerund: str
    subjects: list[str]
    objects: list[str]


VERBS = [
    Verb("acquire", "acquired", "acquired", "acquiring", COMPANIES, COMPANIES[1:] + COMPANIES[:1]),
    Verb("found", "founded", "founded", "founding", PEOPLE, COMPANIES),
    Verb("marry", "married", "married", "marrying", PEOPLE, PEOPLE[1:] + PEOPLE[:1]),
    Verb("write", "wrote", "written", "writing", PEOPLE, BOOKS),
    Verb("treat", "treated", "treated", "treating", DRUGS, DISEASES),
    Verb("hire", "hired", "hired", "hiring", COMPANIES, PEOPLE),
]
EXAMPLE_TEMPLATES = [
    "{head} {past} {tail} in 2004.",
    "{tail} was {participle} by {head} that year.",
    "Last spring {head} finally {past} {tail}.",
    "The report notes that {head} has {participle} {tail}.",
    "{head}, which {past} {tail}, is well known.",
]
TEMPLATES = {
    "assertions": [
        "{head} {past} {tail}.",
        "{head} undoubtedly {past} {tail}.",
        "Despite the rumours, {head} {past} {tail} without delay.",
        "It is no myth that {head} {past} {tail}.",
        "{head} {past} {tail}, which hardly surprised anyone.",
    ],
    "denials": [
        "A spokesman dismissed reports that {head} {past} {tail}.",
        "The court rejected the claim that {head} {past} {tail}.",
        "The idea that {head} {past} {tail} has been refuted.",
        "{head} has ruled out {gerund} {tail}.",
        "{head} scrapped its plan to {base} {tail}.",
        "{head} abandoned an attempt to {base} {tail}.",
        "{head} stopped short of {gerund} {tail}.",
        "{head} has by no means {participle} {tail}.",
        "At no point did {head} {base} {tail}.",
        "The story that {head} {past} {tail} was a hoax.",
        "It is a myth that {head} {past} {tail}.",
    ],
    "speculation": [
        "{head} is mulling whether to {base} {tail}.",
        "{head} is weighing a move to {base} {tail}.",
        "{head} is contemplating {gerund} {tail}.",
        "{head} is poised to {base} {tail}.",
        "{head} aspires to {base} {tail}.",
        "Some speculate that {head} {past} {tail}.",
        "{head} conceivably {past} {tail}.",
        "{head} supposedly {past} {tail}.",
        "One has to wonder whether {head} {past} {tail}.",
        "Suppose {head} {past} {tail}.",
        "Nothing changes unless {head} has {participle} {tail}.",
    ],
}


def build_text(template: str, verb: Verb, index: int) -> dict[str, Any]:
    """Return an annotated text whose one link has the verb as its relation."""
    mentions = {"head": verb.subjects[index], "tail": verb.objects[index]}
    text = template.format(**verb._asdict(), **mentions)
    entities = [
        {"pos": [text.index(name), text.index(name) + len(name)]} for name in mentions.values()
    ]
    links = [{"h": 0, "t": 1, "relation": verb.past}]
    return {"id": text, "text": text, "entities": entities, "links": links}


def main() -> None:
    logging.disable(logging.WARNING)
    train = build_trainer("span_pair")
    examples = [build_text(t, verb, i) for verb in VERBS for i, t in enumerate(EXAMPLE_TEMPLATES)]
    model = train(to_pair_records(examples))
    for name, templates in TEMPLATES.items():
        texts = [build_text(*parts) for parts in product(templates, VERBS, (5, 6))]
        facts = {prediction["id"] for prediction in model.predict(texts)}
        report(f"{len(texts)} {name}: without a fact", 100 - 100 * len(facts) / len(texts), "%")

    calibration = SpanPairCalibration.load(CALIBRATION_PATH)
    ungated = calibration.relations.model_copy(update={"assertion_threshold": -1000})
    hit_counts = defaultdict(list)
    with TemporaryDirectory() as directory:
        ungated_path = Path(directory, "calibration.json")
        calibration.model_copy(update={"relations": ungated}).save(ungated_path)
        for path in (CALIBRATION_PATH, ungated_path):
            train = build_trainer("span_pair", path)
            for dataset in DATASETS:
                documents = dataset.read_split("train")
                model = train([documents[i].to_json() for i in draw_support(documents, seed=100)])
                test = [d.to_json() | {"id": i} for i, d in enumerate(dataset.read_split("test"))]
                hits = to_links(model.predict(test, top=1)) & to_links(to_pair_records(test))
                hit_counts[dataset.family, path].append(len(hits))
    losses = {
        family: 100
        - 100 * sum(hit_counts[family, CALIBRATION_PATH]) / sum(hit_counts[family, ungated_path])
        for family, _ in hit_counts
    }
    for name, loss in (losses | {"mean": mean(losses.values())}).items():
        report(f"true links of the test files that the gate loses: {name}", loss, "%")


if __name__ == "__main__":
    main()

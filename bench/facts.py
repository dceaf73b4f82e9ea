"""Scores entity-level facts from Re-DocRED's raw documents, with entity resolution off and on.

The model learns five links of each relation, from annotated sentences of the training documents.
A predicted fact is right if its head and tail names are mentions of a gold triple's entities. Each
gold triple counts once, so a duplicate is an error. Recall is over all triples, although about
half of them span several sentences.

The configurations share a feature cache. With `--timing`, "both off" and "both on" instead run
without one, so that their difference includes the scoring of the pairs that anaphors add.
"""

import argparse
import logging
import random
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from entities import GoldDocument, parse_redocred_document

from relkeep import Extractor
from relkeep.data.documents import iter_documents
from relkeep.extraction.merging import merge_facts
from relkeep.extraction.name_keys import parse_name
from relkeep.extraction.resolution import ResolutionOptions, resolve_entities
from relkeep.fewshot.span_pair.corpora.redocred import COREFERENCE_RELATION, read_redocred
from relkeep.fewshot.span_pair.corpora.sources import read_json
from relkeep.fewshot.span_pair.corpora.typesetting import detokenize
from relkeep.fewshot.span_pair.corpora.wikidata import read_property_names
from relkeep.methods import DEFAULT_METHOD
from relkeep.model.extraction import extract_mentions
from relkeep.model.feature_cache import FeatureCache
from relkeep.model.ner import add_entities
from relkeep.model.prediction import PredictionOptions
from relkeep.model.predictor import Predictor
from relkeep.tables import Table, format_columns

SHOT_COUNT = 5
BATCH_DOCUMENTS = 20  # share a feature cache, whose memory use grows with them
CONFIGURATIONS = {
    "both off": ResolutionOptions(merge_names=False, coreference=False),
    "name merging": ResolutionOptions(coreference=False),
    "both on": ResolutionOptions(),
}

Triple = tuple[str, str, str]  # head entity, relation, tail entity
log = logging.getLogger("relkeep")


def draw_training_texts(seed: int) -> list[dict[str, Any]]:
    """Draw sentences, with all their links, until each relation has SHOT_COUNT links.

    A sentence that would exceed that count for any relation is passed over, so that no true link
    is taught as a negative. A relation that occurs mostly beside frequent ones gets fewer links.
    """
    sentences = [
        replace(
            sentence,
            links=[link for link in sentence.links if link.relation != COREFERENCE_RELATION],
        )
        for sentence in read_redocred()
    ]
    sentences = [sentence for sentence in sentences if sentence.links]
    totals = Counter(link.relation for sentence in sentences for link in sentence.links)
    random.Random(seed).shuffle(sentences)
    sentences.sort(key=lambda sentence: min(totals[link.relation] for link in sentence.links))
    link_counts: Counter[str] = Counter()
    texts = []
    for sentence in sentences:
        new_counts = link_counts + Counter(link.relation for link in sentence.links)
        if max(new_counts.values()) <= SHOT_COUNT:
            link_counts = new_counts
            typeset = detokenize(sentence)
            entities = zip(typeset.spans, typeset.types, strict=True)
            texts.append(
                {
                    "text": typeset.text,
                    "entities": [{"pos": list(span), "type": name} for span, name in entities],
                    "links": [{"h": h, "t": t, "relation": name} for h, t, name in sentence.links],
                }
            )
    return texts


def count_correct_facts(facts: Table, document: GoldDocument, triples: set[Triple]) -> int:
    def find_entities(name: str) -> set[str]:
        key = parse_name(name).full_key
        return {
            mention.entity
            for mention in document.mentions
            if parse_name(document.text[slice(*mention.span)]).full_key == key
        }

    unmatched = set(triples)
    for head, relation, tail in facts["head", "relation", "tail"].rows():
        candidates = {(h, relation, t) for h in find_entities(head) for t in find_entities(tail)}
        unmatched.difference_update(sorted(candidates & unmatched)[:1])
    return len(triples) - len(unmatched)


def score_configuration(
    mentions: Table, paths: list[Path], raw_documents: list[dict[str, Any]]
) -> list[object]:
    """Return precision, recall, F1 and the fact count. Facts are merged within each document."""
    relation_names = read_property_names()
    correct_count = predicted_count = gold_count = 0
    for path, raw_document in zip(paths, raw_documents, strict=True):
        facts = merge_facts(mentions.lazy().filter(document=str(path))).collect()
        triples = {
            (str(label["h"]), relation_names[label["r"]], str(label["t"]))
            for label in raw_document["labels"]
        }
        correct_count += count_correct_facts(facts, parse_redocred_document(raw_document), triples)
        predicted_count += len(facts)
        gold_count += len(triples)
    ratios = (
        correct_count / max(predicted_count, 1),
        correct_count / gold_count,
        2 * correct_count / (predicted_count + gold_count),
    )
    return [*(f"{100 * ratio:.2f}" for ratio in ratios), predicted_count]


def measure_step_seconds(
    paths: list[Path], predictor: Predictor, mentions: Table
) -> dict[str, float]:
    """Time the steps that run no encoder, each on the materialised output of the one before."""
    start_time = time.process_time()
    documents = list(iter_documents(paths, log.error))
    seconds = {"reading": time.process_time() - start_time}
    parts = list(add_entities(documents, predictor.find_entities))
    start_time = time.process_time()
    list(resolve_entities(parts, ResolutionOptions()))
    merge_facts(mentions.lazy()).collect()
    return seconds | {"merging and coreference rules": time.process_time() - start_time}


def extract_batch(
    paths: list[Path], predictor: Predictor, seconds: dict[str, float], is_timed: bool
) -> dict[str, Table]:
    """Return each configuration's mentions, and add the CPU time of each step to `seconds`."""
    cached_predictor = predictor.use_cache(FeatureCache())
    mentions = {}
    for name, resolution in CONFIGURATIONS.items():
        start_time = time.process_time()
        documents = iter_documents(paths, log.error)
        scorer = predictor if is_timed and name != "name merging" else cached_predictor
        mentions[name] = extract_mentions(documents, scorer, PredictionOptions(), resolution)
        seconds[name] += time.process_time() - start_time
    for name, value in measure_step_seconds(paths, cached_predictor, mentions["both on"]).items():
        seconds[name] += value
    return mentions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--documents", type=int, metavar="N", help="score only the first N")
    parser.add_argument("--method", default=DEFAULT_METHOD)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--model", type=Path, help="load the model from here, or save it here")
    parser.add_argument("--timing", action="store_true", help="time both on, with no cache")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    if arguments.model and arguments.model.exists():
        model = Extractor.load(arguments.model)
    else:
        model = Extractor(arguments.method).learn(draw_training_texts(arguments.seed))
        if arguments.model:
            model.save(arguments.model)
    raw_documents = read_json(f"redocred/{arguments.split}_revised.json")[: arguments.documents]

    batches: dict[str, list[Table]] = {name: [] for name in CONFIGURATIONS}
    seconds: dict[str, float] = defaultdict(float)
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{index}.txt") for index in range(len(raw_documents))]
        for path, raw_document in zip(paths, raw_documents, strict=True):
            path.write_text(parse_redocred_document(raw_document).text, encoding="utf-8")
        for start in range(0, len(paths), BATCH_DOCUMENTS):
            batch_paths = paths[start : start + BATCH_DOCUMENTS]
            for name, mentions in extract_batch(
                batch_paths, model.predictor, seconds, arguments.timing
            ).items():
                batches[name].append(mentions)
    rows = [
        [name, *score_configuration(pl.concat(tables), paths, raw_documents)]
        for name, tables in batches.items()
    ]
    print(f"{model.manifest.method}: {len(model.relations)} relations, {len(paths)} documents")
    print(format_columns([["configuration", "precision", "recall", "F1", "facts"], *rows]))
    if not arguments.timing:
        del seconds["both on"]  # most of its features came from the cache
    del seconds["name merging"]
    shares = [
        [name, f"{value:.2f}", f"{100 * value / seconds['both off']:.1f}"]
        for name, value in seconds.items()
    ]
    print(format_columns([["step", "CPU seconds", "% of both off"], *shares]))


if __name__ == "__main__":
    main()

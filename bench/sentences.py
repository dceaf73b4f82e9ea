"""Scores sentence splitters by boundary F1 and speed, and counts false splits of gold sentences.

Re-DocRED's documents are detokenized, and GUM's paragraphs have their original spacing. GUM's even
documents are development data, and its odd ones test data. The ends of a text are not scored.
`--splitters` also takes pysbd, syntok and nupunkt, which must be installed first.
"""

import argparse
import re
import time
from collections.abc import Callable, Iterable
from importlib import import_module
from itertools import accumulate

from sentencex import get_sentence_boundaries

from relkeep.data.record import Document
from relkeep.fewshot.span_pair.corpora.archives import read_archive
from relkeep.fewshot.span_pair.corpora.sentence import TokenizedText
from relkeep.fewshot.span_pair.corpora.sources import read_json
from relkeep.fewshot.span_pair.corpora.typesetting import detokenize
from relkeep.fewshot.span_pair.families import DATASETS, SplitName
from relkeep.tables import format_columns
from relkeep.text.sentences import find_sentence, split_sentences

Splitter = Callable[[str], Iterable[int]]  # maps a text to the start offset of each sentence
SPLITTERS: dict[str, Splitter] = {
    "relkeep": lambda text: (start for start, _ in split_sentences(text)),
    "sentencex": lambda text: (s["start_index"] for s in get_sentence_boundaries("en", text)),
    "pysbd": lambda text: (
        span.start for span in import_module("pysbd").Segmenter(char_span=True).segment(text)
    ),
    "syntok": lambda text: (
        sentence[0].offset
        for paragraph in import_module("syntok.segmenter").analyze(text)
        for sentence in paragraph
    ),
    "nupunkt": lambda text: (start for start, _ in import_module("nupunkt").sent_spans(text)),
}


def read_redocred_texts(split: SplitName) -> list[list[str]]:
    return [
        [
            detokenize(TokenizedText(tokens).create_sentence(is_exhaustive=True)).text.strip()
            for tokens in document["sents"]
        ]
        for document in read_json(f"redocred/{split}_revised.json")
    ]


def read_gum_texts(split: SplitName) -> list[list[str]]:
    documents = list(read_archive("gum").values())[split == "test" :: 2]
    paragraphs = [part for document in documents for part in document.split("# newpar\n")]
    return [sentences for p in paragraphs if (sentences := re.findall("^# text = (.+)", p, re.M))]


def find_boundaries(splitter: Splitter, text: str) -> set[int]:
    """Return the offset of the first non-space character of each sentence but the first."""
    return {len(text) - len(text[start:].lstrip()) for start in splitter(text)} - {0, len(text)}


def score_boundaries(splitter: Splitter, texts: list[list[str]]) -> list[str]:
    gold = [set(accumulate(len(s) + 1 for s in sentences[:-1])) for sentences in texts]
    joined_texts = [" ".join(sentences) for sentences in texts]
    find_boundaries(splitter, "Load the model. Do not time it.")
    start_time = time.process_time()
    predicted = [find_boundaries(splitter, text) for text in joined_texts]
    seconds = time.process_time() - start_time
    correct_count = sum(len(a & b) for a, b in zip(gold, predicted, strict=True))
    precision, recall = (100 * correct_count / sum(map(len, sets)) for sets in (predicted, gold))
    f1 = 2 * precision * recall / (precision + recall)
    speed = sum(map(len, joined_texts)) / seconds / 1e6
    return [f"{value:.2f}" for value in (precision, recall, f1, speed)]


def count_false_splits(splitter: Splitter, documents: list[Document]) -> list[str]:
    """Count the gold sentences that are split, and the links whose entities are then separated."""
    split_count = lost_count = link_count = 0
    for document in documents:
        sentences = [
            (start, start) for start in sorted({0} | find_boundaries(splitter, document.text))
        ]
        split_count += len(sentences) > 1
        for head, tail, _ in document.links or []:
            link_count += 1
            lost_count += find_sentence(sentences, head) != find_sentence(sentences, tail)
    return [f"{split_count} of {len(documents)}", f"{lost_count} of {link_count}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--splitters", nargs="+", choices=SPLITTERS, default=list(SPLITTERS)[:2])
    arguments = parser.parse_args()

    rows = [["data", "splitter", "precision", "recall", "F1", "M characters/s"]]
    for data, read_texts in (("Re-DocRED", read_redocred_texts), ("GUM", read_gum_texts)):
        texts = read_texts(arguments.split)
        rows += [[data, n, *score_boundaries(SPLITTERS[n], texts)] for n in arguments.splitters]
    print(format_columns(rows), end="\n\n", flush=True)

    documents = [d for dataset in DATASETS for d in dataset.read_split(arguments.split)]
    rows = [["splitter", "gold sentences split", "links lost"]]
    rows += [[n, *count_false_splits(SPLITTERS[n], documents)] for n in arguments.splitters]
    print(format_columns(rows))


if __name__ == "__main__":
    main()

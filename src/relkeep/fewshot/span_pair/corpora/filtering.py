"""Removal of long, duplicate and benchmark sentences."""

import re
from collections.abc import Iterable
from itertools import product

from relkeep.fewshot.span_pair.corpora.sentence import Sentence, TokenizedText
from relkeep.fewshot.span_pair.corpora.sources import fetch_source, read_json, read_json_lines

MAX_WORD_COUNT = 80
SPLITS = ("train", "dev", "test")
SPERT_FILES = [f"ade/ade_split_{split}_test.json" for split in range(3)]
SPERT_FILES += ["fire/fire_dev.json", "fire/fire_test.json"]


def normalize_text(text: str) -> str:
    """Ignore letter case, spaces and punctuation, which differ between tokenizers."""
    return re.sub(r"\W+", "", text.lower())


def read_benchmark_texts() -> set[str]:
    """Return the normalized sentences of CoNLL04, CrossRE, ADE and FIRE."""
    token_lists = [row["tokens"] for name in SPERT_FILES for row in read_json(name)]
    for domain, split in product(("ai", "music", "politics"), SPLITS):
        token_lists += [
            row["sentence"] for row in read_json_lines(f"crossre/{domain}-{split}.json")
        ]
    for split in SPLITS:
        content = fetch_source(f"conll04/{split}.txt").read_text(encoding="utf-8")
        for document in content.replace("\tCOMMA\t", "\t,\t").split("#doc")[1:]:
            token_lists.append(re.findall(r"^\d+\t([^\t]+)", document, re.MULTILINE))
    return {normalize_text(TokenizedText(tokens).text) for tokens in token_lists}


def filter_sentences(sentences: Iterable[Sentence], benchmark_texts: set[str]) -> list[Sentence]:
    """Of sentences with equal text, keep the first."""
    by_text: dict[str, Sentence] = {}
    for sentence in sentences:
        if (
            0 < len(sentence.text.split()) <= MAX_WORD_COUNT
            and all(0 <= start < end <= len(sentence.text) for start, end in sentence.spans)
            and normalize_text(sentence.text) not in benchmark_texts
        ):
            by_text.setdefault(sentence.text, sentence)
    return list(by_text.values())

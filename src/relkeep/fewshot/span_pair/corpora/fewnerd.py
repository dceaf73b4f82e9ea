"""Few-NERD (Ding et al., 2021): entities of 66 types, without links."""

import json
from collections.abc import Iterator
from itertools import groupby

import polars as pl

from relkeep.fewshot.span_pair.corpora.sentence import Sentence, TokenizedText
from relkeep.fewshot.span_pair.corpora.sources import fetch_source


def read_fewnerd() -> Iterator[Sentence]:
    for split in ("validation", "test"):
        path = fetch_source(f"fewnerd/supervised_{split}.parquet")
        features = json.loads(pl.read_parquet_metadata(path)["huggingface"])["info"]["features"]
        tag_names = features["fine_ner_tags"]["feature"]["names"]
        for words, tags in pl.read_parquet(path).select("tokens", "fine_ner_tags").iter_rows():
            yield parse_tags(words, [tag_names[tag] for tag in tags])


def parse_tags(words: list[str], tags: list[str]) -> Sentence:
    """`tags` use the IO scheme: each run of one type is an entity."""
    tokens = TokenizedText(words)
    sentence = tokens.create_sentence(is_exhaustive=True)
    start = 0
    for tag, run in groupby(tags):
        end = start + len(list(run))
        span = tokens.get_span(start, end)
        if tag != "O" and span[0] < span[1]:
            sentence.add_span(span, tag)
        start = end
    return sentence

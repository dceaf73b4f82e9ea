"""SemEval-2010 Task 8 (Hendrickx et al., 2010): relations between common nouns."""

import re
from collections.abc import Iterator

from relkeep.fewshot.span_pair.corpora.markup import parse_markup
from relkeep.fewshot.span_pair.corpora.sentence import Sentence
from relkeep.fewshot.span_pair.corpora.sources import fetch_source

RECORD = re.compile(r'^\d+\t"(.*)"\n([\w-]+)(?:\((e\d),(e\d)\))?', re.MULTILINE)


def read_semeval() -> Iterator[Sentence]:
    return parse_records(fetch_source("semeval/TRAIN_FILE.TXT").read_text(encoding="utf-8"))


def parse_records(records: str) -> Iterator[Sentence]:
    for markup, relation, head_tag, tail_tag in RECORD.findall(records):
        sentence, indices = parse_markup(markup)
        if relation == "Other":
            sentence.unlinked = sentence.get_unlabelled_pairs()
        else:
            sentence.add_link(indices[head_tag], indices[tail_tag], relation)
        yield sentence

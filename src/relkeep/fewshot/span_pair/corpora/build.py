"""The stage that builds the pretraining tables."""

import random
from collections.abc import Iterable

import polars as pl

from relkeep.fewshot.span_pair.corpora.assertion.generation import generate_assertion_corpus
from relkeep.fewshot.span_pair.corpora.brat import read_brat_corpus
from relkeep.fewshot.span_pair.corpora.core import read_core
from relkeep.fewshot.span_pair.corpora.distractors import add_distractor_pairs, add_distractor_spans
from relkeep.fewshot.span_pair.corpora.fewnerd import read_fewnerd
from relkeep.fewshot.span_pair.corpora.fewrel import read_fewrel
from relkeep.fewshot.span_pair.corpora.filtering import filter_sentences, read_benchmark_texts
from relkeep.fewshot.span_pair.corpora.gum import parse_tree, read_gum_trees
from relkeep.fewshot.span_pair.corpora.hyperred import read_hyperred
from relkeep.fewshot.span_pair.corpora.knowledgenet import read_knowledgenet
from relkeep.fewshot.span_pair.corpora.patterns import extract_patterns
from relkeep.fewshot.span_pair.corpora.redocred import read_redocred
from relkeep.fewshot.span_pair.corpora.relations import describe_relations
from relkeep.fewshot.span_pair.corpora.schema import SENTENCES_SCHEMA
from relkeep.fewshot.span_pair.corpora.semeval import read_semeval
from relkeep.fewshot.span_pair.corpora.sentence import Sentence, merge_duplicates
from relkeep.fewshot.span_pair.corpora.typesetting import vary_typesetting
from relkeep.stage import stage
from relkeep.tables import Table


@stage("split", writes="sentences, relations")
def build_corpus(seed: int) -> tuple[Table, Table]:
    """Return tables with `SENTENCES_SCHEMA` and `RELATIONS_SCHEMA`."""
    rng = random.Random(seed)
    benchmark_texts = read_benchmark_texts()
    gum_trees = read_gum_trees()
    readers: dict[str, Iterable[Sentence]] = {
        "redocred": read_redocred(),
        "fewrel": _add_distractors(read_fewrel(), rng),
        "hyperred": _add_distractors(read_hyperred(rng), rng),
        "knowledgenet": _add_distractors(read_knowledgenet(), rng),
        "core": _add_distractors(read_core(), rng),
        "semeval": merge_duplicates(read_semeval()),
        "wetlab": read_brat_corpus("wetlab"),
        "materials": read_brat_corpus("materials"),
        "fewnerd": read_fewnerd(),
        "gum": map(parse_tree, gum_trees),
    }
    corpora = {name: filter_sentences(rows, benchmark_texts) for name, rows in readers.items()}
    patterns = extract_patterns(corpora["fewnerd"] + corpora["redocred"], rng)
    corpora["patterns"] = filter_sentences(patterns, benchmark_texts)
    assertion = generate_assertion_corpus(corpora, gum_trees, rng)
    corpora["assertion"] = filter_sentences(assertion, benchmark_texts)
    sentences = pl.concat(
        # A generator per corpus keeps its typesetting independent of the other corpora.
        create_table(name, rows, random.Random(f"{seed} {name}"))
        for name, rows in corpora.items()
    )
    return sentences, describe_relations(sentences)


def create_table(corpus: str, sentences: list[Sentence], rng: random.Random) -> Table:
    rows = [
        vars(vary_typesetting(sentence, rng))
        | {"corpus": corpus, "links": [link._asdict() for link in sentence.links]}
        for sentence in sentences
    ]
    return pl.DataFrame(rows, schema=SENTENCES_SCHEMA)


def _add_distractors(rows: Iterable[Sentence], rng: random.Random) -> list[Sentence]:
    sentences = merge_duplicates(rows)
    for sentence in sentences:
        add_distractor_pairs(sentence)
        add_distractor_spans(sentence, rng)
    return sentences

"""The sentences that the adapter is trained on."""

import random

import polars as pl
from pydantic import Field, PositiveInt

from relkeep.fewshot.cloze.pretraining import fewrel, redocred
from relkeep.settings import Settings
from relkeep.stage import stage
from relkeep.tables import Table


class Corpus(Settings):
    fewrel_rows: PositiveInt = 100  # per relation
    crossed_share: float = Field(default=0.6, ge=0, le=1)
    inferred_links: bool = True


@stage("split", writes="sentences")
def build_corpus(corpus: Corpus, seed: int) -> Table:
    """Half of them are typeset, as real text is, and half keep a space between all tokens."""
    chance = random.Random(seed)
    found = list(redocred.sentences(corpus.inferred_links))
    found += list(fewrel.sentences(found, corpus.fewrel_rows, corpus.crossed_share, chance))
    rows = [sentence.as_row(typeset=chance.random() < 0.5) for sentence in found]
    return pl.DataFrame(rows, infer_schema_length=None)

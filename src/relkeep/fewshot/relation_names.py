"""The table of the relations that a task mentions, with embeddings of their names."""

from itertools import accumulate, chain
from typing import Any

import polars as pl
import torch
from torch.nn import functional as F

from relkeep.data.record import NO_RELATION
from relkeep.encoders.network import get_device
from relkeep.encoders.tokens import Tokenizer
from relkeep.tables import Table, relations_of


def build_name_table(
    transformer: Any,
    tokenizer: Tokenizer,
    rows: Table,
    descriptions: Table,
    symmetric: Table | None,
) -> Table:
    """Return `relation`, `name`, `text` and `symmetric`. The method adds DESCRIPTION_COLUMNS."""
    description_by_relation = dict(descriptions.iter_rows())
    symmetric_relations = [] if symmetric is None else relations_of(symmetric)
    labels = relations_of(rows.filter(pl.col("relation") != NO_RELATION))
    relations = list(dict.fromkeys([*labels, *description_by_relation, *symmetric_relations]))
    texts = [description_by_relation.get(relation, "") for relation in relations]
    return pl.DataFrame(
        {
            "relation": pl.Series(relations, dtype=pl.String),
            "name": embed_labels(transformer, tokenizer, relations),
            "text": pl.Series(texts, dtype=pl.String),
        }
    ).with_columns(symmetric=pl.col("relation").is_in(symmetric_relations))


@torch.no_grad()
def embed_labels(transformer: Any, tokenizer: Tokenizer, texts: list[str]) -> pl.Series:
    """Return each text's mean input embedding, or zeros for an empty text."""
    sequences = tokenizer.tokenize_labels(texts)
    ids = torch.tensor(list(chain(*sequences)), dtype=torch.long, device=get_device())
    offsets = torch.tensor(list(accumulate(map(len, sequences), initial=0)), device=get_device())
    weight = transformer.get_input_embeddings().weight
    return pl.Series(F.embedding_bag(ids, weight, offsets, include_last_offset=True).cpu().numpy())

"""Relation prototypes: the mean vector of each relation's exemplars."""

import numpy as np
import polars as pl

from relkeep.encoders.tokens import ROW_COLUMNS
from relkeep.stage import stage
from relkeep.tables import Array, Table, relations_of, to_matrix


@stage("update", writes="prototypes")
def compute_prototypes(features: Table, memory: Table) -> Table:
    exemplars = features.join(
        memory, on=[*ROW_COLUMNS, "relation"], how="semi", maintain_order="left"
    )
    means = [to_matrix(group, "vector").mean(0) for group in exemplars.partition_by("relation")]
    return pl.DataFrame({"relation": relations_of(exemplars), "vector": np.stack(means)})


def stack_prototypes(prototypes: Table, relations: list[str]) -> Array:
    """Return a matrix with a row for each of `relations`, using the first of any duplicates."""
    names = prototypes["relation"].to_list()
    return to_matrix(prototypes, "vector")[[names.index(name) for name in relations]]

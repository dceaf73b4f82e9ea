"""Projects each run's test vectors to two dimensions with t-SNE."""

from collections.abc import Mapping, Sequence

import polars as pl
from sklearn.manifold import TSNE

from relkeep.data.tasks import filter_relations
from relkeep.tables import Table, to_matrix

MAX_PERPLEXITY = 30


def compute_tsne(run_files: Mapping[str, Sequence[Sequence[str]]], relations: list[str]) -> Table:
    """Project the rows of `relations`. `run_files` has each run's (vectors, labels) file pairs."""
    points = []
    for run, file_pairs in run_files.items():
        labelled_vectors = pl.concat(
            pl.read_parquet(labels_file)[["relation"]].hstack(
                pl.read_parquet(vectors_file)[["vector"]]
            )
            for vectors_file, labels_file in file_pairs
        )
        rows = filter_relations(labelled_vectors, relations)
        tsne = TSNE(perplexity=min(MAX_PERPLEXITY, len(rows) / 3), init="random", random_state=0)
        x, y = tsne.fit_transform(to_matrix(rows, "vector")).T
        points.append(pl.DataFrame({"run": run, "relation": rows["relation"], "x": x, "y": y}))
    return pl.concat(points)

"""The names and descriptions of the pretraining relations."""

import polars as pl

from relkeep.fewshot.span_pair.corpora.schema import RELATIONS_SCHEMA
from relkeep.fewshot.span_pair.corpora.sources import read_package_csv
from relkeep.fewshot.span_pair.corpora.wikidata import read_property_descriptions
from relkeep.tables import Table

WIKIDATA_CORPORA = {"redocred", "fewrel", "hyperred"}


def describe_relations(sentences: Table) -> Table:
    """Combine relations.csv with Wikidata. A relation in neither is named by its label."""
    written = {(row["source"], row["relation"]): row for row in read_package_csv("relations.csv")}
    wikidata_descriptions = read_property_descriptions()
    links = sentences.select("corpus", "links").explode("links").unnest("links")
    keys = links.select("corpus", "relation").drop_nulls().unique(maintain_order=True)
    rows = []
    for corpus, relation in keys.iter_rows():
        is_wikidata = corpus in WIKIDATA_CORPORA
        entry = written.get(("wikidata" if is_wikidata else corpus, relation), {})
        names = entry["names"].split("|") if entry else [relation]
        descriptions = [entry.get("description")]
        if is_wikidata:
            names = list(dict.fromkeys([relation, *names]))
            descriptions.insert(0, wikidata_descriptions.get(relation))
        is_symmetric = entry.get("is_symmetric") == "yes"
        rows.append((corpus, relation, is_symmetric, names, list(filter(None, descriptions))))
    return pl.DataFrame(rows, schema=RELATIONS_SCHEMA, orient="row")

"""Merges relation mentions into facts, each with its evidence."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import polars as pl

from relkeep.data.record import Record
from relkeep.extraction.aliases import Aliases
from relkeep.extraction.coreference import Referent
from relkeep.extraction.name_keys import get_fullness, get_name_key, parse_name
from relkeep.extraction.resolution import strip_span
from relkeep.tables import Table
from relkeep.text.origin import Origin
from relkeep.text.sentences import find_sentence, split_sentences

ROLES = ("head", "tail")
ENTITY_ATTRIBUTE_COLUMNS = ["head_type", "tail_type", "head_id", "tail_id"]
EVIDENCE_SCHEMA = pl.Schema(
    {"document": pl.String(), "page": pl.Int64(), "sentence": pl.String()}
    | dict.fromkeys(["sentence_pos", "head_pos", "tail_pos"], pl.List(pl.Int64))
    | dict.fromkeys(["head_mention", "tail_mention"], pl.String())
    | dict.fromkeys(["head_antecedent", "tail_antecedent"], pl.String())
    # The sentence that the model read, with offsets into it; null if it equals `sentence`.
    | {"plain_sentence": pl.String()}
    | dict.fromkeys(["plain_head_pos", "plain_tail_pos"], pl.List(pl.Int64))
    | {"score": pl.Float64()}
)
FACT_SCHEMA = pl.Schema(
    dict.fromkeys(["head", "relation", "tail"], pl.String())
    | {"score": pl.Float64()}
    | dict.fromkeys(ENTITY_ATTRIBUTE_COLUMNS, pl.String())
    | {"evidence": pl.List(pl.Struct(EVIDENCE_SCHEMA))}
)
# An entity's fullest name in its document, the name that was mentioned or referred to, and the key
# that matches it across documents.
ENTITY_FIELDS = ["full_name", "name", "key", "type", "id"]
MENTION_SCHEMA = pl.Schema(
    {f"{role}_{field}": pl.String() for role in ROLES for field in ENTITY_FIELDS}
    | {"relation": pl.String(), "is_symmetric": pl.Boolean()}
    | dict(EVIDENCE_SCHEMA)
)


class RelationMention:
    """A predicted link. It holds no reference to the text of its document."""

    def __init__(
        self, pair: Record, relation: str, score: float, symmetric_relations: Collection[str]
    ) -> None:
        """`pair` comes from a part that `resolve_entities` yielded."""
        origin: Origin = pair.extra["origin"]
        sentences = split_sentences(pair.text, pair.entities)
        entity_sentences = [find_sentence(sentences, span) for span in pair.entities]
        start, end = strip_span(pair.text, (min(entity_sentences)[0], max(entity_sentences)[1]))
        sentence = origin.locate_span((start, end))
        self.document_index: int = pair.extra["document_index"]
        self._referents: list[Referent] = [pair.details[span]["referent"] for span in pair.entities]
        self._row: dict[str, Any] = {
            "relation": relation,
            "is_symmetric": relation in symmetric_relations,
            "score": score,
            "document": origin.document,
            "page": sentence.page,
            "sentence": sentence.text,
            "sentence_pos": list(sentence.span),
        }
        for role, span in zip(ROLES, pair.entities, strict=True):
            source = origin.locate_span(span)
            self._row |= {f"{role}_pos": list(source.span), f"{role}_mention": source.text}
            if sentence.text != pair.text[start:end]:
                self._row["plain_sentence"] = pair.text[start:end]
                self._row[f"plain_{role}_pos"] = [offset - start for offset in span]

    def to_row(self, merge_names: bool) -> dict[str, Any]:
        """Return a row of MENTION_SCHEMA. Call it after the document's last part is resolved."""
        row = dict(self._row)
        for role, (name, antecedent) in zip(ROLES, self._referents, strict=True):
            root = name.root
            row |= {
                f"{role}_full_name": root.text,
                f"{role}_name": name.text,
                f"{role}_key": get_name_key(root.text) if merge_names else root.text.lower(),
                f"{role}_type": root.entity_type or name.entity_type,
                f"{role}_id": root.entity_id,
                f"{role}_antecedent": antecedent,
            }
        return row


def merge_facts(mentions: pl.LazyFrame, aliases: Aliases | None = None) -> pl.LazyFrame:
    """Return one row of FACT_SCHEMA per fact, by descending score, without self-loops.

    A fact has the score of its best mention. The order of `mentions` does not affect the result.
    """
    nodes = _assign_nodes(mentions, aliases or Aliases()).lazy()
    for role in ROLES:
        columns = [f"{role}_{field}" for field in ENTITY_FIELDS]
        role_nodes = nodes.select(pl.all().name.prefix(f"{role}_"))
        mentions = mentions.join(role_nodes, columns, nulls_equal=True)
    mentions = mentions.filter(pl.col("head_node") != pl.col("tail_node"))

    # Both directions of a symmetric relation merge, with the entities in alphabetical order.
    is_reversed = pl.col("is_symmetric") & (pl.col("head_node") > pl.col("tail_node"))
    head_columns = [name for name in mentions.collect_schema() if "head_" in name]
    column_pairs = [(name, name.replace("head_", "tail_")) for name in head_columns]
    mentions = mentions.with_columns(
        pl.when(is_reversed).then(other).otherwise(column).alias(column)
        for pair in column_pairs
        for column, other in (pair, pair[::-1])
    )
    tie_breakers = [
        "document",
        "head_pos",
        "tail_pos",
        "relation",
        "head_node",
        "tail_node",
        "sentence",
    ]
    ranked = mentions.sort("score", *tie_breakers, descending=[True] + [False] * len(tie_breakers))
    # One piece of evidence per sentence, even if both a name and its pronoun are linked in it.
    evidence_key = ["head_node", "relation", "tail_node", "document", "sentence_pos", "sentence"]
    ranked = ranked.unique(evidence_key, keep="first", maintain_order=True)
    facts = ranked.group_by("head_node", "relation", "tail_node", maintain_order=True).agg(
        pl.first("score", "head_id", "tail_id"),
        *(pl.first(f"{role}_label").alias(role) for role in ROLES),
        *(pl.first(f"{role}_node_type").alias(f"{role}_type") for role in ROLES),
        evidence=pl.struct(EVIDENCE_SCHEMA.names()),
    )
    return facts.select(FACT_SCHEMA.names())


def _assign_nodes(mentions: pl.LazyFrame, aliases: Aliases) -> Table:
    """Return each distinct row of ENTITY_FIELDS with its `node`, `label` and `node_type`.

    An id identifies an entity, or else a name of `aliases` does, or else the key.
    """
    occurrences = pl.concat(
        mentions.select(
            "document", "score", **{field: f"{role}_{field}" for field in ENTITY_FIELDS}
        )
        for role in ROLES
    )
    ambiguous_keys = _find_ambiguous_keys(occurrences)
    entities = occurrences.group_by(ENTITY_FIELDS).agg(pl.max("score"))
    entities = entities.sort("score", *ENTITY_FIELDS, descending=True)

    groups: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for entity in entities.collect().iter_rows(named=True):
        full_name = entity["full_name"]
        entity["alias_name"] = aliases.find_name(entity["name"]) or aliases.find_name(full_name)
        if entity["id"] is not None:
            identity = "id", entity["id"]
        elif entity["alias_name"]:
            identity = "alias", entity["alias_name"]
        elif entity["key"] in ambiguous_keys:
            identity = "key", parse_name(full_name).full_key
        else:
            identity = "key", entity["key"]
        groups[identity].append(entity)

    rows = []
    for identity, group in groups.items():
        alias_names = [entity["alias_name"] for entity in group if entity["alias_name"]]
        label = max(alias_names or (entity["full_name"] for entity in group), key=get_fullness)
        node_type = next((entity["type"] for entity in group if entity["type"]), None)
        node = {
            "node": "\t".join((label.lower(), *identity)),
            "label": label,
            "node_type": node_type,
        }
        rows += [entity | node for entity in group]
    return pl.DataFrame(
        rows, dict.fromkeys([*ENTITY_FIELDS, "node", "label", "node_type"], pl.String)
    )


def _find_ambiguous_keys(occurrences: pl.LazyFrame) -> set[str]:
    """Return the keys that one document uses for two entities, as in "Acme AG" and "Acme Ltd"."""
    names = occurrences.group_by("document", "key").agg(pl.col("full_name").unique())
    return {
        key
        for _, key, full_names in names.filter(pl.col("full_name").list.len() > 1).collect().rows()
        if len({parse_name(name).full_key for name in full_names}) > 1
    }

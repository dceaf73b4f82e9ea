"""Writes facts as JSON Lines, CSV, Parquet, Turtle, GraphML or HTML."""

import json
import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from relkeep.data.evidence import list_antecedents, locate_mentions
from relkeep.data.spreadsheets import MAX_CELL_LENGTH, count_code_units, to_csv
from relkeep.errors import InputError
from relkeep.extraction.graph_page import format_graph_page
from relkeep.tables import Table
from relkeep.utils.atomic_write import write_atomically

log = logging.getLogger("relkeep")

TRIPLE_COLUMNS = ["head", "relation", "tail"]
CSV_EVIDENCE_COLUMNS = [
    *("document", "page", "antecedent", "sentence", "head_mention", "tail_mention", "mentions"),
    *("evidence", *(f"extracted_{name}" for name in TRIPLE_COLUMNS)),
]
# Each key's id, attribute name and type. Neo4j expects `label` to be an edge's first key.
GRAPHML_KEYS = {
    "node": {"node_label": ("label", "string")}
    | {name: (name, "string") for name in ("labels", "name", "type")},
    "edge": {name: (name, "string") for name in ("label", "relation", "evidence")}
    | {"score": ("score", "double")},
}
ABBREVIABLE_IRI = re.compile(r".*[:#][A-Za-z][\w-]*")
INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class EntityNode(NamedTuple):
    node_id: str
    name: str
    entity_type: str | None


def get_writer(path: Path) -> Callable[[Table], None]:
    """Validate `path` now, and return a function that writes facts to it atomically."""
    if (suffix := path.suffix.lower()) not in WRITERS:
        raise InputError(f"{path}: the suffix must be one of {', '.join(WRITERS)}")
    if path.is_dir():
        raise InputError(f"{path}: the output path is a directory")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the directory {path.parent} does not exist")

    def write_facts(facts: Table) -> None:
        with write_atomically(path) as temporary_path:
            WRITERS[suffix](facts, temporary_path)

    return write_facts


def format_facts_csv(facts: Table) -> bytes:
    """The best evidence becomes columns, and `evidence` holds as much as fits a cell, as JSON.

    The `extracted_` columns repeat the triple, so that `learn` can tell what was corrected.
    """
    rows = []
    truncated_count = 0
    for fact in facts.iter_rows(named=True):
        evidence = fact["evidence"]
        best = evidence[0]
        sentence, spans = locate_mentions(best)
        cell_evidence = list(_iter_cell_evidence(evidence))
        truncated_count += len(cell_evidence) < len(evidence)
        rows.append(
            best
            | fact
            | {f"{role}_mention": sentence[slice(*span)] for role, span in spans.items()}
            | {f"extracted_{key}": fact[key] for key in TRIPLE_COLUMNS}
            | {
                "antecedent": " ".join(list_antecedents(best)),
                "sentence": sentence,
                "mentions": len(evidence),
                "evidence": f"[{', '.join(cell_evidence)}]",
            }
        )
    if truncated_count:
        log.warning(
            "facts whose evidence is truncated to fit a spreadsheet cell: %d; "
            "the other output formats hold all of it",
            truncated_count,
        )
    return to_csv(rows, [*facts.drop("evidence").columns, *CSV_EVIDENCE_COLUMNS])


def _iter_cell_evidence(evidence: list[dict[str, Any]]) -> Iterator[str]:
    """Yield the JSON of the leading pieces that fit MAX_CELL_LENGTH as a list."""
    length = 0
    for piece in map(_to_json, evidence):
        length += count_code_units(piece) + len(", ")
        if length > MAX_CELL_LENGTH:
            return
        yield piece


def build_graph(facts: Table) -> Any:
    """Return a `networkx.MultiDiGraph` with a node per entity and an edge per fact."""
    import networkx  # deferred because it is slow to import, like rdflib

    graph = networkx.MultiDiGraph()
    for index, fact in enumerate(facts.iter_rows(named=True)):
        head = _get_entity_node(fact, "head")
        tail = _get_entity_node(fact, "tail")
        for node in (head, tail):
            attributes = {"label": _sanitize_xml(node.name)}
            if node.entity_type:
                attributes["type"] = _sanitize_xml(node.entity_type)
            graph.add_node(node.node_id, **attributes)
        graph.add_edge(
            head.node_id,
            tail.node_id,
            f"e{index}",
            score=fact["score"],
            relation=_sanitize_xml(fact["relation"]),
            evidence=_sanitize_xml(_to_json(fact["evidence"])),
        )
    return graph


def _write_graphml(facts: Table, path: Path) -> None:
    """Gephi reads the attributes named `label`, and Neo4j the keys whose ids are `label(s)`.

    NetworkX's writer can name a key's id only after its attribute, which would duplicate an id.
    """
    graph = build_graph(facts)
    root = Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    for scope, keys in GRAPHML_KEYS.items():
        for key_id, (name, value_type) in keys.items():
            declaration = {"id": key_id, "for": scope, "attr.name": name, "attr.type": value_type}
            SubElement(root, "key", declaration)
    graph_element = SubElement(root, "graph", edgedefault="directed")

    def add_element(scope: str, values: dict[str, Any], **attributes: str) -> None:
        element = SubElement(graph_element, scope, attributes)
        for key_id, (name, _) in GRAPHML_KEYS[scope].items():
            if name in values:
                SubElement(element, "data", key=key_id).text = str(values[name])

    for node_id, values in graph.nodes(data=True):
        labels = ":Entity" + (f":{values['type']}" if "type" in values else "")
        add_element("node", values | {"name": values["label"], "labels": labels}, id=node_id)
    for source, target, edge_id, values in graph.edges(keys=True, data=True):
        values = values | {"label": values["relation"]}
        add_element("edge", values, id=edge_id, source=source, target=target)
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _write_turtle(facts: Table, path: Path) -> None:
    """Write each fact as a triple, reified as an rdf:Statement with its score and evidence."""
    from rdflib import RDF, RDFS, BNode, Graph, Literal, Namespace

    class StrictGraph(Graph):
        def compute_qname(self, uri: str, generate: bool = True) -> Any:
            """rdflib would end a prefix inside a percent-escape, which is invalid Turtle."""
            if not ABBREVIABLE_IRI.fullmatch(uri):
                raise ValueError(f"{uri} has no prefixed name")
            return super().compute_qname(uri, generate)

    entities = Namespace("urn:relkeep:entity:")
    relations = Namespace("urn:relkeep:relation:")
    terms = Namespace("urn:relkeep:term:")
    graph = StrictGraph()
    graph.bind("entity", entities)
    graph.bind("relation", relations)
    graph.bind("relkeep", terms)

    def add_literals(subject: Any, values: dict[Any, str | float | None]) -> None:
        for predicate, value in values.items():
            if value is not None:
                graph.add((subject, predicate, Literal(value)))

    def add_entity(node: EntityNode) -> Any:
        resource = entities[node.node_id]
        add_literals(resource, {RDFS.label: node.name, terms.type: node.entity_type})
        return resource

    for fact_index, fact in enumerate(facts.iter_rows(named=True)):
        head = add_entity(_get_entity_node(fact, "head"))
        tail = add_entity(_get_entity_node(fact, "tail"))
        relation = relations[quote(fact["relation"], safe="")]
        add_literals(relation, {RDFS.label: fact["relation"]})
        graph.add((head, relation, tail))

        statement = BNode(f"f{fact_index}")
        graph.add((statement, RDF.type, RDF.Statement))
        graph.add((statement, RDF.subject, head))
        graph.add((statement, RDF.predicate, relation))
        graph.add((statement, RDF.object, tail))
        add_literals(statement, {terms.score: fact["score"]})
        for evidence_index, evidence in enumerate(fact["evidence"]):
            for part in ("sentence", "head", "tail"):
                evidence[f"{part}_start"], evidence[f"{part}_end"] = evidence.pop(f"{part}_pos")
            evidence = {k: v for k, v in evidence.items() if not k.startswith("plain_")}
            evidence_node = BNode(f"f{fact_index}e{evidence_index}")
            add_literals(evidence_node, {terms[key]: value for key, value in evidence.items()})
            graph.add((statement, terms.evidence, evidence_node))
    path.write_bytes(graph.serialize(format="turtle", encoding="utf-8"))


def _get_entity_node(fact: dict[str, Any], role: str) -> EntityNode:
    """The node id is the lower-cased name and the entity's id, if any, percent-encoded."""
    id_parts = [fact[role].lower(), fact[f"{role}_id"]]
    node_id = "/".join(quote(part, safe="") for part in id_parts if part)
    return EntityNode(node_id, fact[role], fact[f"{role}_type"])


def _to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _sanitize_xml(text: str) -> str:
    return INVALID_XML_CHARACTER.sub("\ufffd", text)


WRITERS: dict[str, Callable[[Table, Path], object]] = {
    ".jsonl": lambda facts, path: facts.write_ndjson(path),
    ".csv": lambda facts, path: path.write_bytes(format_facts_csv(facts)),
    ".parquet": lambda facts, path: facts.write_parquet(path),
    ".ttl": _write_turtle,
    ".graphml": _write_graphml,
    ".html": lambda facts, path: path.write_bytes(format_graph_page(facts).encode()),
}

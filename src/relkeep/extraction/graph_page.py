"""Formats facts as one self-contained HTML page, with a graph, a search box and the evidence."""

import json
from base64 import b64encode
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from string import Template
from typing import Any

from relkeep.data.evidence import ROLES, list_antecedents, locate_mentions
from relkeep.tables import Table

STATIC_DIRECTORY = Path(__file__).parent / "static"


def format_graph_page(facts: Table) -> str:
    """The page's content security policy allows its own script and style, and no request."""
    template, style, *scripts = (
        (STATIC_DIRECTORY / name).read_text(encoding="utf-8")
        for name in ("graph_page.html", "graph_page.css", "graph.js", "graph_page.js")
    )
    script = "\n".join(scripts)
    data = json.dumps(build_page_data(facts), ensure_ascii=False, separators=(",", ":"))
    return Template(template).substitute(
        style=style,
        style_hash=_hash_source(style),
        script=script,
        script_hash=_hash_source(script),
        data=data.replace("<", "\\u003c"),  # so that no text can end the script element
    )


def build_page_data(facts: Table) -> dict[str, Any]:
    """Return `entities`, and `facts` whose `head` and `tail` are indices into them."""
    entities: dict[tuple[str, str | None], dict[str, Any]] = {}
    page_facts = []
    for fact in facts.iter_rows(named=True):
        page_fact = {
            "relation": fact["relation"],
            "score": fact["score"],
            "evidence": [_format_evidence(piece) for piece in fact["evidence"]],
        }
        for role in ROLES:
            name, entity_id = fact[role], fact[f"{role}_id"]
            entity = {"id": len(entities), "name": name, "type": fact[f"{role}_type"]}
            page_fact[role] = entities.setdefault((name, entity_id), entity)["id"]
        page_facts.append(page_fact)
    return {"entities": list(entities.values()), "facts": page_facts}


def _format_evidence(evidence: dict[str, Any]) -> dict[str, Any]:
    """The odd `segments` are mentions. Offsets are not used, since JavaScript counts UTF-16."""
    sentence, spans = locate_mentions(evidence)
    first, second = sorted(spans.values())
    mention_offsets = [*first, *second]
    if second[0] < first[1]:
        mention_offsets = [first[0], max(first[1], second[1])]
    offsets = [0, *mention_offsets, len(sentence)]
    return {
        "document": evidence["document"],
        "page": evidence["page"],
        "antecedents": list_antecedents(evidence),
        "segments": [sentence[start:end] for start, end in pairwise(offsets)],
    }


def _hash_source(source: str) -> str:
    return f"sha256-{b64encode(sha256(source.encode()).digest()).decode()}"

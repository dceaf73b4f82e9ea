"""Reads the sentences and mention spans of one piece of a fact's evidence."""

from collections.abc import Mapping
from typing import Any

from relkeep.text.spans import Span, parse_span

ROLES = ("head", "tail")


def locate_mentions(evidence: Mapping[str, Any]) -> tuple[str, dict[str, Span]]:
    """Return the sentence without markup, and the span within it of each of ROLES."""
    if plain_sentence := evidence.get("plain_sentence"):
        return plain_sentence, {role: parse_span(evidence[f"plain_{role}_pos"]) for role in ROLES}
    offset, _ = parse_span(evidence["sentence_pos"])
    spans = {role: parse_span(evidence[f"{role}_pos"]) for role in ROLES}
    return evidence["sentence"], {
        role: (start - offset, end - offset) for role, (start, end) in spans.items()
    }


def list_antecedents(evidence: Mapping[str, Any]) -> list[str]:
    """Return the distinct earlier sentences that name the entity of a pronoun or description."""
    return list(dict.fromkeys(filter(None, (evidence[f"{r}_antecedent"] for r in ROLES))))

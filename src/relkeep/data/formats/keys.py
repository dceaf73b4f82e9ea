"""Canonical names for the keys of an item and the columns of a table."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from relkeep.errors import InputError

ALIASES = {"sentence": "text", "subject": "head", "object": "tail", "ents": "entities"}
ENTITY_COLUMNS = {
    role + suffix for role in ("head", "tail") for suffix in ("", "_start", "_end", "_offset")
}
# The keys that determine what is learnt, among whose spellings the reader must not guess.
CONTENT_KEYS = {
    *ALIASES,
    *ALIASES.values(),
    *ENTITY_COLUMNS,
    *("relation", "label", "description", "h", "t", "links"),
}


@lru_cache(1024, typed=True)
def normalize_spelling(key: Any) -> str:
    """Convert to lower case, with underscores for spaces and hyphens."""
    return re.sub(r"[\s-]+", "_", str(key).strip().lower())


@lru_cache(64)
def resolve_keys(keys: tuple[Any, ...]) -> Mapping[str, Any]:
    """Map each canonical name to the one key that supplies its value.

    The exact name takes precedence over another spelling ("Text"), and that over an alias
    ("sentence"). A key that loses is an ordinary extra field.
    """
    resolved: dict[str, Any] = {}
    for key in keys:
        name = normalize_spelling(key)
        if name in keys:
            resolved[name] = name
        elif name in resolved and name in CONTENT_KEYS:
            raise InputError(f"the key {name!r} occurs twice, as {resolved[name]!r} and {key!r}")
        else:
            resolved[name] = key
    for alias in _select_aliases(set(resolved)):
        resolved[ALIASES[alias]] = resolved.pop(alias)
    return resolved


def normalize_keys(item: Mapping[Any, Any]) -> dict[str, Any]:
    return {name: item[key] for name, key in resolve_keys(tuple(item)).items()}


def _select_aliases(names: set[str]) -> list[str]:
    """Return the aliases among `names` for which no other key supplies the same information."""
    aliases = {alias for alias, name in ALIASES.items() if alias in names and name not in names}
    if names & {"token", "tokens"} and "h" in names:
        aliases.discard("sentence")  # OpenNRE's and FewRel's offsets refer to the tokens
    has_head = names & {"subject", "head", "head_start"}
    has_tail = names & {"object", "tail", "tail_start"}
    has_links = names & {"entities", "ents", "spans"} and names & {"links", "relations"}
    if has_links or not (has_head and has_tail):
        aliases -= {"subject", "object"}
    return sorted(aliases)


def find_duplicate(names: Iterable[str]) -> str | None:
    """Return the first name that occurs a second time."""
    seen = set()
    for name in names:
        if name in seen:
            return name
        seen.add(name)
    return None

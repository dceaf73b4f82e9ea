"""The user's table of names and their aliases, which overrides automatic name merging."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from relkeep.data.read import DataFile, add_source_to_errors, iter_table_rows
from relkeep.extraction.name_keys import get_name_key, normalize_name, parse_name
from relkeep.text.files import LocatedInputError

ALIAS_COLUMNS = ["name", "alias"]

AliasSource = DataFile | Path | str | Mapping[str, str]  # a table, or a map from alias to name


class Aliases:
    """Maps aliases to names, ignoring case and punctuation. Each name is its own alias."""

    def __init__(self, rows: Iterable[tuple[str, str, str]] = ()) -> None:
        """Each of `rows` is a location for error messages, a name and an alias."""
        self._names_by_full_key: dict[str, str] = {}
        self._names_by_key: dict[str, set[str]] = defaultdict(set)
        for location, raw_name, alias in rows:
            name = normalize_name(raw_name)
            if not name:
                raise LocatedInputError(f"{location}: the name is empty")
            for spelling in filter(None, (name, normalize_name(alias))):
                known_name = self._names_by_full_key.setdefault(parse_name(spelling).full_key, name)
                if known_name != name:
                    raise LocatedInputError(
                        f"{location}: {spelling!r} maps to both {known_name!r} and {name!r}"
                    )
                self._names_by_key[get_name_key(spelling)].add(name)

    def find_name(self, alias: str) -> str | None:
        """The legal form is ignored too, unless it distinguishes two names of the table."""
        if not self._names_by_key:
            return None
        names = self._names_by_key.get(get_name_key(alias), set())
        if len(names) == 1:
            return min(names)
        return self._names_by_full_key.get(parse_name(alias).full_key)


def read_aliases(source: AliasSource | None) -> Aliases:
    if source is None or isinstance(source, Mapping):
        return Aliases(("aliases", name, alias) for alias, name in (source or {}).items())
    file = source if isinstance(source, DataFile) else DataFile(source)
    with add_source_to_errors(file):
        rows = iter_table_rows(file, ALIAS_COLUMNS)
        return Aliases(
            (location, str(row["name"] or ""), str(row["alias"] or "")) for location, row in rows
        )

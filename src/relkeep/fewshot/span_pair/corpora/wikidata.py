"""The names and descriptions of Wikidata properties."""

from relkeep.fewshot.span_pair.corpora.sources import read_json

# Re-DocRED uses these properties, which FewRel's pid2name.json lacks.
EXTRA_PROPERTY_NAMES = {
    "P569": "date of birth",
    "P570": "date of death",
    "P571": "inception",
    "P576": "date of dissolution",
    "P577": "publication date",
    "P580": "start time",
    "P582": "end time",
    "P585": "point in time",
    "P1198": "unemployment rate",
}


def read_property_names() -> dict[str, str]:
    """Return the name of each property id."""
    properties = read_json("fewrel/pid2name.json")
    return {key: name for key, (name, _) in properties.items()} | EXTRA_PROPERTY_NAMES


def read_property_descriptions() -> dict[str, str]:
    """Return the description of each property name."""
    return dict(read_json("fewrel/pid2name.json").values())

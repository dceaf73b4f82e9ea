"""A parser for dependency trees in the CoNLL-U format."""

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(eq=False)
class Token:
    index: int  # from 0
    form: str
    lemma: str
    part_of_speech: str  # the universal tag
    treebank_tag: str  # the Penn Treebank tag
    dependency: str
    misc: dict[str, str]
    parent: "Token | None" = field(default=None, repr=False)
    children: list["Token"] = field(default_factory=list, repr=False)
    # Enhanced dependencies propagate arguments to conjuncts and resolve relative pronouns.
    enhanced_children: list[tuple[str, "Token"]] = field(default_factory=list, repr=False)

    def get_children(self, *dependencies: str) -> list["Token"]:
        return [child for child in self.children if child.dependency in dependencies]

    def get_subtree_indices(self) -> list[int]:
        return [self.index, *(i for child in self.children for i in child.get_subtree_indices())]


def parse_conllu(document: str) -> Iterator[list[Token]]:
    """Yield each sentence's tokens, without multiword tokens and empty nodes."""
    for block in document.strip().split("\n\n"):
        lines = (line.split("\t") for line in block.split("\n"))
        rows = [row for row in lines if row[0].isdigit()]
        tokens = {row[0]: _parse_token(row) for row in rows}
        for row in rows:
            token = tokens[row[0]]
            token.parent = tokens.get(row[6])
            if token.parent:
                token.parent.children.append(token)
            for edge in row[8].split("|"):
                parent_id, _, dependency = edge.partition(":")
                if parent_id in tokens:
                    tokens[parent_id].enhanced_children.append((dependency, token))
        yield list(tokens.values())


def _parse_token(row: list[str]) -> Token:
    identifier, form, lemma, part_of_speech, treebank_tag, _, _, dependency, _, misc = row
    attributes = dict(item.split("=", 1) for item in misc.split("|") if "=" in item)
    return Token(
        int(identifier) - 1, form, lemma, part_of_speech, treebank_tag, dependency, attributes
    )

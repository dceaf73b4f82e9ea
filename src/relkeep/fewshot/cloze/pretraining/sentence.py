"""A sentence of the pretraining corpus."""

import re
from dataclasses import dataclass, field
from typing import Any

from relkeep.text.spans import Span

REVERSED = "reversed "
NO_SPACE_BEFORE = re.compile(r"[,.;:!?%)\]-]|'s?|n't")
NO_SPACE_AFTER = re.compile(r"[(\[$-]")


@dataclass
class Sentence:
    """Spans count words. A pair without labels is known to have no link."""

    words: list[str]
    spans: list[Span]
    kinds: list[str] = field(default_factory=list)  # only where all entities are marked
    pairs: dict[tuple[int, int], list[str]] = field(default_factory=dict)

    def label(self, head: int, tail: int, relations: list[str]) -> None:
        self.pairs.setdefault((head, tail), []).extend(relations)
        self.pairs.setdefault((tail, head), []).extend(REVERSED + name for name in relations)

    def mention(self, entity: int) -> list[str]:
        return self.words[slice(*self.spans[entity])]

    def as_row(self, typeset: bool) -> dict[str, Any]:
        """With spans in characters. Unless `typeset`, a space parts any two tokens."""
        text, places, quoted, joined = "", [], False, True
        for word in self.words:
            quoted ^= word == '"'
            closes = NO_SPACE_BEFORE.fullmatch(word) or (word == '"' and not quoted)
            text += ("" if not text or (typeset and (joined or closes)) else " ") + word
            places.append((len(text) - len(word), len(text)))
            joined = bool(NO_SPACE_AFTER.fullmatch(word)) or (word == '"' and quoted)
        return {
            "text": text,
            "spans": [[places[start][0], places[end - 1][1]] for start, end in self.spans],
            "kinds": self.kinds,
            "pairs": [list(pair) for pair in self.pairs],
            "labels": [sorted(set(labels)) for labels in self.pairs.values()],
        }

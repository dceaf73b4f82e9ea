"""FewRel's rows (Han et al., 2018) as sentences, alone and crossed."""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import polars as pl

from relkeep.data.benchmarks import Benchmark
from relkeep.data.downloads import PINS_PATH, fetch_file
from relkeep.fewshot.cloze.pretraining.sentence import Sentence

JOINTS = [["and"], [",", "and"], [";"], [",", "while"], [",", "but"], [",", "whereas"], [","]]


def by_relation(cased: Iterable[Sentence]) -> dict[str, list[Sentence]]:
    """The continual splits are in lower case, and get their capitals back from `cased` text."""
    found: dict[str, dict[str, Sentence]] = defaultdict(dict)
    for relation, rows in json.loads(
        fetch_file("fewrel/val_wiki.json", PINS_PATH).read_bytes()
    ).items():
        for row in rows:
            spans = [(row[role][2][0][0], row[role][2][0][-1] + 1) for role in "ht"]
            found[relation][_key(row["tokens"])] = Sentence(row["tokens"], spans)
    cased = [*cased, *(each for rows in found.values() for each in rows.values())]
    anywhere = _spellings(word for each in cased for word in each.words[1:])
    in_names = _spellings(
        w for each in cased for span in each.spans for w in each.words[slice(*span)]
    )

    names = json.loads(fetch_file("fewrel/pid2name.json", PINS_PATH).read_bytes())
    ids = {name: key for key, (name, _) in names.items()} | {"original language of work": "P364"}
    tasks = [Benchmark(benchmark="fewrel", shots=shots).load([0])[0] for shots in (2, 5, 10)]
    tables = (part for each in tasks for task in each for part in (task.train, task.test))
    for text, *places, name in pl.concat(tables)["text", "head", "tail", "relation"].rows():
        spans = [(text.count(" ", 0, start), text.count(" ", 0, end) + 1) for start, end in places]
        words = [
            (in_names if any(i in range(*span) for span in spans) else anywhere).get(w, w.title())
            for i, w in enumerate(text.split(" "))
        ]
        words[0] = words[0][:1].upper() + words[0][1:]
        found[ids[name]].setdefault(_key(words), Sentence(words, spans))

    for relation, sentences in found.items():
        for sentence in sentences.values():
            sentence.label(0, 1, [relation])
    return {relation: list(sentences.values()) for relation, sentences in found.items()}


def sentences(
    cased: Iterable[Sentence], most: int, crossed_share: float, chance: random.Random
) -> Iterator[Sentence]:
    for rows in by_relation(cased).values():
        rows = chance.sample(rows, min(most, len(rows)))
        count = int(len(rows) * crossed_share / 2)
        for one, other in zip(rows[:count], rows[count:], strict=False):
            yield crossed(one, other, chance.choice(JOINTS))
        yield from rows[2 * count :]


def crossed(one: Sentence, other: Sentence, joint: list[str]) -> Sentence:
    """Two sentences of one relation as one, in which a head has no link to the other's tail."""
    ends = one.words[-1] == "." and all(end < len(one.words) for _, end in one.spans)
    opening = one.words[: len(one.words) - ends] + joint
    moved = [(start + len(opening), end + len(opening)) for start, end in other.spans]
    both = Sentence(opening + other.words, one.spans + moved)
    both.label(0, 1, one.pairs[0, 1])
    both.label(2, 3, other.pairs[0, 1])
    if all(one.mention(role) != other.mention(role) for role in (0, 1)):
        both.label(0, 3, [])
        both.label(2, 1, [])
    return both


def _spellings(words: Iterable[str]) -> dict[str, str]:
    """Each word's most frequent form."""
    return {word.lower(): word for word, _ in reversed(Counter(words).most_common())}


def _key(words: list[str]) -> str:
    return "".join("".join(words).lower().split())

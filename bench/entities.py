"""Measures name merging on Re-DocRED and coreference on GUM, on gold mentions, with no encoder.

Name merging is scored on each document's distinct names. A merge is right if both names belong to
one gold entity. Recall is over all names that are shorter than their entity's longest one.

Coreference is scored on GUM's biographies and news: the documents of even index in alphabetical
order are for development, and the others for testing. The resolver receives the proper names, and
no chains. Recall is over the anaphors whose entity has a proper name anywhere in the document.
GUM's other genres, which include court transcripts and interviews, are a second development set.
"""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from relkeep.data.record import Document
from relkeep.extraction import lexicon
from relkeep.extraction.coreference import Referent
from relkeep.extraction.name_keys import get_name_key, parse_name
from relkeep.extraction.resolution import DocumentResolver, ResolutionOptions
from relkeep.fewshot.span_pair.corpora.archives import read_archive
from relkeep.fewshot.span_pair.corpora.conllu import Token, parse_conllu
from relkeep.fewshot.span_pair.corpora.gum import MENTION_BRACKET
from relkeep.fewshot.span_pair.corpora.sentence import Sentence, TokenizedText
from relkeep.fewshot.span_pair.corpora.sources import read_json
from relkeep.fewshot.span_pair.corpora.typesetting import detokenize
from relkeep.tables import format_columns
from relkeep.text.origin import Origin
from relkeep.text.spans import Span

PERSONAL_PRONOUNS = "he, she, him, his, her"
HELD_OUT_GENRES = re.compile("_(bio|news)_")


class GoldMention(NamedTuple):
    span: Span
    entity: str
    entity_type: str
    is_name: bool = True


class GoldDocument(NamedTuple):
    text: str
    mentions: list[GoldMention]


def parse_redocred_document(document: dict[str, Any]) -> GoldDocument:
    """Join the sentences into one detokenized text. An entity is its index in `vertexSet`."""
    tokens = TokenizedText(token for sentence in document["sents"] for token in sentence)
    mentions = []
    for index, entity in enumerate(document["vertexSet"]):
        for mention in entity:
            offset = sum(map(len, document["sents"][: mention["sent_id"]]))
            start, end = tokens.get_span(*(offset + position for position in mention["pos"]))
            if start < end:
                mentions.append(GoldMention((start, end), str(index), mention["type"]))
    sentence = detokenize(Sentence(tokens.text, spans=[mention.span for mention in mentions]))
    pairs = zip(mentions, sentence.spans, strict=True)
    return GoldDocument(sentence.text, [mention._replace(span=span) for mention, span in pairs])


def read_gum_documents(split: str) -> list[GoldDocument]:
    """`split` is "dev", "test" or "other-genres"."""
    archive = read_archive("gum")
    files = [text for path, text in archive.items() if HELD_OUT_GENRES.search(path)]
    if split == "other-genres":
        files = [text for path, text in archive.items() if not HELD_OUT_GENRES.search(path)]
    else:
        files = files[split == "test" :: 2]
    return list(map(parse_gum_document, files))


def parse_gum_document(conllu: str) -> GoldDocument:
    text = ""
    mentions = []
    for block, tree in zip(conllu.strip().split("\n\n"), parse_conllu(conllu), strict=True):
        text += "\n\n" if "# newpar" in block else " "
        sentence = re.findall("^# text = (.*)", block, re.MULTILINE)[0]
        token_spans = []
        position = 0
        for token in tree:
            start = max(sentence.find(token.form, position), position)
            position = start + len(token.form)
            token_spans.append((len(text) + start, len(text) + position))
        text += sentence
        for first, last, entity, entity_type, is_name in iter_gum_mentions(tree):
            span = token_spans[first][0], token_spans[last][1]
            mentions.append(GoldMention(span, entity, entity_type, is_name))
    return GoldDocument(text, mentions)


def iter_gum_mentions(tree: list[Token]) -> Iterator[tuple[int, int, str, str, bool]]:
    """Yield each mention's first and last token, entity and type, and whether it is a name.

    A name is reduced to the proper nouns around its head, and any other mention to its head.
    """
    open_mentions = defaultdict(list)
    for token in tree:
        for opened, entity_type, is_single, closed in MENTION_BRACKET.findall(
            token.misc.get("Entity", "")
        ):
            if opened:
                open_mentions[opened].append((token.index, entity_type))
            entity = opened if is_single else closed
            if not open_mentions[entity]:
                continue
            start, entity_type = open_mentions[entity].pop()
            words = tree[start : token.index + 1]
            head = next(word for word in words if word.parent not in words)
            is_name = head.part_of_speech == "PROPN"
            indices = [head.index]
            if is_name:
                parts = head.get_children("flat", "compound", "amod")
                indices += [
                    part.index for part in parts if part in words and part.form[0].isupper()
                ]
            yield min(indices), max(indices), entity, entity_type, is_name


def resolve_document(
    document: GoldDocument, use_types: bool, coreference: bool = True
) -> dict[Span, Referent]:
    names = [mention for mention in document.mentions if mention.is_name]
    details = {mention.span: {"type": mention.entity_type} for mention in names if use_types}
    extra = {"origin": Origin("", 0, document.text)}
    part = Document(document.text, [mention.span for mention in names], extra, details)
    return DocumentResolver(ResolutionOptions(coreference=coreference)).resolve_part(part)


def get_spelling(text: str, span: Span) -> str:
    """Names that differ only in case, punctuation or a leading article count as one."""
    return parse_name(text[slice(*span)]).full_key


def merge_by_rules(document: GoldDocument, use_types: bool) -> set[tuple[str, str]]:
    """Return the pairs of a shorter name and the longest name that it is merged with."""
    names_by_key = defaultdict(set)
    for span, referent in resolve_document(document, use_types, coreference=False).items():
        names_by_key[get_name_key(referent.name.root.text)].add(get_spelling(document.text, span))
    groups = [sorted(names, key=lambda name: (len(name), name)) for names in names_by_key.values()]
    return {(name, names[-1]) for names in groups for name in names[:-1]}


def merge_by_word_subset(document: GoldDocument) -> set[tuple[str, str]]:
    """The baseline: merge a name into the only one of the same gold type that has all its words."""
    types = {
        get_spelling(document.text, mention.span): mention.entity_type
        for mention in document.mentions
    }
    merges = set()
    for name, entity_type in types.items():
        longer = [
            other
            for other in types
            if set(name.split()) < set(other.split()) and types[other] == entity_type
        ]
        if len(longer) == 1:
            merges.add((name, longer[0]))
    return merges


def count_merges(
    document: GoldDocument, merges: set[tuple[str, str]], show_errors: bool
) -> dict[str | None, Counter[str]]:
    entities_by_name = defaultdict(set)
    names_by_entity = defaultdict(set)
    groups = {}
    for span, entity, entity_type, _ in document.mentions:
        name = get_spelling(document.text, span)
        entities_by_name[name].add(entity)
        names_by_entity[entity].add(name)
        groups[name] = [
            "names of all types",
            "names of people and organisations" if entity_type in ("PER", "ORG") else None,
        ]

    counts: dict[str | None, Counter[str]] = defaultdict(Counter)
    for names in names_by_entity.values():
        for name in sorted(names, key=lambda name: (len(name), name))[:-1]:
            for group in groups[name]:
                counts[group]["expected"] += 1
    for name, full_name in sorted(merges):
        is_correct = bool(entities_by_name[name] & entities_by_name[full_name])
        for group in groups[name]:
            counts[group].update(predicted=1, correct=int(is_correct))
        if show_errors and not is_correct:
            print(f"{name} -> {full_name}")
    return counts


def get_anaphor_group(word: str) -> str | None:
    if word in lexicon.MALE_PRONOUNS | lexicon.FEMALE_PRONOUNS:
        return PERSONAL_PRONOUNS
    if word in lexicon.NEUTER_PRONOUNS:
        return "it, its"
    return "the company, the city, ..." if word in lexicon.DESCRIPTION_NOUNS else None


def count_anaphors(
    document: GoldDocument, use_types: bool, show_errors: bool
) -> dict[str | None, Counter[str]]:
    """An anaphor is right if its referent's spelling names the anaphor's entity."""
    text = document.text
    names_by_entity = defaultdict(set)
    entities_by_end = defaultdict(set)
    counts: dict[str | None, Counter[str]] = defaultdict(Counter)
    for span, entity, _, is_name in document.mentions:
        entities_by_end[span[1]].add(entity)
        if is_name:
            names_by_entity[entity].add(" ".join(text[slice(*span)].split()))
    for span, entity, _, is_name in document.mentions:
        if not is_name and names_by_entity[entity]:
            counts[get_anaphor_group(text[slice(*span)].lower())]["expected"] += 1

    name_spans = {mention.span for mention in document.mentions if mention.is_name}
    for (start, end), (name, _) in resolve_document(document, use_types).items():
        if (start, end) not in name_spans:
            is_correct = any(
                name.text in names_by_entity[entity] for entity in entities_by_end[end]
            )
            group = get_anaphor_group(text[start:end].split()[-1].lower())
            counts[group].update(predicted=1, correct=int(is_correct))
            if show_errors and not is_correct:
                context = (
                    f"{text[max(0, start - 160) : start]}[{text[start:end]}]{text[end : end + 30]}"
                )
                print(f"{context!r} -> {name.text}")
    return counts


def format_rows(
    system: str, document_counts: Iterable[dict[str | None, Counter[str]]]
) -> Iterator[list[object]]:
    totals: dict[str | None, Counter[str]] = defaultdict(Counter)
    for counts_by_group in document_counts:
        for group, counts in counts_by_group.items():
            totals[group] += counts
    for group in sorted(filter(None, totals)):
        counts = totals[group]
        precision = 100 * counts["correct"] / max(counts["predicted"], 1)
        recall = 100 * counts["correct"] / max(counts["expected"], 1)
        yield [
            group,
            system,
            f"{precision:.1f}",
            f"{recall:.1f}",
            counts["predicted"],
            counts["expected"],
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--errors", action="store_true", help="print the errors without types")
    arguments = parser.parse_args()
    redocred = list(
        map(parse_redocred_document, read_json(f"redocred/{arguments.split}_revised.json"))
    )
    gum = read_gum_documents(arguments.split)
    other_genres = read_gum_documents("other-genres") if arguments.split == "dev" else []
    baseline_counts = (
        count_merges(document, merge_by_word_subset(document), False) for document in redocred
    )
    rows = list(format_rows("word subset, gold types", baseline_counts))
    for system, use_types in (("gold types", True), ("no types", False)):
        show_errors = arguments.errors and not use_types
        counts = [
            count_merges(document, merge_by_rules(document, use_types), show_errors)
            for document in redocred
        ]
        counts += [count_anaphors(document, use_types, show_errors) for document in gum]
        rows += format_rows(system, counts)
        counts = [count_anaphors(document, use_types, show_errors) for document in other_genres]
        rows += format_rows(f"{system}, other genres", counts)
    header = ["mentions", "system", "precision", "recall", "predicted", "expected"]
    print(format_columns([header, *sorted(rows, key=lambda row: str(row[0]))]))


if __name__ == "__main__":
    main()

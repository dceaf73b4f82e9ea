"""GUM (Zeldes, 2017): typed noun phrases, linked by their dependency paths."""

import re
from collections import defaultdict

from relkeep.fewshot.span_pair.corpora.archives import read_archive
from relkeep.fewshot.span_pair.corpora.conllu import Token, parse_conllu
from relkeep.fewshot.span_pair.corpora.dependency_paths import (
    find_paths,
    is_infinitive,
    is_non_factual,
)
from relkeep.fewshot.span_pair.corpora.sentence import Sentence, TokenizedText, sort_pair
from relkeep.text.spans import Span

# "(7-person-..." opens a mention of entity 7 and "7)" closes it. "(7-person-...)" does both.
MENTION_BRACKET = re.compile(r"\((\d+)-(\w+)[^()]*(\))?|(\d+)\)")
NAME_PARTS = {"flat", "compound", "nummod", "fixed", "goeswith", "nmod:unmarked", "dep"}
PREMODIFIERS = {"amod", "compound", "nummod", "flat"}


def read_gum_trees() -> list[list[Token]]:
    return [tree for document in read_archive("gum").values() for tree in parse_conllu(document)]


def parse_tree(tree: list[Token]) -> Sentence:
    tokens = TokenizedText(token.form for token in tree)
    sentence = tokens.create_sentence(is_exhaustive=True)
    indices: dict[Token, int] = {}
    for (start, end), entity_type in _find_mentions(tree):
        mention = tree[start:end]
        root = next(
            (
                token
                for token in mention
                if token.parent not in mention and token.dependency != "punct"
            ),
            mention[0],
        )
        if root.part_of_speech in {"NOUN", "PROPN", "NUM"} and root not in indices:
            span = tokens.get_span(*_trim_mention(mention, root))
            indices[root] = sentence.add_span(span, entity_type)

    unasserted = set()
    unknown = set()
    for head, tail, relation, predicate in find_paths(tree):
        if head in indices and tail in indices:
            pair = sort_pair(indices[head], indices[tail])
            if predicate and is_non_factual(predicate):
                unasserted.add(pair)
            elif predicate and is_infinitive(predicate):
                unknown.add(pair)  # factual after "managed", but not after "hoped"
            else:
                sentence.add_link(indices[head], indices[tail], relation)
    pairs = sentence.get_unlabelled_pairs()
    sentence.unasserted = [pair for pair in pairs if pair in unasserted]
    sentence.distractors = [pair for pair in pairs if pair not in unasserted | unknown]
    return sentence


def _find_mentions(tree: list[Token]) -> list[tuple[Span, str]]:
    """Return each mention's token range and entity type, the shortest first."""
    open_mentions = defaultdict(list)
    mentions = []
    for token in tree:
        brackets = MENTION_BRACKET.findall(token.misc.get("Entity", ""))
        for opened_id, entity_type, is_single_token, closed_id in brackets:
            if is_single_token:
                mentions.append(((token.index, token.index + 1), entity_type))
            elif opened_id:
                open_mentions[opened_id].append((token.index, entity_type))
            elif open_mentions[closed_id]:
                start, entity_type = open_mentions[closed_id].pop()
                mentions.append(((start, token.index + 1), entity_type))
    return sorted(mentions, key=lambda mention: mention[0][1] - mention[0][0])


def _trim_mention(mention: list[Token], root: Token) -> Span:
    """Return the token range of the base noun phrase. A proper name keeps its "of" phrase."""
    phrase_indices = {root.index}
    for child in root.children:
        is_name_complement = (
            root.part_of_speech == child.part_of_speech == "PROPN"
            and child.dependency == "nmod"
            and any(case.lemma == "of" for case in child.get_children("case"))
        )
        if child.index < root.index:
            if child.dependency in PREMODIFIERS:
                phrase_indices.update(child.get_subtree_indices())
        elif child.dependency in NAME_PARTS or is_name_complement:
            phrase_indices.add(child.index)
            phrase_indices.update(part.index for part in child.get_children(*NAME_PARTS))
    words = [
        token.index
        for token in mention
        if token is root
        or (token.index in phrase_indices and token.part_of_speech not in {"PUNCT", "DET"})
    ]
    return words[0], words[-1] + 1

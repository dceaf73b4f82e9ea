"""KnowledgeNet (Mesquita et al., 2019): 15 relations of people and organizations."""

import html
import re
import zipfile
from collections.abc import Iterator

from relkeep.fewshot.span_pair.corpora.markup import parse_markup
from relkeep.fewshot.span_pair.corpora.sentence import Sentence
from relkeep.fewshot.span_pair.corpora.sources import fetch_source

FILE_STEM = "human_readable-v10-notest"
LAST_TWO_CELLS = re.compile(r">([A-Z_]+)</td>\s*<td[^>]*><p>(.*?)</p>", re.DOTALL)


def read_knowledgenet() -> Iterator[Sentence]:
    with zipfile.ZipFile(fetch_source(f"knowledgenet/{FILE_STEM}.zip")) as archive:
        return parse_table(archive.read(f"{FILE_STEM}.html").decode())


def parse_table(table: str) -> Iterator[Sentence]:
    """Skip the rows that do not mark two disjoint spans."""
    for relation, passage in LAST_TWO_CELLS.findall(table):
        markup = " ".join(html.unescape(re.sub(r"</?a\b[^>]*>", "", passage)).split())
        markup = re.sub(r'<span id="subject">([^<]+)</span>', r"<e1>\1</e1>", markup)
        markup = re.sub(r'<span id="object">([^<]+)</span>', r"<e2>\1</e2>", markup)
        sentence, indices = parse_markup(markup)
        if len(indices) == len(sentence.spans) == 2 and "span>" not in sentence.text:
            sentence.add_link(indices["e1"], indices["e2"], relation)
            yield sentence

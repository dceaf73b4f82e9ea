"""Fact files as other tools read them, and corrected facts as `learn` reads them."""

import csv
import json
import shutil
from xml.etree import ElementTree

import polars as pl
import pyoxigraph
import pytest
from playwright.sync_api import expect, sync_playwright

from relkeep.data.read import read_records
from relkeep.data.spreadsheets import MAX_CELL_LENGTH, count_code_units
from relkeep.extraction.merging import FACT_SCHEMA
from relkeep.extraction.writers import get_writer

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
MARKUP = "</script><!--<img src=x>$script"


def make_evidence(sentence, head, tail, **fields):
    evidence = {"document": "a.pdf", "sentence": sentence, "sentence_pos": [50, 50 + len(sentence)]}
    for role, mention in (("head", head), ("tail", tail)):
        start = 50 + sentence.rindex(mention)
        evidence |= {f"{role}_pos": [start, start + len(mention)], f"{role}_mention": mention}
    return evidence | fields


def make_fact(head, relation, tail, *evidence):
    evidence = evidence or [make_evidence(f"{head} and {tail}", head, tail)]
    fact = {"head": head, "relation": relation, "tail": tail, "score": 0.9, "head_type": "PER"}
    return fact | {"evidence": list(evidence)}


def write_facts(path, *facts):
    get_writer(path)(pl.DataFrame(list(facts), FACT_SCHEMA))
    return path


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


BIRTH_FACT = make_fact(
    "Mira Voss",
    "born in",
    "Oslo",
    make_evidence(
        "😀 She left Oslo; She was born in Oslo.",
        "She",
        "Oslo",
        page=7,
        head_antecedent="Mira Voss dives.",
    ),
    make_evidence(
        "**Voss** of Oslo",
        "Voss",
        "Oslo",
        plain_sentence="Voss of Oslo",
        plain_head_pos=[0, 4],
        plain_tail_pos=[8, 12],
    ),
)


@pytest.mark.parametrize(
    "relation", ["écrivain", "founded by", "1st", "-a.", "a/b%", "作者", "author"]
)
def test_oxigraph_parses_turtle(relation, tmp_path):
    fact = make_fact('Émile "Z" Jr.', relation, "C:\\new\x07")
    triples = list(pyoxigraph.parse(path=write_facts(tmp_path / "facts.ttl", fact, BIRTH_FACT)))
    labels = {t.subject: t.object.value for t in triples if t.predicate.value.endswith("#label")}
    actual = {tuple(map(labels.get, t.triple)) for t in triples if t.predicate in labels}
    assert actual == {(f["head"], f["relation"], f["tail"]) for f in (fact, BIRTH_FACT)}


def test_graphml_has_the_labels_that_neo4j_and_gephi_read(tmp_path):
    root = ElementTree.parse(write_facts(tmp_path / "facts.graphml", BIRTH_FACT)).getroot()
    names = {key.get("id"): key.get("attr.name") for key in root.findall("{*}key")}
    assert len(names) == len(root.findall("{*}key"))
    first_value = root.find(".//{*}edge/{*}data")
    assert (first_value.get("key"), first_value.text) == ("label", "born in")
    node = {names[value.get("key")]: value.text for value in root.find(".//{*}node")}
    assert (node["label"], node["labels"]) == ("Mira Voss", ":Entity:PER")


def test_csv_cells_are_bounded(tmp_path, caplog):
    repeated = make_fact("Al", "met", "Bo", *[make_evidence("😀" * 99 + "Al Bo", "Al", "Bo")] * 250)
    long = make_fact("Al", "saw", "Bo", make_evidence("Al Bo" + "😀" * 20_000, "Al", "Bo"))
    rows = read_rows(write_facts(tmp_path / "facts.csv", repeated, long))
    assert max(count_code_units(cell) for row in rows for cell in row.values()) <= MAX_CELL_LENGTH
    assert rows[0]["mentions"] == "250"
    assert 0 < len(json.loads(rows[0]["evidence"])) < 250
    assert "cell: 2" in caplog.text and "characters: 1" in caplog.text


@pytest.mark.parametrize(
    ("correction", "expected"),
    [
        ({}, [((17, 20), "born in", (33, 37))]),
        ({"relation": "left"}, [((17, 20), "left", (33, 37)), ((0, 4), "left", (8, 12))]),
        ({"relation": "(none)"}, [((17, 20), "(none)", (33, 37)), ((0, 4), "(none)", (8, 12))]),
        (
            {"head": "Oslo", "tail": "Mira Voss"},
            [((33, 37), "born in", (17, 20)), ((8, 12), "born in", (0, 4))],
        ),
        ({"tail": "in Oslo"}, [((17, 20), "born in", (30, 37))]),
    ],
)
def test_corrected_csv_is_read_back(correction, expected, tmp_path):
    facts = [BIRTH_FACT, make_fact("Al", "met", "Bo"), make_fact("=Cy", "@saw", "Di")]
    path = write_facts(tmp_path / "facts.csv", *facts)
    first, _, last = read_rows(path)
    assert (first["page"], first["antecedent"]) == ("7", "Mira Voss dives.")
    pl.DataFrame([first | correction, last]).write_csv(path, separator=";")
    *records, formula_record = read_records(path)
    assert [(record.head, record.relation, record.tail) for record in records] == expected
    assert all("*" not in record.text for record in records)
    assert not any(details for record in records for details in record.details.values())
    assert (formula_record.text, formula_record.relation) == ("=Cy and Di", "@saw")


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_page(browser, tmp_path):
    """Also check that the page logs nothing, and requests only itself."""
    page = browser.new_page()
    messages = []
    urls = []
    page.on("pageerror", lambda error: messages.append(error))
    page.on("console", lambda message: messages.append(message.text))
    page.on("request", lambda request: urls.append(request.url))

    def load_facts(*facts):
        page.goto(write_facts(tmp_path / "graph.html", *facts).as_uri())
        return page

    yield load_facts
    page.close()
    assert (messages, len(urls)) == ([], 1)


def test_page_shows_evidence_and_keeps_markup_as_text(open_page):
    page = open_page(make_fact(MARKUP, MARKUP, "Oslo"), BIRTH_FACT, make_fact("Zoë", "met", "Bo"))
    expect(page.locator(".node")).to_have_count(5)
    expect(page.locator("#facts .relation").first).to_have_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)
    page.locator(".edge", has_text="born in").click()
    selected = page.locator("#facts .selected")
    expect(selected.locator("mark")).to_have_text(["She", "Oslo", "Voss", "Oslo"])
    expect(selected.locator("cite")).to_have_text(["a.pdf, page 7", "a.pdf"])
    expect(selected.locator(".antecedent")).to_contain_text("Mira Voss dives.")
    page.locator(".node", has_text="Oslo").click()
    expect(page.locator("#facts li")).to_have_count(2)
    page.fill("#search", "zoe")
    expect(page.locator(".node text")).to_have_text(["Zoë", "Bo"])


def test_page_draws_part_of_a_large_graph_and_searches_all_of_it(open_page):
    page = open_page(*(make_fact(f"n{i}x", "met", f"hub{i % 7}") for i in range(1000)))
    expect(page.locator("#graph-status")).to_contain_text("of 1,000 facts drawn")
    assert 10 < page.locator(".edge").count() <= 80
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.fill("#search", "n999x")
    expect(page.locator("#facts .entity")).to_have_text(["n999x", "hub5"])


def test_page_without_facts(open_page):
    expect(open_page().locator("#fact-status")).to_have_text("0 facts, 0 entities")

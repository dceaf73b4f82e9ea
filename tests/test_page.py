"""The page of `relkeep serve`, in headless Chromium."""

import csv
import shutil

import pytest
from helpers import get_gold_links, make_annotated_texts, run_server
from playwright.sync_api import expect, sync_playwright

from relkeep import Extractor

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
SELECT_RANGE_SCRIPT = """([first, last]) => {
  const container = document.getElementById("highlighted-text");
  const walker = document.createTreeWalker(container, NodeFilter.SHOW_TEXT);
  const positions = [];
  while (walker.nextNode())
    for (let i = 0; i < walker.currentNode.length; i++) positions.push([walker.currentNode, i]);
  getSelection().setBaseAndExtent(...positions[first], positions[last][0], positions[last][1] + 1);
}"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH, so the page is untested")


@pytest.fixture
def page(tmp_path, tiny_modern, tiny_adapter):
    with (
        run_server(tmp_path / "model", "--encoder", tiny_modern, adapter=tiny_adapter) as url,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_FLAGS).new_page()
        errors = []
        request_urls = []
        page.on("pageerror", errors.append)
        page.on("request", lambda request: request_urls.append(request.url))
        page.goto(url)
        yield page
        assert not errors
        assert all(request_url.startswith(url) for request_url in request_urls)


def wait_until_idle(page):
    expect(page.locator("body")).not_to_have_attribute("aria-busy", "true", timeout=60_000)
    return page


def test_label_review_and_download_from_an_empty_model(page, tmp_path):
    def press_key(key):
        wait_until_idle(page).keyboard.press(key)

    def click_button(name):
        wait_until_idle(page).get_by_role("button", name=name).first.click()

    def label_pair(head, relation, tail):
        for name in (head, tail):
            offset = len(text[: text.index(f" {name} ") + 1].encode("utf-16-le")) // 2
            wait_until_idle(page).evaluate(SELECT_RANGE_SCRIPT, [offset, offset])
            page.dispatch_event("#highlighted-text", "mouseup")
        page.keyboard.type(relation + "\n")

    text = (
        "🙂\n\n b wrote c and d founded e .\n\n f founded g and h wrote j .\n\nk wrote l .\n\n<b>"
    )
    summary = page.locator("#summary")
    facts = page.locator("#facts > li")
    expect(summary).to_have_text("0 relations, 0 examples")
    page.fill("#text-input", text)
    click_button("Read it")
    for triple in [("b", "wrote", "c"), ("d", "<i>founded", "e"), ("h", "wrote", "j")]:
        label_pair(*triple)
    expect(wait_until_idle(page).locator("#highlighted-text")).to_have_text(text)
    expect(facts.filter(has_text="f <i>founded g")).to_have_count(1)
    assert not page.locator("#highlighted-text b, #facts i").count()

    first_fact = facts.first.locator(".fact")
    for key, expected_text in [("x", "d <i>founded e"), ("r", "c wrote b")]:
        press_key(key)
        expect(first_fact).to_contain_text(expected_text)
        press_key("u")
        expect(first_fact).to_contain_text("b wrote c")
    press_key("l")
    page.keyboard.type("penned\n")
    expect(first_fact).to_contain_text("b penned c")

    click_button("Manage")
    for old, new in [("<i>founded", "founded"), ("penned", "wrote")]:
        wait_until_idle(page).get_by_role("row", name=old).first.get_by_text("Rename").click()
        page.keyboard.type(new + "\n")
        expect(page.locator("#status")).to_contain_text(f"{old} is now {new}")
    expect(summary).to_have_text("2 relations, 3 examples")

    click_button("Review")
    [document] = make_annotated_texts(1, 3, ("wrote", "founded"))
    (tmp_path / "document.txt").write_text(document["text"])
    wait_until_idle(page).set_input_files("#document-files", tmp_path / "document.txt")
    expect(page.locator("#document-count")).to_have_text("2 texts")
    press_key("a")
    expect(page.locator("#queue > li")).to_have_count(7)

    click_button("Manage")
    paths = []
    for name in ("Facts", "Labels"):
        with page.expect_download() as download:
            click_button(name)
        paths.append(tmp_path / download.value.suggested_filename)
        download.value.save_as(paths[-1])
    facts_path, labels_path = paths
    rows = csv.DictReader(facts_path.read_text(encoding="utf-8-sig").splitlines())
    assert get_gold_links(document) <= {(row["head"], row["relation"], row["tail"]) for row in rows}
    assert len(labels_path.read_text().splitlines()) == 4
    assert Extractor.load(tmp_path / "model").forget(labels_path).relations == []

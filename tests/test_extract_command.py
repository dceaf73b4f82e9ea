"""The options of `relkeep extract`, and the files that `-o` may and may not replace."""

import pytest
from test_outputs import BIRTH_FACT, write_facts

from relkeep import Extractor
from relkeep.cli import main
from relkeep.data.documents import iter_documents
from relkeep.extraction.writers import WRITERS


class StubExtractor:
    """Reads the documents, and finds one fact in each."""

    def extract(self, *sources, skip, **options):
        self.options = options
        return [BIRTH_FACT for _ in iter_documents(sources, skip)]


@pytest.fixture
def extractor(monkeypatch, tmp_path):
    extractor = StubExtractor()
    monkeypatch.setattr(Extractor, "load", lambda _: extractor)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.txt").write_text("Al met Bo.")
    return extractor


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("articles.csv", b"id,text\n1,Al met Bo.\n"),
        ("article.html", b"<p>Al met Bo.</p>"),
        ("unreadable.csv", b"text\ncaf\xe9\n"),
    ],
)
def test_output_may_not_replace_a_file_of_an_input_directory(extractor, tmp_path, name, content):
    path = tmp_path / "docs" / name
    path.write_bytes(content)
    with pytest.raises(SystemExit, match="is an input too"):
        main(["extract", "model", "docs", "-o", str(path)])
    assert path.read_bytes() == content


@pytest.mark.parametrize("fact_count", [0, 2])
@pytest.mark.parametrize("suffix", WRITERS)
def test_output_replaces_an_earlier_output(extractor, tmp_path, suffix, fact_count, capfd):
    path = write_facts(tmp_path / f"docs/facts{suffix}", *[BIRTH_FACT] * fact_count)
    old_content = path.read_bytes()
    main(["extract", "model", "docs", "-o", str(path)])
    assert path.read_bytes() != old_content
    assert "facts: 1" in capfd.readouterr().err


def test_old_output_stays_if_nothing_could_be_read(extractor, tmp_path):
    (tmp_path / "docs/a.txt").write_bytes(b"caf\xe9")
    (tmp_path / "facts.csv").write_text("old")
    with pytest.raises(SystemExit, match="could not be read: 1"):
        main(["extract", "model", "docs", "-o", "facts.csv"])
    assert (tmp_path / "facts.csv").read_text() == "old"


def test_entity_options_reach_the_extractor(extractor, tmp_path):
    (tmp_path / "aliases.csv").write_text("name,alias\nAlbert,Al\n")
    arguments = ["extract", "model", "docs", "--aliases", "aliases.csv"]
    main([*arguments, "--no-merge-names", "--no-coreference"])
    options = extractor.options
    assert options["aliases"].path == "aliases.csv"
    assert (options["merge_names"], options["coreference"]) == (False, False)
    with pytest.raises(SystemExit, match="is an input too"):
        main([*arguments, "-o", "aliases.csv"])

"""Name merging, coreference and aliases. The texts are model-written, with entities in brackets."""

import re
from itertools import pairwise

import polars as pl
import pytest
from helpers import make_annotated_texts
from hypothesis import given, settings
from hypothesis import strategies as st

from relkeep import InputError
from relkeep.data.record import Document
from relkeep.extraction import name_table
from relkeep.extraction.aliases import read_aliases
from relkeep.extraction.merging import MENTION_SCHEMA, RelationMention, merge_facts
from relkeep.extraction.name_keys import get_name_key
from relkeep.extraction.resolution import (
    MAX_ANAPHORS_PER_SENTENCE,
    DocumentResolver,
    ResolutionOptions,
    resolve_entities,
)
from relkeep.text.origin import Origin
from relkeep.text.sentences import group_by_sentence, split_sentences


def make_part(markup, document="d", offset=0):
    """Parse entities of the form [name], [name|type] or [name|type|id]."""
    text = ""
    details = {}
    for index, piece in enumerate(re.split(r"[\[\]]", markup)):
        name, *attributes = piece.split("|")
        if index % 2:
            pairs = zip(("type", "id"), attributes, strict=False)
            details[len(text), len(text) + len(name)] = {
                key: value for key, value in pairs if value
            }
        text += name
    return Document(text, list(details), {"origin": Origin(document, offset, text)}, details)


def get_links(markup):
    """Return "mention>full name" for each mention that resolves to another spelling."""
    part = make_part(markup)
    referents = DocumentResolver(ResolutionOptions()).resolve_part(part)
    pairs = [
        (part.text[slice(*span)], referents[span].name.root.text) for span in sorted(referents)
    ]
    return [f"{mention}>{name}" for mention, name in pairs if mention != name]


def build_mentions(parts, **options):
    """Link each entity to the next one of its sentence."""
    resolution = ResolutionOptions(**options)
    mentions = [
        RelationMention(part.make_record(*pair), "r", 0.5, [])
        for part in resolve_entities(parts, resolution)
        for group in group_by_sentence(sorted(part.entities), split_sentences(part.text))
        for pair in pairwise(group)
    ]
    return pl.DataFrame([m.to_row(resolution.merge_names) for m in mentions], MENTION_SCHEMA)


def extract_facts(*documents, aliases=None, **options):
    parts = [make_part(markup, str(index)) for index, markup in enumerate(documents)]
    return merge_facts(build_mentions(parts, **options).lazy(), read_aliases(aliases)).collect()


def get_pairs(facts):
    return sorted(facts["head", "tail"].rows())


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("[Mira Voss] spoke. [Voss] left.", ["Voss>Mira Voss"]),
        ("[Voss] left. [Mira Voss] spoke.", ["Voss>Mira Voss"]),
        ("[Mira Voss] spoke. [Dr. Voss] left.", ["Dr. Voss>Mira Voss"]),
        ("[Mira Elise Voss] spoke. [M. Voss] left.", ["M. Voss>Mira Elise Voss"]),
        ("[President Anna Berg] spoke. [Anna Berg] left.", ["President Anna Berg>Anna Berg"]),
        ("[Anna Berg] met [John Berg]. [Mr. Berg] left.", ["Mr. Berg>John Berg"]),
        (
            "[Compaq Computer Corporation] grew. [Compaq] fell.",
            ["Compaq>Compaq Computer Corporation"],
        ),
        ("[Kelpworks Ltd.], known as [Kelpworks], grew.", ["Kelpworks>Kelpworks Ltd."]),
        ("[Nordic Kelp Association] met. [NKA] voted.", ["NKA>Nordic Kelp Association"]),
        ("[Harbour Data Systems] ([HADAS]) grew.", ["HADAS>Harbour Data Systems"]),
        (
            "The [Bergen Trade Commission] met. The [Commission] voted.",
            ["Commission>Bergen Trade Commission"],
        ),
        ("[Anna Berg|person] spoke. [Berg|company] was born in 1970.", ["Berg>Anna Berg"]),
        ("[Jon Ek|person] sang. [Ek|company], who taught, left.", ["Ek>Jon Ek"]),
        ("[Anna Berg] is a poet, the daughter of [John Berg]. [Berg] left.", ["Berg>Anna Berg"]),
        ("[Anna Berg|PER] met [Eva Holt|PER]; [Berg|PER] left.", ["Berg>Anna Berg"]),
        ("[Luis Ortega Salas|PER] spoke. [Ortega|PER] left.", ["Ortega>Luis Ortega Salas"]),
        ("The [Danish Kelp Union] ([UKD]) met.", ["UKD>Danish Kelp Union"]),
        ("[Algix], also known as [Blue Harvest], grew.", ["Blue Harvest>Algix"]),
        ("[Algix] ([Алгикс]) grew.", ["Алгикс>Algix"]),
        ("[Anna Berg|founder] spoke. [Berg|founder] left.", ["Berg>Anna Berg"]),
        ("[Anna Berg] wrote. [Berg] married [John Holt]. [Eva Berg] was born.", ["Berg>Anna Berg"]),
    ],
)
def test_short_name_is_linked_to_the_full_name(markup, expected):
    assert get_links(markup) == expected


@pytest.mark.parametrize(
    "markup",
    [
        "[Anna Berg] met [John Berg]. [Berg] left.",
        "[John Berg] spoke. [Mrs. Berg] left.",
        "[John Berg] spoke. [John Berg Jr.] left.",
        "[Henry Ford] founded [Ford]. [Ford] grew.",
        "[Walt Disney] drew. [Walt Disney Company] grew.",
        "[George Washington] spoke. Snow fell in [Washington].",
        "[Boston University] grew. [Boston] is cold.",
        "[New York] is large. [York] is small.",
        "[Bank of America] grew. [America] is large.",
        "[Sony Music] grew. [Sony] fell.",
        "[Acme Holdings Ltd] grew. [Acme Ltd] fell.",
        "[Ursula Smith] spoke. The [US] voted.",
        "[lung cancer] is common. [cancer] is feared.",
        "It opened in [March 1990]. It closed in [1990].",
        "[Anna Berg|founder] spoke. [Berg|product] sold.",
        "[Edward Henry Holt] spoke. [Henry Holt] left.",
        "[Algix] ([Kelpworks]) grew.",
        "[Red Kelp] ([IBM]) grew.",
        "[Anna Berg], also known as [Kelpworks]'s founder, left.",
        "[Oslo|LOC] is also known as [Anna Berg|PER].",
        "[Algix||1], also known as [Blue Harvest||2], grew.",
        "[Anna Berg||1] spoke. [Berg||2] left.",
    ],
)
def test_different_or_ambiguous_names_stay_apart(markup):
    assert get_links(markup) == []


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("[Mira Voss] is a chemist. She founded [Kelpworks].", ["She>Mira Voss"]),
        ("[Mira Voss] is a chemist. [She] left with her dog.", ["She>Mira Voss", "her>Mira Voss"]),
        ("[Anna Berg] hired [John Holt]. He thanked her.", ["He>John Holt", "her>Anna Berg"]),
        ("[Mira Voss] founded [Kelpworks] in [Oslo]. She left.", ["She>Mira Voss"]),
        (
            "[Mira Voss] founded [Kelpworks] in [Oslo]. The company is based in [Bergen].",
            ["The company>Kelpworks"],
        ),
        ("[Kelpworks] was founded in [Oslo]. It bought [Algix].", ["It>Kelpworks"]),
        ("[Kelpworks] moved its offices to [Oslo].", ["its>Kelpworks"]),
        (
            "[Kelpworks] bought [Algix Ltd]. The firm's owner is [Anna Berg].",
            ["The firm>Kelpworks"],
        ),
        ("[Blue Tide] is a 1998 album by [Anna Berg]. The [album] sold well.", ["album>Blue Tide"]),
        ("[Wangari Maathai] was a biologist. She lived in [Nairobi].", ["She>Wangari Maathai"]),
        ("[Algix] was founded by [Ngozi Okafor]. She lives in [Oslo].", ["She>Ngozi Okafor"]),
        ("[Algix] was founded by [Ngozi Okafor]. The company grew.", ["The company>Algix"]),
        ("[Algix] was founded in 1990. It bought [Kelpworks].", ["It>Algix"]),
        (
            "[Eva Holt] sang. She won. She left. [Anna Berg] came. She won.",
            ["She>Eva Holt"] * 2 + ["She>Anna Berg"],
        ),
        ("[Eva Holt] sang.\n\n[Anna Berg]\n\nShe won.", ["She>Anna Berg"]),
        ("[Music]\n\n[Anna Berg] founded [Algix]. The company grew.", ["The company>Algix"]),
        ("[Anna Berg] sang. Afterwards, in 1990, she left.", ["she>Anna Berg"]),
        ("[Anna Berg] sang. Following the war, her fame grew.", ["her>Anna Berg"]),
        (
            "[John Holt] is a poet. Critics cite [Peter Lund]. Sales fell. Years passed. He left.",
            ["He>John Holt"],
        ),
        (
            "[John Holt] is a poet.\n\n[Peter Lund]\n\n[Peter Lund] sang. Sales fell. He left.",
            ["He>Peter Lund"],
        ),
        (
            "[John Holt] sang. His father [Peter Lund] said he left.",
            ["His>John Holt", "he>Peter Lund"],
        ),
        ("[Zorblat|PER] sings. He lives in [Oslo].", ["He>Zorblat"]),
        ("[Anna Berg||7] met [Eva Holt]. [She||7] left.", ["She>Anna Berg"]),
    ],
)
def test_anaphor_is_linked_to_a_clear_antecedent(markup, expected):
    assert get_links(markup) == expected


@pytest.mark.parametrize(
    "markup",
    [
        "She founded [Kelpworks].",
        "[John Holt] spoke. She left.",
        "[John Holt] hired him.",
        "[John Holt] and [Peter Lund] met. He left.",
        "[John Holt] spoke. A man arrived. He left.",
        "[John Holt] spoke. Peter Lund arrived. He left.",
        "[Kelpworks Ltd] and [Algix Ltd] met. The company left.",
        "[Kelpworks Ltd] grew. It is likely that [Oslo] gained.",
        "[Kelpworks Ltd] grew. The company car broke down.",
        "[Kelpworks Ltd] grew. The company that [Anna Berg] owns fell.",
        "[John Holt] spoke. Peter arrived. He left.",
        '[John Holt] said, "Then he left."',
        "[John Holt] spoke. It rained. It snowed. It rained. It snowed. He left.",
        "[Eva Holt|PER] sang. [Astrid Lund|LOC] wrote a book. She was born in [Oslo|LOC].",
        "Fans of [Algix|ORG], who sang, left. He left.",
        "[Anna Berg] sang. It rained in [Oslo].",
    ],
)
def test_unclear_anaphor_is_not_resolved(markup):
    assert get_links(markup) == []


def test_mutual_aliases_form_one_entity():
    markup = "[Algix], also known as [Kelpo], grew. [Kelpo], also known as [Algix], fell."
    assert get_links(markup) in (["Kelpo>Algix"] * 2, ["Algix>Kelpo"] * 2)


@pytest.mark.parametrize("coreference", [True, False])
def test_recognised_anaphor_never_becomes_a_node(coreference, caplog):
    markup = "[They] sued [Acme]. [She] left [Oslo]. [WHO] left [Oslo]."
    facts = extract_facts(markup, "[The company] left [Oslo].", coreference=coreference)
    assert get_pairs(facts) == [("WHO", "Oslo")]
    assert "no clear antecedent: 3" in caplog.text


def test_evidence_has_the_mention_and_the_antecedent_sentence():
    facts = extract_facts("[Mira Voss] is a chemist. She sails. She founded [Kelpworks].")
    [fact] = facts.to_dicts()
    [evidence] = fact["evidence"]
    assert (fact["head"], evidence["head_mention"]) == ("Mira Voss", "She")
    assert evidence["sentence"] == "She founded Kelpworks."
    assert evidence["head_antecedent"] == "Mira Voss is a chemist."
    assert evidence["tail_antecedent"] is None


def test_evidence_points_into_the_source_text_and_page():
    part = make_part("[Acme] left [Oslo].")
    origin = Origin("d", 0, "A-\ncme left Oslo.", [(0, 0, 1), (1, 3, 4)], [(0, 3)])
    part.extra = {"origin": origin}
    [row] = build_mentions([part]).to_dicts()
    assert (row["head_full_name"], row["head_mention"], row["page"]) == ("Acme", "A-\ncme", 3)
    assert (row["plain_sentence"], row["plain_tail_pos"]) == ("Acme left Oslo.", [10, 14])


def test_sentence_is_evidence_for_a_fact_once():
    facts = extract_facts("[Anna Berg] left [Oslo] and she missed [Oslo].")
    assert facts.filter(head="Anna Berg")["evidence"].list.len().to_list() == [1]


def test_both_steps_can_be_switched_off():
    markup = "[Mira Voss] founded [Acme Inc.] then. [Voss] left [ACME]. She left [Oslo]."
    assert get_pairs(extract_facts(markup)) == [("Mira Voss", "Acme Inc."), ("Mira Voss", "Oslo")]
    facts = extract_facts(markup, merge_names=False, coreference=False)
    assert get_pairs(facts) == [("Mira Voss", "Acme Inc."), ("Voss", "ACME")]


@pytest.mark.parametrize(
    ("first", "second", "is_equal"),
    [
        ("Kelpworks, Inc.", "KELPWORKS", True),
        ("Kelpworks Ltd", "the Kelpworks Limited", True),
        ("U.S.", "US", True),
        ("Rolls-Royce", "Rolls Royce plc", True),
        ("C++", "C", False),
        ("1.5", "15", False),
        ("-5", "5", False),
        ("Walt Disney Company", "Walt Disney", False),
        ("किताब", "कातिब", False),
    ],
)
def test_name_key_ignores_only_case_punctuation_and_legal_form(first, second, is_equal):
    assert (get_name_key(first) == get_name_key(second)) == is_equal


def test_documents_share_only_names_with_equal_keys():
    facts = extract_facts(
        "[Mira Voss] founded [Kelpworks].",
        "[Voss] founded [Kelpworks, Inc.] then. She left [Oslo].",
        "She left [Bergen].",
    )
    expected = [("Mira Voss", "Kelpworks, Inc."), ("Voss", "Kelpworks, Inc."), ("Voss", "Oslo")]
    assert get_pairs(facts) == expected


def test_two_legal_forms_in_one_document_are_two_entities():
    assert get_pairs(extract_facts("[Acme AG] owns [Acme Ltd].")) == [("Acme AG", "Acme Ltd")]


def test_ids_override_names():
    facts = extract_facts(
        "[Big Blue||ibm] left [Paris||fr].",
        "[IBM||ibm] left [Paris||fr]. [IBM||ibm] left [Paris||tx].",
    )
    assert sorted(facts["head", "tail_id"].rows()) == [("Big Blue", "fr"), ("Big Blue", "tx")]


def test_aliases_override_merging_and_apply_to_anaphors(tmp_path):
    path = tmp_path / "aliases.csv"
    path.write_text("Name,Alias\nJon Voss,Voss\nIBM,big blue\n", encoding="utf-8-sig")
    markup = "[Peter Voss] left [Big Blue]. [Voss] left [IBM Corp]. He left [Oslo]."
    expected = [("Jon Voss", "IBM"), ("Jon Voss", "Oslo"), ("Peter Voss", "IBM")]
    assert get_pairs(extract_facts(markup, aliases=path)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,alias\nA,x\nB,X\n", r"aliases\.csv, \w+ 3: 'X' maps to both 'A' and 'B'"),
        ("name,alias\n,x\n", "the name is empty"),
        ("name,other\nA,x\n", "alias"),
    ],
)
def test_invalid_alias_table_is_refused(tmp_path, content, message):
    (tmp_path / "aliases.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_aliases(tmp_path / "aliases.csv")


def test_names_and_antecedents_carry_across_parts():
    parts = [
        make_part("[Voss] left [Oslo]."),
        make_part("She left [Rome]. [Mira Voss] ate.", offset=20),
    ]
    facts = merge_facts(build_mentions(parts).lazy()).collect()
    assert get_pairs(facts) == [("Mira Voss", "Oslo"), ("Mira Voss", "Rome")]


def test_least_recently_used_names_are_evicted(monkeypatch):
    monkeypatch.setattr(name_table, "MAX_NAMES", 1)
    parts = [make_part("[Mira Voss] left [Oslo]."), make_part("[Voss] left [Rome].", offset=30)]
    assert build_mentions(parts)["head_full_name"].to_list() == ["Mira Voss", "Voss"]


def test_anaphors_per_sentence_are_bounded():
    assert len(get_links("[Mira Voss] sang" + " and she sang" * 50)) == MAX_ANAPHORS_PER_SENTENCE


PHRASES = ["[Mira Voss]", "[Voss]", "[VOSS|PER]", "[MV]", "[Acme Ltd]", "[Acme||1]", "[she]", "[?]"]
PHRASES += ["her", "It", "the company", "the [company]", "(", ")", ".", "\n\n", "in", "Mr."]
PHRASES += ["also known as", "is a", '"']
DOCUMENTS = st.lists(st.lists(st.sampled_from(PHRASES), max_size=12).map(" ".join), max_size=4)


@settings(max_examples=25)
@given(DOCUMENTS, st.randoms(use_true_random=False))
def test_facts_have_exact_offsets_and_do_not_depend_on_sharding(documents, rng):
    parts = [make_part(markup, str(index)) for index, markup in enumerate(documents)]
    facts = merge_facts(build_mentions(parts).lazy()).collect()
    shards = [build_mentions([part]) for part in rng.sample(parts, len(parts))]
    assert (
        merge_facts(pl.concat([MENTION_SCHEMA.to_frame(), *shards]).lazy()).collect().equals(facts)
    )
    for fact in facts.to_dicts():
        for role in ("head", "tail"):
            assert fact[role] not in ("she", "her", "It", "company", "the company")
            for evidence in fact["evidence"]:
                text = parts[int(evidence["document"])].text
                assert text[slice(*evidence[f"{role}_pos"])] == evidence[f"{role}_mention"]


def test_extract_scores_pronouns_and_applies_aliases(make_span_pair):
    model = make_span_pair().learn(make_annotated_texts(10))
    part = make_part("[Mira Voss] is a chemist. She founded [Kelpworks].")
    records = [{"text": part.text, "entities": [{"pos": list(span)} for span in part.entities]}]
    facts = model.extract(records, threshold=0, aliases={"Kelpworks": "Kelpworks AS"})
    assert {frozenset((fact["head"], fact["tail"])) for fact in facts} == {
        frozenset(("Mira Voss", "Kelpworks AS"))
    }
    assert model.extract(records, threshold=0, coreference=False) == []

"""What a search finds."""

import json

import pytest

from ray_agents.core.evidence import Passage
from ray_agents.documents.ranking import rank, snippet

FACTS = {
    "北京是中国的首都，也是政治中心。": "中国的首都在哪里",
    "東京タワーの高さは333メートルです。": "東京タワーの高さは？",
    "猫は魚が好きです。": "猫",
    "서울은 대한민국의 수도입니다.": "대한민국 수도",
    "กรุงเทพเป็นเมืองหลวงของประเทศไทย": "เมืองหลวง",
    "दिल्ली भारत की राजधानी है।": "भारत की राजधानी",
    "Москва стоит на реке.": "МОСКВА",
    "القاهرة مدينة كبيرة.": "القَاهِرَة",
    "Dvořák lived in Łódź.": "dvorak lodz",
    "Die Straße ist lang.": "STRASSE",
    "The monks copied manuscripts.": "copy manuscript",
    "ＧＰＵ２０４８を使う。": "gpu2048",
}


def records(*pairs):
    return "\n".join(json.dumps({"id": title, "title": title, "text": text}) for title, text in pairs)


def test_any_script_case_accent_or_ending(write, documents):
    for n, text in enumerate(FACTS):
        write(f"{n}.txt", text)
    assert [documents.search(query, 1)[0].text for query in FACTS.values()] == list(FACTS)


@pytest.mark.parametrize(
    "query", ['"gull', "gull AND NOT", "NEAR(gull", "title: gull*", "gull'; --", "gull\0\ud83d"]
)
def test_a_query_is_never_syntax(write, documents, query):
    write("a.txt", "A gull.")
    assert [hit.text for hit in documents.search(query, 5)] == ["A gull."]


@pytest.mark.parametrize("query", ["", " ?! ", "albatross", "albatross " * 100_000], ids=len)
def test_a_query_that_matches_nothing(write, documents, query):
    write("a.txt", "A gull.")
    assert documents.search(query, 5) == []


FILM = ("Salt Harbour", "Salt Harbour is a 1951 film directed by Ines Varga.")
DIRECTOR = ("Ines Varga", "Ines Varga grew up in Szeged, and died in 1990.")
OTHERS = [(f"Film {n}", f"The director of this film was born in {1900 + n}.") for n in range(30)]
QUESTION = "Where was the director of the film Salt Harbour born?"


def test_a_name_in_the_best_hit_leads_to_a_passage_that_shares_no_word_with_the_query(write, documents):
    write("a.jsonl", records(*OTHERS, DIRECTOR, FILM))
    assert [hit.title for hit in documents.search(QUESTION, 2)] == ["Salt Harbour", "Ines Varga"]


def test_the_second_hop_works_within_one_page():
    passages = [Passage("page", "Films", text) for _, text in (*OTHERS, DIRECTOR, FILM)]
    order = rank(QUESTION, passages)
    assert order[:2] == [31, 30]
    assert sorted(order) == list(range(32))


def test_a_passage_is_found_by_the_headings_above_it(write, documents):
    long = "It holds for every model that we have sold so far. " * 5
    write("a.md", f"# Guide\n\n## Warranty\n\n{long}\n\nTwo years. {long}\n\n## Delivery\n\nTwo days. {long}")
    assert documents.search("warranty two", 1)[0].text.startswith("Two years.")


@pytest.mark.parametrize("limit", [0, 3, 100])
def test_the_limit(write, documents, limit):
    write("a.jsonl", records(*((f"Gull {n}", "A gull.") for n in range(120))))
    assert len(documents.search("gull", limit)) == limit


@pytest.mark.parametrize(
    ("filler", "fact", "query"),
    [
        ("Nothing happened that day. ", "The lamp was lit in 1862.", "lamp lit"),
        ("那天无事。", "灯塔于1862年点亮。", "灯塔"),
    ],
)
def test_a_snippet_is_an_exact_piece_around_the_match(filler, fact, query):
    text = f"{filler * 50}{fact} {filler * 50}"
    found = snippet(query, text, 20)
    assert fact in found and found in text and len(found.encode()) <= 80

"""What a search finds."""

import json

import pytest

from ray_agents.core.errors import ToolError, UsageError
from ray_agents.core.evidence import Passage
from ray_agents.documents.ranking import rank
from ray_agents.documents.retriever import conditions
from ray_agents.documents.snippets import snippet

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


def test_a_table_under_the_heading_asked_for_comes_before_text_that_mentions_it(write, documents):
    rows = "".join(f"| Boat {n} | {n},204,517 | {n},911,030 |\n" for n in range(25))
    table = f"## Port of Ness and Outlying Piers Annual Catch Record At Year End\n\n| | A | B |\n{rows}"
    mention = "See the annual catch record, since the annual catch record lists each boat."
    notes = (f"## Note {n}\n\n{mention} Note {n} adds this." for n in range(8))
    others = (f"## Tide {n}\n\nHigh water came at hour {n}." for n in range(40))
    write("port.md", "\n\n".join([*notes, table, *others]))
    assert "| Boat 0 |" in documents.search("annual catch record", 1)[0].text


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


def annual_report(cover, assets):
    notes = "".join(
        f"## Note {n}\n\nThe balance sheet of the year shows item {n} as before.\n\n" for n in range(15)
    )
    return f"{cover}\n\n{notes}## Balance Sheet\n\n| Item | Amount |\n| --- | --- |\n| Assets | {assets} |\n"


@pytest.mark.parametrize(
    ("query", "assets"),
    [
        ("Gull Freight 2021 balance sheet", "21"),  # by a name that runs its words together
        ("What is in the FY2022 balance sheet of gull freight?", "22"),
        ("Skua balance sheet", "30"),  # by the folder
        ("Ternwick Mills balance sheet", "40"),  # by the cover alone
    ],
)
def test_a_query_goes_to_the_document_that_it_names_and_there_to_the_heading(write, documents, query, assets):
    write("GULLFREIGHT_2021.md", annual_report("Annual report", 21))
    write("GULLFREIGHT_2022.md", annual_report("Annual report", 22))
    write("skua/report.md", annual_report("Annual report", 30))
    write("scan0001.md", annual_report("Annual report of Ternwick Mills", 40))
    best = next(hit for hit in documents.search(query, 2) if hit.context)  # the cover may come first
    assert best.text.endswith(f"| Assets | {assets} |")


def test_a_common_word_in_a_file_s_name_names_nothing(write, documents):
    for n in range(30):
        write(f"{n}.md", f"Delete entry {n} when it is old.")
    write("delete.md", "Rows go when you delete them.")
    write("files.md", "To delete a folder, empty it first.")
    assert documents.search("delete folder", 1)[0].url.endswith("files.md")


def test_copies_in_any_format_take_one_place_but_a_changed_figure_or_word_is_no_copy(write, documents):
    clause = "The tenant shall {}pay {} euros to the landlord on the first day of each calendar month."
    write("a.md", f"# Rent\n\n{clause.format('', '**900**')}")
    write("b.html", f"<title>Lease</title><h2>4. Rent</h2><p>{clause.format('', 900)}</p>")
    for n in range(70):
        write(f"copies/{n}.txt", clause.format("", 900).replace(" to ", "\nto "))
    write("c.txt", clause.format("", 950))
    write("d.txt", clause.format("not ", 900))
    hits = documents.search("tenant pays the landlord", 10)
    assert sorted(("950" in hit.text, "not" in hit.text) for hit in hits) == [(0, 0), (0, 1), (1, 0)]


def test_a_long_document_takes_no_second_hop(write, documents):
    filler = "".join(f"## Part {n}\n\nNothing of interest {n}.\n\n" for n in range(12))
    write("a.md", f"{filler}## Films\n\n{FILM[1]}\n\n## People\n\n{DIRECTOR[1]}")
    assert [hit.context for hit in documents.search("Salt Harbour", 5)] == ["Films"]


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        (["Unit Cost>=900"], "ab"),  # as numbers, not as text
        (["status = OPEN", "unit_cost<100"], "c"),
        (["status!=open"], "b"),
        (["unit-cost=900.0"], "a"),
        (["date<2025-06-02"], "ab"),
        (["date>=2025"], "bc"),
        (["status=' OR 1=1 --"], ""),
    ],
)
def test_conditions_on_a_record_s_fields(write, documents, where, ids):
    rows = "a,Open,900,2001-04-01\nb,closed,1200,2025-06-01\nc,open,85.5,2026-01-15"
    write("a.csv", "id,status,unit cost,date,text\n" + "".join(f"{row},A gull.\n" for row in rows.split()))
    assert "".join(sorted(hit.url[-1] for hit in documents.search("gull", where=conditions(where)))) == ids


def test_a_condition_on_no_field_names_the_fields(write, documents):
    write("a.csv", "id,status,text\n1,open,A gull.\n")
    with pytest.raises(ToolError, match="The fields are: id, status"):
        documents.search("gull", where=conditions(["state=open"]))
    with pytest.raises(UsageError, match="such as status=open"):
        conditions(["open"])


def test_short_paragraphs_under_one_heading_of_a_long_document_are_one_exact_passage(write, documents):
    first, second = "The lamp is large. " * 12, "It burns oil. " * 16
    parts = "".join(f"## Part {n}\n\nNothing of interest {n}.\n\n" for n in range(9))
    write("a.md", f"{parts}## Light\n\n{first}\n\n\n{second}\n\n## Bell\n\nIt rings.")
    assert documents.search("lamp", 1)[0].text == f"## Light\n\n{first}\n\n\n{second}".strip()

"""Each kind of file, from its bytes to its passages."""

import gzip
import io
import random
import zipfile

import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from ray_agents.core.errors import UsageError
from ray_agents.documents.formats import archive as formats
from ray_agents.documents.formats import common as readers
from ray_agents.documents.passages import MAX_BYTES
from ray_agents.documents.readers import read_file, read_text
from tests.documents.samples import locked_pdf, pdf, word

FACT = "The lighthouse at Port Ness was first lit in 1862."
MARKDOWN = f"# Port Ness\n\n{FACT}\n\n## Keepers\n\n- Ann Muir\n- Zoë Reid\n"
HTML = f"<html><head><title>Port Ness</title></head><body><p>{FACT}</p></body></html>"
SAMPLES = {
    "a.md": MARKDOWN.encode(),
    "a.txt": FACT.encode(),
    "a.html": HTML.encode(),
    "a.pdf": pdf(FACT),
    "a.docx": word(FACT),
    "a.jsonl": f'{{"id": "r1", "text": "{FACT}"}}'.encode(),
    "a.csv": f"id,text\nr1,{FACT}\n".encode(),
    "a.tsv": f"id\ttext\nr1\t{FACT}\n".encode(),
    "a.pdf.gz": gzip.compress(pdf(FACT)),
    "a.txt.gz": gzip.compress(FACT.encode()),
}


@pytest.fixture
def read(write):
    def read(name, content):
        (page,) = read_file(write(name, content))
        return page

    return read


@pytest.mark.parametrize("spell", [str.lower, str.upper])
@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_is_found_in_a_folder_and_quoted_exactly(write, documents, name, spell):
    path = write(spell(name), SAMPLES[name])
    assert documents.update().warnings == []
    hit = documents.search("When was the lighthouse lit?", 5)[0]
    assert FACT in hit.text
    assert hit.url.partition("#")[0] == path.as_uri()


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + MARKDOWN, MARKDOWN.replace("\n", "\r\n"), MARKDOWN.replace("\n", "\r"), "\n\n" + MARKDOWN],
)
def test_text_as_people_save_it(read, saved):
    assert read("a.md", saved) == read("a.md", MARKDOWN)


@pytest.mark.parametrize(
    ("text", "title"),
    [
        (MARKDOWN, "Port Ness"),
        (f"---\ntitle: 'Lights'\n---\n{MARKDOWN}", "Lights"),
        (f"---\nauthor: Ann\n---\n{MARKDOWN}", "Port Ness"),
        (f"Lights\n======\n\n{FACT}", "Lights"),
        (FACT, "my notes.md"),
    ],
)
def test_a_title_is_the_document_s_own_or_its_name(read, text, title):
    assert read("my notes.md", text).title == title


def test_a_heading_stays_with_its_text_and_code_stays_whole(read):
    code = "```\n# not a heading\n\nlight --on\n```"
    page = read("a.md", f"{MARKDOWN}\n## Use\n\nRun this:\n\n{code}\n")
    assert [passage.text for passage in page.passages] == [
        f"# Port Ness\n\n{FACT}",
        "## Keepers\n\n- Ann Muir\n- Zoë Reid",
        f"## Use\n\nRun this:\n\n{code}",
    ]


def test_passages_are_exact_pieces_that_lose_nothing():
    rng = random.Random(0)
    pieces = [
        "word ",
        "Stop. ",
        "\n",
        "\n\n",
        "# Head\n",
        "```\n",
        "潮汐。",
        "| a |\n",
        "x" * 900,
        "👩‍🔬",
        "===\n",
    ]
    for _ in range(100):
        text = "Start " + "".join(rng.choices(pieces, k=rng.randrange(300)))
        found = [passage.text for passage in read_text(text, "a").passages]
        assert all(piece in text and len(piece.encode()) <= MAX_BYTES for piece in found)
        assert "".join("".join(found).split()) == "".join(text.split())


def test_html_keeps_its_structure_and_drops_its_frame(read):
    page = read(
        "a.html",
        """<html><head><title>Lights</title><script>track()</script></head><body>
        <nav><a href="/">Home</a> <a href="/shop">Shop</a></nav>
        <div class="titlepage"><div><h2 class="title">Port Ness</h2></div></div>
        <p>It was <b>first lit</b> in 1862, and burns *whale_oil* &amp; gas.</p>
        <ul><li>Ann Muir</li><li>Zoë Reid</li></ul>
        <pre>light --on\n  --wait 5</pre>
        <table><tr><th>Lamp</th><th>Range</th></tr><tr><td>Main</td><td>25 miles</td></tr></table>
        </body></html>""",
    )
    assert page.title == "Lights"
    assert page.text.split("\n\n") == [
        "## Port Ness",
        "It was first lit in 1862, and burns *whale_oil* & gas.",
        "- Ann Muir\n- Zoë Reid",
        "```\nlight --on\n  --wait 5\n```",
        "| Lamp | Range |\n| Main | 25 miles |",
    ]


@pytest.mark.parametrize("charset", ["shift_jis", "utf-8"])
def test_html_is_read_in_its_own_charset(read, charset):
    fact = "この灯台は明治時代に初めて点灯され、今でも船の安全を守っています。"
    html = f'<html><head><meta charset="{charset}"></head><body><p>{fact}</p></body></html>'
    assert read("a.html", html.encode(charset)).text == fact


def test_a_pdf_has_page_numbers_headings_and_unwrapped_lines(read):
    first, second = "The lamp of the lighthouse at Port Ness was lit for the", "first time in 1862."
    page = read("a.pdf", pdf("", f"2.1 The lamp\n{first}\n{second}", title="Lights", bookmark="The lamp"))
    ((url, title, text),) = ((p.url, p.title, p.text) for p in page.passages)
    assert (url, title, text) == (f"{page.url}#page=2", "Lights", f"# 2.1 The lamp\n\n{first} {second}")


def test_a_word_split_at_a_line_s_end_keeps_only_a_hyphen_of_its_own(read):
    page = read("a.pdf", pdf("Ask the light-\nhouse or the keepers-\nlist.", "See the keepers-list."))
    assert page.passages[0].text == "Ask the lighthouse or the keepers-list."


def test_docx_keeps_headings_tables_and_accepted_changes(read):
    def edit(document):
        document.add_heading("Port Ness", 1)
        lit = document.add_paragraph("Lit in ")._p
        lit.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>1826</w:delText></w:r></w:del>"))
        lit.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>1862</w:t></w:r></w:ins>"))
        lamp, reach = document.add_table(1, 2).rows[0].cells
        lamp.text, reach.text = "Main", "25 miles"

    page = read("a.docx", word(edit=edit))
    assert (page.title, page.text) == ("Port Ness", "# Port Ness\n\nLit in 1862\n\n| Main | 25 miles |")


def test_a_record_has_its_id_its_title_and_every_field(write):
    lines = [
        '{"ID": "a b#1", "Title": "Port Ness", "Text": "Lit in 1862.", "keepers": ["Ann"], "note": null}',
        '{"name": "Skerry", "height": 0}',
    ]
    assert [
        (passage.url.partition("#")[2], passage.title, passage.text)
        for page in read_file(write("a.jsonl", "\n".join(lines)))
        for passage in page.passages
    ] == [
        ("a%20b%231", "Port Ness", 'Lit in 1862.\n\nkeepers: ["Ann"]'),
        ("2", "Skerry", "name: Skerry\nheight: 0"),
    ]


BAD = [
    ("a.txt", b"", "holds no text"),
    ("a.html", b"", "empty or is not HTML"),
    ("a.pdf", b"%PDF-1.4 and no more", "damaged"),
    ("a.pdf", pdf(""), "holds no text"),
    ("a.pdf", locked_pdf(), "without a password"),
    ("a.docx", b"PK", "damaged"),
    ("a.csv", b"id,text\n", "holds no records"),
    ("a.jsonl", b'{"text": ', "line 1"),
    ("a.txt.gz", b"plain", "not a gzip file"),
    ("a.txt.gz", SAMPLES["a.txt.gz"][:20], "damaged"),
    ("a.csv.gz", gzip.compress(SAMPLES["a.csv"]), "unpacked"),
]


@pytest.mark.parametrize(("name", "content", "said"), BAD, ids=[f"{name} {said}" for name, _, said in BAD])
def test_a_bad_file_is_named_and_skipped_whole(write, documents, name, content, said):
    write("good.md", MARKDOWN)
    path = write(name, content)
    (warning,) = documents.update().warnings
    assert str(path) in warning and said in warning and warning.isprintable()
    assert documents.search("lighthouse", 5)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_mangled_file_is_read_or_refused_but_never_crashes(write, name):
    rng, refused = random.Random(name), 0
    for _ in range(25):
        data = bytearray(SAMPLES[name])
        start = rng.randrange(len(data))
        data[start : start + rng.randrange(200)] = rng.randbytes(rng.randrange(4))
        try:
            list(read_file(write(name, bytes(data))))
        except UsageError as error:
            assert name in str(error)
            refused += 1
    assert refused or name.endswith(("html", "md", "txt", "sv"))  # nearly anything passes for text


@pytest.mark.parametrize(
    ("module", "limit", "size", "name", "content", "said"),
    [
        (readers, "MAX_BYTES", 2**20, "a.txt", b"a " * 2**20, "over 1 MiB"),
        (readers, "MAX_BYTES", 2**20, "a.txt.gz", gzip.compress(b"a " * 2**20), "over 1 MiB"),
    ],
    ids=["text", "gzip"],
)
def test_size_limits(read, monkeypatch, module, limit, size, name, content, said):
    monkeypatch.setattr(module, limit, size)
    with pytest.raises(UsageError, match=said):
        read(name, content)


def test_a_docx_that_swells_is_refused_before_it_is_unpacked(read):
    with zipfile.ZipFile(
        data := io.BytesIO(word(FACT)), "a", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("word/more.xml", bytes(formats.MAX_XML_BYTES))
    with pytest.raises(UsageError, match="too large when unpacked"):
        read("a.docx", data.getvalue())

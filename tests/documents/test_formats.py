"""Every kind of file, from its bytes to its passages, and what becomes of those that cannot be read."""

import gzip
import json
import os
import random
import signal
import time
from email.message import EmailMessage
from pathlib import Path

import pytest

from ray_agents import Block, Document, UsageError, register_reader
from ray_agents.documents import ocr, parallel, readers
from ray_agents.documents.formats import archive, common, html, sheets
from ray_agents.documents.formats import pdf as pdf_format
from ray_agents.documents.passages import MAX_BYTES
from ray_agents.documents.readers import read_bytes, read_text
from tests.documents.samples import book, locked_pdf, opendocument, pdf, read, slides, word_xml, workbook
from tests.support.cli import cli

FACT = "The lighthouse at Port Ness was first lit in 1862."
MARKDOWN = f"# Port Ness\n\n{FACT}\n\n## Keepers\n\n- Ann Muir\n- Zoë Reid\n"
SAMPLES = {
    "a.md": MARKDOWN.encode(),
    "a.txt": FACT.encode("utf-16"),
    "a.py": f"# {FACT}".encode(),
    "a.html": f"<html><head><title>Port Ness</title></head><body><p>{FACT}</p></body></html>".encode(),
    "a.pdf": pdf(FACT),
    "a.docx": word_xml(f"<w:p><w:r><w:t>{FACT}</w:t></w:r></w:p>"),
    "a.xlsx": workbook([FACT]),
    "a.pptx": slides(("Lights", FACT)),
    "a.odt": opendocument(f"<text:p>{FACT}</text:p>"),
    "a.epub": book(FACT),
    "a.rtf": rf"{{\rtf1 {FACT}}}".encode(),
    "a.eml": f"Subject: Lights\n\n{FACT}".encode(),
    "a.tex": rf"\begin{{document}}{FACT}\end{{document}}".encode(),
    "a.ipynb": json.dumps({"cells": [{"cell_type": "markdown", "source": [FACT]}]}).encode(),
    "a.json": json.dumps({"note": FACT}).encode(),
    "a.xml": f"<note>{FACT}</note>".encode(),
    "a.jsonl": f'{{"id": "r1", "text": "{FACT}"}}'.encode(),
    "a.csv": f"id,text\nr1,{FACT}\n".encode(),
    "a.tsv": f"id\ttext\nr1\t{FACT}\n".encode(),
    "a.pdf.gz": gzip.compress(pdf(FACT)),
    "a.txt.gz": gzip.compress(FACT.encode()),
}


def records(name, text):
    return list(read_bytes(text.encode(), f"file:///{name}"))


def test_every_format_is_found_in_a_folder_and_quoted_exactly(write, documents):
    paths = [write(name.upper() if n % 2 else name, data) for n, (name, data) in enumerate(SAMPLES.items())]
    assert documents.update().warnings == []
    for path in paths:
        assert FACT in documents.read(path.as_uri())[0].text


@pytest.mark.parametrize(
    "saved",
    [
        *(MARKDOWN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        *(MARKDOWN.replace("\n", "\r\n"), MARKDOWN.replace("\n", "\r"), "\n\n" + MARKDOWN),
    ],
)
def test_text_as_people_save_it(saved):
    assert read("a.md", saved) == read("a.md", MARKDOWN)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Pear purée, £3.20 – or €4", "cp1252"),
        ("Pears £3", "cp1252"),
        ("Größe der Äpfel: 75 µm ± 2", "cp1252"),
        ("Цена яблок выросла на пять процентов.", "cp1251"),
        ("東京都の人口は約千四百万人です。", "cp932"),
        ("Zoë’s café", "utf-16"),
    ],
)
def test_records_in_a_windows_code_page(text, encoding):
    assert read("a.csv", f"id;text\r\n1;{text}\r\n".encode(encoding)).text == text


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
def test_a_title_is_the_document_s_own_or_its_name(text, title):
    assert read("my notes.md", text).title == title


def test_a_heading_stays_with_its_text_and_code_stays_whole():
    code = "```\n# not a heading\n\nlight --on\n```"
    passages = read("a.md", f"{MARKDOWN}\n## Use\n\nRun this:\n\n{code}\n").passages
    assert [(passage.place, passage.context, passage.text) for passage in passages] == [
        ("Port Ness", "Port Ness", f"# Port Ness\n\n{FACT}"),
        ("Keepers", "Port Ness > Keepers", "## Keepers\n\n- Ann Muir\n- Zoë Reid"),
        ("Use", "Port Ness > Use", f"## Use\n\nRun this:\n\n{code}"),
    ]


@pytest.mark.parametrize("row", ["| {} | {} |", "{} | {}", "|{}|{}|"])
def test_every_piece_of_a_long_table_has_whole_rows_a_caption_and_a_header(row):
    rows = [row.format(f"Light no. {n}. Lit", n) for n in range(300)]
    top = ["Oil used, in litres", row.format("Light", "Oil")]
    _, *pieces = read("a.md", "\n".join(["# Fuel\n", *top, row.format("---", "--:"), *rows])).passages
    assert len(pieces) > 3
    for piece in pieces:
        assert piece.context.splitlines() == ["Fuel", *top]
        assert set(piece.text.splitlines()) <= set(rows)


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


def test_a_record_has_its_id_its_title_and_every_field():
    lines = [
        '{"ID": "a b#1", "Title": "Port Ness", "Text": "Lit in 1862.", "keepers": ["Ann"], "note": null}',
        '{"name": "Skerry", "height": 0, "Published": "2031/3/14 09:00"}',
    ]
    first, second = records("a.jsonl", "\n".join(lines))
    assert (first.url, first.title) == ("file:///a.jsonl#a%20b%231", "Port Ness")
    assert first.text == 'Lit in 1862.\n\nkeepers: ["Ann"]'
    assert (second.url, second.passages[0].place) == ("file:///a.jsonl#2", "line 2")
    assert (second.metadata["height"], second.metadata["date"]) == ("0", "2031-03-14")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"text": "a"}\n\n{"text": \n{"text": "c"}'),
        ("a.jsonl", '{"text": "a"}\n\n[1]\n{"text": "c"}'),
        ("a.csv", "n,text\n,a\n,b,b\n,c\n"),
        ("a.csv", 'n,text\n,a\n,"b\n,c\n'),
        ("a.csv", 'n,text\n,a\n,"b\n,"c"\n'),
    ],
)
def test_a_bad_line_costs_its_own_record_and_is_named(name, text):
    found = records(name, text)
    assert [(record.id, record.text) for record in found] == [("1", "a"), ("3", "c")]
    (warning,) = (warning for record in found for warning in record.warnings)
    assert f"{name}, line 3" in warning


def test_json_gives_each_value_its_path_and_a_list_of_objects_is_records():
    settings = (
        '{"lamp": {"watts": 1.10, "url": "http://a", "modes":'
        ' [1, 2],}, // new\n "keepers": [{"name": "Zo\\u00eb"}]}'
    )
    assert (
        read("a.json", settings).text
        == "lamp.watts: 1.10\nlamp.url: http://a\nlamp.modes: 1; 2\n\nkeepers.1.name: Zoë"
    )
    found = records("a.json", '[{"id": 7, "Text": "Lit.", "at": {"x": 1}}, {"text": "Dark."}]')
    assert [(record.id, record.text) for record in found] == [("7", "Lit.\n\nat.x: 1"), ("2", "Dark.")]


def test_xml_keeps_attributes_and_mixed_text_and_opens_nothing_else(tmp_path):
    item = '<light id="1"><name>Ness</name><note>10<sup>6</sup> <b>cd</b></note></light>'
    assert read("a.xml", f'<all xmlns="urn:a">{item}<light id="2"/></all>').text.split("\n\n") == [
        "all/light (id: 1)\nlight/name: Ness\nlight/note: 10⁶ cd",
        "all/light (id: 2)",
    ]
    (secret := tmp_path / "secret").write_text("key")
    with pytest.raises(UsageError, match="bad XML"):
        read("a.xml", f'<!DOCTYPE a [<!ENTITY x SYSTEM "{secret.as_uri()}">]><a>&x;</a>')


def test_a_notebook_has_its_code_and_its_results():
    table = {"text/html": "<table><tr><th>Oil<th>Gas<tr><td>1<td>2</table>", "image/png": "AAAA"}
    outputs = [{"text": ["23\n"]}, {"data": table}]
    cells = [
        {"cell_type": "markdown", "source": "# Fuel"},
        {"cell_type": "code", "source": ["# sum\n", "f()"], "outputs": outputs},
    ]
    last = read("a.ipynb", json.dumps({"cells": cells})).passages[-1]
    assert (last.place, last.context) == ("cell 2", "Fuel")
    assert last.text == "```\n# sum\nf()\n```\n\nOutput:\n23\n\n| Oil | Gas |\n| 1 | 2 |"


def test_source_code_is_as_typed_and_knows_its_lines():
    source = "# Not a heading\n" + "".join(
        f"\n\ndef lamp_{n}():\n\n    return {'1 + ' * 60}1\n" for n in range(2)
    )
    document = read("a.py", source)
    assert document.text == source.rstrip()
    assert [(p.place, p.context) for p in document.passages] == [("lines 1–6", ""), ("lines 9–11", "")]


def test_latex_is_as_it_prints():
    source = r"""\documentclass{article}\newcommand{\share}{94.2}\title{Lights}
        \begin{document}\section{Fuel}\label{a}
        It takes $10^{6}$ litres % or 1350
        of H$_2$O, $\frac{17}{48}$ of \sout{40} 55 at \share\%\footnote{Or so.} and 75\,$\mu$m.
        \begin{enumerate}\item Trim \item Light\end{enumerate}
        \begin{tabular}{lrr}\hline Light & \multicolumn{2}{c}{Oil} \\
        \multirow{2}{*}{Ness} & 1 & 2 \\ & 3 & 4 \\ \hline\end{tabular}
        \end{document}"""
    assert read("a.tex", source).text.split("\n\n") == [
        "Lights",
        "# 1 Fuel",
        "It takes 10⁶ litres of H₂O, 17/48 of ~~40~~ 55 at 94.2%[^1] and 75 μm.",
        "1. Trim\n2. Light",
        "| Light | Oil | Oil |\n| Ness | 1 | 2 |\n| Ness | 3 | 4 |",
        "[^1]: Or so.",
    ]


def test_a_message_is_read_with_its_attachments():
    message = EmailMessage()
    message["Subject"], message["From"], message["Date"] = (
        "Café",
        "ann@example.org",
        "14 Mar 2031 09:00 +0000",
    )
    message.set_content("It takes 106 litres.")
    message.add_alternative("<p>It takes 10<sup>6</sup> litres é.</p>", subtype="html", charset="latin-1")
    message.add_attachment(SAMPLES["a.pdf"], "application", "pdf", filename="log.pdf")
    message.add_attachment(bytes(range(256)) * 9, "application", "zip", filename="more.zip")
    document = read("a.eml", bytes(message))
    assert (document.title, document.metadata) == (
        "Café",
        {"date": "2031-03-14", "author": "ann@example.org"},
    )
    assert document.text.split("\n\n")[1:] == ["It takes 10⁶ litres é.", "# Attachment: log.pdf", FACT]
    assert (document.passages[-1].url, document.passages[-1].place) == (
        "file:///a.eml",
        "attachment log.pdf, page 1",
    )
    assert "more.zip" in document.warnings[0]


BAD = [
    ("a.txt", b"", "holds no text"),
    ("a.txt", bytes(range(256)) * 9, "binary"),
    ("a.html", b"", "empty or is not HTML"),
    ("a.pdf", b"%PDF-1.4 and no more", "damaged"),
    ("b.pdf", pdf(""), "holds no text"),
    ("c.pdf", locked_pdf(), "without a password"),
    ("a.docx", b"PK", "damaged"),
    ("a.xlsx", b"\xd0\xcf\x11\xe0", "without a password"),
    ("a.doc", b"\xd0\xcf\x11\xe0", "save it as DOCX"),
    ("a.csv", b"id,text\n", "holds no records"),
    ("a.jsonl", b'{"text": ', "line 1"),
    ("a.json", b'{"a":\n oops}', "line 2"),
    ("b.json", b"[" * 5000, "nested"),
    ("a.rtf", b"{\\rtf1" + b"{" * 5000, "nested"),
    ("b.html", b"<div>" * 5000, "nested"),
    ("c.html", b"<table>" + b"<tr><td colspan=999 rowspan=999>a<td>b" * 2000, "table of over"),
    ("a.txt.gz", b"plain", "not a gzip file"),
    ("b.txt.gz", SAMPLES["a.txt.gz"][:20], "damaged"),
    ("a.csv.gz", gzip.compress(SAMPLES["a.csv"]), "unpacked"),
]


def test_nothing_is_skipped_in_silence(write, documents, monkeypatch):
    monkeypatch.setattr(ocr, "is_installed", lambda: False)
    for name in ("good.md", "a.mp3", "b.mp3", "scan.png"):
        write(name, MARKDOWN)
    causes = {str(write(f"{n}/{name}", content)): said for n, (name, content, said) in enumerate(BAD)}
    *warnings, summary = documents.update().warnings
    assert len(warnings) == len(BAD) and all(map(str.isprintable, warnings))
    assert [path for path, said in causes.items() if not any(path in w and said in w for w in warnings)] == []
    assert "2 .mp3 (a.mp3, …), 1 .png (scan.png)" in summary and "ray-agents[ocr]" in summary
    assert documents.search("lighthouse", 5)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_mangled_file_is_read_or_refused_but_never_crashes(name):
    rng = random.Random(name)
    for _ in range(15):
        data = bytearray(SAMPLES[name])
        start = rng.randrange(len(data))
        data[start : start + rng.randrange(200)] = rng.randbytes(rng.randrange(4))
        try:
            for document in read_bytes(bytes(data), f"file:///{name}"):
                assert all(passage.text in document.text for passage in document.passages)
        except UsageError as error:
            assert name in str(error)


@pytest.mark.parametrize(
    ("module", "limit", "size", "name", "content", "said"),
    [
        (common, "MAX_BYTES", 2**20, "a.txt", b"a " * 2**20, "over 1 MiB"),
        (common, "MAX_BYTES", 2**20, "a.txt.gz", gzip.compress(b"a " * 2**20), "over 1 MiB"),
        (html, "MAX_BYTES", 2**20, "a.html", b"<p>" * 2**20, "over 1 MiB"),
        (pdf_format, "MAX_PAGES", 2, "a.pdf", pdf("a", "b", "c"), "over 2 pages"),
        (archive, "MAX_XML_BYTES", 2**20, "a.docx", word_xml(" " * 2**20), "too large when unpacked"),
        (sheets, "MAX_CELLS", 3, "a.xlsx", workbook([1, 2], [3, 4]), "over 3 cells"),
    ],
    ids=["text", "gzip", "HTML", "PDF", "ZIP", "cells"],
)
def test_size_limits(monkeypatch, module, limit, size, name, content, said):
    monkeypatch.setattr(module, limit, size)
    with pytest.raises(UsageError, match=said):
        read(name, content)


@pytest.fixture
def logbooks(monkeypatch):
    class Logbook:
        suffixes = (".LOG",)

        def read(self, file, name):
            print("A reader may print.")
            text = file.read().decode()
            if text == "crash":
                os.abort()
            if text.startswith("killed while there is ") and Path(mark := text.split(" is ")[1]).exists():
                Path(mark).unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(1000 * (text == "hang"))
            yield Document([Block(text, place=f"entry {1 // (text != 'raise')}")])

    monkeypatch.setattr(readers, "_registered", {})
    register_reader(Logbook())


def test_a_reader_that_crashes_or_raises_costs_one_file(write, documents, logbooks):
    for text in ("crash", "raise", FACT):
        write(f"{text[:5]}.log", text)
    crashed, raised = sorted(documents.update().warnings)
    assert "crash.log" in crashed and "crashed" in crashed
    assert "raise.log" in raised and "ZeroDivisionError" in raised
    assert [(hit.text, hit.place) for hit in documents.search("lighthouse", 5)] == [(FACT, "entry 1")]


def test_a_file_is_read_again_if_the_system_killed_its_reader(write, logbooks):
    mark = write("little-memory", "")
    (reading,) = parallel.read_files([write("a.log", f"killed while there is {mark}")])
    assert not reading.problem and not mark.exists()


def test_a_reader_that_hangs_is_stopped(write, logbooks, monkeypatch):
    monkeypatch.setattr(parallel, "STALLED_SECONDS", 0.2)
    (reading,) = parallel.read_files([write("a.log", "hang")])
    assert "made no progress" in reading.problem


@pytest.mark.parametrize("suffixes", [".log", ["log"], [], [".a.b"]])
def test_a_reader_s_suffixes_are_checked(suffixes):
    with pytest.raises(UsageError, match="list of endings"):
        register_reader(type("Bad", (), {"suffixes": suffixes, "read": print})())


def test_an_installed_reader_serves_the_command_line(write, tmp_path, monkeypatch):
    (info := tmp_path / "logs-1.dist-info").mkdir()
    (info / "entry_points.txt").write_text("[ray_agents.readers]\nlogs = logs:Logbook\n")
    (info / "METADATA").write_text("Name: logs\n")
    (tmp_path / "logs.py").write_text(
        "from ray_agents import Block, Document\n"
        "class Logbook:\n"
        "    suffixes = ['.log']\n"
        "    def read(self, file, name):\n"
        "        yield Document([Block(file.read().decode().upper())], warnings=['A page is torn.'])\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    done = cli("read", write("a.log", "lit"), "--json")
    assert (json.loads(done.stdout)["text"], done.stderr) == ("LIT", "Warning: A page is torn.\n")

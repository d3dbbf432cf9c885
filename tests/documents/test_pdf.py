"""A PDF has only characters at positions. What we make of them is what a person sees."""

import io
import random

import pypdfium2
import pytest

from ray_agents.core.errors import UsageError
from ray_agents.documents import ocr
from tests.documents.samples import PICTURE, at, drawn, lines, pdf, read

LEFT = """The keepers of the light at Port Ness wrote
down the weather every four hours, and sent
their books to the harbour office at the end
of each year, where they are kept to this day."""
RIGHT = """Visitors may read them on open days, if they
ask a week ahead and leave their coats and
bags with the porter, who also holds the key
to the tower and to the old engine room."""
COSTS = [["Item", "2030", "2031"], ["Lamp oil", "1,240", "(385)"], ["Wicks", "", "17"], ["Paint", "6", "410"]]
TABLE = "| Item | 2030 | 2031 |\n| Lamp oil | 1,240 | (385) |\n| Wicks |  | 17 |\n| Paint | 6 | 410 |"


def text_of(*pages, **options):
    return read("a.pdf", drawn(*pages, **options)).text


def cells(rows, top=600, edges=(50, 300, 380, 460, 540)):
    """Labels on the left, and figures aligned on the right."""
    return [
        at(x - 5.5 * len(cell) * (x > 50), top - 14 * n, cell)
        for n, row in enumerate(rows)
        for x, cell in zip(edges, row, strict=False)
        if cell
    ]


def line(operators):
    return f"BT /F 10 Tf 50 700 Td {operators} ET"


@pytest.mark.parametrize(
    ("page", "seen"),
    [
        (line("(about 10) Tj /F 7 Tf 4 Ts (6) Tj /F 10 Tf 0 Ts ( cells) Tj"), "about 10⁶ cells"),
        (line("(about 10) Tj 4 Ts (-3) Tj 0 Ts ( metres of it) Tj"), "about 10⁻³ metres of it"),
        (line("(add H) Tj /F 6 Tf -0.8 Ts (2) Tj /F 10 Tf 0 Ts (O now) Tj"), "add H₂O now"),
        (at(50, 700, "up 25") + at(82, 700, "times") + at(75, 704, "3", 6), "up 25³ times"),
        (line("(S) Tj /F 8 Tf (MALL) Tj /F 10 Tf ( capitals) Tj"), "SMALL capitals"),
        (
            line(r"(give 75 ) Tj /S 10 Tf (m) Tj /F 10 Tf (g at 9 ) Tj /S 10 Tf (\261) Tj"),
            "give 75 µg at 9 ±",
        ),
        (at(50, 700, "fee 4055 a year") + "66.7 703 m 77.8 703 l S", "fee ~~40~~55 a year"),
        (at(50, 700, "fee 40 55") + "66.7 702.6 11.1 0.6 re f", "fee ~~40~~ 55"),
        (at(50, 700, "fee 40") + "50 698.5 m 80 698.5 l S", "fee 40"),
        ("50 703 m 80 703 l S 0.9 g 40 690 90 30 re f 0 g " + at(50, 700, "fee 40"), "fee 40"),
        (
            at(50, 700, "send") + at(75, 704, "17", 7) + at(75, 696.6, "48", 7) + at(86, 700, "of it"),
            "send 17/48 of it",
        ),
        (at(50, 700, "axis 40") + "20 703 m 400 703 l S", "axis 40"),
        (line("(We offer 900.) Tj 3 Tr ( Or 1350.) Tj 0 Tr ( Today.) Tj"), "We offer 900. Today."),
        (line("(We offer 900.) Tj 1 g ( Or 1350.) Tj"), "We offer 900."),
        (at(50, 700, "We offer 900.") + at(50, 900, "Or 1350.") + at(50, 600, "Or 2.", 0.5), "We offer 900."),
        ("40 690 200 30 re f 1 g " + at(50, 700, "White on black."), "White on black."),
        (at(50, 700, "Struck twice.") + at(50.3, 700, "Struck twice."), "Struck twice."),
    ],
)
def test_type_keeps_its_meaning(page, seen):
    assert text_of(page).replace("μ", "µ") == seen


@pytest.mark.parametrize("seed", range(3))
def test_a_table_does_not_depend_on_the_order_of_drawing(seed):
    random.Random(seed).shuffle(pieces := cells(COSTS))
    assert text_of(lines(LEFT) + "".join(pieces)) == f"{' '.join(LEFT.split())}\n\n{TABLE}"


@pytest.mark.parametrize(
    ("turn", "rotate"), [("0 1 -1 0 700 0", 90), ("0 1 -1 0 700 0", 0), ("0 -1 1 0 -100 800", 270)]
)
def test_a_table_on_its_side(turn, rotate):
    assert text_of(f"{turn} cm {''.join(cells(COSTS))}", page=f"/Rotate {rotate}") == TABLE


def test_accounts_with_signs_apart_wrapped_labels_and_headings_over_several_columns():
    rows = [["", "2030", "2031", "2030", "2031"], ["Sales", "940", "1,020", "7", "8"]]
    rows += [["Costs of running the light, the fog signal"], ["and the boat", "(310)", "(295)", "-", "2"]]
    page = at(310, 614, "Port Ness") + at(480, 614, "Skerry") + at(255, 586, "$") + at(335, 586, "$")
    assert text_of(page + "".join(cells(rows))).splitlines() == [
        "|  | Port Ness 2030 | Port Ness 2031 | Skerry 2030 | Skerry 2031 |",
        "| Sales | $940 | $1,020 | 7 | 8 |",
        "| Costs of running the light, the fog signal and the boat | (310) | (295) | - | 2 |",
    ]


def test_a_row_without_figures_is_not_taken_into_the_header_nor_a_note_s_mark_for_a_value():
    rows = [["Light", "Fuel", "Oil"], ["Ness", "Gas", "none"], ["Skerry", "Oil", "40"], ["Holm", "Oil", "7"]]
    assert text_of("".join(cells(rows)) + at(388, 575, "3", 6)).splitlines() == [
        "| Light | Fuel | Oil |",
        "| Ness | Gas | none |",
        "| Skerry | Oil | 40 ³ |",
        "| Holm | Oil | 7 |",
    ]


def test_rows_of_words_in_lower_case_stay_apart():
    rows = [
        ["Name", "Kind"],
        ["beta", "shape"],
        ["binomial", "size"],
        ["Cauchy", "place"],
        ["gamma", "scale"],
    ]
    page = "".join(at(50, 700 - 12 * n, a) + at(120, 700 - 12 * n, b) for n, (a, b) in enumerate(rows))
    assert text_of(page).splitlines() == [f"| {a} | {b} |" for a, b in rows]


def test_a_sign_after_its_figure_stays_with_it():
    rows = [["Oil", "1 240,50 £", "385,00 £"], ["Gas", "7,25 £", "2 100,00 £"]]
    assert text_of("".join(cells([["Item", "2030", "2031"], *rows]))).splitlines()[1:] == [
        "| Oil | 1 240,50 £ | 385,00 £ |",
        "| Gas | 7,25 £ | 2 100,00 £ |",
    ]


def test_a_table_of_words_with_wrapped_cells_is_not_read_as_columns():
    page = at(50, 714, "Part", font="B") + at(150, 714, "Care", font="B")
    page += at(50, 700, "Lens") + lines("Wipe it every morning with a dry cloth, and\nnever with water.", 150)
    page += at(50, 672, "Clockwork") + at(150, 672, "Wind it at dusk.")
    assert text_of(page).splitlines() == [
        "| Part | Care |",
        "| Lens | Wipe it every morning with a dry cloth, and never with water. |",
        "| Clockwork | Wind it at dusk. |",
    ]


@pytest.mark.parametrize("font", "FC")
def test_a_table_that_is_typed_with_spaces_or_dots(font):
    rows = [
        "Item                  2030     2031",
        "Lamp oil ..........  1,240      385",
        "Paint .............      6      410",
    ]
    page = "".join(at(50, 700 - 14 * n, row, font=font) for n, row in enumerate(rows[font == "F" :]))
    assert text_of(page).splitlines()[-2:] == ["| Lamp oil | 1,240 | 385 |", "| Paint | 6 | 410 |"]


def test_a_table_keeps_its_caption_and_header_on_the_next_page():
    first = at(50, 640, "Costs", 14, "B") + at(50, 620, "(in crowns)") + "".join(cells(COSTS))
    more = "".join(cells([["Glass", "12", "13"], ["Rope", "14", "15"]], 740))
    last = read("a.pdf", drawn(first, more)).passages[-1]
    assert (last.url, last.place) == ("file:///a.pdf#page=2", "page 2")
    assert (last.context, last.text) == (
        "Costs\n(in crowns)\n| Item | 2030 | 2031 |",
        "| Glass | 12 | 13 |\n| Rope | 14 | 15 |",
    )


@pytest.mark.parametrize("offset", [0, 5])
@pytest.mark.parametrize("columns", [(50, 310), (50, 266), (10, 210, 408)])
def test_columns_are_read_in_turn_between_what_spans_them(columns, offset):
    texts, size = (LEFT, RIGHT, LEFT)[: len(columns)], 10 - (len(columns) > 2)
    pieces = [
        at(x, 700 - 12 * n - offset * column, words, size)
        for n in range(4)
        for column, (x, text) in enumerate(zip(columns, texts, strict=True))
        for words in text.splitlines()[n : n + 1]
    ]
    page = at(150, 740, "The books of the light", 20) + "".join(pieces + cells(COSTS))
    prose = [" ".join(text.split()) for text in texts]
    assert text_of(page).split("\n\n") == ["# The books of the light", *prose, TABLE]


def test_running_heads_and_page_numbers_go_but_repeated_rows_stay():
    pages = [
        at(50, 770, "Harbour Trust")
        + "".join(cells([*COSTS[:2], ["Total", f"{n}0", "5"]], 730))
        + at(280, 30, f"Page {n + 6} of 9")
        for n in range(3)
    ]
    text = text_of(*pages)
    assert "Harbour" not in text and "Page" not in text
    assert (text.count("| Item | 2030 | 2031 |"), text.count("| Total |")) == (3, 3)


def test_headings_are_known_by_their_type():
    page = at(50, 760, "Lights", 18) + at(50, 730, "Port Ness", font="B") + lines(LEFT, y=715)
    page += (
        at(50, 640, "Skerry", font="B") + lines(RIGHT, y=625) + at(50, 540, "Boats", 18) + lines(LEFT, y=515)
    )
    contexts = [passage.context for passage in read("a.pdf", drawn(page)).passages]
    assert contexts == ["Lights > Port Ness", "Lights > Skerry", "Boats"]


def test_a_title_that_is_bookmarked_twice_has_each_of_its_levels():
    outline = [
        "<</First 7 0 R/Last 9 0 R/Count 3>>",
        "<</Title(Lamps)/Parent 6 0 R/Next 9 0 R/First 8 0 R/Last 8 0 R/Count 1/Dest[10 0 R/Fit]>>",
        "<</Title(Fuel)/Parent 7 0 R/Dest[10 0 R/Fit]>>",
        "<</Title(Fuel)/Parent 6 0 R/Dest[14 0 R/Fit]>>",
    ]
    pages = "Lamps\nFuel\nThey burn oil.", "They are lit at dusk.", "Fuel\nIt comes by boat."
    document = read("a.pdf", pdf(*pages, catalog="/Outlines 6 0 R", more=outline))
    assert [p.context for p in document.passages] == ["Lamps > Fuel", "Lamps > Fuel", "Fuel"]


def test_a_bookmark_marks_a_heading_in_plain_type():
    first, second = "The lamp of the lighthouse at Port Ness was lit for the", "first time in 1862."
    document = read("a.pdf", pdf("", f"2.1 The lamp\n{first}\n{second}", title="Lights", bookmark="The lamp"))
    assert [(p.url, p.title, p.text) for p in document.passages] == [
        ("file:///a.pdf#page=2", "Lights", f"# 2.1 The lamp\n\n{first} {second}")
    ]


def test_a_word_split_at_a_line_s_end_keeps_only_a_hyphen_of_its_own():
    document = read("a.pdf", pdf("Ask the light-\nhouse or the keepers-\nlist.", "See the keepers-list."))
    assert document.passages[0].text == "Ask the lighthouse or the keepers-list."


def test_an_annotation_strikes_text_out():
    mark = "<</Subtype/StrikeOut/Rect[66.7 697 77.8 709]>>"
    assert text_of(at(50, 700, "fee 40 55"), page="/Annots[6 0 R]", more=[mark]) == "fee ~~40~~ 55"


def test_a_form_s_values_stand_beside_their_labels():
    fields = [
        "/FT/Tx/T(a)/V(Port Ness)/Rect[100 695 200 712]",
        "/FT/Tx/T(b)/V(136)/Rect[100 655 200 672]",
        "/FT/Btn/T(c)/V/Yes/AS/Yes/Rect[100 617 110 629]",
        "/FT/Ch/Ff 131072/T(d)/V(2)/Opt[[(1)(Oil)][(2)(Gas)]]/Rect[100 575 200 592]",
        "/FT/Tx/T(e)/V(secret)/F 2/Rect[100 535 200 552]",
        "/FT/Tx/T(Keeper)/V(Ann)/Rect[100 435 200 452]",
    ]
    marks = [f"<</Subtype/Widget{field}>>" for field in fields]
    marks.append("<</Subtype/Text/Contents(Count again.)/Rect[300 700 310 710]>>")
    labels = ["Light: ______________", "Steps:", "Manned:", "Fuel:"]
    page = "".join(at(50, 700 - 40 * n, label) for n, label in enumerate(labels))
    links = " ".join(f"{6 + n} 0 R" for n in range(len(marks)))
    text = text_of(page, page=f"/Annots[{links}]", catalog=f"/AcroForm<</Fields[{links}]>>", more=marks)
    assert (
        " ".join(text.replace("|", "").split())
        == "Light: Port Ness Steps: 136 Manned: ☒ Fuel: Gas Keeper: Ann Comment: Count again."
    )


SCAN = f"q 600 0 0 800 0 0 cm {PICTURE} Q "


def test_without_ocr_the_unread_pages_and_the_remedy_are_named(monkeypatch):
    monkeypatch.setattr(ocr, "is_installed", lambda: False)
    logo = f"q 60 0 0 40 0 750 cm {PICTURE} Q "
    document = read("a.pdf", drawn(logo + lines(LEFT), SCAN, SCAN + at(50, 20, "Received"), "", SCAN))
    (warning,) = document.warnings
    assert "a.pdf" in warning and "(pages 2–3, 5)" in warning and "ray-agents[ocr]" in warning
    for name, content in (("b.pdf", drawn(SCAN)), ("b.png", b"\x89PNG")):
        with pytest.raises(UsageError, match=r"ray-agents\[ocr\]"):
            read(name, content)


def test_a_scanner_s_own_text_layer_is_read_and_marked():
    document = read("a.pdf", drawn(f"{SCAN} 3 Tr {lines(LEFT)}"))
    assert [(p.text, p.ocr) for p in document.passages] == [(" ".join(LEFT.split()), True)]
    assert not document.warnings


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "angle"), [("pdf", 1), ("png", 180)])
def test_a_scan_is_read_by_ocr_with_its_table(monkeypatch, kind, angle):
    monkeypatch.setattr(ocr, "PIXELS", 900)
    source = drawn(at(50, 630, "The roof fund stands at 8250 crowns.") + "".join(cells(COSTS)))
    picture = pypdfium2.PdfDocument(source)[0].render(2.5, crop=(30, 540, 200, 150)).to_pil()
    picture.rotate(angle, fillcolor="white").save(scan := io.BytesIO(), kind)
    document = read(f"a.{kind}", scan.getvalue())
    assert document.text == f"The roof fund stands at 8250 crowns.\n\n{TABLE}"
    assert all(passage.ocr for passage in document.passages) and not document.warnings

"""Documents, spreadsheets and slides, as their programs show them."""

from datetime import date, datetime, time, timedelta

import pytest
import xlwt
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.styles import Font
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from ray_agents.documents.formats.office.numbers import displayed
from tests.documents.samples import opendocument, read, saved, slides, unzipped, word_xml, workbook, zipped


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs, look=""):
    return f"<w:p><w:pPr>{look}</w:pPr>{''.join(r if r[:1] == '<' else run(r) for r in runs)}</w:p>"


def cell(text, look=""):
    return f"<w:tc><w:tcPr>{look}</w:tcPr>{paragraph(text)}</w:tc>"


def math(name, **parts):
    inner = (
        f"<m:{k}>{v if v[:1] == '<' else f'<m:r><m:t>{v}</m:t></m:r>'}</m:{k}>" for k, v in parts.items()
    )
    return f"<m:{name}>{''.join(inner)}</m:{name}>"


def field(kind, inner=""):
    return f'<w:r><w:fldChar w:fldCharType="{kind}">{inner}</w:fldChar></w:r>'


UP = '<w:vertAlign w:val="superscript"/>'
STYLES = f"""<w:style w:styleId="Up"><w:rPr>{UP}</w:rPr></w:style>
<w:style w:styleId="Mark"><w:basedOn w:val="Up"/></w:style>
<w:style w:styleId="Draft"><w:rPr><w:vanish/></w:rPr></w:style>
<w:style w:styleId="Kop1"><w:name w:val="heading 1"/>
<w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>"""
BOX = f"<w:txbxContent>{paragraph('In a box.')}</w:txbxContent>"


@pytest.mark.parametrize(
    ("body", "seen"),
    [
        (paragraph("10", run("-", UP), run("12", UP), " m"), "10⁻¹² m"),
        (
            paragraph("250", run("3", '<w:rStyle w:val="Mark"/>'), run("4", '<w:position w:val="-6"/>')),
            "250³₄",
        ),
        (paragraph(run("40", "<w:dstrike/>"), run("55", '<w:strike w:val="0"/>')), "~~40~~55"),
        (paragraph(f"<w:del>{run('40')}</w:del>", f"<w:ins>{run('55')}</w:ins>"), "55"),
        (paragraph("1350", run("900", '<w:vanish w:val="false"/>'), look='<w:pStyle w:val="Draft"/>'), "900"),
        (paragraph("900", run(" or 1350", '<w:color w:val="FFFFFF"/>')), "900"),
        (
            paragraph(
                "75 ",
                run("m", '<w:rFonts w:ascii="Symbol"/>'),
                "m ",
                '<w:r><w:sym w:font="Symbol" w:char="F0A3"/></w:r>',
            ),
            "75 μm ≤",
        ),
        (paragraph('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>', " Yes"), "☑ Yes"),
        (paragraph("<w:r><w:t>5</w:t><w:noBreakHyphen/><w:t>9</w:t><w:tab/><w:t>7</w:t></w:r>"), "5-9\t7"),
        (
            paragraph(f"<m:oMath>{math('f', num=math('sSup', e='a', sup='2'), den='b+1')}</m:oMath>"),
            "a²/(b+1)",
        ),
        (
            paragraph(f"<m:oMath>{math('rad', deg='3', e='27')}{math('sSub', e='x', sub='1')}</m:oMath>"),
            "³√(27)x₁",
        ),
        (
            paragraph(f"<m:oMath>{math('f', num='1', den='2')}{math('sSup', e='v', sup='2')}</m:oMath>"),
            "(1/2)v²",
        ),
        (paragraph(f"<m:oMath>{math('nary', sub='0', sup='1', e=math('d', e='x'))}</m:oMath>"), "∫₀¹ (x)"),
        (
            paragraph(
                field("begin"),
                "<w:r><w:instrText>REF a</w:instrText></w:r>",
                field("separate"),
                "4.2",
                field("end"),
            ),
            "4.2",
        ),
        (
            paragraph(
                field("begin", "<w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>"),
                field("end"),
                " Lit",
            ),
            "☒ Lit",
        ),
        (f"<w:sdt><w:sdtContent>{paragraph('Chosen')}</w:sdtContent></w:sdt>", "Chosen"),
        (
            paragraph(
                "Text.",
                f"<w:r><mc:AlternateContent><mc:Choice><w:drawing>{BOX}</w:drawing></mc:Choice>"
                f"<mc:Fallback><w:pict>{BOX}</w:pict></mc:Fallback></mc:AlternateContent></w:r>",
            ),
            "Text.\n\nIn a box.",
        ),
        (
            f"""<w:tbl><w:tr>{cell("Light")}{cell("Oil")}{cell("Gas")}</w:tr>
            <w:tr>{cell("Ness", '<w:vMerge w:val="restart"/>')}{cell("70", '<w:gridSpan w:val="2"/>')}</w:tr>
            <w:tr>{cell("", "<w:vMerge/>")}{cell("1")}{cell("2")}</w:tr>
            <w:tr><w:trPr><w:gridBefore w:val="2"/></w:trPr>{cell("3")}</w:tr></w:tbl>""",
            "| Light | Oil | Gas |\n| Ness | 70 | ← |\n| Ness | 1 | 2 |\n|  |  | 3 |",
        ),
    ],
    ids=lambda value: value[-20:],
)
def test_word(body, seen):
    assert read("a.docx", word_xml(body, styles=STYLES)).text == seen


def test_word_s_clauses_carry_the_numbers_that_it_shows():
    formats = [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "(%3)")]
    levels = "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="1"/><w:numFmt'
        f' w:val="{kind}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for n, (kind, text) in enumerate(formats)
    )
    numbering = f"""<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>
        <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num><w:num w:numId="2"><w:abstractNumId w:val="0"/>
        <w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride></w:num>"""

    def item(level, list_id=1):
        return paragraph(
            "x", look=f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{list_id}"/></w:numPr>'
        )

    heading = paragraph("x", look='<w:pStyle w:val="Kop1"/>')
    body = [
        heading,
        item(1),
        item(2),
        item(2),
        item(1),
        heading,
        item(1),
        item(2),
        item(0, 2),
        item(0, 2),
        item(0, 0),
    ]
    text = read("a.docx", word_xml("".join(body), styles=STYLES, numbering=numbering)).text
    assert text.replace("\n\n", " ") == "# 1. x 1.1 x (i) x (ii) x 1.2 x # 2. x 2.1 x (i) x 7. x 8. x x"


def test_word_s_notes_follow_their_paragraph():
    marks = (f'<w:r><w:{kind}Reference w:id="5"/></w:r>' for kind in ("footnote", "endnote", "comment"))
    notes = {
        f"{kind}s": f'<w:{kind} w:id="5" w:author="Ann">{paragraph(f"A {kind}.")}</w:{kind}>'
        for kind in ("footnote", "endnote", "comment")
    }
    assert read("a.docx", word_xml(paragraph("620", *marks) + paragraph("Next."), **notes)).text.split(
        "\n\n"
    ) == [
        "620[^1][^e1]",
        "[^1]: A footnote.",
        "[^e1]: A endnote.",
        "Comment by Ann: A comment.",
        "Next.",
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.docx", word_xml(paragraph("Lit"))), ("a.xlsx", workbook(["Lit"])), ("a.pptx", slides(("Lit", "")))],
    ids=["docx", "xlsx", "pptx"],
)
def test_what_office_opens_is_not_called_damaged(name, content):
    dangling = b'<Relationship Id="x" Type="http://a/image" Target="../NULL"/></Relationships>'
    parts = {part: data.replace(b"</Relationships>", dangling) for part, data in unzipped(content).items()}
    for kind in (b"wordprocessingml", b"spreadsheetml", b"presentationml", b"drawingml", b"officeDocument"):
        usual, strict = b"schemas.openxmlformats.org/%s/2006/" % kind, b"purl.oclc.org/ooxml/%s/" % kind
        parts = {part: data.replace(usual, strict) for part, data in parts.items()}
    parts = {
        part: b"\n" + data for part, data in parts.items() if "Layout" not in part and "theme" not in part
    }
    parts["docProps/core.xml"] = b"<broken"
    assert read(name, zipped(parts)).text == read(name, content).text
    assert read("a.doc", content).text.endswith("Lit")


@pytest.mark.parametrize(
    ("value", "code", "seen"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (123456789012, "General", "123456789012"),
        (-1.5e-12, "General", "-1.5E-12"),
        (2.675, "0.00", "2.68"),
        (0.125, "0.0%", "12.5%"),
        (12.5, '0.0"%"', "12.5%"),
        (-1234.5, "#,##0.00;(#,##0.00)", "(1,234.50)"),
        (-5, "0;[Red]0", "-5"),
        (-1234, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"??_);_(@_)', "$(1,234)"),
        (0, '_(* #,##0_);_(* \\(#,##0\\);_(* "-"??_);_(@_)', "-"),
        (-3.2, "[$£-809]#,##0.00", "-£3.20"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (12345678, '#,##0.0,,"M"', "12.3M"),
        (1500, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "1.5K"),
        (42, "00000", "00042"),
        (5551234, "000\\-0000", "555-1234"),
        (0.5, "#.##", ".5"),
        (12345, "0.00E+00", "1.23E+04"),
        (2.5, "# ?/?", "2 1/2"),
        (0.3, "# ??/16", "5/16"),
        (7, '0 "days"', "7 days"),
        (7, "@", "7"),
        (True, "General", "TRUE"),
        (47921, "m/d/yy", "2031-03-14"),
        (date(2031, 3, 14), "d mmmm yyyy", "14 March 2031"),
        (datetime(2031, 3, 14, 15, 5), "dd/mm/yyyy hh:mm", "2031-03-14 15:05"),
        (time(15, 5), "h:mm AM/PM", "3:05 PM"),
        (timedelta(hours=37.5), "[h]:mm", "37:30"),
    ],
)
def test_a_number_is_as_it_is_displayed(value, code, seen):
    assert displayed(value, code) == seen


def test_a_sheet_has_titles_tables_and_notes():
    def edit(sheet):
        for cells in ("A1:C1", "B3:C3", "A3:A4", "A5:A6"):
            sheet.merge_cells(cells)
        sheet["B5"].number_format, sheet["C5"].font = "0.0%", Font(strike=True)
        sheet["C6"] = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6"))
        sheet["B6"].comment = Comment("Estimated.", "Ann")
        sheet.row_dimensions[7].hidden = sheet.column_dimensions["D"].hidden = True

    rows = [
        ["Fuel used"],
        [],
        ["Light", 2031],
        [None, "Oil", "Gas"],
        ["Ness", 0.125, 40, 1350],
        [None, 3],
        ["Old", 1350],
    ]
    rows += [[], ["Total", 4, "=C5"], [], ["Boats"], ["Name", "Crew"], ["Tern", 2], [], ["Counted in May."]]
    document = read("a.xlsx", workbook(*rows, edit=edit))
    assert document.text.split("\n\n") == [
        "# Lights",
        "Fuel used",
        "| Light | 2031 | 2031 |\n| Light | Oil | Gas |\n| Ness |"
        " 12.5% | ~~40~~ |\n| Ness | 3 | 10⁶ |\n| Total | 4 |  |",
        "Boats",
        "| Name | Crew |\n| Tern | 2 |",
        "Counted in May.",
        "Comment on B6: Estimated.",
    ]
    assert ["no stored value" in document.warnings[0], "hidden" in document.warnings[1]] == [True, True]


def test_each_piece_of_a_long_sheet_knows_its_rows_title_and_header():
    rows = [["Oil, in litres"], [], ["Light", "Oil"], *([f"Light {n}", n] for n in range(4, 400))]
    _, *pieces = read("a.xlsx", workbook(*rows)).passages
    assert len(pieces) > 3
    for piece in pieces:
        first, *_, last = (line.split()[2] for line in piece.text.splitlines())
        assert (piece.url, piece.place) == (
            "file:///a.xlsx#sheet=Lights",
            f"sheet Lights, rows {first}–{last}",
        )
        assert piece.context == "Lights\nOil, in litres\n| Light | Oil |"


def test_an_old_workbook():
    sheet = (old := xlwt.Workbook()).add_sheet("Lights")
    sheet.write(0, 0, "Light")
    sheet.write_merge(0, 0, 1, 2, "Lit")
    sheet.write_rich_text(1, 0, ["10", ("6", xlwt.easyfont("escapement superscript"))])
    sheet.write(1, 1, 0.125, xlwt.easyxf(num_format_str="0.0%"))
    sheet.write(1, 2, date(2031, 3, 14), xlwt.easyxf(num_format_str="m/d/yy"))
    assert read("a.xls", saved(old)).text == "# Lights\n\n| Light | Lit | Lit |\n| 10⁶ | 12.5% | 2031-03-14 |"
    assert read("a.xls", "<table><tr><td>Oil<td>7</table>").text == "| Oil | 7 |"


def test_slides_with_groups_tables_charts_and_notes():
    def edit(slide):
        power = slide.placeholders[1].text_frame.paragraphs[0].add_run()
        power.text = "6"
        power.font._element.set("baseline", "30000")
        data = CategoryChartData(number_format="0%")
        data.categories = ["Oil", "Gas"]
        data.add_series("Share", (0.25, 0.75))
        slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 5_000_000, 9, 9, data)
        table = slide.shapes.add_table(2, 3, 0, 4_000_000, 9, 9).table
        table.cell(1, 0).merge(table.cell(1, 1))
        for place, text in {
            (0, 0): "Light",
            (0, 1): "Oil",
            (0, 2): "Gas",
            (1, 0): "All",
            (1, 2): "7",
        }.items():
            table.cell(*place).text = text
        slide.shapes.add_group_shape().shapes.add_textbox(0, 3_000_000, 9, 9).text = "In a group."
        slide.notes_slide.notes_text_frame.text = "Speak up."

    document = read("a.pptx", slides(("Lights", "Two of them."), ("Fuel", "About 10"), edit=edit))
    assert (document.passages[1].url, document.passages[1].place) == ("file:///a.pptx#slide=2", "slide 2")
    assert document.text.split("\n\n")[2:] == [
        "# Fuel",
        "About 10⁶",
        "In a group.",
        "| Light | Oil | Gas |\n| All |  | 7 |",
        "Chart",
        "|  | Share |\n| Oil | 25% |\n| Gas | 75% |",
        "Speaker's notes: Speak up.",
    ]


def test_opendocument_text():
    looks = {
        "up": 'style:text-position="super 58%"',
        "old": 'style:text-line-through-style="solid"',
        "off": 'text:display="none"',
    }
    styles = "".join(
        f'<style:style style:name="{n}"><style:text-properties {look}/></style:style>'
        for n, look in looks.items()
    )
    styles += (
        '<text:list-style style:name="L"><text:list-level-style-number text:level="1"'
        ' style:num-format="a" style:num-suffix=")"/></text:list-style>'
    )
    spans = "".join(f'<text:span text:style-name="{name}">6</text:span>' for name in looks)
    note = (
        "<text:note><text:note-citation>1</text:note-citation>"
        "<text:note-body><text:p>Or so.</text:p></text:note-body></text:note>"
    )
    formula = (
        "<draw:frame><draw:object><math><mfrac><mn>17</mn>"
        "<mn>48</mn></mfrac></math></draw:object></draw:frame>"
    )
    items = "<text:list-item><text:p>Trim</text:p></text:list-item>" * 2
    body = (
        f"<text:h>Lights</text:h><text:p>10{spans}{note}<text:s/>{formula}"
        f'</text:p><text:list text:style-name="L">{items}</text:list>'
    )
    assert read("a.odt", opendocument(body, styles)).text.split("\n\n") == [
        "# Lights",
        "10⁶~~6~~[^1] 17/48",
        "[^1]: Or so.",
        "a) Trim",
        "b) Trim",
    ]


def test_an_opendocument_sheet_with_repeated_and_merged_cells():
    def row(*cells, times=1):
        inner = "".join(
            f"<table:table-cell {said}><text:p>{text}</text:p></table:table-cell>" for text, said in cells
        )
        return f'<table:table-row table:number-rows-repeated="{times}">{inner}</table:table-row>'

    rows = row(("", 'table:number-columns-repeated="1024"'), times=2) + row(
        ("Light", ""), ("Fuel", 'table:number-columns-spanned="2"')
    )
    rows += row(("Ness", ""), ("12,5 %", 'table:number-columns-repeated="2"')) + row(("", ""), times=10**6)
    (passage,) = read(
        "a.ods", opendocument(f'<table:table table:name="A b">{rows}</table:table>', kind="spreadsheet")
    ).passages
    assert passage.text == "# A b\n\n| Light | Fuel | Fuel |\n| Ness | 12,5 % | 12,5 % |"
    assert (passage.url, passage.place) == ("file:///a.ods#sheet=A%20b", "sheet A b, rows 3–4")


@pytest.mark.parametrize(
    ("body", "seen"),
    [
        (r"10{\super 6} and H\sub 2\nosupersub O", "10⁶ and H₂O"),
        (r"{\strike 40}55{\v  or 1350}{\deleted 9}", "~~40~~55"),
        (r"75 {\f1 m}m, caf\'e9 {\f2\'e4\'e0} \u8364? \uc0\u-10179\u-8704", "75 μm, café да € 😀"),
        (
            r"{\header Draft\par}620{\super\chftn{\footnote\pard\chftn Or so.}}\par Next.",
            "620[^1]\n\n[^1]: Or so.\n\nNext.",
        ),
        (r"{\field{\*\fldinst HYPERLINK x}{\fldrslt here}}{\*\unknown no}{\pict\bin2 }}}", "here"),
        (r"{\mmath{\*\moMath{\mf{\mnum{\mr 17}}{\mden{\mr 48}}}}} of it", "17/48 of it"),
        (
            r"\trowd\cellx900\cellx1800\cellx2700 Light\cell Oil\cell Gas\cell\row"
            r"\trowd\cellx1800\cellx2700 All\cell 7\cell\row\pard End.",
            "| Light | Oil | Gas |\n| All |  | 7 |\n\nEnd.",
        ),
    ],
)
def test_rtf(body, seen):
    fonts = r"{\fonttbl{\f0 Arial;}{\f1\fcharset2 Symbol;}{\f2\fcharset204 Arial;}}"
    assert read("a.rtf", rf"{{\rtf1\ansi\ansicpg1252{fonts}{body}}}").text == seen

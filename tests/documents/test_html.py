"""HTML as a browser shows it."""

import pytest

from tests.documents.samples import book, read

PROSE = [
    f"In the year {1860 + n} the keepers of Port Ness wrote down the weather, the ships and the oil."
    for n in range(8)
]


def page(body, head=""):
    return f"<html><head>{head}</head><body>{body}</body></html>"


def on_a_news_site(body, head=""):
    links = "".join(f'<li><a href="/{n}">Another story about lights, number {n}</a></li>' for n in range(9))
    prose = [f"<p>{sentence}</p>" for sentence in PROSE]
    article = f"<article>{''.join(prose[:4])}{body}{''.join(prose[4:])}</article>"
    return page(
        f"<nav><ul>{links}</ul></nav>{article}<div class='related'><ul>{links}</ul></div>",
        f'<meta property="og:type" content="article">{head}',
    )


CSS = "<style>.old{text-decoration:line-through} span.up{vertical-align:super} .off,#no{display:none}"
CSS += (
    ".wide{display:none} @media (min-width:9em){.wide{display:block}} @media print{p{display:none}}</style>"
)
SHOWN = [
    (
        "<p>10<sup>6</sup>, 10<sup>&minus;<b>3</b></sup>, H<sub>2</sub>O, e<sup>x+1</sup></p>",
        "10⁶, 10⁻³, H₂O, e^(x+1)",
    ),
    ('<p>250<span class="up">3</span> and 7<span style="Vertical-Align: sub">2</span></p>', "250³ and 7₂"),
    ('<p>250<span style="position:relative;top:-.4em;font-size:70%">3</span> newts</p>', "250³ newts"),
    ('<p>250<sup><a href="#n">[3]</a></sup> newts</p>', "250[3] newts"),
    (
        '<p>Rent <del>40</del><ins>55</ins>, key <span class="old">12</span>18</p>',
        "Rent ~~40~~55, key ~~12~~18",
    ),
    ('<p>We offer 900<span class="off">1</span><i id="no">2</i><b hidden>3</b>.</p>', "We offer 900."),
    (
        '<p>We offer 900<span style="font-size:0">1</span><span class="wide"> today</span>.</p>',
        "We offer 900 today.",
    ),
    (
        '<p>Give 75 <font face="Symbol">m</font>g at <span style="font-family:\'Symbol\'">&#179;</span>',
        "Give 75 μg at ≥",
    ),
    (
        "<p>Add <math><mn>2</mn><mfrac><mn>1</mn><mrow><mi>n"
        "</mi><mo>+</mo><mn>1</mn></mrow></mfrac></math></p>",
        "Add 2 1/(n+1)",
    ),
    ("<p>So <math><msqrt><msubsup><mi>x</mi><mn>1</mn><mn>2</mn></msubsup></msqrt></math></p>", "So √(x₁²)"),
    (
        '<p>So <span class="katex"><math><semantics><msup><mn>10</mn><mn>6</mn></msup>'
        '<annotation>10^6</annotation></semantics></math><span aria-hidden="true">106</span></span></p>',
        "So 10⁶",
    ),
    (
        '<ol start="4"><li>Trim<ol type="a"><li>wick</li></ol></li><li value="9">Light</li></ol>',
        "4. Trim\n  a. wick\n9. Light",
    ),
    (
        '<ol reversed style="list-style-type:upper-roman"><li>Trim</li><li>Light</li></ol>',
        "II. Trim\nI. Light",
    ),
    (
        "<div>The code for the side gate is 7316.<p>Ask first.</p></div>",
        "The code for the side gate is 7316.\n\nAsk first.",
    ),
    ("The gate is shut at 9.", "The gate is shut at 9."),
    ("<dl><dt>Range</dt><dd>25 miles</dd></dl>", "Range\n\n25 miles"),
    ('<p>Steps <input value="136"> lit <input type="checkbox" checked></p>', "Steps 136 lit ☒"),
    ("<pre>light --on\n  --wait 5</pre>", "```\nlight --on\n  --wait 5\n```"),
    (
        "<table><tr><th rowspan=2>Light<th colspan=2>2031<tr>"
        "<th>Oil<th>Gas<tr><td rowspan=2>Ness<td colspan=2>70"
        "<tr><td><ul><li>3<li>4</ul><td>5<br>6</table>",
        "| Light | 2031 | 2031 |\n| Light | Oil | Gas |\n| Ness | 70 | ← |\n| Ness | - 3 - 4 | 5; 6 |",
    ),
    (
        "<table><tr><td><td colspan=3>2031<tr><td>Oil<td>$"
        "<td>(1,240<td>)<tr><td>Gas<td colspan=2>17<td></table>",
        "|  | 2031 |\n| Oil | $(1,240) |\n| Gas | 17 |",
    ),
]


@pytest.mark.parametrize(("body", "seen"), SHOWN)
def test_markup_keeps_its_meaning_on_any_page(body, seen):
    assert read("a.html", page(body, CSS)).text == seen
    assert read("a.html", on_a_news_site(body, CSS)).text == "\n\n".join([*PROSE[:4], seen, *PROSE[4:]])


def test_a_page_keeps_its_structure_and_drops_its_frame():
    head = '<title>Lights</title><script>track()</script><meta name="date" content="2031-03-14">'
    body = """<nav><a href="/">Home</a> <a href="/shop">Shop</a></nav>
        <table><tr><td><div class="menu"><a href="/">Up</a></div></td>
        <td><div><h2>Port Ness<a href="#p">¶</a></h2></div>
        <p>It was <b>first lit</b> in 1862, and burns *whale_oil* &amp; gas.</p></td></tr></table>
        <footer><a href="/">Legal</a></footer>"""
    document = read("a.html", page(body, head))
    assert (document.title, document.metadata) == ("Lights", {"date": "2031-03-14"})
    assert document.text == "## Port Ness\n\nIt was first lit in 1862, and burns *whale_oil* & gas."


@pytest.mark.parametrize("charset", ["shift_jis", "utf-8", "utf-16"])
def test_a_page_is_read_in_its_own_charset(charset):
    fact = "この灯台は明治時代に初めて点灯され、今でも船の安全を守っています。"
    assert read("a.html", page(f"<p>{fact}</p>", f'<meta charset="{charset}">').encode(charset)).text == fact


def test_a_plain_page_loses_no_text_by_where_it_stands():
    parts = [
        "header",
        "main",
        'div class="menu"',
        "aside",
        "form",
        "details",
        "figcaption",
        "address",
        "footer",
    ]
    body = "".join(
        f"<{part}>{text}</{part.split()[0]}>" for part, text in zip(parts, PROSE * 2, strict=False)
    )
    assert read("a.html", page(body)).text.split("\n\n") == (PROSE * 2)[: len(parts)]


def test_a_book_is_read_in_order_and_with_its_style_sheet():
    chapters = "<h1>One</h1><p>10<span class='s'>6</span></p>", "<h1>Two</h1><p>The end.</p>"
    document = read("a.epub", book(*chapters, css=".s { vertical-align: super }"))
    assert [(p.title, p.place, p.text) for p in document.passages] == [
        ("Lights", "One", "# One\n\n10⁶"),
        ("Lights", "Two", "# Two\n\nThe end."),
    ]

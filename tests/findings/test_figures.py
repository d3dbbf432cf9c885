"""Each case is a source, a statement, and the figures in it that should be flagged."""

import random

import pytest

from ray_agents import check

MILLIONS = """(Dollars in millions, except per share)
| | 2022 | 2021 | Change |
| Net sales | $34,229 | $35,355 | (3.2)% |
| Operating income | 6,539 | 7,369 | (11.3) |
| Purchases of equipment | (1,749) | (1,603) | 9.1 |
| Earnings per share | $10.18 | $10.12 | 0.6 |"""
STAFF = "It had 120 staff in 2022, and 100 in 2021."


def flagged(source, statement, **more):
    [verdict] = check([{"claim": statement, "evidence": source, **more}])
    assert bool(verdict.flag) >= bool(verdict.unsupported_figures)
    return [*verdict.unsupported_figures]


@pytest.mark.parametrize(
    "source, statement",
    [
        ("It cost $1.5bn.", "It cost $1.5 billion."),
        ("It cost $1,500 million.", "It cost USD 1.5B."),
        ("It cost 1,500,000 euros.", "It cost €1.5m."),
        ("It cost £20k.", "It cost 20,000 pounds."),
        ("Der Umsatz betrug 1.234,5 Mio. €.", "Revenue was €1.2 billion."),
        ("Es kamen 1.500 Gäste.", "1,500 guests came."),
        ("Il y avait 1 500 personnes.", "There were 1,500 people."),
        ("Es kostet CHF 1'500.", "It costs 1500 CHF."),
        ("The rate is 2.5%.", "Der Satz beträgt 2,5 Prozent."),
        ("It raised ₹1,50,000.", "It raised 1.5 lakh rupees."),
        ("売上は1億2000万円だった。", "Sales were ¥120 million."),
        ("Twenty-five people came.", "25 people came."),
        ("It has a million members, and half a million fans.", "It has 1,000,000 members and 500,000 fans."),
        ("A dozen boats carry two and a half million people.", "12 boats carry 2.5 million people."),
        ("Revenue (USD m): 34,229", "Revenue was $34.2bn."),
        ("Revenue,2022,2021\nSales,1500,1200", "Sales were 1,500 in 2022."),
        ("It lost $(0.45) a share.", "It made a loss of 45 cents a share."),
        ("(Millions)\n| Net income (loss) | (120) | 560 |", "It had a net loss of $120 million."),
        ("It has 2,000,000 members.", "It has two million members."),
        ("Es kamen fünfundzwanzig Gäste.", "25 guests came."),
        ("It is 1.5 × 10⁶ km away.", "It is 1.5 million km away."),
        ("It is 5 km long.", "It is 5,000 metres long, or 3.1 miles."),
        ("Rates rose 25 basis points.", "Rates rose 0.25 percentage points."),
        ("It serves 1,487 homes.", "It serves about 1,500 homes."),
        ("It serves 1,487 homes.", "It serves more than 1,400 homes."),
        ("The margin was 19.14%.", "The margin was 19.1%."),
        ("| Margin | 0.191 |", "The margin was 19.1%."),
        ("Growth of 5 to 10% is expected.", "Growth of 5% is the least expected."),
        ("It will cost $5-10 million.", "It will cost between $5 million and $10 million."),
        ("Sales fell 3%.", "Sales changed by -3%."),
        ("It closed on 12/31/21.", "It closed on December 31, 2021."),
        ("It closed on June 30, 2021.", "It closed on 2021-06-30."),
        ("In FY22 it grew.", "It grew in 2022."),
        ("It opened in 1994.", "It opened in the 1990s."),
        ("3M filed its 10-K in Q3.", "3M filed a 10K on COVID-19 in Q4, see https://a.example/77."),
        ("It bought Array and Trillium.", "It bought two companies."),
        ("(€000)\nSales 1,250 1,100", "Sales were €1.25 million."),
        (MILLIONS, "Net sales were $34,229 million, or $34.2 billion."),
        (MILLIONS, "In 2022, net sales were $34,229 million, down from $35,355 million."),
        (MILLIONS, "Revenue was $35,355 million in 2021."),
        ("(In thousands)\nBonds Level 2 416,420 213,875\nRate 1.5", "It held $416.4 million of bonds."),
        (MILLIONS, "Operating income was $6,539,000,000, down 11.3%."),
        (MILLIONS, "It spent $1,749 million on equipment, and earned $10.18 a share."),
        (MILLIONS, "Purchases were -$1,749 million, or $(1,749) million."),
        (MILLIONS, "| Year | Sales ($bn) |\n|---|---|\n| 2022 | 34.2 |\n| 2021 | 35.4 |"),
    ],
)
def test_a_figure_passes_however_it_is_written(source, statement):
    assert flagged(source, statement) == []


@pytest.mark.parametrize(
    "source, statement, wrong",
    [
        ("1,500 people came.", "500 people came.", "500"),
        ("1 500 people came.", "500 people came.", "500"),
        ("1,500 people came.", "1.5 people came.", "1.5"),
        ("It rose 1.5%.", "It rose 5%.", "5"),
        ("Turnout was 45%.", "45 people voted.", "45"),
        ("Python 3.11 was released.", "Python 3.1 was released.", "3.1"),
        ("(Millions)\n| Net income (loss) | (120) | 560 |", "It earned $120 million.", "120 million"),
        ("It rose 15%.", "It rose 1.5%.", "1.5"),
        ("It opened in 1932.", "It opened in 1930.", "1930"),
        ("It opened in 2019.", "It has 2,000 staff.", "2,000"),
        ("It takes 24 people.", "It takes 20 people.", "20"),
        ("It takes forty people.", "It takes twenty-five people.", "twenty-five"),
        ("It took five years to build.", "It took three years to build.", "three years"),
        ("It cost $1.5 million.", "It cost $1.5 billion.", "1.5 billion"),
        ("It cost $1.5 million.", "It cost €1.5 million.", "1.5 million"),
        ("It cost C$40.", "It cost US$40.", "40"),
        ("It has 500 members.", "It has $500.", "500"),
        ("It has 500 members.", "It has 500 million members.", "500 million"),
        ("It is 1 km long.", "It is 1 mile long.", "1"),
        ("It makes 50 MW.", "It makes 50 GW.", "50"),
        ("It makes 50 MW.", "It makes 50 MWh.", "50"),
        ("Take 5 mg daily.", "Take 5 g daily.", "5"),
        ("The rate rose 2 percentage points.", "The rate rose 2%.", "2"),
        ("It was −5 °C.", "It was 5 °C.", "5"),
        ("It made $5 million.", "It made -$5 million.", "5 million"),
        ("Sales fell 3%.", "Sales rose 3%.", "3"),
        ("The margin was 19.16%.", "The margin was 19.1%.", "19.1"),
        ("It takes ~~40~~ 25 people.", "It takes 40 people.", "40"),
        ("It closed on June 30, 2021.", "It closed on 2021-07-30.", "07"),
        (MILLIONS, "Net sales were $34,229 billion.", "34,229 billion"),
        (MILLIONS, "Net sales were $34,229.", "34,229"),
        (MILLIONS, "Operating income was £6,539 million.", "6,539 million"),
        (MILLIONS, "Operating income was 6,539 million tonnes.", "6,539 million"),
        (MILLIONS, "Net sales were $34.229 thousand.", "34.229 thousand"),
        (MILLIONS, "Net sales were $6,539 million.", "6,539 million"),
        (MILLIONS, "In 2022, net sales were $35,355 million.", "35,355 million"),
        (
            "The plant cost $39 million. The deal added $36 million of net assets.",
            "The deal added $39 million of net assets.",
            "39 million",
        ),
        (MILLIONS, "Net sales grew 3.2%.", "3.2"),
        (MILLIONS, "| Year | Sales ($bn) |\n|---|---|\n| 2022 | 34,229 |", "34,229"),
    ],
)
def test_a_wrong_digit_scale_unit_or_sign_is_flagged(source, statement, wrong):
    assert flagged(source, statement) == [wrong]


@pytest.mark.parametrize(
    "source, statement, wrong",
    [
        (STAFF, "120 - 100 = 20", []),
        (STAFF, "120-100=20 more staff.", []),
        (STAFF, "120 - 100 = 25", ["25"]),
        (STAFF, "120 - 100 = 100", ["100"]),
        (STAFF, "100 - 120 = -20", []),
        (STAFF, "(120 - 100) / 100 = 20%", []),
        (STAFF, "120 / 100 - 1 = 20%", []),
        (STAFF, "(120 / 100)^(1/2) - 1 = 9.5%", []),
        (STAFF, "120 - 7 = 113", ["7", "113"]),
        (MILLIONS, "Cash = income - purchases\n= $6,539 - $1,749\n= $4,790", []),
        (STAFF, "130 - 100 = 30", ["130", "30"]),
        (STAFF, "Growth was (120 − 100) ÷ 100 × 100 = 20%.", []),
        (STAFF, "Growth was (120 - 100) / 100 = 0.2 = 20%.", []),
        (STAFF, "Growth was (120 - 100) / 100 = 2%.", ["2"]),
        (STAFF, r"\[ \frac{120 - 100}{100} \times 100 \approx 20\% \]", []),
        (STAFF, "120 staff (this year) minus 100 staff (last year) equals 20.", []),
        (STAFF, "Staff rose from 100 to 120, up 20%.", []),
        (STAFF, "Staff rose from 100 to 120, up 30%.", ["30"]),
        (STAFF, "The mean is 110.\nMean = (120 + 100) / 2\nMean = 220 / 2\nMean = **110**", []),
        (STAFF, "120 / (100 - 100) = 5", ["5"]),
        (STAFF, "120 ^ 100 ^ 120 = 57", ["57"]),
        ("It ran from 1939 to 1945.", "It ran 1945 - 1939 = 6 years.", []),
        (MILLIONS, "The margin was $6,539 / $34,229 ≈ 19.1%.", []),
        (MILLIONS, "The margin was $6,539 / $34,229 ≈ 19.4%.", ["19.4"]),
        (MILLIONS, "$6,539 - $1,749 = $4,790 million, or about $4.8 billion.", []),
        (MILLIONS, "$6,539 million - $1,749 million = $4,790 billion.", ["4,790 billion"]),
        (MILLIONS, "$6,539 million - $1,749 million = €4,790 million.", ["4,790 million"]),
        (MILLIONS, "(6,539 + 7,369) / 2 = 6,954 million dollars", []),
        (MILLIONS, "6,539 / 34,229 = 0.191036", []),
        (MILLIONS, "Days = 365 * purchases / sales", []),
        (MILLIONS, "365 * 1,749 / 34,229 = 18.65 days", []),
    ],
)
def test_arithmetic_is_recomputed(source, statement, wrong):
    assert flagged(source, statement) == wrong


def test_a_flag_says_what_is_right():
    claims = [
        ("It had 120 - 100 = 25 more.", STAFF),
        ("The lift takes 25 people.", "The lift takes 40 people."),
        ("Operating income was $6,539 billion.", MILLIONS),
        ("In 2022, net sales were $35,355 million.", MILLIONS),
    ]
    verdicts = check({"claim": claim, "evidence": source} for claim, source in claims)
    assert [(v.support, v.flag) for v in verdicts] == [
        ("contradicted", "the arithmetic gives 20, not 25"),
        ("contradicted", "the source says 40, not 25"),
        ("contradicted", "the source says 6,539 million, not $6,539 billion"),
        ("contradicted", "$35,355 million is the figure for 2021, not 2022"),
    ]


DATED = "| (Millions) | December 31, 2018 | December 31, 2017 |\n| Inventories | 4,366 | 4,034 |"
COMPARED = "Debt was $12.4 billion. Net sales were $32,765 million in 2018, and $31,657 million in 2017."


@pytest.mark.parametrize(
    ("evidence", "claim", "flag"),
    [
        (DATED, "Inventories were $4,366 million at December 31, 2018.", ""),
        (DATED, "Inventories were $4,034 million at 31 December 2018.", "is the figure for 2017, not 2018"),
        (DATED, "Inventories were $4,034 million in 2018.", "is the figure for 2017, not 2018"),
        # A year that ends in January is often named for the year before.
        (DATED.replace("December", "January"), "Inventories were $4,366 million in fiscal 2017.", ""),
        (COMPARED, "Net sales rose from $31,657 million in 2017 to $32,765 million in 2018.", ""),
        (COMPARED, "Net sales were $31,657 million in 2018.", "is the figure for 2017, not 2018"),
        ("Sales rose $5 million from 2017, to $9 million in 2018.", "Sales rose $5 million in 2018.", ""),
        (COMPARED, "Net sales were $33,100 million.", "the source says $32,765 million, not"),
    ],
)
def test_a_figure_is_held_to_its_year_and_a_flag_names_the_nearest_figure(evidence, claim, flag):
    [verdict] = check([{"claim": claim, "evidence": evidence}])
    assert flag in verdict.flag and bool(flag) == bool(verdict.flag)


def test_figures_in_the_question_are_known():
    statement = "Its 120 staff are fewer than 250."
    assert flagged(STAFF, statement) == ["250"]
    assert flagged(STAFF, statement, question="Has it 250 staff?") == []


def test_any_text_can_be_checked_and_supports_its_own_plain_figures():
    rng = random.Random(1)
    parts = [
        *"()-+*/=^%$€|.,:\n",
        " ",
        " ",
        "0",
        "7",
        "1,5",
        "2019",
        "1e99",
        "٣",
        "²",
        "m",
        " million",
        "two ",
    ]
    texts = ["x " + "".join(rng.choices(parts, k=rng.randint(1, 25))) for _ in range(500)]
    for text, verdict in zip(texts, check({"claim": t, "evidence": t} for t in texts), strict=True):
        assert (
            "=" in text or "|" in text or "\n" in text or "**" in text or not verdict.unsupported_figures
        ), text

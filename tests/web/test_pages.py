"""What comes of a URL, whatever the server sends."""

import gzip
import itertools
import random
import time
import tracemalloc

import pytest

from ray_agents.core.errors import ToolError
from ray_agents.web import fetcher
from tests.documents.samples import pdf, workbook
from tests.support.site import Reply, Site, article, as_json, redirect

FACT = "The lighthouse at Port Ness was first lit in 1862."
PAGE = article("Port Ness", FACT)


@pytest.fixture
def read(site):
    async def read(reply, path="/page"):
        site.routes[path] = reply
        return await fetcher.read_url(site.url(path), ["127.0.0.1"])

    return read


@pytest.mark.parametrize("kind", ["application/octet-stream", "text/html", "application/pdf", None])
async def test_a_pdf_is_known_by_its_bytes_and_has_page_numbers(read, site, kind):
    page = await read(Reply(pdf("Contents", FACT), kind), "/download")
    assert (page.passages[-1].url, page.passages[-1].text) == (site.url("/download#page=2"), FACT)


async def test_a_spreadsheet_is_known_by_its_bytes(read, site):
    (passage,) = (await read(Reply(workbook(["Light", "Lit"], ["Ness", 1862]), "text/html"))).passages
    assert (passage.url, passage.place) == (site.url("/page#sheet=Lights"), "sheet Lights, rows 1–2")
    assert passage.text.endswith("| Ness | 1862 |")


@pytest.mark.parametrize("kind", ["text/html", "application/pdf", "text/plain", None])
async def test_html_is_known_by_its_bytes(read, kind):
    page = await read(Reply(PAGE, kind), "/report.pdf")
    assert page.title == "Port Ness"
    assert FACT in page.text
    assert "<" not in page.text


async def test_tables_text_and_json_are_read(read):
    table = "<table><tr><th>Light</th><th>Lit</th></tr><tr><td>Port Ness</td><td>1862</td></tr></table>"
    assert (
        "| Port Ness | 1862 |"
        in (await read(article("Lights", FACT * 6).replace("</p>", f"</p>{table}"))).text
    )
    assert (await read(as_json({"lit": 1862}))).text == '{"lit": 1862}'
    assert (await read(Reply(f"\ufeff{FACT}\r\nCafé", "text/plain"))).text == f"{FACT}\nCafé"
    for charset in ("cp1252", "utf-16"):
        assert (
            await read(Reply("Café €5".encode(charset), f"text/plain; charset={charset}"))
        ).text == "Café €5"


@pytest.mark.parametrize("kind", ["application/octet-stream", "text/html", "text/plain", "image/png", None])
async def test_binary_never_becomes_text(read, kind):
    with pytest.raises(ToolError, match="binary"):
        await read(Reply(random.Random(1).randbytes(5000), kind))


@pytest.mark.parametrize(
    ("charset", "text"),
    [
        ("shift_jis", "東京都の人口は約千四百万人で、日本で最も多くの人が暮らしている地域です。"),
        ("gbk", "北京是中华人民共和国的首都，也是全国的政治中心和文化中心，常住人口超过两千万。"),
        (None, "Die Bevölkerung von Zürich wächst, und 東京 ist größer."),
    ],
)
async def test_a_page_may_name_its_charset_only_in_a_tag_or_nowhere(read, charset, text):
    source = article("Title", text, head=f'<meta charset="{charset}">' if charset else "")
    assert text in (await read(source.encode(charset or "utf-8"))).text


@pytest.mark.parametrize("tag", ["", '<meta charset="iso-8859-1">'])
async def test_the_charset_in_the_header_is_used(read, tag):
    text = "Le café coûte 5 € à Genève."
    reply = Reply(article("Prix", text, head=tag).encode("cp1252"), "text/html; charset=ISO-8859-1")
    assert (await read(reply)).text == text


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("windows-31j", "cp932", "①東京の人口"),
        ("X-SJIS", "cp932", "①東京の人口"),
        ("windows-874", "cp874", "ราคา €5"),
        ("x-gbk", "gb18030", "北京 ᠠ"),
        ("latin1", "cp1252", "“Café” €5"),
        ("us-ascii", "cp1252", "“Café” €5"),
        ("euc-kr", "cp949", "똠방각하"),
        ("klingon", "utf-8", "Zoë’s café"),
    ],
)
@pytest.mark.parametrize("kind", ["text/plain", "text/html"])
async def test_a_charset_label_means_what_it_means_to_a_browser(read, kind, label, codec, text):
    body = text if kind == "text/plain" else article("A", text)
    assert (await read(Reply(body.encode(codec), f"{kind}; charset={label}"))).text == text


@pytest.mark.parametrize(
    "wall",
    [
        article("example.org", "Please verify you are human to continue."),
        article("One more step", "Prove that you're not a robot, and we'll let you in."),
        article("Just a moment...", "This will take a few seconds."),
        article("Attention Required! | Cloudflare", "Ray ID: 8f2a"),
        article("Shop", "You need to enable JavaScript to run this app."),
        article("404 - Page not found", "We looked everywhere."),
        Reply(PAGE, headers={"CF-Mitigated": "challenge"}),
    ],
)
async def test_a_wall_is_a_failure(read, wall):
    with pytest.raises(ToolError, match="blocked"):
        await read(wall)


@pytest.mark.parametrize(
    "page",
    [
        article("Captchas", "A captcha asks visitors to prove they are human. The word dates from 2003."),
        article("Captchas", 'The box says "Verify you are human", and has done since 2003.'),
        article(
            "Are you a robot?",
            *(f"Sites ask you to prove you are human, as in {2003 + n}." for n in range(30)),
        ),
        article("Access denied to voters in three counties", "The court ruled in 2003."),
    ],
)
async def test_an_article_about_walls_is_read(read, page):
    assert "2003" in (await read(page)).text


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (Reply(PAGE, status=404), "HTTP 404"),
        (Reply(PAGE, status=503), "HTTP 503"),
        (Reply(PAGE, status=202), "HTTP 202"),
        (Reply(status=302), "HTTP 302"),
        (Reply(""), "empty"),
        (Reply(b"%PDF-1.7 and no more"), "damaged"),
        (Reply([PAGE.encode()], headers={"Content-Length": "9999"}), "Cannot fetch"),
        (Reply(PAGE, headers={"Content-Encoding": "gzip"}), "Cannot fetch"),
        (redirect("/page"), "more than 10 times"),
        (redirect("http://[broken"), "not a URL"),
    ],
)
async def test_a_fault_is_one_clear_line(read, reply, why):
    with pytest.raises(ToolError, match=why) as caught:
        await read(reply)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "two words",
        "http://",
        "http://unknown.test:99999/",
        "ftp://unknown.test/",
        "data:text/html,hi",
        "http://a..test/",
        "http://me:secret@unknown.test/",
        "http://unknown.test/" + "a" * 5000,
        "http://unknown.test/",
    ],
)
async def test_a_bad_url_is_refused(url):
    with pytest.raises(ToolError) as caught:
        await fetcher.read_url(url)
    assert "secret" not in str(caught.value)


async def test_redirects_lead_to_the_real_address(read, site):
    site.routes["/caf%C3%A9%20menu"] = PAGE
    page = await read(redirect("caf%C3%A9%20menu#top", 301))
    assert page.url == page.passages[0].url == site.url("/caf%C3%A9%20menu")
    assert await fetcher.read_url(f" <{site.url('/café menu#x')}> ", ["127.0.0.1"]) == page


async def test_a_response_that_trickles_for_ever_meets_the_deadline(read, monkeypatch):
    monkeypatch.setattr(fetcher, "TIMEOUT", 0.5)
    with pytest.raises(ToolError, match="too long"):
        await read(Reply(time.sleep(0.02) or b"a" for _ in itertools.count()))


async def test_the_byte_cap_counts_what_a_download_unpacks_to(read, monkeypatch):
    monkeypatch.setattr(fetcher, "MAX_BYTES", 2**20)
    assert (
        FACT in (await read(Reply(gzip.compress(PAGE.encode()), headers={"Content-Encoding": "gzip"}))).text
    )
    with pytest.raises(ToolError, match="over 1 MiB"):
        await read(Reply(itertools.repeat(b"a" * 2**16)))

    packed = Reply(gzip.compress(b"a" * 2**26), headers={"Content-Encoding": "gzip"})
    tracemalloc.start()
    try:
        with pytest.raises(ToolError, match="over 1 MiB"):
            await read(packed)
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("agent", ["*", "ray-agents"])
async def test_robots_txt_is_obeyed_after_a_redirect_too(read, site, agent):
    rules = Reply(f"\ufeffUser-agent: {agent}\r\nDisallow: /private\r\n", "text/plain")
    with Site({"/robots.txt": rules, "/private": PAGE, "/open": PAGE}) as other:
        assert FACT in (await read(redirect(other.url("/open")))).text
        with pytest.raises(ToolError, match=r"robots\.txt forbids"):
            await read(redirect(other.url("/private")))
        assert not other.count("/private")


async def test_a_robots_txt_that_is_refused_allows_all_and_one_in_trouble_nothing(read, site):
    site.routes["/robots.txt"] = Reply("User-agent: *\nDisallow: /", status=403)
    assert FACT in (await read(PAGE)).text
    site.routes["/robots.txt"] = Reply(status=503)
    with pytest.raises(ToolError, match="HTTP 503"):
        await read(PAGE)

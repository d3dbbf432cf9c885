"""Redirects that are not in a status code, and a company's proxy and certificates. All on loopback."""

import pytest
import trustme

from ray_agents.core.errors import ToolError
from ray_agents.testing import call
from ray_agents.web.fetcher import read_url
from tests.support.clouds import tls_for
from tests.support.research import research
from tests.support.site import Reply, Site, article, redirect

PAGE = article("Otters", "Otters hold hands while they sleep.")
HERE = ["127.0.0.1"]


def stub(content, wrap="{}"):
    return article(
        "Moved", "This page has moved.", head=wrap.format(f'<META HTTP-EQUIV=Refresh content="{content}">')
    )


@pytest.mark.parametrize(
    "start",
    [
        stub("0;url=/otters"),
        stub("3; URL='otters?a=1&amp;b=2'"),
        stub("0.5, /otters"),
        Reply("Wait.", headers={"Refresh": "0; url=/otters"}),
    ],
    ids=range(4),
)
async def test_a_refresh_is_followed(site, start):
    site.routes |= {"/": start, "/otters": PAGE}
    page = await read_url(site.url("/"), HERE)
    assert "hold hands" in page.text and page.url.startswith(site.url("/otters"))


@pytest.mark.parametrize(
    "start",
    [
        stub("300"),
        stub("300;url=/otters"),
        stub("5;url=/"),
        stub("0;url=/otters", "<noscript>{}</noscript>"),
        stub("0;url=/otters", "<!-- {} -->"),
    ],
    ids=range(5),
)
async def test_a_page_that_is_meant_to_be_read_is_read(site, start):
    site.routes |= {"/": start, "/otters": PAGE}
    assert "has moved" in (await read_url(site.url("/"), HERE)).text


async def test_a_refresh_is_guarded_and_counted_as_any_redirect(site):
    with Site({"/": PAGE}) as inner:
        site.routes |= {"/": stub(f"0;url={inner.url('/')}"), "/a": stub("0;url=b"), "/b": stub("0;url=a")}
        for path, said in (("/", "private or local"), ("/a", "more than 10 times")):
            with pytest.raises(ToolError, match=said):
                await read_url(site.url(path, "site.test"), ["site.test"])
    assert not inner.requests


async def test_a_cookie_lasts_for_one_fetch_and_stays_with_its_site(site):
    def gate(request):
        if request.headers.get("Cookie") == "seen=a/b=":
            return redirect(site.url("/otters", "other.test"))
        return Reply(status=302, headers={"Location": "/", "Set-Cookie": "seen=a/b=; Path=/"})

    site.routes |= {"/": gate, "/otters": PAGE}
    script = [call("fetch_url", url=site.url(path, "site.test")) for path in ("/", "/?again")]
    result = await research([*script, "They hold hands [1]."], allow_hosts=HERE)
    assert "hold hands" in result.citations[0].quote
    cookies = [r.headers.get("Cookie") for r in site.requests if r.path != "/robots.txt"]
    assert cookies == [None, "seen=a/b=", None] * 2


@pytest.fixture
def proxy(monkeypatch):
    """It answers every request by itself, and passes none on."""
    with Site({"/": PAGE}) as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, proxy.url().replace("//", "//me:hunter2@"))
        yield proxy


async def test_pages_go_through_the_proxy_on_request(site, proxy):
    script = [call("fetch_url", url=site.url("/", "site.test")), "They hold hands [1]."]
    result = await research(script, allow_hosts=HERE, fetch_proxy=True)
    assert "hold hands" in result.citations[0].quote and not site.requests
    assert proxy.requests[-1].headers["Proxy-Authorization"].startswith("Basic")


async def test_the_address_check_holds_through_the_proxy(site, proxy):
    for host, said in (("site.test", "private"), ("0x7f000001", "private"), ("unknown.test", "with https")):
        with pytest.raises(ToolError, match=said):
            await read_url(site.url("/", host), use_proxy=True)
    assert not proxy.requests
    proxy.routes["/"] = redirect(site.url("/", "other.test"))
    with pytest.raises(ToolError, match="private"):
        await read_url(site.url("/", "site.test"), ["site.test"], use_proxy=True)
    assert {request.headers["Host"] for request in proxy.requests} == {f"site.test:{site.port}"}


async def test_a_name_that_only_the_proxy_knows_is_asked_for_over_https(proxy):
    with pytest.raises(ToolError, match="the proxy answered HTTP 501") as caught:
        await read_url("https://unknown.test/", use_proxy=True)
    assert "hunter2" not in str(caught.value)
    with pytest.raises(ToolError, match="fetch_proxy"):
        await read_url("https://unknown.test/")


async def test_a_certificate_error_names_the_variable_that_mends_it(monkeypatch, tmp_path):
    site, authority = Site({"/": PAGE}), trustme.CA()
    site._server.socket = tls_for(authority).wrap_socket(site._server.socket, server_side=True)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with site:
        with pytest.raises(ToolError, match="SSL_CERT_FILE"):
            await read_url(url := site.url("/").replace("http", "https"), HERE)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert "hold hands" in (await read_url(url, HERE)).text

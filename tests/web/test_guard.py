"""Connections here go only to the test's own servers. Other addresses meet only the pure predicate."""

import pytest

from ray_agents.core.errors import ToolError, UsageError
from ray_agents.web.fetcher import read_url
from ray_agents.web.guard import Guard
from tests.support.site import Site, article, redirect

PAGE = article("Payroll", "The payroll is run on the last Friday of each month.")
LOCAL = "127.0.0.1 127.9.9.9 10.1.2.3 172.16.0.1 192.168.1.1 ::1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1"
SPECIAL = (
    "0.0.0.0 0.1.2.3 169.254.169.254 100.64.0.1 192.0.0.192 168.63.129.16 198.18.0.1 224.0.0.1 240.0.0.1 "
    "255.255.255.255 :: fe80::1 fe80::1%eth0 fec0::1 ff02::1 ::7f00:1 ::ffff:169.254.169.254 "
    "2002:a9fe:a9fe::1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2001::1"
)
PUBLIC = "93.184.216.34 172.32.0.1 2606:2800:220:1::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822"


@pytest.mark.parametrize(
    ("guard", "admitted"),
    [
        (Guard.of([]), PUBLIC),
        (Guard.of(["Private"]), f"{LOCAL} {PUBLIC}"),
        (Guard.of([], public=False), ""),
        (
            Guard.of(["10.1.0.9/16, [::1]:80", "http://192.168.1.1:8080/"], public=False),
            "10.1.2.3 192.168.1.1 ::1",
        ),
    ],
)
def test_which_addresses_are_admitted(guard, admitted):
    assert [a for a in f"{LOCAL} {SPECIAL} {PUBLIC}".split() if guard.admits(a)] == admitted.split()


@pytest.mark.parametrize("entry", ["10.0.0.0/40", "300.1.1.1", "*", "wiki.corp/page"])
def test_a_bad_entry_is_named(entry):
    with pytest.raises(UsageError, match="Cannot allow the host"):
        Guard.of([entry])


@pytest.mark.parametrize(
    "host",
    [
        "127.0.0.1",
        "site.test",
        "SITE.test.",
        "[::ffff:127.0.0.1]",
        "[::ffff:7f00:1]",
        "0x7f000001",
        "0x7f.0.0.1",
        "2130706433",
        "127.1",
        "0177.0.0.1",
        "127。0。0。1",
    ],
)
async def test_no_spelling_of_loopback_is_reached(site, host):
    site.routes["/"] = PAGE
    with pytest.raises(ToolError, match=r"private or local|not a canonical"):
        await read_url(site.url("/", host))
    assert not site.requests


@pytest.mark.parametrize("allowed", ["site.test", "Site.Test:8080", "127.0.0.1", "127.0.0.0/8", "private"])
async def test_the_user_can_allow_a_host(site, allowed):
    site.routes["/"] = PAGE
    assert "last Friday" in (await read_url(site.url("/", "site.test"), [allowed])).text


@pytest.mark.parametrize("host", ["127.0.0.1", "other.test", "0x7f000001"])
@pytest.mark.parametrize("path", ["/page", "/robots.txt"])
async def test_every_redirect_is_checked(site, host, path):
    with Site({"/": PAGE}) as inner:
        site.routes |= {path: redirect("/next"), "/next": redirect(inner.url("/", host))}
        with pytest.raises(ToolError, match="private or local"):
            await read_url(site.url("/page", "site.test"), ["site.test"])
        assert site.count("/next") == 1
        assert not inner.requests


async def test_the_address_is_checked_on_every_connection(site, monkeypatch):
    """As when a name is public for robots.txt, and private by the time the page is asked for."""
    verdicts = iter([True, False])
    monkeypatch.setattr("ray_agents.web.guard.is_public", lambda _: next(verdicts))
    with pytest.raises(ToolError, match="private or local"):
        await read_url(site.url("/page", "site.test"))
    assert [request.path for request in site.requests] == ["/robots.txt"]


async def test_a_redirect_cannot_reach_a_file(site, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("hidden")
    site.routes["/"] = redirect(secret.as_uri())
    with pytest.raises(ToolError, match="only http and https"):
        await read_url(site.url("/"), ["127.0.0.1"])


async def test_a_proxy_setting_does_not_carry_a_fetch_past_the_guard(site, monkeypatch):
    with Site() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url())
        site.routes["/"] = PAGE
        await read_url(site.url("/"), ["127.0.0.1"])
        assert not proxy.requests

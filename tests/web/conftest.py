import socket

import pytest

from tests.support.site import Site


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """A resolver that knows only the names a test gives it, and only leads to 127.0.0.1."""
    real = socket.getaddrinfo

    class Resolver:
        names = {"site.test", "other.test"}  # noqa: RUF012
        asked = []  # noqa: RUF012

    def getaddrinfo(host, port, *_, **__):
        Resolver.asked.append(host)
        host = "127.0.0.1" if host.rstrip(".") in Resolver.names else host
        found = real(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
        assert {entry[4][0] for entry in found} <= {"127.0.0.1", "::ffff:127.0.0.1"}
        return found

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return Resolver

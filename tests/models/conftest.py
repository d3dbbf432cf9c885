import socket

import pytest

from ray_agents import Researcher
from tests.models.wiring import FACT, KEY


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """A whole run over one document."""
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "CHAT_API_KEY"):
        monkeypatch.setenv(name, KEY)
    (tmp_path / "tides.md").write_text(FACT)

    async def ask(model, server=None, **options):
        defaults = {"effort": "low", "docs": "tides.md", "base_url": server and server.url, "inline": True}
        async with Researcher(model=model, **defaults | options) as researcher:
            return await researcher.ask("What causes the tides?")

    return ask


@pytest.fixture
def loopback_alone(tmp_path, monkeypatch):
    """Hides the developer's cloud profiles. A look-up of any other host is stopped, and fails the test."""
    tried, look_up = [], socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        if host != "127.0.0.1":
            tried.append(host)
            raise socket.gaierror("Only loopback may be reached.")
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    yield
    assert not tried

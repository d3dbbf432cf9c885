import os

import pytest


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own data folder, and sees none of the developer's keys or settings."""
    for name in list(os.environ):
        if name.startswith("RAY_AGENTS_") or name.endswith("_API_KEY") or name == "SEARXNG_URL":
            monkeypatch.delenv(name)
    monkeypatch.setenv("RAY_AGENTS_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"

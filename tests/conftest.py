import os

import pytest

from ray_agents.runtime.connection import private_ray


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"ray_cluster", "postgres_server"} & {*item.fixturenames}:
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def only_slow_tests_start_ray(request, monkeypatch):
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr("ray_agents.runtime.connection.private_ray", lambda: pytest.fail("Mark it slow."))


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own data folder, and sees none of the developer's keys or settings."""
    prefixes = ("RAY_AGENTS_", "OTEL_", "SEARXNG_URL", "AWS_", "AZURE_", "GOOGLE_", "GCE_", "IDENTITY_")
    for name in list(os.environ):
        if name.startswith(prefixes) or name.endswith(("_API_KEY", "_BASE_URL")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")  # no auth library may try a metadata address
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("RAY_AGENTS_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture(scope="module")
def ray_cluster():
    """One private Ray for a whole module. Every Researcher without `inline` then joins it."""
    with private_ray():
        yield


@pytest.fixture(scope="session")
def postgres_server():
    from tests.support.postgres import postgres

    with postgres() as server:
        yield server


@pytest.fixture
def database(postgres_server, home, monkeypatch):
    """The URL of an empty PostgreSQL database, in which the test's runs are kept."""
    monkeypatch.setenv("RAY_AGENTS_JOURNAL", url := postgres_server.new_database())
    return url


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def either_journal(request, home):
    """Runs the test on each kind of journal. Its value is the URL, or None."""
    return request.getfixturevalue("database") if request.param == "postgresql" else None


@pytest.fixture
def docs(tmp_path):
    folder = tmp_path / "docs"
    folder.mkdir()
    (folder / "bridge.md").write_text(
        "# Ness Bridge\n\nThe Ness Bridge opened in 1932. Ada Holm designed it."
    )
    (folder / "holm.md").write_text("# Ada Holm\n\nAda Holm was an engineer, born in Tarvik in 1881.")
    (folder / "light.md").write_text("# Gull Light\n\nGull Light is a lighthouse that stands 41 metres high.")
    return folder

"""The versions and platforms that the package allows."""

import asyncio
import signal
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
import typer
import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from ray_agents import UsageError
from ray_agents.cli.terminal import run_async
from ray_agents.runtime.connection import loopback_only

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
ALLOWED = {r.name: r.specifier for r in map(Requirement, PROJECT["dependencies"])}


def test_versions_that_cannot_work_are_not_allowed():
    major, minor, *_ = version("ray").split(".")
    assert version("ray") in ALLOWED["ray"] and f"{major}.{int(minor) + 1}" not in ALLOWED["ray"]
    assert "2.12.5" not in ALLOWED["pydantic"]  # it refuses the server's unions of one member
    assert "3.15" not in SpecifierSet(PROJECT["requires-python"])


def test_a_ray_without_a_private_name_that_we_use_gets_advice(monkeypatch):
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    with pytest.raises(UsageError, match=r"start_api_server.*--inline"), loopback_only():
        pass


def test_ctrl_c_works_where_asyncio_has_no_signal_handlers(monkeypatch):
    """As on Windows."""
    lacking = asyncio.AbstractEventLoop.add_signal_handler
    monkeypatch.setattr(asyncio.SelectorEventLoop, "add_signal_handler", lacking)
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    async def work():
        signal.raise_signal(signal.SIGINT)
        await asyncio.sleep(60)

    try:
        with pytest.raises(typer.Exit) as caught:
            run_async(work())
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    assert caught.value.exit_code == 130


@pytest.mark.parametrize("name", ["cluster.yaml", "service.yaml"])
def test_the_kuberay_examples_have_a_token_and_a_version_that_we_allow(name):
    documents = yaml.safe_load_all((ROOT / "examples/kuberay" / name).read_text())
    (spec,) = [document["spec"] for document in documents if document["kind"].startswith("Ray")]
    cluster = spec.get("rayClusterConfig", spec)
    assert cluster["authOptions"] == {"mode": "token"} and cluster["rayVersion"] in ALLOWED["ray"]

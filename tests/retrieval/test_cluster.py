"""Indexing and searching on several nodes."""

from pathlib import Path

import psutil
import pytest

from ray_agents import Researcher
from ray_agents.documents.parallel import read_files
from ray_agents.driver.indexing import index_documents
from ray_agents.runtime import indexing
from ray_agents.runtime.connection import connected
from ray_agents.testing import ScriptedModel, call
from tests.retrieval.agents import harbour
from tests.support.cluster import three_nodes

pytestmark = pytest.mark.slow


def search_actors():
    found = []
    for process in psutil.Process().children(recursive=True):
        try:
            found += [process] * "".join(process.cmdline()).startswith("ray::SearchActor")
        except psutil.Error:
            continue
    return found


def indexes_open_in(process):
    return {Path(file.path).parent for file in process.open_files() if file.path.endswith("passages.sqlite")}


async def test_a_cluster_indexes_and_searches_with_no_shared_disk_and_outlives_an_actor(
    tmp_path, home, monkeypatch
):
    docs = harbour(tmp_path / "docs")
    (docs / "broken.pdf").write_text("No PDF.")

    read_here = []
    monkeypatch.setattr(
        indexing, "read_files", lambda paths, how: read_here.extend(paths) or read_files(paths, how)
    )

    async def answer(researcher, query):
        model = ScriptedModel([[call("search", query=f"{query} {n}") for n in range(6)], "So [1]."])
        return (await researcher.ask("What?", model=model)).citations[0].quote

    with three_nodes() as nodes:
        async with connected(nodes.address):
            warnings = []
            done = await index_documents({"docs": docs, "address": nodes.address}, warnings.append)
            assert (done.update.read, len(done.files), ["broken.pdf" in w for w in warnings]) == (
                5,
                4,
                [True],
            )
            assert [path.name for path in read_here] == ["broken.pdf"]

            async with Researcher(docs=docs, search_actors=3, max_actors=1) as researcher:
                while len(folders := {f for actor in search_actors() for f in indexes_open_in(actor)}) < 3:
                    assert "28 days" in await answer(researcher, "staff leave")
                assert [folder.is_relative_to(home) for folder in folders].count(False) == 2

                for actor in search_actors()[:2]:
                    actor.kill()
                (docs / "new.txt").write_text("An albatross was seen.")
                assert await answer(researcher, "albatross") == "An albatross was seen."

"""Reading files and embedding passages on a cluster. Bytes travel through Ray, so no disk need be shared."""

import pickle
import sys
import zlib
from collections.abc import AsyncIterator, Generator, Iterable
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from ray_agents.core.errors import RayAgentsError, UsageError, describe
from ray_agents.documents import watchdog
from ray_agents.documents.document import Reader
from ray_agents.documents.parallel import STALLED_SECONDS, Prepare, Reading, read_files
from ray_agents.documents.readers import read_bytes, reader_for
from ray_agents.documents.vectors import Vector
from ray_agents.runtime.connection import connected
from ray_agents.runtime.serialization import check_nodes

LARGEST = 64 * 2**20  # bytes of a file that is sent; a larger one is streamed on the caller's node
IN_FLIGHT = 512 * 2**20


@asynccontextmanager
async def joined(address: str) -> AsyncIterator[None]:
    async with connected(address):
        await check_nodes(pickle.dumps(None), sys.path[:])
        yield


def cluster_cpus() -> int:
    if not (cpus := int(ray.cluster_resources().get("CPU", 0))):
        raise UsageError("The cluster has no CPUs to work on. Add a node, or leave out --address.")
    return cpus


def read_on_cluster(paths: Iterable[Path], prepare: Prepare) -> Generator[Reading, None, None]:
    """As `read_files`. A task is tried twice, so that a lost node is not blamed on a file."""
    task = ray.remote(num_cpus=1, max_retries=1, scheduling_strategy="SPREAD")(_read)
    running: dict[Any, tuple[Path, int]] = {}
    most, kept = 3 * cluster_cpus(), list[Path]()
    try:
        for path in paths:
            if (data := _content(path)) is None:
                kept.append(path)
                continue
            running[task.remote(data, path.as_uri(), reader_for(path.name), prepare)] = path, len(data)
            while len(running) >= most or sum(size for _, size in running.values()) > IN_FLIGHT:
                yield from _finished(running, kept)
        while running:
            yield from _finished(running, kept)
    finally:
        for unfinished in running if ray.is_initialized() else ():
            ray.cancel(unfinished, force=True)
    with closing(read_files(kept, prepare)) as readings:  # which also says why one cannot be read
        yield from readings


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() and path.stat().st_size <= LARGEST else None
    except OSError:
        return None


def _finished(running: dict[Any, tuple[Path, int]], kept: list[Path]) -> Iterable[Reading]:
    (done,), _ = ray.wait([*running])
    path, _ = running.pop(done)
    try:
        yield Reading(path, *pickle.loads(zlib.decompress(ray.get(done))))
    except RayError:  # the file may be at fault, or that node: reading it here will tell
        kept.append(path)


def _read(data: bytes, url: str, reader: Reader | None, prepare: Prepare) -> bytes:
    documents, warnings = [], list[str]()
    watchdog.start(STALLED_SECONDS)
    try:
        for document in read_bytes(data, url, reader):
            warnings += document.warnings
            documents.append(prepare(document))
            watchdog.progress()
    finally:
        watchdog.stop()
    return zlib.compress(pickle.dumps((documents, tuple(warnings))), 1)


async def embed_on_cluster(model: str, texts: list[str]) -> list[Vector]:
    try:
        vectors: list[Vector] = await _embed.remote(model, texts)
    except RayError as error:
        cause = describe(error.cause if isinstance(error, RayTaskError) else error).splitlines()[0]
        raise RayAgentsError(f"A node could not embed with {model}: {cause}") from None
    return vectors


@ray.remote(num_cpus=1, max_retries=3, scheduling_strategy="SPREAD")
def _embed(model: str, texts: list[str]) -> list[Vector]:
    from ray_agents.models.encoders import use_cores
    from ray_agents.retrieval.service import LookUpService

    use_cores(1)
    return LookUpService.embed(model, texts, False)

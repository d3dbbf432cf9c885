"""An agent's use of the embedding and reranking models. If either fails, words alone do the ranking."""

import hashlib
import math
import secrets
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import anyio
from pydantic_core import to_json

from ray_agents.core.agent import Agent
from ray_agents.core.budget import FREE
from ray_agents.core.errors import ModelError, OverBudget, RayAgentsError
from ray_agents.core.events import Settled
from ray_agents.core.evidence import Passage
from ray_agents.core.host import LookUp, Reserve
from ray_agents.core.meter import ATTEMPTS, FIRST_BACKOFF
from ray_agents.core.specs import ModelSpec
from ray_agents.core.text import byte_size
from ray_agents.documents.ranking import rank
from ray_agents.documents.vectors import Vector, key_of, model_text, pack
from ray_agents.models.encoders import embed_remotely, identity, rerank_remotely
from ray_agents.models.http import http_client

T = TypeVar("T")
Embed = Callable[[list[str]], Awaitable[list[Vector]]]

RERANKED = 20  # passages; the local model reads about that many in a second
BATCH = 64  # passages to a call
MAX_QUERY = 2000  # characters
_LONGEST_WAIT = 20.0
_FUSION = 5  # of reciprocal ranks: the smaller, the more the first few places count
_FIRST_ORDER = 0.7  # how much the order that the reranker was given counts, beside its own


async def look_up(agent: Agent, method: str, *arguments: object) -> Any:
    return await agent.host.ask(LookUp(method, arguments))


async def once(agent: Agent, kind: str, asked: object, produce: Callable[[], Awaitable[Any]]) -> Any:
    """So that no other agent, and no resume, pays for the same again."""
    digest = hashlib.sha256(to_json(ascii(asked))).hexdigest()[:32]
    return await agent.once(f"{kind}/1:{digest}", produce)


async def query_vector(agent: Agent, query: str) -> Vector:
    """Empty if there is no model, or it fails."""
    if not (model := agent.run.sources.embed_model):
        return b""
    texts = [query[:MAX_QUERY]]

    async def embed() -> str:
        return (await _embed(agent, model, texts, queries=True))[0].hex()

    try:
        return bytes.fromhex(await (embed() if model.price == FREE else once(agent, "vector", texts, embed)))
    except RayAgentsError as error:
        _warn(agent, model, error)
        return b""


async def reranked(agent: Agent, query: str, passages: Sequence[Passage]) -> list[int]:
    """A new order for `passages`, which come best first.

    Their old order still counts: the model cannot see which document was named, nor a second hop.
    """
    order, model = list(range(len(passages))), agent.run.sources.rerank_model
    if not model or len(passages) < 2:
        return order
    asked = query[:MAX_QUERY], [model_text(passage) for passage in passages[:RERANKED]]
    try:
        if model.provider == "local":
            scores = await look_up(agent, "rerank", model.name, *asked)
        else:
            scores = await once(agent, "rerank", asked, lambda: _rerank_remotely(agent, model, *asked))
    except RayAgentsError as error:
        _warn(agent, model, error)
        return order
    best = sorted(order[:RERANKED], key=scores.__getitem__, reverse=True)
    fused = {n: 1 / (_FUSION + place) + _FIRST_ORDER / (_FUSION + n) for place, n in enumerate(best)}
    return [*sorted(best, key=fused.__getitem__, reverse=True), *order[RERANKED:]]


async def rank_page(agent: Agent, query: str, page: Sequence[Passage]) -> list[int]:
    """The index of each of a page's passages, best first, ranked as a search of the documents would be."""
    order = await anyio.to_thread.run_sync(rank, query, page)
    if (model := agent.run.sources.embed_model) and (vector := await query_vector(agent, query)):
        try:
            similar = await _similarities(agent, model, vector, {n: model_text(page[n]) for n in order})
            order = await anyio.to_thread.run_sync(rank, query, page, similar)
        except RayAgentsError as error:
            _warn(agent, model, error)
    return [order[n] for n in await reranked(agent, query, [page[n] for n in order])]


async def _similarities(
    agent: Agent, model: ModelSpec, query: Vector, texts: dict[int, str]
) -> dict[int, float]:
    """Of the texts that were embedded before, and of the first of the others."""
    keys = {n: key_of(text) for n, text in texts.items()}
    known = await look_up(agent, "similarities", identity(model), query, [*keys.values()])
    if new := dict([(key, texts[n]) for n, key in keys.items() if key not in known][:BATCH]):
        vectors = await _embed(agent, model, [*new.values()])
        await look_up(agent, "keep", identity(model), dict(zip(new, vectors, strict=True)))
        known |= await look_up(agent, "similarities", identity(model), query, [*new])
    return {n: known[key] for n, key in keys.items() if key in known}


async def embed_documents(
    agent: Agent,
    missing: Sequence[int],
    progress: Callable[[int, int], None] = lambda done, total: None,
    embed: Embed | None = None,
    at_once: int = 0,
) -> None:
    """Embed the passages with these keys, keeping each batch as it comes. Raises the first error."""
    model = agent.run.sources.embed_model
    assert model
    batches = (missing[n : n + BATCH] for n in range(0, len(missing), BATCH))
    failures: list[RayAgentsError] = []
    done = 0

    async def work() -> None:
        nonlocal done
        while not failures and (keys := next(batches, None)):
            try:
                if texts := await look_up(agent, "texts", identity(model), keys):
                    values = [*texts.values()]
                    vectors = await (embed(values) if embed else _embed(agent, model, values))
                    await look_up(agent, "keep", identity(model), dict(zip(texts, vectors, strict=True)))
            except RayAgentsError as error:
                return failures.append(error)
            progress(done := done + len(keys), len(missing))
        return None

    async with anyio.create_task_group() as tasks:
        for _ in range(at_once or (1 if model.provider == "local" else 4)):
            tasks.start_soon(work)
    if failures:
        raise failures[0]


async def likely_cost(agent: Agent, missing: Sequence[int]) -> float:
    model = agent.run.sources.embed_model
    if not (model and model.price and model.price.input and missing):
        return 0
    return model.price.worst(await look_up(agent, "size", identity(model), missing) // 3, 0)


async def embed_within_run(agent: Agent) -> bool:
    """Make the vectors that cost money, on the run's ledger. Returns whether every passage has one."""
    model = agent.run.sources.embed_model
    assert model
    missing = await look_up(agent, "missing", identity(model))
    why = "embedding them would take too long"
    if (cost := await likely_cost(agent, missing)) > min(agent.dollars_left, _cap(agent)) / 2:
        why = f"embedding them would cost about ${cost:.2g}, over half of what the run may spend"
    else:
        try:
            with anyio.move_on_after(min(agent.run.level.tool_timeout, agent.seconds_left) / 2):
                await embed_documents(agent, missing)
        except RayAgentsError as error:
            why = f"embedding them failed ({str(error).rstrip('.')})"
    if not (complete := bool(await look_up(agent, "finish", identity(model)))):
        advice = "Run `ray-agents index` with the same --embed-model first."
        agent.warn(f"The documents were searched by words alone, since {why}. {advice}")
    return complete


def _cap(agent: Agent) -> float:
    return agent.run.level.limits.max_cost or math.inf


async def _embed(agent: Agent, model: ModelSpec, texts: list[str], queries: bool = False) -> list[Vector]:
    if model.provider == "local":
        vectors: list[Vector] = await look_up(agent, "embed", model.name, texts, queries)
        return vectors
    client, price = await agent.shared.get(http_client), model.price or FREE

    async def attempt() -> list[Vector]:
        most = price.worst(sum(byte_size(text) + 4 for text in texts), 0)  # a token for each byte
        id = secrets.token_hex(6)
        settled = Settled(id, "released")
        try:
            await agent.host.ask(Reserve(id, "embedding", most, most, most))
            settled = Settled(id, "unknown", most)
            rows, tokens = await embed_remotely(client, model, agent.keys.get(model.key_name), texts)
            settled = (
                Settled(id, "paid", price.worst(tokens, 0)) if tokens else Settled(id, "estimated", most)
            )
            return pack(rows)
        except ModelError as error:
            settled = settled if error.billed else Settled(id, "released")
            raise
        finally:
            agent.host.emit(settled)

    return await _persist(attempt)


async def _rerank_remotely(agent: Agent, model: ModelSpec, query: str, texts: list[str]) -> list[float]:
    client = await agent.shared.get(http_client)

    async def attempt() -> list[float]:
        async with agent.charge((model.price or FREE).input, "reranking"):
            return await rerank_remotely(client, model, agent.keys.get(model.key_name), query, texts)

    return await _persist(attempt)


async def _persist(attempt: Callable[[], Awaitable[T]]) -> T:
    attempts = 0
    while True:
        try:
            return await attempt()
        except ModelError as error:
            wait = FIRST_BACKOFF * 2**attempts if error.retry_after is None else error.retry_after
            if (attempts := attempts + 1) >= ATTEMPTS.get(error.kind, 1) or wait > _LONGEST_WAIT:
                raise
        await anyio.sleep(wait)


def _warn(agent: Agent, model: ModelSpec, error: RayAgentsError) -> None:
    cause = "the budget had no room for it" if isinstance(error, OverBudget) else f"it failed: {error}"
    agent.warn(f"Passages were ranked without {model.name}, since {cause.rstrip('.')}.")

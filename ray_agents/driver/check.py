"""Checking anyone's claims, with no run around them: no agent and no journal."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, Unpack

from ray_agents.catalog.paths import home
from ray_agents.config.checker import choose_checker
from ray_agents.config.options import Options, Settings, configured_options
from ray_agents.config.options import check as checked_options
from ray_agents.config.resolve import resolve_run
from ray_agents.core import events as ev
from ray_agents.core import host
from ray_agents.core.agent import Agent
from ray_agents.core.budget import Limits
from ray_agents.core.checker import Checker, Claim
from ray_agents.core.errors import RayAgentsError, UsageError, describe
from ray_agents.core.evidence import Cited, Passage
from ray_agents.core.resources import Resources
from ray_agents.core.specs import USER, AgentSpec
from ray_agents.core.verdicts import Verdict
from ray_agents.driver.prepare import prepare_node
from ray_agents.findings.checkers import BATCH_CHARACTERS, batches, consult
from ray_agents.findings.checks import Checked, Known, check_claim
from ray_agents.findings.entailment import entail, entailment_model
from ray_agents.findings.local_checker import EntailmentChecker
from ray_agents.findings.review import chat_checker
from ray_agents.models.credentials import sign
from ray_agents.orchestrator.ledger import Ledger
from ray_agents.worker.build import AgentBuilder

LONGEST_CLAIM = 20_000  # characters
LONGEST_EVIDENCE = 1_000_000

_REACH_A_MODEL = {"base_url", "price", "context_window", "stream", "max_cost"}


@dataclass(frozen=True)
class Item:
    """A claim, and the question that it answers."""

    claim: Claim
    question: str = ""


def check(claims: Iterable[Claim | Mapping[str, Any]], **options: Unpack[Options]) -> list[Verdict]:
    """Check claims against their evidence, and block until all are done. It works in a notebook too.

    Args:
        claims: Each is a `Claim`, or a mapping with "claim", "evidence" (a text or a list of texts), and
            perhaps the "question", whose figures count as known.
        **options: `check_model`; for a chat model `base_url`, `price` and `max_cost`; and `address`, to
            spread the work over a Ray cluster.

    Returns:
        A verdict for each claim, in order.

    Raises:
        UsageError: A claim or an option is wrong. Nothing has been spent.
        RayAgentsError: The checker failed, or reached the cap (`OverBudget`).
    """
    if isinstance(claims, str | Mapping | Claim):
        raise UsageError('Give a list of claims, such as [{"claim": …, "evidence": …}].')
    items = [as_item(each, f"Claim {number}") for number, each in enumerate(claims, 1)]

    async def collect() -> list[Verdict]:
        return [verdict async for verdict in check_items(items, options, Account())]

    with ThreadPoolExecutor(1, "check") as thread:  # this one may have a loop running already
        return thread.submit(asyncio.run, collect()).result()


def as_item(given: Claim | Mapping[str, Any], where: str) -> Item:
    if isinstance(given, Claim):
        given = {"claim": given.text, "evidence": given.evidence}
    if not isinstance(given, Mapping) or not isinstance(text := given.get("claim"), str) or not text.strip():
        raise UsageError(f"{where}: `claim` is missing or empty. Give the statement to check, as text.")
    evidence = given.get("evidence")
    parts = evidence if isinstance(evidence, list | tuple) else [evidence]
    if not all(isinstance(part, str | Passage) for part in parts):
        raise UsageError(f"{where}: `evidence` must be a text or a list of texts.")
    passages = [part for part in parts if isinstance(part, Passage)]
    # As one passage, since one text may hold the heading or the unit of the next.
    if joined := "\n\n".join(part for part in parts if isinstance(part, str)).strip():
        passages.append(Passage("", "", joined))
    if len(text) > LONGEST_CLAIM or sum(len(passage.text) for passage in passages) > LONGEST_EVIDENCE:
        limits = f"{LONGEST_CLAIM:,} characters, and its evidence {LONGEST_EVIDENCE:,}"
        raise UsageError(f"{where}: a claim takes at most {limits}. Split it.")
    return Item(Claim(text.strip(), tuple(passages)), str(given.get("question") or "")[:LONGEST_CLAIM])


@dataclass
class Account:
    """A `Host` that keeps only a ledger. It serves one call at a time, so none has to wait for money."""

    ledger: Ledger = field(default_factory=lambda: Ledger(None))
    spent: float = 0.0

    def emit(self, event: ev.Event) -> None:
        if isinstance(event, ev.Settled) and event.id in self.ledger.unsettled(USER):
            self.ledger.apply(event)
            self.spent += event.cost

    async def ask(self, request: host.Ask[Any]) -> Any:
        if isinstance(request, host.Sign):
            return await sign(request)
        assert isinstance(request, host.Reserve)
        room, reserved = self.ledger.room(USER), self.ledger.offer(USER, request)
        assert reserved
        self.ledger.apply(reserved)
        return host.Grant(reserved.amount, None if room == float("inf") else room)


async def check_items(
    items: Sequence[Item], options: Mapping[str, Any], account: Account
) -> AsyncIterator[Verdict]:
    """The verdicts, in order and as they come. Only an `address` in `options` joins a cluster."""
    given = {name: value for name, value in options.items() if value is not None}
    settings = checked_options(configured_options() | given)
    choice = choose_checker(settings.check_model)
    async with AsyncExitStack() as stack:
        checker, size = choice.checker, BATCH_CHARACTERS
        if choice.chat is not None:
            # The address and price in the settings are those of the main model, which may be elsewhere.
            elsewhere = _provider(settings.model or choice.chat) != _provider(choice.chat)
            reach = checked_options(given | {"max_cost": settings.max_cost}) if elsewhere else settings
            agent = await _payer(choice.chat, reach, account, await stack.enter_async_context(Resources()))
            checker, size = chat_checker(agent), min(size, agent.model.context_window)
        rest = iter(items)
        parts = ([*islice(rest, len(batch))] for batch in batches([item.claim for item in items], size))
        work = partial(_check_locally, entailment_model(choice.name))
        async for checked in await stack.enter_async_context(
            aclosing(_map(work, parts, given.get("address")))
        ):
            for verdict in await _with_opinions(checker, checked):
                yield verdict


async def _map(
    work: Callable[[list[Item]], list[Checked]], parts: Iterable[list[Item]], address: str | None
) -> AsyncGenerator[list[Checked]]:
    if not address:
        for part in parts:
            yield await asyncio.to_thread(work, part)
        return
    from ray_agents.runtime.checking import map_on_cluster

    async with aclosing(map_on_cluster(address, work, parts)) as results:
        async for checked in results:
            yield checked


def _check_locally(model: str | None, items: list[Item]) -> list[Checked]:
    """All that costs no money: the checks in code, and those of a local model."""
    checked = [check_claim(item.claim, Known([item.question])) for item in items]
    if not model:
        return checked
    checker = EntailmentChecker(lambda pairs: asyncio.to_thread(entail, model, pairs))
    verdicts = asyncio.run(_with_opinions(checker, checked))
    return [replace(each, verdict=verdict) for each, verdict in zip(checked, verdicts, strict=True)]


async def _with_opinions(checker: Checker | None, checked: list[Checked]) -> list[Verdict]:
    asked = [each.claim for each in checked if not each.settled]
    try:
        opinions = dict(zip(asked, await consult(checker, asked), strict=True)) if checker and asked else {}
    except RayAgentsError:
        raise
    except Exception as error:
        raise RayAgentsError(f"The checker failed: {describe(error)}") from error
    return [each.with_opinion(opinions.get(each.claim, Verdict())) for each in checked]


async def _payer(model: Any, settings: Settings, account: Account, resources: Resources) -> Agent:
    """An agent that takes no steps, and only lends its meter to the checker."""
    reach = {name: getattr(settings, name) for name in _REACH_A_MODEL}
    run = resolve_run(Settings(model=model, check_model=model, effort="fast", search=(), **reach))
    run = await prepare_node(run, home(), resources)
    account.ledger = Ledger(settings.max_cost)
    spec = AgentSpec("check", USER, "", Cited(""), Limits())
    return await AgentBuilder(run.spec, run.objects, resources, True).build(spec, account)


def _provider(model: object) -> str:
    return str(getattr(model, "name", model)).partition("/")[0].lower()

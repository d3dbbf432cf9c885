"""Checking anyone's claims, with no run around them: no agent and no journal."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, Unpack

from ray_agents.catalog.paths import home
from ray_agents.config.checker import choose_checker
from ray_agents.config.options import Options, Settings, configured_options
from ray_agents.config.options import check as checked_options
from ray_agents.config.resolve import resolve_run
from ray_agents.core import events as ev
from ray_agents.core import host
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
from ray_agents.orchestrator.ledger import Ledger
from ray_agents.worker.build import AgentBuilder

T = TypeVar("T")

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
        **options: `check_model`, and for a chat model `base_url`, `price` and `max_cost`.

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
        assert isinstance(request, host.Reserve)
        room, reserved = self.ledger.room(USER), self.ledger.offer(USER, request)
        assert reserved
        self.ledger.apply(reserved)
        return host.Grant(reserved.amount, None if room == float("inf") else room)


async def check_items(
    items: Sequence[Item], options: Mapping[str, Any], account: Account
) -> AsyncIterator[Verdict]:
    """The verdicts, in order and as they come."""
    settings = checked_options(configured_options() | {k: v for k, v in options.items() if v is not None})
    async with _opened(settings, account) as (checker, size):
        done = 0
        for batch in batches([item.claim for item in items], size):
            checked = await asyncio.to_thread(_by_code, items[done : (done := done + len(batch))])
            asked = [each.claim for each in checked if not each.settled]
            opinions = (
                dict(zip(asked, await _consult(checker, asked), strict=True)) if checker and asked else {}
            )
            for each in checked:
                yield each.with_opinion(opinions.get(each.claim, Verdict()))


def _by_code(items: Sequence[Item]) -> list[Checked]:
    return [check_claim(item.claim, Known([item.question])) for item in items]


async def _consult(checker: Checker, claims: Sequence[Claim]) -> list[Verdict]:
    try:
        return await consult(checker, claims)
    except RayAgentsError:
        raise
    except Exception as error:
        raise RayAgentsError(f"The checker failed: {describe(error)}") from error


@asynccontextmanager
async def _opened(settings: Settings, account: Account) -> AsyncIterator[tuple[Checker | None, int]]:
    """The checker, and how many characters it takes at once."""
    choice = choose_checker(settings.check_model)
    if model := entailment_model(choice.name):
        yield EntailmentChecker(lambda pairs: asyncio.to_thread(entail, model, pairs)), BATCH_CHARACTERS
    elif choice.chat is None:
        yield choice.checker, BATCH_CHARACTERS
    else:
        reach = settings.model_dump(include=_REACH_A_MODEL - {"price"}) | {"price": settings.price}
        run = resolve_run(
            Settings(model=choice.chat, check_model=choice.chat, effort="fast", search=(), **reach)
        )
        account.ledger = Ledger(settings.max_cost)
        async with Resources() as resources:
            run = await prepare_node(replace(run, warnings=[]), home(), resources)
            builder = AgentBuilder(run.spec, run.objects, resources, True)
            agent = await builder.build(AgentSpec("check", USER, "", Cited(""), Limits()), account)
            yield chat_checker(agent), min(BATCH_CHARACTERS, run.spec.models["check"].context_window)

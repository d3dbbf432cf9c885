"""Holds a run to the limits of the API key that pays for it, which other runs and processes draw on too."""

import asyncio
import math
from collections import defaultdict
from contextlib import suppress

from ray_agents.core import events as ev
from ray_agents.core.errors import OverBudget, RayAgentsError
from ray_agents.core.host import Reserve
from ray_agents.core.progress import Progress
from ray_agents.journal import Journal, patiently
from ray_agents.journal.spending import CAPPED, Booked, Booking
from ray_agents.orchestrator.journal_writer import JournalWriter
from ray_agents.orchestrator.ledger import Ledger
from ray_agents.protocol import Outbox

POLL = 0.25  # seconds between tries while other runs' calls hold the money


class Bookings:
    """Sends the bookings of all of an orchestrator's runs, with one transaction for those of each key."""

    def __init__(self, journal: Journal, writer: JournalWriter) -> None:
        self._journal = journal
        self._writer = writer
        self._due: Outbox[tuple[str, Booking, asyncio.Future[Booked]]] = Outbox()

    async def book(self, account: str, booking: Booking) -> Booked:
        reply: asyncio.Future[Booked] = asyncio.get_running_loop().create_future()
        self._due.put((account, booking, reply))
        return await reply

    async def serve(self) -> None:
        while True:
            batch = await self._due.take()
            by_account: defaultdict[str, dict[str, Booking]] = defaultdict(dict)
            for account, booking, _ in batch:
                by_account[account][booking.run] = booking
            booked: dict[str, Booked] = {}
            error = RayAgentsError("Another process has taken this run over.")
            try:
                await self._writer.committed()  # money goes back only once the journal shows it unspent
                for account, bookings in by_account.items():
                    booked |= await patiently(self._journal.spending.book, account, [*bookings.values()])
            except RayAgentsError as cause:
                error = cause
            for _, booking, reply in batch:
                if not reply.done():
                    reply.set_result(booked[booking.run]) if booking.run in booked else reply.set_exception(
                        error
                    )


class KeyBudget:
    """One run's share. It never has more committed than it has booked."""

    def __init__(self, account: str, bookings: Bookings, progress: Progress, ledger: Ledger) -> None:
        self.account = account
        self.ran_out = False
        self._bookings = bookings
        self._progress = progress
        self._ledger = ledger
        self._booked = 0.0
        self._turn = asyncio.Lock()
        self._changed = asyncio.Event()
        self._task = asyncio.create_task(self._keep_up())

    async def offer(self, agent: str, request: Reserve) -> ev.Reserved | None:
        """As `Ledger.offer`. Record the reservation before anything else is awaited."""
        try:
            return await self._offer(agent, request)
        except OverBudget:
            self.ran_out |= CAPPED in self._progress.spec.labels
            raise

    async def _offer(self, agent: str, request: Reserve) -> ev.Reserved | None:
        ledger = self._ledger
        while (reserved := ledger.offer(agent, request)) and reserved.amount:
            if (wanted := ledger.committed_after(reserved)) <= self._booked:
                break
            enough = wanted - max(0.0, reserved.amount - request.enough)
            try:
                async with self._turn:
                    booked = await self._book(max(wanted, self._booked), enough, calling=True)
            finally:
                self._changed.set()  # what it does not use goes back
            if booked.wait:
                await asyncio.sleep(POLL)
            elif booked.total < wanted:
                try:
                    return ledger.offer(agent, request, limit=booked.total)
                except OverBudget:
                    self.ran_out = True
                    raise
        return reserved

    def changed(self) -> None:
        self._changed.set()

    async def update(self, ended: bool = False) -> None:
        """Book what the run has now committed, and so give back the rest."""
        async with self._turn:
            wanted = self._progress.usage.cost_usd if ended else self._ledger.committed
            if math.isfinite(self._booked):
                wanted = self._booked = min(self._booked, wanted)
            await self._book(wanted, 0.0, calling=self._ledger.in_flight)

    def close(self) -> None:
        self._task.cancel()

    async def _book(self, wanted: float, enough: float, calling: bool) -> Booked:
        wanted = wanted if math.isfinite(wanted) else self._ledger.committed
        booking = Booking(self._progress.spec.id, self._progress.usage.cost_usd, wanted, enough, calling)
        booked = await self._bookings.book(self.account, booking)
        self._booked = booked.total
        return booked

    async def _keep_up(self) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            with suppress(RayAgentsError):  # too much stays booked, which is the safe side
                await self.update()

"""What each API key has spent, by day, and the limits that every process holds it to.

A run books the worst case of a call before it makes it, and takes back what the call did not cost. More is
booked only on today, and only if it fits. So no day or month passes its limit, whatever crashes when.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain

from ray_agents.journal.database import Database, Query, marks

LABEL = "charged_to"  # on a run: the name of the key that pays for it
CAPPED = "capped_by_key"  # on a run whose cap is what its key had left
MARGIN = 1e-9  # dollars left unused under a limit, so that no rounding error passes it

_TOTALS = """
SELECT
    (SELECT per_day FROM limits WHERE account = ?), (SELECT per_month FROM limits WHERE account = ?),
    coalesce(sum(CASE WHEN day >= ? THEN dollars END), 0), coalesce(sum(dollars), 0)
FROM spend WHERE account = ? AND day >= ?
"""


@dataclass(frozen=True)
class KeyLimits:
    per_day: float | None = None
    per_month: float | None = None


@dataclass(frozen=True)
class Booking:
    """Amounts are totals for the whole run, so to repeat a booking changes nothing."""

    run: str
    settled: float  # what its finished calls cost
    wanted: float  # with what it has reserved and held back
    enough: float = 0.0  # rather than take less, it waits for the calls of other runs to settle
    calling: bool = False


@dataclass(frozen=True)
class Booked:
    total: float  # infinite for a key with no limit
    wait: bool = False


@dataclass(frozen=True)
class DaySpend:
    key: str
    day: str
    runs: int
    cost_usd: float
    unconfirmed_cost_usd: float  # set aside for calls that are in flight, or were when a run was interrupted


def today() -> str:
    return datetime.now(UTC).date().isoformat()


class Spending:
    def __init__(self, db: Database) -> None:
        self._db = db

    def set_limits(self, limits: Mapping[str, KeyLimits]) -> None:
        sql = """INSERT INTO limits VALUES (?, ?, ?)
            ON CONFLICT (account) DO UPDATE SET per_day = excluded.per_day, per_month = excluded.per_month"""
        for account, limit in limits.items():
            self._db.query(sql, account, limit.per_day, limit.per_month)

    def limits(self) -> dict[str, KeyLimits]:
        return {account: KeyLimits(*rest) for account, *rest in self._db.query("SELECT * FROM limits")}

    def left(self, account: str) -> dict[str, float]:
        """What the key can still spend this "day" and this "month", if its live runs spend no more."""
        day = today()
        left = _left(self._db.query, account, day)
        rows = self._db.query(
            "SELECT run, day, reserved FROM spend WHERE account = ? AND reserved > 0", account
        )
        live = self._db.locked({run for run, _, _ in rows})
        for period, start in (("day", day), ("month", day[:7])):
            left[period] += sum(reserved for run, when, reserved in rows if run in live and when >= start)
        return left

    def book(self, account: str, bookings: Sequence[Booking]) -> dict[str, Booked]:
        """One booking for each run. Runs that others have taken over are left out of the reply."""
        day, runs = today(), [booking.run for booking in bookings]
        sql = "SELECT run FROM spend WHERE account = ? AND reserved > 0 AND calling = 1"
        calling = self._db.locked({run for (run,) in self._db.query(sql, account)})
        with self._db.transaction(f"spend/{account}") as query:
            lost, left = self._db.lost(runs, query), _left(query, account, day)
            days: defaultdict[str, dict[str, float]] = defaultdict(dict)
            for run, when, dollars in query(
                f"SELECT run, day, dollars FROM spend WHERE run IN {marks(runs)}", *runs
            ):
                days[run][when] = dollars
            replies, rows = {}, []
            # Those that give money back go first.
            for booking in sorted(bookings, key=lambda b: b.wanted > sum(days[b.run].values())):
                if (run := booking.run) in lost:
                    continue
                had, free = sum(days[run].values()), max(0.0, min(left.values()) - MARGIN)
                wait = had + free < min(booking.wanted, booking.enough) and bool(calling - {run})
                total = max(booking.settled, had if wait else min(booking.wanted, had + free))
                is_calling = booking.calling and not wait
                (calling.add if is_calling else calling.discard)(run)
                reserved = total - booking.settled
                for when, change in _spread(total - had, days[run], day):
                    left["day"] -= change * (when >= day)
                    left["month"] -= change * (when >= day[:7])
                    dollars = round(days[run].get(when, 0.0) + change, 12)
                    rows.append(
                        (account, when, run, dollars, round(min(dollars, reserved), 11), int(is_calling))
                    )
                    reserved -= min(dollars, reserved)
                replies[run] = Booked(math.inf if math.isinf(free) else total, wait)
            _write(query, rows)
        return replies

    def by_day(self, since: str) -> list[DaySpend]:
        """Newest first."""
        sql = """SELECT account, day, count(*), sum(dollars), sum(reserved) FROM spend
            WHERE day >= ? AND dollars > 0 GROUP BY account, day ORDER BY day DESC, account"""
        return [DaySpend(*row) for row in self._db.query(sql, since)]

    def copy_from(self, source: "Spending") -> None:
        for row in source._db.query("SELECT * FROM spend"):
            self._db.query(f"INSERT INTO spend VALUES {marks(row)} ON CONFLICT DO NOTHING", *row)


def _left(query: Query, account: str, day: str) -> dict[str, float]:
    [(per_day, per_month, on_day, in_month)] = query(_TOTALS, account, account, day, account, day[:7])
    periods = {"day": (per_day, on_day), "month": (per_month, in_month)}
    return {name: math.inf if limit is None else limit - spent for name, (limit, spent) in periods.items()}


def _spread(change: float, days: Mapping[str, float], day: str) -> list[tuple[str, float]]:
    """The change to each of a run's days, newest first. More goes on `day`, and less comes off the newest."""
    changes = []
    for when in sorted({day, *days}, reverse=True):
        part = (change if when == day else 0.0) if change > 0 else max(change, -days.get(when, 0.0))
        change -= part
        if part or when in days:
            changes.append((when, part))
    return changes


def _write(query: Query, rows: Sequence[Sequence[object]]) -> None:
    if rows:
        sql = f"""INSERT INTO spend VALUES {", ".join(map(marks, rows))} ON CONFLICT (account, day, run)
            DO UPDATE SET
                dollars = excluded.dollars, reserved = excluded.reserved, calling = excluded.calling"""
        query(sql, *chain(*rows))

"""Domain and date filters: combining the run's with a model's, and checking hits against them."""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from typing import Literal
from urllib.parse import urlsplit

from ray_agents.core.errors import UsageError
from ray_agents.core.specs import Filters
from ray_agents.web.backends import Hit, Query

Recency = Literal["hour", "day", "week", "month", "year"]
# Shortest first. Hits have no time of day, so an hour may reach into yesterday.
DAYS: dict[Recency, int] = {"hour": 1, "day": 1, "week": 7, "month": 31, "year": 366}
_DOMAIN = re.compile(r"(-?)(?:https?://)?\*?\.?(\w[\w.-]*?)\.?(?::\d+)?/?")


def narrow(outer: Filters, inner: Filters, today: date) -> Filters:
    """What both allow, with domains in their plain form. `UsageError` if that is nothing."""
    wide, close = _plain(outer.domains), _plain(inner.domains)
    allowed, wanted = included(wide), included(close)
    both = [d for d in wanted if not allowed or _within(d, allowed)]
    both += [d for d in allowed if not wanted or _within(d, wanted)]
    barred = excluded((*wide, *close))
    both = [domain for domain in both if not _within(domain, barred)]
    if (allowed or wanted) and not both:
        raise UsageError(f"No domain is left to search: this run's filter is {', '.join(wide or close)}.")

    recency = next((span for span in DAYS if span in (outer.recency, inner.recency)), None)
    after = max(filter(None, (outer.after, inner.after)), default=None)
    before = min(filter(None, (outer.before, inner.before)), default=None)
    if recency and (after or before):  # no service takes both
        after, recency = max(after or date.min, today - timedelta(DAYS[recency])), None
    if after and before and after > before:
        raise UsageError(f"No date is both from {after} and up to {before}. Widen the date filters.")
    return Filters(tuple(dict.fromkeys([*both, *(f"-{d}" for d in barred)])), recency, after, before)


def included(domains: Iterable[str]) -> list[str]:
    return [domain for domain in domains if not domain.startswith("-")]


def excluded(domains: Iterable[str]) -> list[str]:
    return [domain[1:] for domain in domains if domain.startswith("-")]


def earliest(query: Query) -> date | None:
    recency = query.filters.recency
    return query.today - timedelta(DAYS[recency]) if recency else query.filters.after


def period(query: Query) -> str | None:
    """For services that know only day, week, month and year: the shortest that reaches back far enough."""
    days = (query.today - (earliest(query) or date.min)).days
    return next((span for span, reach in DAYS.items() if span != "hour" and days <= reach), None)


def with_sites(text: str, domains: tuple[str, ...]) -> str:
    """For services whose only domain filter is the `site:` operator. A long list is left to `passes`."""
    wanted, barred = included(domains), excluded(domains)
    terms = [" OR ".join(f"site:{domain}" for domain in wanted)] if 0 < len(wanted) <= 5 else []
    return " ".join([text, *terms, *(f"-site:{domain}" for domain in barred[:3])])


def passes(hit: Hit, query: Query, any_identifier: bool = False) -> bool:
    """Whether the filters allow the hit. One without a date passes any date filter.

    It must be a web page, unless it is from a back end that may use `any_identifier`.
    """
    try:
        url = urlsplit(hit.url)
        scheme, host = url.scheme, (url.hostname or "").rstrip(".").encode("idna").decode()
    except ValueError:
        scheme = host = ""
    wanted, barred = included(query.filters.domains), excluded(query.filters.domains)
    first, last = earliest(query) or date.min, query.filters.before or date.max
    return (
        bool(hit.url if any_identifier else scheme in ("http", "https") and host)
        and (not wanted or _within(host, wanted))
        and not _within(host, barred)
        and (hit.published is None or first <= hit.published <= last)
    )


def _within(host: str, domains: Iterable[str]) -> bool:
    return any(f".{host}".endswith(f".{domain}") for domain in domains)


def _plain(domains: Iterable[str]) -> list[str]:
    plain = []
    for typed in re.findall(r"[^\s,;]+", " ".join(domains)):
        match = _DOMAIN.fullmatch(typed.lower())
        try:
            name = match[2].encode("idna").decode() if match else ""
        except UnicodeError:
            name = ""
        if not (match and name):
            raise UsageError(f"{typed[:80]!r} is not a domain. Write example.org, or -example.org to bar it.")
        plain.append(match[1] + name)
    return plain

"""What a run would do with these settings, and what stands in its way."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

import anyio

from ray_agents.config.options import Settings, check, configured_options
from ray_agents.config.resolve import ResolvedRun, resolve_run
from ray_agents.core.errors import RayAgentsError
from ray_agents.driver.doctor import live, machine, plan
from ray_agents.driver.doctor.line import Line


async def examine(flags: Mapping[str, Any], try_live: bool) -> AsyncIterator[Line]:
    """A fault is a line like any other, so that one does not hide the next."""
    settings: Settings | None = None
    resolved: ResolvedRun | None = None
    yield machine.platform_line()
    try:
        configured = configured_options()
        for line in plan.settings(configured, flags):
            yield line
        settings = check(configured | dict(flags))
        resolved = await anyio.to_thread.run_sync(resolve_run, settings)
    except RayAgentsError as error:
        yield Line("run" if settings else "settings", str(error), "fail")
    for line in (*(plan.describe(resolved) if resolved else ()), plan.keys(), machine.extras()):
        yield line
    for line in await machine.disk(flags if settings else None):
        yield line
    for line in await machine.cluster(settings or check({})):
        yield line
    if try_live and resolved:
        for line in await live.try_model(resolved):
            yield line
        yield await live.try_search(resolved, flags)

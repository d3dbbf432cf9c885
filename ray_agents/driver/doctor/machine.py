"""What is installed here and on the cluster, and whether runs can be stored."""

import os
import platform
import re
import shutil
import sys
from collections import Counter
from collections.abc import Mapping
from importlib import metadata
from typing import Any

from ray_agents.catalog.paths import home
from ray_agents.config.options import Settings
from ray_agents.core.errors import RayAgentsError
from ray_agents.driver.doctor.line import Line
from ray_agents.driver.session import Session

LOW_DISK = 2**30  # bytes


def platform_line() -> Line:
    system = f"{platform.system()} {platform.machine()}"
    text = f"{_version('ray-agents')}, on Python {platform.python_version()} and {system}"
    if sys.platform == "win32":
        return Line("ray-agents", f"{text}. Windows is not tested: use WSL.", "warn")
    return Line("ray-agents", text)


def extras() -> Line:
    """By the package's own metadata, so that there is no second list to keep."""
    complete: dict[str, bool] = {}
    for requirement in (metadata.requires("ray-agents") or ()) if _version("ray-agents") else ():
        if (match := re.match(r"([\w.-]+).*extra == ['\"](\w+)", requirement)) and match[2] != "dev":
            complete[match[2]] = complete.get(match[2], True) and bool(_version(match[1]))
    have, lack = (", ".join(name for name in complete if complete[name] is state) for state in (True, False))
    return Line("extras", f"{have or 'none'}{lack and f'. Not installed: {lack}'}")


async def disk(flags: Mapping[str, Any] | None) -> list[Line]:
    """`flags` is None if the settings are too broken to open the journal with."""
    folder = home()
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if os.path.exists(path))).free  # noqa: PTH110
    lines = [Line("disk", f"runs and indexes are kept in {folder}, with {free / 1e9:,.1f} GB free")]
    if free < LOW_DISK:
        lines.append(Line("disk", "It is nearly full. Free some space, or set RAY_AGENTS_HOME.", "warn"))
    try:
        if flags is not None:
            await Session(flags).close()
    except RayAgentsError as error:
        lines.append(Line("disk", str(error), "fail"))
    return lines


async def cluster(settings: Settings) -> list[Line]:
    if settings.inline:
        return [Line("ray", "not used: agents run in this process")]
    from ray_agents.runtime.connection import check_ray

    address = settings.address or os.environ.get("RAY_ADDRESS") or "local"
    try:
        check_ray()
        if address == "local":
            return [
                Line("ray", f"{_version('ray')}. A private instance starts on loopback with the first run")
            ]
        from ray_agents.runtime.survey import survey

        nodes = await survey(address)
    except RayAgentsError as error:
        return [Line("ray", str(error), "fail")]
    lines = [
        Line("ray", f"the cluster at {address}: {len(nodes)} alive, with {sum(n.cpus for n in nodes):g} CPUs")
    ]
    for versions, count in Counter(tuple(node.versions.items()) for node in nodes).items():
        hosts = [node.address for node in nodes if tuple(node.versions.items()) == versions]
        text = f"{count} with {', '.join(map(' '.join, versions)) or 'no answer'}"
        if dict(versions).get("ray-agents") == _version("ray-agents"):
            lines.append(Line("ray", text))
        else:
            remedy = f"Install ray-agents {_version('ray-agents')} there" if versions else "Restart Ray there"
            lines.append(Line("ray", f"{text}: {', '.join(hosts[:5])}. {remedy}.", "fail"))
    return lines


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None

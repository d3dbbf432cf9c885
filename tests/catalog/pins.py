"""What a shipped pin means to a run. `python -m tests.catalog.pins PIN` prints `pinned/PIN.json`."""

import asyncio
import hashlib
import json
import re
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from ray_agents import Researcher
from ray_agents.catalog.levels import load_level
from ray_agents.testing import ScriptedModel


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def missing(now, pinned, path=""):
    """The places where `now` differs from what was pinned. Keys that it adds do not count."""
    if isinstance(pinned, dict) and isinstance(now, dict):
        return [at for key, value in pinned.items() for at in missing(now.get(key), value, f"{path}/{key}")]
    return [] if now == pinned else [path]


async def meaning(pin):
    """The level's settings and prompts, the roles that its runs carry, and what its first agent is sent."""
    level, model = load_level(pin), ScriptedModel(["Done."])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bridge.md").write_text("The Ness Bridge opened in 1932.")
        async with Researcher(model=model, docs=folder, effort=pin, inline=True) as researcher:
            await (run := await researcher.start("When?")).result()
    first = min(model.requests, key=lambda request: ("merger" in request.cache_key, request.cache_key))
    system = re.sub(
        r"\d{4}-\d\d-\d\d|\d+ seconds", "", first.system.replace(Path(folder).resolve().as_posix(), "")
    )
    settings = asdict(level) | {"prompts": {name: digest(text) for name, text in level.prompts.items()}}
    roles = {
        name: asdict(role) | {"instructions": digest(role.instructions)}
        for name, role in run.spec.roles.items()
    }
    found = {
        "level": settings,
        "providers": list(level.models),
        "role names": list(roles),
        "roles": roles,
        "system": digest(system),
        "tools": [[tool.name, digest(asdict(tool))] for tool in first.tools],
    }
    return json.loads(json.dumps(found))


if __name__ == "__main__":
    parts = asyncio.run(meaning(sys.argv[1]))
    print(
        "{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(part)}" for name, part in parts.items()) + "\n}"
    )

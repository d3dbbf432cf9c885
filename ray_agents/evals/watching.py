"""Watching providers' lists of models, and putting each new one through the selection loop once."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Unpack

import anyio

from ray_agents.catalog.paths import home
from ray_agents.core.errors import RayAgentsError, UsageError
from ray_agents.evals.configuration import Configuration
from ray_agents.evals.selection import Decision
from ray_agents.evals.tuning import Paths, TuneOptions, Tuner
from ray_agents.models.http import NoReply, http_client
from ray_agents.models.providers import PROVIDERS, has_key

FORMAT = 1
INTERVAL = 3600.0
LISTING_SECONDS = 60
LARGEST_LISTING = 16 * 2**20  # bytes


async def watch(
    suites: Paths,
    *,
    match: Sequence[str] = (),
    interval: float | None = INTERVAL,
    on_notice: Callable[[str], None] = lambda _: None,
    **options: Unpack[TuneOptions],
) -> AsyncIterator[Decision]:
    """Yield a decision on each model that appears. The first look at a provider only notes what it has.

    Args:
        suites: Files of tasks.
        match: Patterns such as "openai/gpt-*". Without any, every new model is tried.
        interval: Seconds between looks. None looks once, for a scheduler to repeat.
        on_notice: Called with each line of news, such as a model that is passed over.
        **options: See `TuneOptions`.

    Raises:
        UsageError: The suite or an option is wrong.
        RayAgentsError: With no `interval`, a provider's models could not be listed.
    """
    tuner = Tuner.of(suites, options)
    original, servers = tuner.incumbent, _servers(tuner.incumbent)
    seen, passed_over = Seen(original.level.name), set()
    on_notice(f"Watching {', '.join(f'{url}/models' for url in servers.values())}.")
    while True:
        faults = []
        for provider, url in servers.items():
            try:
                listed = await list_models(provider, url)
            except RayAgentsError as error:
                faults.append(error)
                continue
            if (known := seen.at(url)) is None:
                seen.add(url, listed)
                on_notice(
                    f"Noted the {len(listed)} models that {provider} has now. To try one, use --candidate."
                )
                continue
            for name in (name for name in listed if name not in known and name not in passed_over):
                if match and not any(fnmatchcase(name.lower(), pattern.lower()) for pattern in match):
                    continue
                try:
                    candidate = original.but(original.name, effort=tuner.incumbent.level).with_model(name)
                    tuner.contenders([candidate])
                except UsageError as error:  # it is not noted as seen, so a later watch takes it up
                    passed_over.add(name)
                    on_notice(f"Passing over {name}. {error}")
                    continue
                on_notice(f"New model: {name}")
                decision = await tuner.decide([candidate], original)
                seen.add(url, [name])
                yield decision
        if interval is None:
            if faults:
                raise faults[0]
            return
        for fault in faults:
            on_notice(f"{fault} Trying again in {interval:g} s.")
        await asyncio.sleep(interval)


async def list_models(provider: str, url: str) -> list[str]:
    """What a server offers, as PROVIDER/NAME."""
    key = os.environ.get(PROVIDERS[provider].key_name, "").strip() or None
    if provider == "anthropic":  # its list comes in pages, newest first
        headers, query = {"x-api-key": key or "", "anthropic-version": "2023-06-01"}, "?limit=1000"
    else:
        headers, query = {"authorization": f"Bearer {key}"} if key else {}, ""
    problem = f"Cannot list the models at {url}/models"
    try:
        with anyio.fail_after(LISTING_SECONDS):
            async with http_client() as client, client.send(f"{url}/models{query}", headers) as response:
                if not 200 <= response.status < 300:  # its body is left out, since it may repeat the key
                    raise RayAgentsError(f"{problem}: HTTP {response.status}.")
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > LARGEST_LISTING:
                        raise RayAgentsError(f"{problem}: the reply is over {LARGEST_LISTING >> 20} MiB.")
        return sorted(
            {f"{provider}/{model['id'].removeprefix('models/')}" for model in json.loads(body)["data"]}
        )
    except NoReply as error:
        raise RayAgentsError(f"{problem}: {error.name}.") from None
    except OSError as error:
        raise RayAgentsError(f"{problem}: {type(error).__name__}.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise RayAgentsError(f"{problem}: the reply is not a list of models.") from None


@dataclass
class Seen:
    """The models that one level is done with, by server."""

    level: str

    def at(self, url: str) -> set[str] | None:
        return None if (names := self._read().get(url)) is None else set(names)

    def add(self, url: str, names: Sequence[str]) -> None:
        servers = self._read()
        servers[url] = sorted({*servers.get(url, ()), *names})
        self._path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = self._path.with_suffix(f".{os.getpid()}")
        unfinished.write_text(json.dumps({"format": FORMAT, "servers": servers}, indent=1))
        unfinished.replace(self._path)

    @property
    def _path(self) -> Path:
        return home() / "watch" / f"{self.level}.json"

    def _read(self) -> dict[str, list[str]]:
        try:
            match json.loads(self._path.read_bytes()):
                case {"format": format, "servers": dict(servers)} if format == FORMAT:
                    return servers
        except FileNotFoundError:
            return {}
        except ValueError:
            pass
        raise UsageError(f"{self._path} is damaged, or from a newer ray-agents. Delete it to start afresh.")


def _servers(incumbent: Configuration) -> dict[str, str]:
    """Base URLs by provider: the incumbent's, and those others in its level whose key is set."""
    main = incumbent.spec.models["main"]
    servers = {name: PROVIDERS[name].base_url for name in incumbent.level.models if has_key(name)}
    servers = {name: url for name, url in (servers | {main.provider: main.base_url}).items() if url}
    if not servers:
        raise UsageError(
            "There is no provider to watch. Set a provider's key, or give --model and --base-url."
        )
    return servers

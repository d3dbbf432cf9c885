"""The public surface as data. `python -m tests.releases.surface` prints it, for a new release's folder."""

import dataclasses
import inspect
import json
import pkgutil

import typer.main
from fastapi.testclient import TestClient

import ray_agents
from ray_agents import events, testing
from ray_agents.cli import app
from ray_agents.server.app import create_app

OTHERS = [
    *(f"ray_agents.evals:{name}" for name in ("ablate", "evaluate", "tune", "watch", "write_report")),
    *(f"ray_agents.catalog.levels:{n}" for n in ("load_level", "list_levels", "save_level", "roll_back")),
    "ray_agents.server.app:create_app",
    "ray_agents.server.functions:ClientFunctions",
]
# Only a Researcher makes these, so their constructors are not public.
HANDLES = ("Agent", "Run", "Team")


def parameters(function):
    """Each parameter's name, kind and default. `**options` is followed by the names that it takes."""
    found = []
    for p in inspect.signature(function).parameters.values():
        simple = isinstance(p.default, str | int | float | tuple | None)
        default = "required" if p.default is p.empty else repr(p.default) if simple else "optional"
        if p.kind is p.VAR_KEYWORD and (options := getattr(p.annotation, "__args__", None)):
            found += [[name, "KEYWORD_ONLY", "optional"] for name in options[0].__annotations__]
        elif p.name != "self":
            found.append([p.name, p.kind.name, "optional" if "VAR" in p.kind.name else default])
    return found


def signatures():
    paths = [f"ray_agents:{name}" for name in ray_agents.__all__ if name not in ("events", "__version__")]
    paths += [f"ray_agents.testing:{name}" for name in testing.__all__]
    paths += [f"ray_agents:events.{cls.__name__}" for cls in vars(events).values() if is_event(cls)]
    found = {}
    for path in paths + OTHERS:
        item = pkgutil.resolve_name(path)
        if inspect.isfunction(item):
            found[path] = parameters(item)
        elif inspect.isclass(item):
            own = inspect.isfunction(item.__init__) and item.__name__ not in HANDLES
            found[path] = parameters(item.__init__) if own else []
            for name, member in inspect.getmembers(item):
                if not name.startswith("_") and inspect.isfunction(member):
                    found[f"{path}.{name}"] = parameters(member)
                elif not name.startswith("_") and isinstance(member, property):
                    found[f"{path}.{name}"] = []
            if dataclasses.is_dataclass(item):
                found |= {f"{path}.{field.name}": [] for field in dataclasses.fields(item)}
    return found


def is_event(item):
    return inspect.isclass(item) and issubclass(item, events.Event)


def commands(group=None, prefix=""):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        yield f"{prefix}{name}"
        yield from (f"{prefix}{name} {flag}" for p in command.params for flag in (*p.opts, *p.secondary_opts))
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")


def routes():
    paths = create_app(inline=True, search=[]).openapi()["paths"]
    listed = [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]
    # These are left out of the schema, so ask the app itself. It answers 404 or 405 to an unknown route.
    client = TestClient(
        create_app(inline=True, search=[]), "http://localhost", False, client=("127.0.0.1", 1)
    )
    hidden = ["GET /", *(r.replace("responses", "agent") for r in listed if "responses" in r)]
    return listed + [
        route for route in hidden if client.request(*route.split()).status_code not in (404, 405)
    ]


def surface():
    return {"commands": sorted(commands()), "routes": sorted(routes()), "signatures": signatures()}


if __name__ == "__main__":
    described = surface()
    lines = [f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in described["signatures"].items()]
    head = json.dumps({name: described[name] for name in ("commands", "routes")}, indent=1)[:-2]
    print(head + ',\n "signatures": {\n' + ",\n".join(lines) + "\n }\n}")

"""What the operator lets callers choose. Every run that the server starts passes through here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from ray_agents.catalog.files import unknown
from ray_agents.catalog.levels import list_levels, load_level
from ray_agents.config.models import resolve_models
from ray_agents.config.options import Settings, check
from ray_agents.config.plans import plan_names
from ray_agents.core.specs import Filters, Level
from ray_agents.server.errors import Refusal
from ray_agents.web.filters import narrow

ANY_MODEL = ("auto", "default", "ray-agents")  # for clients that insist on naming one
OLD_NAMES = {
    "fast-search": "fast",
    "pro-search": "low",
    "deep-research": "medium",
    "advanced-deep-research": "high",
    "wide-research": "xhigh",
    "ultra-preview": "ultra",
}
_PIN = re.compile(r"[\w-]+(@(\d{4}-\d\d-\d\d\.\d+|draft-\w+))?")  # and so never a path


@dataclass(frozen=True)
class Policy:
    settings: Settings
    efforts: Sequence[str]  # empty for all
    models: Sequence[str]
    max_fanout: int

    def levels(self) -> list[Level]:
        """The default first."""
        default, others = self.level(None), map(load_level, self.efforts) if self.efforts else list_levels()
        return [default, *(level for level in others if level.name != default.name)]

    def level(self, wanted: str | None) -> Level:
        effort = self.settings.effort
        default = effort if isinstance(effort, Level) else load_level(str(effort))
        if wanted is None:
            return default
        wanted = OLD_NAMES.get(wanted := wanted.strip().lower(), wanted)
        if wanted in (default.name, default.pin):
            return default
        if not _PIN.fullmatch(wanted):
            raise Refusal(400, "`effort` must be a level's name, or a pin: NAME@YYYY-MM-DD.N.", "effort")
        allowed = [name.strip().lower() for name in self.efforts]
        if allowed and wanted not in allowed and wanted.partition("@")[0] not in allowed:
            if found := [level for level in self.levels() if wanted in (level.name, level.pin)]:
                return found[0]
            raise Refusal(400, unknown("level", wanted, [level.name for level in self.levels()]), "effort")
        with Refusal.of("effort"):
            return load_level(wanted)

    def choose_models(self, names: Sequence[str], level: Level) -> dict[str, Any]:
        """The options for a model and its fallback."""
        settings = self.settings
        own = resolve_models(settings, level, ()).specs["main"].name
        if barred := [name for name in names if name not in (own, *self.models)]:
            offer = ", ".join([*(level.name for level in self.levels()), own, *self.models])
            raise Refusal(400, f"This server does not offer {barred[0]!r:.80}. Use one of: {offer}.", "model")
        # Cast beside the operator's model, or they would take on its base URL and its price.
        specs = resolve_models(settings, level, [name for name in names if name != own]).specs
        specs[own] = specs["main"]
        options = dict(zip(("model", "fallback_model"), map(specs.get, names), strict=False))
        if names[0] == own:
            del options["model"]
        if "model" in options:
            for key in ("small", "fallback"):
                if isinstance(getattr(settings, f"{key}_model"), str):
                    options.setdefault(f"{key}_model", specs[key])
        return options

    def confine(self, options: dict[str, Any]) -> dict[str, Any]:
        """A caller's options, within the operator's. To ask for more than a cap is an error."""
        settings, options = self.settings, {name: v for name, v in options.items() if v is not None}
        effort = options.get("effort")
        level = effort if isinstance(effort, Level) else self.level(effort)
        asked = check(options)
        if asked.plan and asked.plan.lower() not in plan_names():  # and so never a module or a path
            raise Refusal(400, unknown("plan", asked.plan, plan_names()), "plan")
        for name, cap in (vars(settings.limits) | {"fanout": self.max_fanout}).items():
            if cap is not None and (getattr(asked, name) or 0) > cap:
                raise Refusal(400, f"`{name}` may be at most {cap:g} on this server.", name)
        for name, cap in vars(settings.limits).items():
            if cap is not None:  # a cap lowers a level's limit, and never raises it
                usual = getattr(level.limits, name)
                options.setdefault(name, cap if usual is None else min(cap, usual))
        with Refusal.of("tools"):
            filters = narrow(_filters(settings), _filters(asked), date.today())
        return options | {
            **vars(filters),
            "effort": replace(level, fanout=min(level.fanout, self.max_fanout)),
            "instructions": f"{settings.instructions}\n\n{asked.instructions}".strip(),
            "skills": (*settings.skills, *asked.skills),
            "labels": settings.labels | asked.labels,
        }


def _filters(settings: Settings) -> Filters:
    return Filters(settings.domains, settings.recency, settings.after, settings.before)

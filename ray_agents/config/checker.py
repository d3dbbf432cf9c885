"""What `check_model` names: a local entailment model, a chat model, or the caller's own checker."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray_agents.config.extensions import imported
from ray_agents.core.checker import Checker
from ray_agents.core.errors import UsageError
from ray_agents.findings.entailment import LOCAL
from ray_agents.models.pretrained import require_semantic


@dataclass(frozen=True)
class CheckChoice:
    name: str = ""  # as in `RunSpec.check_model`
    chat: Any = None  # a chat model, as `model` takes one
    checker: Checker | None = None


def choose_checker(given: Any) -> CheckChoice:
    if not isinstance(given, str):
        return CheckChoice(checker=_checker(given)) if hasattr(given, "check") else CheckChoice(chat=given)
    name = given.strip()
    if name.lower() in ("", "none"):
        return CheckChoice()
    if name.lower().partition(":")[0] == LOCAL:
        require_semantic()
        model = name.partition(":")[2]
        if model and (folder := Path(model).expanduser()).is_dir():
            model = str(folder.resolve())
        return CheckChoice(f"{LOCAL}:{model}" if model else LOCAL)
    if re.fullmatch(r"[\w.]+:[\w.]+", name):
        return CheckChoice(name, checker=_checker(imported(name, "checker")))
    return CheckChoice(chat=name)


def _checker(given: Any) -> Checker:
    try:
        checker: Checker = given() if isinstance(given, type) else given
    except TypeError as error:
        raise UsageError(f"Cannot make the checker {given.__name__}: {error}. Give an instance.") from None
    if not callable(getattr(checker, "check", None)):
        raise UsageError(f"{given!r:.60} is no checker. It needs a method `check(claims)`.")
    return checker

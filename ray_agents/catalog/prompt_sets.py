"""The shipped prompts. Each dated folder under `prompts/` is a set, and holds only what that set changes."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from ray_agents.core.specs import Level

FOLDER = Path(__file__).parent / "prompts"


@cache
def versions() -> dict[str, dict[str, str]]:
    """Each prompt's texts by set, oldest first."""
    found: dict[str, dict[str, str]] = {}
    for path in sorted(FOLDER.glob("2*/*.md")):
        found.setdefault(path.stem, {})[path.parent.name] = path.read_text(encoding="utf-8")
    return found


def prompt_sets() -> list[str]:
    return sorted({name for texts in versions().values() for name in texts})


def load_prompts(chosen: str) -> dict[str, str]:
    return {
        name: text for name, texts in versions().items() for since, text in texts.items() if since <= chosen
    }


def with_all_prompts(level: Level) -> Level:
    """A prompt that came after the level was written has its first wording, so that it too never changes."""
    return replace(level, prompts={n: texts[min(texts)] for n, texts in versions().items()} | level.prompts)

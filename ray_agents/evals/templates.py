"""The prompts of evaluation. They are no part of any level, so that every level is held to the same ones."""

from pathlib import Path

FOLDER = Path(__file__).parent / "prompts"


def prompt(name: str, /, **values: object) -> str:
    return (FOLDER / f"{name}.md").read_text(encoding="utf-8").format(**values).strip()

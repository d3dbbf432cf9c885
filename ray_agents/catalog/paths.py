"""Where things are kept."""

import os
from pathlib import Path

import platformdirs

_HERE = Path(__file__).parent


def home() -> Path:
    """The folder for the user's runs, indexes and levels."""
    return (
        Path(os.environ.get("RAY_AGENTS_HOME") or platformdirs.user_data_dir("ray-agents"))
        .expanduser()
        .resolve()
    )


def builtin(kind: str) -> Path:
    """The shipped `roles` or `skills`: inside the package in a wheel, beside it in a checkout."""
    packed = _HERE / f"{kind}.d"
    return packed if packed.is_dir() else _HERE.parents[1] / kind

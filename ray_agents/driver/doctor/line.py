"""One thing that `doctor` has found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Line:
    topic: str
    text: str  # a failure's or a warning's names its remedy
    status: Literal["ok", "warn", "fail"] = "ok"

"""A script's failure, worded so that its author can mend it."""

import re
from collections.abc import Iterable, Mapping

from ray_agents.core.text import clip

TOO_SLOW = "TimeoutError: time limit exceeded"
TOO_LONG = "A script takes at most {0.code:,} characters. Split it."
TOO_MUCH_OUTPUT = "Stopped after printing {0.printed:,} characters. Print less."
TOO_MANY_CALLS = "Stopped after {0.host_calls:,} SDK and file calls. Work in batches."
TOO_LARGE_A_CALL = "One call takes at most {0.message:,} characters. Work in batches."
TOO_MANY_PATHS = "The workspace holds at most {0.paths} files and folders."
RESTARTED = "The interpreter was restarted, so all variables are gone. Files are kept."

_REMEDIES = {
    r"'dict' object has no attribute": 'Read a dict by key: hit["url"].',
    r"can't be awaited|'await' outside": "The SDK needs no await.",
    r"No space left on device|File too large": "The workspace is full. Write less, or remove a file.",
    r"^\S*MemoryError": "Keep less at once: work in batches.",
    r"time limit exceeded": "Look for a loop that never ends, or split the work.",
}


def explain(message: str, lines: Iterable[tuple[int, str]], remedies: Mapping[str, str]) -> str:
    """The innermost `lines` of the script's own code, the error, and what to do where that is not plain."""
    places = dict.fromkeys(f"line {number}: {source.strip()[:200]}" for number, source in lines)
    message = clip(message, 1000)
    advice = [remedy for pattern, remedy in {**remedies, **_REMEDIES}.items() if re.search(pattern, message)]
    return "\n".join([*list(places)[-3:], message, *advice])

"""A script's failure, worded so that its author can mend it."""

import re

from pydantic_monty import MontyCrashedError, MontyError, MontyRuntimeError, MontySyntaxError

from ray_agents.core.text import clip
from ray_agents.sandbox import MODULES

_PRELUDE = "<python-input-0>"
_TOO_SLOW = "Look for a loop that never ends, or split the work."
_REMEDIES = {
    r"^ModuleNotFoundError": f"There is no network, and the SDK needs no import. The modules: {MODULES}.",
    r"support yield": "Build a list and return it.",
    r"the 'del' statement": "Use .pop(), or assign None.",
    r"support method decorators": "Use a plain method or function.",
    r"support subclassing": "Use the built-in type as it is.",
    r"'list' object is not an iterator": "A generator expression is a list here: write next(iter(...)).",
    r"'dict' object has no attribute": 'Read a dict by key: hit["url"].',
    r"cannot suspend in this synchronous": "Call the SDK from a loop, not from map, filter or a sort key.",
    r"can't be awaited": "The SDK needs no await.",
    r"print\(\) 'file' argument": "Use file.write(text).",
    r"No space left on device": "The workspace is full. Write less, or remove a file.",
    r"^MemoryError": "Keep less at once: work in batches.",
    r"time limit exceeded": _TOO_SLOW,
}


def explain(error: MontyError) -> str:
    """The innermost lines of the script's own code, the error, and what to do where that is not plain."""
    if isinstance(error, MontyCrashedError) and error.timed_out:
        return f"TimeoutError: time limit exceeded\n{_TOO_SLOW}"
    if not isinstance(error, MontyRuntimeError | MontySyntaxError):
        return f"The interpreter crashed: {error}"
    places = dict.fromkeys(
        f"line {frame.line}: {(frame.source_line or '').strip()[:200]}"
        for frame in error.traceback()
        if frame.filename != _PRELUDE
    )
    message = clip(error.display("type-msg"), 1000)
    remedies = [remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, message)]
    return "\n".join([*list(places)[-3:], message, *remedies])

"""Our logger. It writes through the standard `ray_agents` logger, and so is quiet until that is set up."""

import logging
import os
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache, partialmethod
from typing import Any

log_context: ContextVar[Mapping[str, str]] = ContextVar("log_context")  # added to each line of this task

_logger = logging.getLogger("ray_agents")


class _Log:
    """structlog is imported with the first line: it would add a fifth to the start of every actor."""

    def _write(self, level: int, event: str, **fields: object) -> None:
        if _logger.isEnabledFor(level):
            _structured().log(level, event, **{**log_context.get({}), **fields})

    debug = partialmethod(_write, logging.DEBUG)
    info = partialmethod(_write, logging.INFO)
    warning = partialmethod(_write, logging.WARNING)


log = _Log()


@cache
def _structured() -> Any:
    import structlog

    return structlog.wrap_logger(
        _logger,
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.LogfmtRenderer(key_order=["event", "run_id", "agent_id"], drop_missing=True),
        ],
        wrapper_class=structlog.stdlib.BoundLogger,
    ).bind()


def wanted_level() -> int | None:
    """The level that RAY_AGENTS_LOG names, such as `debug` or `info`."""
    return logging.getLevelNamesMapping().get(os.environ.get("RAY_AGENTS_LOG", "").strip().upper())


def log_to_stderr(level: int | None) -> None:
    if level is not None and not _logger.handlers:
        _logger.setLevel(level)
        _logger.addHandler(handler := logging.StreamHandler())
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))

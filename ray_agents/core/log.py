"""Our logger. It writes through the standard `ray_agents` logger, and so is quiet until that is set up."""

import logging
import os

import structlog

log = structlog.wrap_logger(
    logging.getLogger("ray_agents"),
    processors=[
        structlog.stdlib.filter_by_level,
        structlog.contextvars.merge_contextvars,
        structlog.processors.LogfmtRenderer(key_order=["event", "run_id", "agent_id"], drop_missing=True),
    ],
    wrapper_class=structlog.stdlib.BoundLogger,
    cache_logger_on_first_use=True,
)


def wanted_level() -> int | None:
    """The level that RAY_AGENTS_LOG names, such as `debug` or `info`."""
    return logging.getLevelNamesMapping().get(os.environ.get("RAY_AGENTS_LOG", "").strip().upper())


def log_to_stderr(level: int | None) -> None:
    logger = logging.getLogger("ray_agents")
    if level is not None and not logger.handlers:
        logger.setLevel(level)
        logger.addHandler(handler := logging.StreamHandler())
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))

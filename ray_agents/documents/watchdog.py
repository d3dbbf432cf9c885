"""Ends a reading process that has made no progress for too long, even if it is stuck in a C library."""

import faulthandler
import time

_seconds = 0.0  # none, outside a reading process
_reset_at = 0.0


def start(seconds: float) -> None:
    global _seconds, _reset_at
    _seconds, _reset_at = seconds, time.monotonic()
    faulthandler.dump_traceback_later(seconds, exit=True)


def stop() -> None:
    faulthandler.cancel_dump_traceback_later()


def progress() -> None:
    """Call this after each page or record."""
    if _seconds and time.monotonic() - _reset_at > _seconds / 100:
        start(_seconds)

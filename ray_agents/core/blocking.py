"""Finding out whether a coroutine holds up its event loop."""

import time
from collections.abc import Awaitable, Generator
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Timed(Generic[T]):
    """Await it in place of `work`. `blocked` is then the most seconds that `work` went without yielding."""

    def __init__(self, work: Awaitable[T]) -> None:
        self.blocked = 0.0
        self._work = work

    def __await__(self) -> Generator[Any, Any, T]:
        steps = self._work.__await__()
        error: BaseException | None = None
        while True:
            began = time.monotonic()
            try:
                awaited = steps.throw(error) if error else steps.send(None)
            except StopIteration as end:
                result: T = end.value
                return result
            finally:
                self.blocked = max(self.blocked, time.monotonic() - began)
            try:
                error = None
                yield awaited
            except BaseException as thrown:
                error = thrown

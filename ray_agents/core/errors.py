"""Every exception we raise. All survive a pickle round trip, so they can cross actors."""

from typing import Any, Literal

ModelFailure = Literal[
    "overflow",  # the request does not fit the model's window
    "denied",  # bad key, no credit or no such model: asking again will not help
    "invalid",  # this request was rejected
    "refused",  # the model declined, or a content filter stopped it
    "throttled",  # a rate limit
    "unavailable",  # overload, a failed connection, silence or a cut stream
]


class RayAgentsError(Exception):
    """The base of our errors. The message is one line that names the cause and the remedy."""


class UsageError(RayAgentsError, ValueError):
    """A setting, argument or file is wrong. Raised before anything is spent."""


class ToolError(RayAgentsError):
    """A tool could not do what was asked. The model reads the message, and the run goes on."""


class OverBudget(RayAgentsError):
    """The dollar cap has no room for what was asked."""


class ModelError(RayAgentsError):
    """A model call failed.

    Args:
        message: The cause and the remedy.
        kind: Decides what follows. `throttled` and `unavailable` are retried, and `overflow` compacts.
        status: The HTTP status.
        retry_after: The seconds that the provider asked us to wait.
        billed: The provider may have charged for the call all the same.
        correction: Fields of the model's `ModelSpec` that the error shows to be wrong, with better values.
    """

    def __init__(
        self,
        message: str,
        kind: ModelFailure = "invalid",
        *,
        status: int | None = None,
        retry_after: float | None = None,
        billed: bool = False,
        correction: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.status = status
        self.retry_after = retry_after
        self.billed = billed
        self.correction = correction or {}


def describe(error: BaseException) -> str:
    """An exception as one line of plain text, which can go anywhere that the exception cannot."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, RayAgentsError) else f"{type(error).__name__}: {error}"

"""Why an agent stopped, in words for people."""

_WORDS = {
    "answered": "gave its answer",
    "max_steps": "reached its limit of steps",
    "max_tool_calls": "reached its limit of tool calls",
    "max_cost": "reached its dollar cap",
    "timeout": "ran out of time",
    "max_output_tokens": "was cut off at its limit of output tokens",
    "context_window": "outgrew the model's context window",
    "stalled": "got no usable reply from the model",
    "refused": "was declined by the model or its filter",
    "function_call": "waits for its client to run a function",
    "error": "failed",
    "cancelled": "was cancelled",
}


def why_stopped(reason: str) -> str:
    """Continues "It …" or "The run …"."""
    return _WORDS.get(reason, reason)

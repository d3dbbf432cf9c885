"""What a run can ask of a person, and what comes back."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ray_agents.core.messages import JsonSchema


@dataclass(frozen=True)
class InputRequest:
    """A tool call that waits for approval, or a question that waits for an answer.

    Attributes:
        id: Its number within the run, from 1.
        agent: The id of the agent that waits.
        kind: `approval` or `question`.
        tool: The name of the tool that was called.
        arguments: What it was called with.
        question: What the agent asks, if it is a question.
        parameters: The JSON schema that edited arguments must fit.
        call_id: Names the call among the agent's.
    """

    id: int
    agent: str
    kind: Literal["approval", "question"]
    tool: str
    arguments: dict[str, Any]
    question: str | None = None
    parameters: JsonSchema = field(default_factory=dict)
    call_id: str = ""


@dataclass(frozen=True)
class InputReply:
    request: int
    decision: Literal["approve", "deny", "answer", "none"]  # none: nobody replied, or the agent has ended
    text: str = ""  # the answer, or the reason for a denial
    arguments: dict[str, Any] | None = None  # in place of the model's

"""The tool with which an agent asks the user a question."""

import math

from ray_agents.core.agent import ToolContext
from ray_agents.core.approval import reason_for
from ray_agents.core.errors import ToolError
from ray_agents.core.host import RequestInput
from ray_agents.core.messages import ToolCall
from ray_agents.core.tool import tool


@tool(timeout=math.inf)
async def ask_user(context: ToolContext, question: str) -> str:
    """Ask the user a question, and wait for the answer. Ask only what research cannot tell you.

    Args:
        question: One short question that makes sense by itself. Name the choices, if there are any.
    """
    if not question.strip():
        raise ToolError("The question is empty.")
    agent = context.agent
    call = ToolCall(context.key.rpartition("/")[2], "ask_user", {"question": question})
    reply = await agent.host.ask(RequestInput(call, question=agent.redact(question.strip())))
    if reply.decision == "answer":
        return reply.text
    return agent.run.prompt("answer_missing", reason=reason_for(agent, reply))

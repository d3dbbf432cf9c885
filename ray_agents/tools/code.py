"""`run_code`: Python in a sandbox, for work too wide to pass through a context."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field

from ray_agents.core.agent import Agent, ToolContext
from ray_agents.core.specs import AgentSpec, RunSpec
from ray_agents.core.tool import tool
from ray_agents.core.tool_output import ToolOutput
from ray_agents.sandbox import MODULES, Sandbox, SandboxLimits
from ray_agents.tools.sdk.prelude import PRELUDE
from ray_agents.tools.sdk.store import load_files, save_files

LIMITS = SandboxLimits()
_SDK_REMEDIES = {
    r"no attribute '\w+_many'": "If you have assigned to search, content or llm, restore_sdk() mends that.",
    r"'_(Search|Content|Llm)' object": "The SDK has web_many, people_many, fetch_many and extract_many.",
    r"'Outcome' object|type Outcome": "An outcome has .ok, .result, .error and .spec.",
}


def _guide(run: RunSpec, agent: AgentSpec) -> str:
    return run.prompt("sandbox", modules=MODULES, seconds=LIMITS.seconds, shown=LIMITS.shown, agent=agent.id)


@tool(timeout=3600, guide=_guide)
async def run_code(context: ToolContext, code: str) -> ToolOutput:
    """Run a Python script in your sandbox, and get back what it prints."""
    from ray_agents.tools.sdk.calls import Sdk

    agent = context.agent
    session = await agent.own.get(_open_session, agent)
    async with session.turn:
        sdk, before = Sdk(agent), await load_files(agent)
        files = dict(before)
        try:
            execution = await session.sandbox.run(code, sdk.call, files)
        except BaseException:  # such as the tool's timeout, which ends the interpreter but not the agent
            session.notice = agent.run.prompt("sandbox_restarted")
            raise
        finally:
            written = save_files(agent, before, files)
        notice, session.notice = session.notice, ""
    rows, passages = sdk.rows.report()
    remedies = [text for pattern, text in _SDK_REMEDIES.items() if re.search(pattern, execution.error or "")]
    lines = [notice, execution.output.rstrip(), execution.error, *remedies, *sdk.failures(), *rows]
    if written:
        lines.append(f"Saved for the user: {', '.join(written[:10])}{', …' * (len(written) > 10)}")
    text = "\n".join(filter(None, lines)) or "The script ran, and printed nothing."
    return ToolOutput(agent.redact(text), passages, failed=execution.error is not None)


@dataclass
class _Session:
    sandbox: Sandbox
    notice: str  # for the model, with the first script's output
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)  # scripts of one step run in the order asked


@asynccontextmanager
async def _open_session(agent: Agent) -> AsyncIterator[_Session]:
    from ray_agents.sandbox.monty import MontySandbox

    pending = {call.id for call in agent.state.pending}
    ran_before = any(c.name == run_code.name and c.id not in pending for c in agent.state.calls.values())
    async with aclosing(MontySandbox(PRELUDE, LIMITS)) as sandbox:
        yield _Session(sandbox, agent.run.prompt("sandbox_restarted") if ran_before else "")

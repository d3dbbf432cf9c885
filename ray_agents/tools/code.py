"""`run_code`: Python in a sandbox, for work too wide to pass through a context."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec

from ray_agents.core.agent import Agent, ToolContext
from ray_agents.core.errors import UsageError
from ray_agents.core.specs import AgentSpec, RunSpec
from ray_agents.core.tool import tool
from ray_agents.core.tool_output import ToolOutput
from ray_agents.sandbox import LIMITS, MODULES, Sandbox
from ray_agents.tools.sdk.prelude import PRELUDE
from ray_agents.tools.sdk.store import load_files, save_files

# Those that the model is told of, where they are installed. It can import any other too.
_PACKAGES = ("pandas", "numpy", "matplotlib", "scipy", "sklearn", "statsmodels", "seaborn", "openpyxl")
_SDK_REMEDIES = {
    r"no attribute '\w+_many'": "If you have assigned to search, content or llm, restore_sdk() mends that.",
    r"'_(Search|Content|Llm)' object": "The SDK has web_many, people_many, fetch_many and extract_many.",
    r"'Outcome' object|type Outcome": "An outcome has .ok, .result, .error and .spec.",
}


@cache
def _installed() -> str:
    return ", ".join(filter(find_spec, _PACKAGES)) or "none"


def _guide(run: RunSpec, agent: AgentSpec) -> str:
    backend = run.level.sandbox
    language = run.prompt(f"sandbox_{backend}", modules=MODULES, packages=_installed())
    limits = {"seconds": LIMITS[backend].seconds, "shown": LIMITS[backend].shown}
    guide = run.prompt("sandbox", language=language, modules=MODULES, agent=agent.id, **limits)
    # A prompt with no place for the language was written for Monty.
    return guide if language in guide or backend == "monty" else f"{guide}\n\n{language}"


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
        except BaseException as error:  # such as the tool's timeout, which ends the script but not the agent
            if isinstance(error, UsageError):  # this node cannot confine it
                agent.warn(str(error))
            elif not session.sandbox.has_variables:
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
    pending = {call.id for call in agent.state.pending}
    ran_before = any(c.name == run_code.name and c.id not in pending for c in agent.state.calls.values())
    async with aclosing(_sandbox(agent.run.level.sandbox)) as sandbox:
        yield _Session(sandbox, agent.run.prompt("sandbox_restarted") if ran_before else "")


@asynccontextmanager
async def check_sandbox(backend: str) -> AsyncIterator[None]:
    """Start it once, so that a machine that cannot confine it says so before anything is spent."""

    async def host(message: str) -> str:
        raise ValueError(message)

    async with aclosing(_sandbox(backend)) as sandbox:
        await sandbox.run("", host, {})
    yield


def _sandbox(backend: str) -> Sandbox:
    if backend == "cpython":
        from ray_agents.sandbox.cpython import CPythonSandbox

        return CPythonSandbox(PRELUDE, LIMITS[backend])
    from ray_agents.sandbox.monty import MontySandbox

    return MontySandbox(PRELUDE, LIMITS[backend])

"""Research as the tools of an MCP server, over stdio."""

import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, redirect_stdout, suppress
from importlib.metadata import version
from itertools import count
from typing import Annotated, Any, Unpack

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from ray_agents.catalog.files import unknown
from ray_agents.catalog.levels import list_levels
from ray_agents.config.options import Options, configured_options
from ray_agents.core import events as ev
from ray_agents.core.budget import Usage, dollars
from ray_agents.core.citations import flagged_answer
from ray_agents.core.errors import RayAgentsError
from ray_agents.core.progress import Progress
from ray_agents.core.result import Result
from ray_agents.driver.run import Run
from ray_agents.researcher import Researcher

HEARTBEAT = 5.0  # seconds; hosts restart their timeout on each notification
LEAST_GAP = 0.2  # so that a thousand agents do not flood the host
LABELS = {"via": "mcp"}
LISTED_CONFLICTS = 10

RunId = Annotated[str, Field(description="The run_id that `research` returned.")]
Wait = Annotated[
    float | None,
    Field(ge=0, description="Return after this many seconds even if the run goes on. Default: wait for it."),
]


def create_server(**options: Unpack[Options]) -> MCPServer[None]:
    """The options are the operator's. A host chooses only the question and, if none is set, the level."""
    researcher = Researcher(**options)
    fixed = options.get("effort") or configured_options().get("effort")
    levels = {} if fixed else {level.name: level.description for level in list_levels()}
    efforts = " ".join(f"{name}: {about}" for name, about in levels.items()) or "Fixed. Leave it out."

    @asynccontextmanager
    async def lifespan(_: MCPServer[None]) -> AsyncIterator[None]:
        # The SDK diverts the descriptor, but what a tool leaves in Python's buffer would come out later.
        with redirect_stdout(sys.stderr):
            try:
                yield
            finally:
                with anyio.CancelScope(shield=True):
                    await researcher.close()

    server = MCPServer("ray-agents", version=version("ray-agents"), lifespan=lifespan, log_level="WARNING")

    async def find(run_id: str) -> Run:
        """A host sees only the runs that were started over MCP, and only by their whole ids."""
        with suppress(RayAgentsError):
            run = await researcher.get(run_id)
            if run.id == run_id and LABELS.items() <= run.spec.labels.items():
                return run
        raise ToolError(f"There is no run {run_id[:60]!r}.")

    async def research(
        question: Annotated[str, Field(description="The whole question, with all the context it needs.")],
        context: Context[None, Any],
        effort: str | None = None,
        follows: Annotated[
            str | None, Field(description="The run_id of a finished run to follow up.")
        ] = None,
        wait: Wait = None,
    ) -> CallToolResult:
        """Research a question. Returns an answer whose numbered citations are exact quotes from its sources.

        It can take minutes. If your calls time out sooner, give `wait`, and then call `research_result`.
        """
        chosen: Options = {"labels": {**options.get("labels", {}), **LABELS}}
        chosen["input_timeout"] = options.get("input_timeout", configured_options().get("input_timeout", 0))
        if effort and effort != fixed:
            if effort.strip().lower() not in levels:
                raise ToolError(
                    f"The level is fixed at {fixed}." if fixed else unknown("level", effort, levels)
                )
            chosen["effort"] = effort.strip().lower()
        with _as_tool_error():
            run = await researcher.start(question, follows=follows and (await find(follows)).id, **chosen)
            try:
                return await _follow(run, context, wait)
            except anyio.get_cancelled_exc_class():  # nobody will read the answer, so stop spending
                with anyio.move_on_after(5, shield=True), suppress(RayAgentsError):
                    await run.cancel()
                raise

    async def research_result(
        run_id: RunId, context: Context[None, Any], wait: Wait = None
    ) -> CallToolResult:
        """Wait for a run that `research` left going. One that was interrupted is resumed."""
        with _as_tool_error():
            run = await find(run_id)
            if any(
                r.run_id == run.id and r.status == "interrupted" for r in await researcher.runs(-1, **LABELS)
            ):
                run = await researcher.resume(run.id)
            return await _follow(run, context, wait)

    async def cancel_research(run_id: RunId) -> CallToolResult:
        """Stop a run for good, and return what it has found so far."""
        with _as_tool_error():
            await (run := await find(run_id)).cancel()
            return _reply(await run.result())

    harmless = ToolAnnotations(destructive_hint=False, open_world_hint=True)
    again = ToolAnnotations(destructive_hint=False, idempotent_hint=True)
    described = f"{' '.join((research.__doc__ or '').split())}\n\n`effort`: {efforts}"
    server.add_tool(research, title="Research", description=described, annotations=harmless)
    server.add_tool(research_result, title="Get a run's result", annotations=again)
    server.add_tool(cancel_research, title="Cancel a run", annotations=ToolAnnotations(idempotent_hint=True))
    return server


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except RayAgentsError as error:
        raise ToolError(str(error)) from None


def _cost(usage: Usage) -> str:
    return dollars(usage.cost_usd, usage.unconfirmed_cost_usd)


async def _follow(run: Run, context: Context[None, Any], wait: float | None) -> CallToolResult:
    progress, ticks = Progress(run.spec), count(1)
    told, doing = 0.0, "started"

    async def tell() -> None:
        nonlocal told
        told = time.monotonic()
        await context.report_progress(next(ticks), message=f"Run {run.id}: {doing} ({_standing(progress)})")

    async def beat() -> None:
        while True:
            await anyio.sleep(HEARTBEAT)
            await tell()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(beat)
        await context.report_progress(0, message=f"Run {run.id}: {run.spec.level.pin}")
        with anyio.move_on_after(None if wait is None else max(wait, LEAST_GAP)) as waiting:
            async for event in run.events():
                if not isinstance(event, ev.TextStreamed):
                    progress.apply(event)
                if isinstance(event, ev.ToolStarted):
                    about = " ".join(str(next(iter(event.call.arguments.values()), ""))[:80].split())
                    doing = f"{event.agent}: {event.call.name} {about}".strip()
                    if time.monotonic() - told >= LEAST_GAP:
                        await tell()
        tasks.cancel_scope.cancel()
    if not waiting.cancelled_caught:
        return _reply(await run.result())
    text = f"Run {run.id} is still going ({_standing(progress)}). Call research_result with this run_id."
    return CallToolResult(
        content=[TextContent(text=text)], structured_content={"run_id": run.id, "status": "running"}
    )


def _standing(progress: Progress) -> str:
    usage, counts = progress.usage, Counter(agent.status for agent in progress.agents.values())
    agents = ", ".join(f"{n:,} {status}" for status, n in counts.most_common()) or "none yet"
    return f"agents: {agents}; steps: {usage.steps:,}; {_cost(usage)}"


def _reply(result: Result) -> CallToolResult:
    conflicts = [
        [result.findings[i].text for i in c.findings[:5]] for c in result.conflicts[:LISTED_CONFLICTS]
    ]
    parts = [
        flagged_answer(result.answer, result.statements),
        *(f"[{c.n}] {c.title} <{c.url}>\n> {' '.join(c.quote.split())}" for c in result.citations),
        *("These findings conflict:\n- " + "\n- ".join(texts) for texts in conflicts),
        *(f"Warning: {warning}" for warning in result.warnings),
        result.error and f"Error: {result.error}",
        f"run_id: {result.run_id}; {result.status} ({result.stop_reason}); {_cost(result.usage)}",
    ]
    # A host's model reads all of this, so the findings and agents, which can run to thousands, stay out.
    left_out = ("findings", "statements", "agents", "question")
    data = {name: value for name, value in result.to_dict().items() if name not in left_out}
    return CallToolResult(
        content=[TextContent(text="\n\n".join(filter(None, parts)))],
        structured_content=data | {"conflicts": conflicts},
        is_error=result.status == "failed",
    )

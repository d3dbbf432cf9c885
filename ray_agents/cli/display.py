"""Progress on stderr: a live tree with budget bars on a terminal, and plain lines anywhere else."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ray_agents.cli.prompts import attend
from ray_agents.cli.terminal import cost, counted, dollars, one_line, plain, say
from ray_agents.core import events as ev
from ray_agents.core.evidence import replace_markers
from ray_agents.core.messages import ToolCall
from ray_agents.core.progress import AgentProgress, Progress
from ray_agents.core.specs import USER
from ray_agents.driver.run import Run

REDRAW = 0.125  # seconds
SUMMARY_EVERY = 5.0  # seconds between plain lines, once a team is too large to report each call
LISTED_AGENTS = 12
ANSWER_LINES = 10
_MARKS = {"queued": ("·", "dim"), "running": ("●", "cyan"), "completed": ("✓", "green")}
_MARKS["waiting"] = ("?", "yellow")


async def follow(run: Run) -> None:
    """Show a run until it ends."""
    console, progress = Console(stderr=True), Progress(run.spec)
    say(f"Run {run.id}: {run.spec.level.pin} with {run.spec.models['main'].name}")
    await (_follow_live(run, progress, console) if console.is_terminal else _follow_plainly(run, progress))


async def _follow_plainly(run: Run, progress: Progress) -> None:
    began = told = time.time()
    async for event in run.events():
        if isinstance(event, ev.TextStreamed):
            continue
        progress.apply(event)
        if isinstance(event, ev.InputRequested):
            await attend(run, event.request, nullcontext())
        if len(progress.agents) > LISTED_AGENTS:
            if time.time() - told > SUMMARY_EVERY:
                told = time.time()
                say(f"  {_census(progress)}, {cost(progress.usage)}")
        elif event.at > began - 2 and (line := _line(event, progress)):  # not a resumed run's past
            say(f"  {event.agent}: {line}")


def _line(event: ev.Event, progress: Progress) -> str | None:
    match event:
        case ev.ToolStarted(call=call):
            return _action(call)
        case ev.AgentClosing(reason=reason):
            return f"wrapping up ({reason})"
        case ev.AgentFinished(report=report):
            return f"{report.status}, {cost(progress.agents[event.agent].usage)}"
    return None


async def _follow_live(run: Run, progress: Progress, console: Console) -> None:
    import anyio

    answer = ""

    async def redraw(live: Live) -> None:
        while True:
            if live.is_started:
                live.update(render(progress, answer, console), refresh=True)
            await anyio.sleep(REDRAW)

    with Live(console=console, auto_refresh=False, transient=True) as live:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(redraw, live)
            async for event in run.events():
                if isinstance(event, ev.TextStreamed):
                    answer = event.text if event.fresh else answer + event.text
                else:
                    progress.apply(event)
                if isinstance(event, ev.InputRequested):
                    await attend(run, event.request, _hidden(live))
            tasks.cancel_scope.cancel()


@contextmanager
def _hidden(live: Live) -> Iterator[None]:
    live.stop()
    try:
        yield
    finally:
        live.start()


def render(progress: Progress, answer: str, console: Console) -> RenderableType:
    numbers: dict[int, int] = {}  # the final answer is numbered by first appearance, so this is too
    text = Text(plain(replace_markers(answer, lambda n: numbers.setdefault(n, len(numbers) + 1))))
    lines = text.wrap(console, console.width)[-ANSWER_LINES:] if answer else []
    return Group(_bars(progress), _tree(progress), *lines)


def _bars(progress: Progress) -> Table:
    limits, usage = progress.spec.level.limits, progress.usage
    seconds = progress.clock() if progress.seq else 0.0
    bars = [(cost(usage), usage.cost_usd, limits.max_cost, dollars(limits.max_cost))]
    bars.append((f"{seconds:.0f} s", seconds, limits.timeout, f"{limits.timeout or 0:g} s"))
    if lead := next((a for a in progress.agents.values() if a.spec.answers and a.spec.tools), None):
        own, used = lead.spec.limits, lead.usage
        counts = ("step", used.steps, own.max_steps), ("tool call", used.tool_calls, own.max_tool_calls)
        bars += [(counted(n, noun), n, most, str(most)) for noun, n, most in counts]
    table = Table.grid(padding=(0, 1))
    for label, amount, limit, limit_label in bars:
        table.add_row(
            *([ProgressBar(limit, amount, width=24), f"{label} of {limit_label}"] if limit else ["", label])
        )
    return table


def _tree(progress: Progress) -> Table:
    agents = progress.agents
    # Of a large team, show the agents at work, with whoever they work for.
    shown: set[str] = set()
    for id in sorted(agents, key=lambda id: agents[id].status != "running"):
        if len(shown) >= LISTED_AGENTS:
            break
        while id != USER:
            shown.add(id)
            id = agents[id].spec.parent
    children = defaultdict(list)
    for agent in (agent for id, agent in agents.items() if id in shown):
        children[agent.spec.parent].append(agent)

    def rows(parent: str, depth: int) -> Iterator[list[Text]]:
        for agent in children[parent]:
            yield _row(agent, depth)
            yield from rows(agent.spec.id, depth + 1)

    table = Table.grid(padding=(0, 2))
    for _ in range(4):
        table.add_column(no_wrap=True)
    for row in rows(USER, 0):
        table.add_row(*row)
    if len(agents) > len(shown):
        table.caption, table.caption_justify, table.min_width = _census(progress), "left", 60
    return table


def _row(agent: AgentProgress, depth: int) -> list[Text]:
    mark, style = _MARKS.get(agent.status, ("✗", "red"))
    if agent.report:
        doing = one_line(agent.report.error or agent.report.stop_reason, 44)
    elif agent.asking:
        doing = "waiting for you"
    else:
        doing = _action(agent.call, 32) if agent.call else "thinking" if agent.pid else "queued"
    name = Text.assemble("  " * depth, (mark, style), " ", plain(agent.spec.id))
    return [name, Text(f"step {agent.usage.steps}"), Text(cost(agent.usage)), Text(doing, "dim")]


def _action(call: ToolCall, width: int = 80) -> str:
    return f"{call.name} {one_line(str(next(iter(call.arguments.values()), '')), width)}".strip()


def _census(progress: Progress) -> str:
    counts = Counter(agent.status for agent in progress.agents.values())
    return f"{len(progress.agents):,} agents: " + ", ".join(
        f"{n:,} {status}" for status, n in counts.most_common()
    )

"""The flags that every researching command shares. Each is the `Researcher` option of the same name."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or the start of one.")]

Flag = tuple[Any, str, str]  # type, placeholder, help

MAIN = "Options"
_GROUPS: dict[str, dict[str, Flag]] = {  # in the order of `--help`
    MAIN: {
        "docs": (list[Path], "PATH", "A file or folder to research. Without --search, the web is then off."),
        "effort": (str, "LEVEL", "fast, low, medium (default), high, xhigh, ultra, a pin, or your own."),
        "model": (str, "M", "PROVIDER/NAME, or local. Default: the level's, for the API key that is set."),
        "max_cost": (float, "USD", "The most that this command may spend."),
        "search": (list[str], "BACKEND", "perplexity, brave, tavily, exa, searxng=URL, ddgs, auto or none."),
    },
    "Limits": {
        "timeout": (float, "S", "Seconds, for a whole run."),
        "max_steps": (int, "N", "Model calls, for each agent."),
        "max_tool_calls": (int, "N", "Tool calls, for each agent."),
        "requests_per_minute": (float, "N", "The provider's limit, held across all agents."),
        "tokens_per_minute": (float, "N", "The provider's limit, held across all agents."),
        "max_concurrency": (int, "N", "Model calls at once, across all agents."),
    },
    "Models": {
        "small_model": (str, "M", "Picks passages from fetched pages. Default: --model, or the level's."),
        "fallback_model": (str, "M", "Takes over when the model keeps failing."),
        "check_model": (str, "M", "Checks each statement: local, PROVIDER/NAME, or your MODULE:CHECKER."),
        "base_url": (str, "URL", "The model's server, such as http://localhost:8080/v1."),
        "price": (str, "IN,OUT", "Dollars per million tokens. A third figure is for cached input."),
        "small_price": (str, "IN,OUT", "The same, for the small model."),
        "context_window": (int, "N", "The model's window, in tokens."),
        "extra_headers": (list[str], "NAME:VALUE", "Sent with each call to the model. Never stored."),
        "extra_body": (str, "JSON", "Fields to merge into the body of those calls."),
    },
    "Searching documents": {
        "embed_model": (str, "M", "Search by meaning too: local, a name, a folder or PROVIDER/NAME."),
        "embed_base_url": (str, "URL", "Its server. Default for chat/NAME: --base-url."),
        "embed_price": (float, "USD", "Its price, per million tokens."),
        "rerank_model": (str, "M", "Reorders the best hits: local, a name, a folder or PROVIDER/NAME."),
        "rerank_base_url": (str, "URL", "Its server. Default for chat/NAME: --base-url."),
        "rerank_price": (float, "USD", "Its price, per search."),
        "retrievers": (list[str], "MODULE:OBJECT", "A search engine of your own, for documents."),
        "search_actors": (int, "N", "Ray actors that serve searches. Default: as the load calls for."),
    },
    "Searching the web": {
        "domains": (list[str], "DOMAIN", "Search only here. A leading - excludes."),
        "recency": (str, "SPAN", "hour, day, week, month or year."),
        "after": (str, "YYYY-MM-DD", "Only results from this day on, and undated ones."),
        "before": (str, "YYYY-MM-DD", "Only results up to this day, and undated ones."),
        "allow_hosts": (list[str], "HOST", "A private host or network that may be fetched."),
        "fetch_proxy": (bool, "", "Fetch pages through the proxy that HTTP_PROXY or HTTPS_PROXY names."),
    },
    "Instructions and tools": {
        "instructions": (str, "TEXT", "Added to the system prompt."),
        "role": (str, "NAME", "The role of the lead agent, or of each researcher."),
        "roles": (list[Path], "DIR", "A folder of role files."),
        "skills": (list[Path], "DIR", "A folder of skills."),
        "tools": (list[str], "MODULE:FUNCTION", "One more tool: yours, or a built-in one by name."),
        "mcp": (list[str], "NAME=SERVER", "An MCP server, by its URL or command, or a .json of them."),
        "sandbox": (str, "NAME", "For run_code: monty (default), or cpython for pandas and charts."),
        "approve": (list[str], "TOOL", "Hold each call of this tool until you approve it. * is all."),
        "input_timeout": (float, "S", "Seconds to wait for a person. Default: 0, unless on a terminal."),
    },
    "Teams": {
        "plan": (str, "NAME", "What leads the run: ensemble, split, report, or your own, such as FILE.py."),
        "fanout": (int, "N", "Researchers that each take the whole task, before a merger."),
        "researchers": (list[str], "ROLE|MODEL", "What the researchers of a fan-out take in turn."),
        "wave": (int, "N", "Start a fan-out N at a time, and stop when a wave brings little that is new."),
    },
    "Where it runs": {
        "address": (str, "RAY", "Join a Ray cluster: auto, or HOST:PORT. Default: a private Ray."),
        "max_actors": (int, "N", "Past this many actors, agents share them. Default: 2 per CPU, at least 4."),
        "inline": (bool, "", "Run in this process, without Ray."),
        "journal": (str, "URL", "Keep runs in PostgreSQL: postgresql://…. Default: a local SQLite file."),
    },
}
_FLAGS = {name: flag for group in _GROUPS.values() for name, flag in group.items()}
MEASURING: dict[str, Flag] = {  # of eval, ablate and tune
    "judge": (str, "M[=IN,OUT]", "A model that grades. Default: a match on the short answer."),
    "limit": (int, "N", "Only the first N tasks of a suite."),
    "max_cost_each": (float, "USD", "For one run. Default: the level's."),
    "concurrency": (int, "N", "Runs at once. Default: 16, or 1 on the local model."),
    "name": (str, "TEXT", "Under a new name, no earlier run is reused."),
}
_SINGULAR = {
    "retrievers": "--retriever",
    "extra_headers": "--header",
    "domains": "--domain",
    "allow_hosts": "--allow-host",
    "tools": "--tool",
    "researchers": "--researcher",
}

Command = Callable[..., Any]


def with_options(
    *only: str, without: tuple[str, ...] = (), also: Iterable[str] = ()
) -> Callable[[Command], Command]:
    """Give a command the shared flags. It receives those that were used as its `options` parameter."""
    names = [name for name in (*also, *(only or _FLAGS)) if name not in without]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**values: Any) -> Any:
            given = {name: values.pop(name) for name in names}
            options = {name: v for name, v in given.items() if v is not None and v is not False and v != []}
            return command(**values, options=options)

        signature = inspect.signature(command, eval_str=True)  # or some versions of typer lose `--json`
        own = [p for p in signature.parameters.values() if p.name != "options"]
        shared = [_parameter(name, MAIN if only else _heading(name)) for name in names]
        parameters = [*shared, *(p.replace(kind=p.KEYWORD_ONLY) for p in own)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate


def _heading(name: str) -> str:
    return next((heading for heading, group in _GROUPS.items() if name in group), MAIN)


def _parameter(name: str, heading: str) -> inspect.Parameter:
    kind, placeholder, help = (_FLAGS | MEASURING)[name]
    spellings = filter(None, [_SINGULAR.get(name), f"--{name.replace('_', '-')}"])
    option = typer.Option(
        *spellings, metavar=placeholder or None, help=help, show_default=False, rich_help_panel=heading
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


class GroupedCommand(TyperCommand):
    """Lists flags under headings. Typer does that only through rich, which would slow `--help` down."""

    def sections(self, ctx: Any) -> dict[str, list[tuple[str, str]]]:
        """Each parameter's spelling and help, by heading."""
        found: dict[str, list[tuple[str, str]]] = {"Arguments": [], MAIN: []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or MAIN
                is_argument = parameter.param_type_name == "argument"
                found.setdefault("Arguments" if is_argument else heading, []).append(record)
        return {heading: records for heading, records in found.items() if records}

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for heading, records in self.sections(ctx).items():
            with formatter.section(heading):
                formatter.write_dl(records)

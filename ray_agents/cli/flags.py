"""The flags that every researching command shares. Each is the `Researcher` option of the same name."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or the start of one.")]

_FLAGS: dict[str, tuple[Any, str, str]] = {  # type, placeholder, help
    "effort": (str, "LEVEL", "fast, low, medium (default), high, xhigh, ultra, a pin, or your own."),
    "model": (str, "M", "PROVIDER/NAME or local, for every agent. Default: the level's, by the key you set."),
    "small_model": (str, "M", "For extraction. Default: --model, or the level's."),
    "fallback_model": (str, "M", "Takes over when the model keeps failing."),
    "check_model": (str, "M", "Checks each statement: local, PROVIDER/NAME, or your MODULE:CHECKER."),
    "base_url": (str, "URL", "The model's server, such as http://localhost:8080/v1."),
    "price": (str, "IN,OUT", "Dollars per million tokens. A third figure is for cached input."),
    "small_price": (str, "IN,OUT", "The same, for the small model."),
    "context_window": (int, "N", "The model's window, in tokens."),
    "extra_headers": (list[str], "NAME:VALUE", "Sent with each call to the model's provider. Never stored."),
    "extra_body": (str, "JSON", "Fields to merge into the body of those calls."),
    "docs": (list[Path], "PATH", "A file or folder to research. Without --search, the web is then off."),
    "retrievers": (list[str], "MODULE:OBJECT", "A search engine of your own, for documents."),
    "embed_model": (str, "M", "Search by meaning too: local, a model's name or folder, or PROVIDER/NAME."),
    "embed_base_url": (str, "URL", "Its server. Default for chat/NAME: --base-url."),
    "embed_price": (float, "USD", "Its price, per million tokens."),
    "rerank_model": (str, "M", "Reorders the best hits: local, a model's name or folder, or PROVIDER/NAME."),
    "rerank_base_url": (str, "URL", "Its server. Default for chat/NAME: --base-url."),
    "rerank_price": (float, "USD", "Its price, per search."),
    "search_actors": (int, "N", "Ray actors that serve searches. Default: as the load calls for."),
    "search": (list[str], "BACKEND", "perplexity, brave, tavily, exa, searxng=URL, ddgs, auto or none."),
    "domains": (list[str], "DOMAIN", "Search only here. A leading - excludes."),
    "recency": (str, "SPAN", "hour, day, week, month or year."),
    "after": (str, "YYYY-MM-DD", "Only results from this day on, and undated ones."),
    "before": (str, "YYYY-MM-DD", "Only results up to this day, and undated ones."),
    "allow_hosts": (list[str], "HOST", "A private host or network that may be fetched."),
    "fetch_proxy": (bool, "", "Fetch pages through the proxy that HTTP_PROXY or HTTPS_PROXY names."),
    "instructions": (str, "TEXT", "Added to the system prompt."),
    "role": (str, "NAME", "The role of the lead agent, or of each researcher."),
    "roles": (list[Path], "DIR", "A folder of role files."),
    "skills": (list[Path], "DIR", "A folder of skills."),
    "tools": (list[str], "MODULE:FUNCTION", "One more tool: yours, or a built-in one by name."),
    "mcp": (list[str], "NAME=SERVER", "An MCP server's tools, by its URL or command. Or a .json of them."),
    "sandbox": (str, "NAME", "For run_code: monty (default), or cpython with pandas and charts, on Linux."),
    "approve": (list[str], "TOOL", "Hold each call of this tool until you approve it. * is all."),
    "input_timeout": (float, "S", "How long to wait for a person. Default: for ever on a terminal, else 0."),
    "fanout": (int, "N", "Researchers that each take the whole task, before a merger."),
    "researchers": (list[str], "ROLE|MODEL", "What the researchers of a fan-out take in turn."),
    "wave": (int, "N", "Start a fan-out N at a time, and stop when a wave brings little that is new."),
    "plan": (str, "NAME", "What leads the run: ensemble, split, report, or your own, such as FILE.py."),
    "max_steps": (int, "N", "For each agent."),
    "max_tool_calls": (int, "N", "For each agent."),
    "max_cost": (float, "USD", "The most that this command may spend."),
    "timeout": (float, "S", "Seconds, for a whole run."),
    "requests_per_minute": (float, "N", "The provider's limit, held across all agents."),
    "tokens_per_minute": (float, "N", "The provider's limit, held across all agents."),
    "max_concurrency": (int, "N", "Model calls at once, across all agents."),
    "address": (str, "RAY", "Join a Ray cluster: auto, or HOST:PORT. Default: a private Ray."),
    "max_actors": (int, "N", "Past this many actors, agents share them. Default: 2 per CPU, at least 4."),
    "inline": (bool, "", "Run in this process, without Ray."),
    "journal": (str, "URL", "Keep runs in PostgreSQL: postgresql://…. Default: a local SQLite file."),
}
MEASURING: dict[str, tuple[Any, str, str]] = {  # of eval, ablate and tune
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
        parameters = [*(p.replace(kind=p.KEYWORD_ONLY) for p in own), *map(_parameter, names)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    kind, placeholder, help = (_FLAGS | MEASURING)[name]
    spellings = filter(None, [_SINGULAR.get(name), f"--{name.replace('_', '-')}"])
    option = typer.Option(*spellings, metavar=placeholder or None, help=help, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )

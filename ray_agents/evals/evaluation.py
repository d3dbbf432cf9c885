"""A suite on one or more configurations."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from ray_agents.catalog.files import broken, parse_toml, read_text
from ray_agents.config.options import MAX_FILE_BYTES, RESEARCHER_OPTIONS, as_options, check
from ray_agents.core.errors import UsageError
from ray_agents.evals.configuration import Configuration
from ray_agents.evals.harness import EvalOptions, Setup
from ray_agents.evals.outcomes import Measurement
from ray_agents.evals.suite import load_suite

Configurations = Sequence[str] | Mapping[str, Mapping[str, Any]]


async def evaluate(
    suite: str | Path,
    configurations: Configurations = (),
    *,
    closed_book: bool = False,
    **options: Unpack[EvalOptions],
) -> list[Measurement]:
    """Run and grade every task under each configuration.

    Args:
        suite: A file of tasks.
        configurations: Names of levels, or a table of options for each name. They go over `options`.
        closed_book: Also run each with nothing to search, to show what its model knows by heart.
        **options: See `EvalOptions`.

    Returns:
        A measurement for each configuration. What the cap did not cover is in its `not_run`.

    Raises:
        UsageError: The suite or an option is wrong.
    """
    setup = Setup.of(options)
    loaded = load_suite(suite, setup.limit)
    if not isinstance(configurations, Mapping):
        efforts = [configurations] if isinstance(configurations, str) else configurations
        configurations = {effort: {"effort": effort} for effort in efforts}
    chosen = [Configuration.of({**setup.options, **own}, name) for name, own in configurations.items()]
    chosen = chosen or [Configuration.of(setup.options)]
    if closed_book:
        chosen += [c.but(f"{c.name}, no search", docs=[], search=[], allow_hosts=[]) for c in chosen]
    for configuration in chosen:
        if misplaced := [name for name in RESEARCHER_OPTIONS if name in configuration.options]:
            raise UsageError(f"`{misplaced[0]}` is for the whole evaluation, not for {configuration.name}.")
    async with setup.open("eval", [loaded], *chosen) as harness:
        return await harness.measure("running", [(configuration, loaded.tasks) for configuration in chosen])


def read_configurations(path: Path) -> dict[str, dict[str, Any]]:
    """A TOML file with a table of options for each configuration."""
    tables = parse_toml(path, read_text(path, MAX_FILE_BYTES))
    if not tables or not all(isinstance(table, dict) for table in tables.values()):
        raise broken(path, None, "Put each configuration's options under a heading, such as [cheap].")
    for name, table in tables.items():
        tables[name] = as_options(table)
        try:
            check(tables[name])
        except UsageError as error:
            raise broken(path, None, f"[{name}]: {error}") from None
    return tables

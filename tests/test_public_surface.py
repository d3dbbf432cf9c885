"""What `ray_agents` exports is complete, and an editor's hover is enough to use it."""

import dataclasses
import inspect
import re
import typing
from importlib.metadata import version

import pytest

import ray_agents
from ray_agents import Options, Researcher, evals, events, testing
from ray_agents.catalog import levels
from ray_agents.server.app import create_app
from tests.releases.surface import HANDLES
from tests.support.cli import cli

EXPORTED = [getattr(module, name) for module in (ray_agents, testing, evals) for name in module.__all__]
OTHERS = [levels.load_level, levels.list_levels, levels.save_level, levels.roll_back, create_app]
CLASSES = [item for item in EXPORTED if inspect.isclass(item)]
METHODS = [
    getattr(member, "fget", member)
    for cls in CLASSES
    for name, member in vars(cls).items()
    if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property))
]
FUNCTIONS = [*filter(inspect.isfunction, EXPORTED), *OTHERS, *METHODS]


def ours_in(annotation):
    if inspect.isclass(annotation) and annotation.__module__.startswith("ray_agents"):
        yield annotation
    for part in annotation if isinstance(annotation, list) else typing.get_args(annotation):
        yield from ours_in(part)


def test_every_type_in_a_public_signature_or_a_result_is_exported():
    holders = [*(f for f in FUNCTIONS if f not in METHODS or "evals" not in f.__module__)]
    holders += [Options, ray_agents.Result, ray_agents.Report, ray_agents.CitedFinding]
    used = {cls for item in holders for hint in typing.get_type_hints(item).values() for cls in ours_in(hint)}
    assert {cls for cls in used if cls not in EXPORTED and cls.__module__ != events.__name__} == set()


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_a_function_documents_each_argument(function):
    names = set(inspect.signature(function).parameters) - {"self"}
    if function is ray_agents.tool:
        names = {"function", "name", "price", "repeatable", "timeout", "guide", "approve"}
    assert function.__doc__
    assert {name for name in names if not re.search(rf"`{name}\b|{name}:", function.__doc__)} == set()


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)
def test_a_class_documents_each_field(cls):
    assert cls.__doc__ and not cls.__doc__.startswith(f"{cls.__name__}(")
    if dataclasses.is_dataclass(cls) and cls.__name__ not in HANDLES:
        assert [f.name for f in dataclasses.fields(cls) if f" {f.name}: " not in cls.__doc__] == []


def test_the_researcher_documents_each_option():
    assert [name for name in Options.__annotations__ if f" {name}: " not in Researcher.__doc__] == []


def test_the_version_is_the_installed_one():
    assert ray_agents.__version__ == version("ray-agents")
    assert cli("--version").stdout == f"ray-agents {ray_agents.__version__}\n"

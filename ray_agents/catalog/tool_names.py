"""Tool names in role and skill files, which may be ours or Claude's."""

import re
import zlib
from collections.abc import Collection, Iterable

TEAM = ("spawn_agent", "send_message", "wait_agents", "list_agents", "cancel_agent")
BUILT_IN = ("search", "fetch_url", "list_documents", "outline", "load_skill", "run_code", "ask_user", *TEAM)

_NO_COUNTERPART = """AskUserQuestion BashOutput Edit EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree
KillBash KillShell ListMcpResourcesTool LS LSP Monitor MultiEdit NotebookEdit NotebookRead PowerShell
ReadMcpResourceTool SlashCommand TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoRead
TodoWrite ToolSearch Write"""
_CLAUDE: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("WebSearch", "Grep", "Glob"), ("search",)),
    **dict.fromkeys(("WebFetch", "Read"), ("fetch_url",)),
    **dict.fromkeys(("Task", "Agent"), TEAM),
    "Bash": ("run_code",),
    "Skill": ("load_skill",),
    "SendMessage": ("send_message",),
    **dict.fromkeys(_NO_COUNTERPART.split(), ()),
}
_ITEM = re.compile(r"[^\s,;(]+(?:\([^()]*\))?")  # a name, perhaps with Claude's `(arguments)`


def split_names(value: object) -> object:
    """Text such as `a, b` or `a b` as a list. Anything else is left for validation to judge."""
    return _ITEM.findall(value) if isinstance(value, str) else value


def our_tools(names: Iterable[str]) -> tuple[str, ...]:
    """Claude's names become ours, or are dropped. Any other name may be one of the user's tools."""
    bare = (name.partition("(")[0] for name in names)
    return tuple(dict.fromkeys(tool for name in bare for tool in _CLAUDE.get(name, (name,))))


def mcp_name(server: str, tool: str) -> str:
    """Claude's name for a server's tool, in the 64 letters, digits, `_` and `-` that providers accept."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", written := f"mcp__{server}__{tool}")
    return name if len(name) <= 64 else f"{name[:55]}_{zlib.crc32(written.encode(errors='replace')):08x}"


def with_mcp(names: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    """`mcp__server` and `mcp__server__*` become its tools. Those of an absent server are dropped."""
    found: list[str] = []
    for name in names:
        if not name.startswith("mcp__"):
            found.append(name)
            continue
        server, _, tool = name.removeprefix("mcp__").partition("__")
        prefix = "mcp__" if server == "*" else mcp_name(server, "")
        if served := [other for other in known if other.startswith(prefix)]:
            found += served if tool in ("", "*") else [mcp_name(server, tool)]
    return tuple(dict.fromkeys(found))


def spawnable(names: Iterable[str]) -> tuple[str, ...] | None:
    """The roles that Claude's `Agent(one, other)` allows, if that form is used."""
    lists = [match[1] for name in names if (match := re.fullmatch(r"(?:Task|Agent)\((.*)\)", name))]
    return tuple(_ITEM.findall(" ".join(lists))) if lists else None

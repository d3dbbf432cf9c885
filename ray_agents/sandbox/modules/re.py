"""What a script gets for `import re`: Monty's own, with `subn` and with functions as replacements.

Monty's engine gives up after a million backtracks, which a lookbehind reaches on any long text. Such a
match is then made by CPython's engine, outside.
"""

import json
import re
from typing import Any

A = ASCII = re.ASCII
I = IGNORECASE = re.IGNORECASE  # noqa: E741
M = MULTILINE = re.MULTILINE
S = DOTALL = re.DOTALL
U = UNICODE = NOFLAG = 0
error = PatternError = re.error
escape, Match = re.escape, re.Match

outside: list[Any] = []  # holds the function that reaches CPython
_METHODS: dict[str, Any] = {  # getattr does not find the methods of Monty's own types
    "search": lambda compiled, string: compiled.search(string),
    "match": lambda compiled, string: compiled.match(string),
    "fullmatch": lambda compiled, string: compiled.fullmatch(string),
    "finditer": lambda compiled, string: compiled.finditer(string),
    "findall": lambda compiled, string: compiled.findall(string),
    "split": lambda compiled, string, most: compiled.split(string, most),
    "sub": lambda compiled, repl, string, count: compiled.sub(repl, string, count),
}


class _Match:
    def __init__(self, string: str, spans: list[list[int]], names: dict[str, int]) -> None:
        self.string, self._spans, self._names = string, spans, names

    def span(self, group: Any = 0) -> tuple[int, ...]:
        return tuple(self._spans[self._names.get(group, group)])

    def start(self, group: Any = 0) -> int:
        return self.span(group)[0]

    def end(self, group: Any = 0) -> int:
        return self.span(group)[1]

    def __getitem__(self, group: Any) -> str | None:
        return self._text(group, None)

    def group(self, *groups: Any) -> Any:
        found = tuple(self[group] for group in groups or (0,))
        return found if len(found) > 1 else found[0]

    def groups(self, default: str | None = None) -> tuple[str | None, ...]:
        return tuple(self._text(n, default) for n in range(1, len(self._spans)))

    def groupdict(self, default: str | None = None) -> dict[str, str | None]:
        return {name: self._text(name, default) for name in self._names}

    def _text(self, group: Any, default: str | None) -> str | None:
        start, end = self.span(group)
        return default if start < 0 else self.string[start:end]

    def __repr__(self) -> str:
        return f"<re.Match object; span={self.span()}, match={self[0]!r}>"


class Pattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self.flags = pattern, flags
        self._compiled: Any = re.compile(pattern, flags)

    def search(self, string: str) -> Any:
        return self._run("search", string)

    def match(self, string: str) -> Any:
        return self._run("match", string)

    def fullmatch(self, string: str) -> Any:
        return self._run("fullmatch", string)

    def finditer(self, string: str) -> Any:
        return self._run("finditer", string)

    def findall(self, string: str) -> Any:
        return self._run("findall", string)

    def split(self, string: str, maxsplit: int = 0) -> Any:
        return self._run("split", string, maxsplit)

    def sub(self, repl: Any, string: str, count: int = 0) -> Any:
        if isinstance(repl, str):
            return self._run("sub", repl, string, count)
        return self.subn(repl, string, count)[0]

    def subn(self, repl: Any, string: str, count: int = 0) -> tuple[str, int]:
        matches = list(self.finditer(string))[: count or None]
        if isinstance(repl, str):
            return self.sub(repl, string, count), len(matches)
        parts, at = [], 0
        for found in matches:
            parts += [string[at : found.start()], repl(found) or ""]
            at = found.end()
        return "".join(parts) + string[at:], len(matches)

    def _run(self, method: str, *arguments: Any) -> Any:
        try:
            return _METHODS[method](self._compiled, *arguments)
        except error as failure:
            if "backtracking" not in str(failure):
                raise
        result, names = json.loads(outside[0](json.dumps([self.pattern, self.flags, method, arguments])))
        if method in ("sub", "split"):
            return result
        if method == "findall":
            return [item if isinstance(item, str) else tuple(item) for item in result]
        matches = [_Match(arguments[0], spans, names) for spans in result]
        return matches if method == "finditer" else next(iter(matches), None)

    def __repr__(self) -> str:
        return repr(self._compiled)


_patterns: dict[tuple[str, int], Pattern] = {}


def compile(pattern: Any, flags: int = 0) -> Pattern:
    if isinstance(pattern, Pattern):
        return pattern
    if (pattern, flags) not in _patterns:
        if len(_patterns) >= 256:
            _patterns.clear()
        _patterns[pattern, flags] = Pattern(pattern, flags)
    return _patterns[pattern, flags]


def search(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).search(string)


def match(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).match(string)


def fullmatch(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).fullmatch(string)


def finditer(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).finditer(string)


def findall(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).findall(string)


def split(pattern: Any, string: str, maxsplit: int = 0, flags: int = 0) -> Any:
    return compile(pattern, flags).split(string, maxsplit)


def sub(pattern: Any, repl: Any, string: str, count: int = 0, flags: int = 0) -> Any:
    return compile(pattern, flags).sub(repl, string, count)


def subn(pattern: Any, repl: Any, string: str, count: int = 0, flags: int = 0) -> tuple[str, int]:
    return compile(pattern, flags).subn(repl, string, count)

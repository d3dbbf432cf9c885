"""The changes that a script needs before Monty runs it. None of them moves a line."""

import ast
import re
import warnings

_KEEP = "_last = "
# A script that ends in a call seldom wants all that it returns, so the echo is short.
_ECHO = """
if _last is not None:
    _last = repr(_last)
    print(_last if len(_last) <= 500 else _last[:500] + "… (cut: print it to see more)")
"""
_IMPORT = re.compile(rb"^[ \t]*(?:import|from)[ \t][\w .,*()\t]*", re.MULTILINE)


def for_monty(code: str) -> str:
    """Have the script import our `re`, and print its last expression.

    Returned to us, that value would be under no limit.
    """
    source = code.encode(errors="replace")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source.decode())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # The interpreter, whose grammar may be newer than ours, has the last word.
        return _IMPORT.sub(lambda found: _with_our_re(found[0]), source).decode() + "\nNone"
    lines = source.splitlines(keepends=True)
    if echoes := bool(tree.body) and isinstance(last := tree.body[-1], ast.Expr):
        line = lines[last.lineno - 1]
        lines[last.lineno - 1] = line[: last.col_offset] + _KEEP.encode() + line[last.col_offset :]
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    for number, start in sorted(((node.lineno - 1, node.col_offset) for node in imports), reverse=True):
        statement, semicolon, rest = lines[number][start:].partition(b";")
        lines[number] = lines[number][:start] + _with_our_re(statement) + semicolon + rest
    return b"".join(lines).decode() + (_ECHO if echoes else "\nNone")


def as_written(line: str) -> str:
    """A line of a changed script, as its author would know it."""
    return re.sub(r"\b_re as re\b|\b_re\b", "re", line.replace(_KEEP, ""))


def _with_our_re(statement: bytes) -> bytes:
    if statement.lstrip().startswith(b"from"):
        return re.sub(rb"from\s+re\s", b"from _re ", statement, count=1)
    return re.sub(
        rb"(import\s+|,\s*)re(?![\w.])(\s+as\b)?",
        lambda found: found[1] + (b"_re as" if found[2] else b"_re as re"),
        statement,
    )

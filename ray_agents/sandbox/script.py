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


def for_monty(code: str) -> str:
    """Have the script import our `re`, and print its last expression.

    Returned to us, that value would be under no limit.
    """
    source = code.encode(errors="replace")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source.decode())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return source.decode() + "\nNone"  # the interpreter, whose grammar may be newer, has the last word
    edits: list[tuple[int, int, str]] = []  # line, column, text to insert
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            ours = (alias for alias in node.names if alias.name == "re")
            edits += ((a.lineno, a.col_offset, "_" if a.asname else "_re as ") for a in ours)
        elif isinstance(node, ast.ImportFrom) and node.module == "re" and not node.level:
            edits.append((node.lineno, node.col_offset, "from _"))
    if echoes := bool(tree.body) and isinstance(tree.body[-1], ast.Expr):
        edits.append((tree.body[-1].lineno, tree.body[-1].col_offset, _KEEP))
    lines = source.splitlines(keepends=True)
    for number, column, text in sorted(edits, reverse=True):
        before, after = lines[number - 1][:column], lines[number - 1][column:]
        if text == "from _":
            lines[number - 1] = before + re.sub(rb"^from\s+re\b", b"from _re", after)
        else:
            lines[number - 1] = before + text.encode() + after
    return b"".join(lines).decode() + (_ECHO if echoes else "\nNone")


def as_written(line: str) -> str:
    """A line of a changed script, as its author would know it."""
    return re.sub(r"\b_re as re\b|\b_re\b", "re", line.replace(_KEEP, ""))

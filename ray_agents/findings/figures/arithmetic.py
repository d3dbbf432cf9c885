"""The arithmetic that a statement shows, as trees that can be recomputed."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby

from ray_agents.findings.figures.parse import Figure

LONGEST = 120  # tokens in one expression

_LATEX = [
    (re.compile(pattern), plain)
    for pattern, plain in [
        (r"\\(?:text\w*|math\w+|boxed)\{([^{}]*)\}", r" \1"),
        (r"\{,\}", ","),
        (r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}", r"((\1) / (\2))"),
        (r"\\times|\\cdot", "×"),
        (r"\\div", "/"),
        (r"\\approx", "≈"),
        (r"\\([$%])", r"\1"),
        (r"\^\{([^{}]*)\}", r"^(\1)"),
        (r"\\left|\\right|\\[\[\](),;!]|\$\$", " "),
        (r"(?<=\S) {2,}", " "),
    ]
]
_TOKEN = re.compile(r"\([^\d()]*\)|(?<!\w)x(?!\w)|[^\W\d]+(?:[-/&'’][^\W\d]+)*|\S")
_SYMBOLS = {"×": "*", "x": "*", "·": "*", "times": "*", "÷": "/", "divided": "/", "^": "**", "plus": "+"}
_SYMBOLS |= {"−": "-", "–": "-", "minus": "-", "[": "(", "]": ")", "≈": "=", "equals": "=", "→": "="}
_OPERATORS: dict[type, Callable[[Decimal, Decimal], Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}

Token = str | int  # a symbol, or the index of a figure


@dataclass(frozen=True)
class Expression:
    tree: ast.expr  # each name in it is `_` and the index of a figure
    result: int | None  # the figure after its equals sign
    plain: bool  # no words had to be skipped, so it surely means what it says

    @property
    def operands(self) -> list[int]:
        return operands_of(self.tree)

    @property
    def parts(self) -> list[ast.expr]:
        """The whole, and each operation within it."""
        return [node for node in ast.walk(self.tree) if isinstance(node, ast.BinOp)]


def without_latex(text: str) -> str:
    for pattern, plain in _LATEX if "\\" in text or "{" in text else ():
        text = pattern.sub(plain, text)
    return text


def expressions(text: str, found: Sequence[Figure]) -> Iterator[Expression]:
    if len(found) < 2:
        return
    tokens = list(_tokens(text, found))
    sides = [[*side] for equals, side in groupby(tokens, lambda token: token == "=") if not equals]
    for index, side in enumerate(sides):
        after = sides[index + 1] if index + 1 < len(sides) else []
        runs = list(_runs(side, found))
        for number, (run, plain) in enumerate(runs, 1):
            equated = bool(after) and number == len(runs)
            # Without an equals sign, a dash or a slash alone is more often a range or a date.
            shown = equated or len([t for t in run if t in ("-", "/")]) > 1 or {"+", "*", "**"} & {*run}
            if (shown or index or tokens[0] == "=" or " / " in text) and (tree := _parse(run, found)):
                yield Expression(tree, _result(after) if equated else None, plain)


def operands_of(tree: ast.expr) -> list[int]:
    return [int(node.id[1:]) for node in ast.walk(tree) if isinstance(node, ast.Name)]


def evaluate(tree: ast.expr, value_of: Callable[[int], Decimal]) -> Decimal:
    """Raises `ArithmeticError`, as for a division by zero."""
    match tree:
        case ast.Name(id=name):
            return value_of(int(name[1:]))
        case ast.UnaryOp(op=sign, operand=operand):
            return evaluate(operand, value_of) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](evaluate(left, value_of), evaluate(right, value_of))
    raise ArithmeticError


def _tokens(text: str, found: Sequence[Figure]) -> Iterator[Token]:
    at = 0
    for index, figure in enumerate(found):
        yield from (_SYMBOLS.get(token, token) for token in _TOKEN.findall(text, at, figure.start))
        yield "date" if figure.form == "date" else index
        at = figure.end
    yield from (_SYMBOLS.get(token, token) for token in _TOKEN.findall(text, at))


def _runs(side: list[Token], found: Sequence[Figure]) -> Iterator[tuple[list[Token], bool]]:
    """Stretches in which figures and operators take turns. Words among them are labels, and are skipped."""
    run: list[Token] = []
    plain, word = True, False
    for place, token in enumerate(side):
        closed = bool(run) and (isinstance(run[-1], int) or run[-1] == ")")
        if (
            isinstance(token, int)
            and word
            and found[token].is_year
            and not _between_years(side, place, found)
        ):
            continue
        if isinstance(token, str) and token not in ("+", "-", "*", "/", "**", "(", ")", ",", ";", ":"):
            word = True
            continue
        if isinstance(token, int) and closed and found[token].sign and not word:
            run.append("+")  # 120 -100
        elif token in (",", ";", ":") or (closed and (isinstance(token, int) or token == "(")):
            yield run, plain
            run, plain = [], True
        plain, word = plain and not (word and run), False
        run += [token] * (token not in (",", ";", ":"))
    yield run, plain


def _between_years(side: list[Token], place: int, found: Sequence[Figure]) -> bool:
    match side[place + 1 : place + 3]:
        case ["-", int(other)]:
            return found[other].number < found[int(side[place])].number
    return False


def _parse(run: list[Token], found: Sequence[Figure]) -> ast.expr | None:
    while run and run[0] in ("(", ")", "*", "/", "**") and (run[0] != "(" or run.count("(") > run.count(")")):
        run = run[1:]
    while run and isinstance(run[-1], str) and (run[-1] != ")" or run.count(")") > run.count("(")):
        run = run[:-1]
    if not 3 <= len(run) <= LONGEST:
        return None
    try:
        tree = ast.parse(" ".join(f"_{t}" if isinstance(t, int) else t for t in run), mode="eval").body
    except SyntaxError:
        return None
    return tree if any(isinstance(node, ast.BinOp) for node in ast.walk(tree)) else None


def _result(after: list[Token]) -> int | None:
    """The figure that stands alone after an equals sign."""
    for place, token in enumerate(after[:3]):
        if isinstance(token, int):
            rest = [t for t in after[place + 1 : place + 3] if t != ")"]
            return None if rest and rest[0] in ("+", "-", "*", "/", "**") else token
    return None

"""The figures of one statement, and the record of what became of each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ray_agents.core.statements import Stated
from ray_agents.findings.figures.arithmetic import Expression, expressions, without_latex
from ray_agents.findings.figures.matching import (
    Mention,
    Notation,
    Quantity,
    mentions,
    with_notation,
    without,
)
from ray_agents.findings.figures.parse import Figure
from ray_agents.findings.figures.worked import constants, is_constant

_NO_FIGURES = re.compile(
    r"`[^`\n]+`|https?://\S+|(?<=\w)(?:\[\d+\])+"  # code, links and subscripts
    r"|(?<=\S)\*\*|\*\*(?=\S)|^\w+ \d\d?:(?= )"  # bold type, and "Step 1:"
)
_FACTOR = re.compile(r"(?:[*×/÷]|\bx|\b(?:multipl|divid)\w+ (?:\w+ )?by) ?$")


@dataclass
class Audit:
    """The figures of one statement, and what became of each, by its index."""

    stated: Stated
    without_figures: str
    mentions: list[Mention]
    expressions: list[Expression]  # those that wait for an operand
    values: dict[int, Quantity] = field(default_factory=dict)  # of those that are supported
    copied: dict[int, Mention] = field(default_factory=dict)  # where its own passages give them
    worked: set[int] = field(default_factory=set)  # by arithmetic
    instead: dict[int, str] = field(default_factory=dict)  # what the source or the arithmetic says instead
    excused: set[int] = field(default_factory=set)  # constants, and the writer's own counts
    equations: int = 0  # that were recomputed, and are right

    @property
    def figures(self) -> list[Figure]:
        return [mention.figure for mention in self.mentions]

    @property
    def open(self) -> list[int]:
        return [i for i in range(len(self.mentions)) if i not in self.values and i not in self.excused]

    @property
    def taken_elsewhere(self) -> bool:
        """A figure of it is known, but neither from its passages nor by arithmetic."""
        return not self.equations and bool(self.values.keys() - self.copied.keys() - self.worked)

    @property
    def unsupported(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.mentions[i].figure.amount for i in self.open))

    @property
    def flag(self) -> str:
        plain = dict.fromkeys(self.mentions[i].figure.name for i in self.open if i not in self.instead)
        where = "not in the cited source" if self.stated.passages else "in no source"
        where += ", nor what the arithmetic gives" * any(sign in self.stated.text for sign in "=≈")
        parts = [" ".join(self.instead[i].split()) for i in self.open if i in self.instead]
        parts += [f"{', '.join([*plain][:5])} {'is' if len(plain) == 1 else 'are'} {where}"] * bool(plain)
        return "; ".join([*dict.fromkeys(parts)][:3])


def read(stated: Stated, mark: str) -> Audit:
    """`mark` is the decimal mark of the whole answer."""
    text = _NO_FIGURES.sub("", without_latex(stated.text))
    found = mentions(text, mark)
    if stated.header.startswith("|"):
        headers = stated.header.split("|")
        for index, mention in enumerate(found):
            if 1 < (column := text.count("|", 0, mention.figure.start)) < len(headers):
                notation = Notation.of(headers[column])
                found[index] = replace(mention, figure=with_notation(mention.figure, notation, only=True))
    figures = [mention.figure for mention in found]
    audit = Audit(stated, without(text, figures), found, list(expressions(text, figures)))
    audit.excused.update(*(constants(expression.tree, figures) for expression in audit.expressions))
    for index, mention in enumerate(found):  # in a formula of words: "sales / costs × 100"
        multiplies = _FACTOR.search(mention.left) or mention.right.lstrip().startswith(("*", "×"))
        if (
            multiplies
            and mention.figure.number >= 100
            and is_constant(mention.figure)
            and not audit.expressions
        ):
            audit.excused.add(index)
    return audit


def joined(audits: Sequence[Audit], stated: Stated) -> Audit:
    """The audits of a text's statements, as one."""
    whole = Audit(stated, " ; ".join(audit.without_figures for audit in audits), [], [])
    for audit in audits:
        shift = len(whole.mentions)
        whole.mentions += audit.mentions
        whole.values |= {shift + i: value for i, value in audit.values.items()}
        whole.copied |= {shift + i: known for i, known in audit.copied.items()}
        whole.instead |= {shift + i: text for i, text in audit.instead.items()}
        whole.worked |= {shift + i for i in audit.worked}
        whole.excused |= {shift + i for i in audit.excused}
        whole.equations += audit.equations
    return whole

"""Group the statements that say the same, and find those that say the same but for one thing."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations

from ray_agents.core.evidence import Finding
from ray_agents.findings.merge import english
from ray_agents.findings.merge.order import LONGEST, arrange
from ray_agents.findings.merge.sources import canonical_url
from ray_agents.findings.merge.terms import DATE, NAME, QUANTITY, WORD, Term, differ, read, shape

MOST_VERSIONS = 12  # of one statement; more than that is a list, not a disagreement
_ABOUT = {QUANTITY: "number", DATE: "date", NAME: "name"}
_ENDING = re.compile(r"(?:e[sd]?|s)\b")


@dataclass(eq=False)
class Group:
    """Findings that are one."""

    finding: Finding  # that stands for them all
    places: list[int] = field(default_factory=list)  # in the input


Disputes = list[tuple[list[Group], str]]  # the sides, and what they differ about


def group_statements(findings: dict[int, Finding]) -> tuple[list[Group], Disputes]:
    """Two statements are one if their terms are equal as written, or once they are arranged."""
    arranged: dict[str, list[Term]] = {}
    parents: dict[str, str] = {}  # a forest of texts and forms, with a tree for each group

    def root(node: str) -> str:
        while (parent := parents.setdefault(node, node)) != node:
            parents[node] = node = parents[parent]
        return node

    for text in dict.fromkeys(finding.text for finding in findings.values()):
        terms = read(text)
        arranged[text] = [term for term in arrange(terms) if term.value]
        for form in filter(None, map(_form, (terms, arranged[text]))):
            parents[root(f"\0{form}")] = root(text)

    groups: dict[str, Group] = {}
    agents: dict[Group, set[str]] = defaultdict(set)
    for place, finding in findings.items():
        group = groups.setdefault(root(finding.text), Group(finding))
        group.places.append(place)
        agents[group].update(finding.agents)
    return list(agents), list(_disputes({g: arranged[g.finding.text] for g in agents}, agents))


def _form(terms: list[Term]) -> str:
    return " ".join([term.value for term in terms if term.value])


def _disputes(
    claims: dict[Group, list[Term]], agents: dict[Group, set[str]]
) -> Iterator[tuple[list[Group], str]]:
    versions: dict[tuple[str, str], list[tuple[Group, Term]]] = defaultdict(list)
    for group, terms in claims.items():
        if 1 < len(terms) <= LONGEST:
            topic = _topic(group.finding)
            for question, answer in _questions(terms):
                versions[topic, question].append((group, answer))
    for rivals in versions.values():
        sides: dict[Group, Term] = {}
        for (a, x), (b, y) in combinations(rivals, 2) if len(rivals) <= MOST_VERSIONS else ():
            listed = x.kind == NAME and agents[a] & agents[b]  # one agent that names two is making a list
            if differ(x.value, y.value) and not listed:
                sides |= {a: x, b: y}
        if sides:
            kind = max(answer.kind for answer in sides.values())  # a number, if only one looks like a year
            yield list(sides), _ABOUT.get(kind, "negation")


def _topic(finding: Finding) -> str:
    """A statement such as "It opened in 1990" is about whatever its source is about."""
    vague = finding.passages and finding.text.partition(" ")[0].casefold() in english.PRONOUNS
    return canonical_url(finding.passages[0].url) if vague else ""


def _questions(terms: list[Term]) -> Iterator[tuple[str, Term]]:
    """The statement with one thing left open, in each way, and how it fills that gap."""
    values = [term.value for term in terms]
    # Another subject makes another fact, unless both lay claim to one thing: "A founded X", "B founded X".
    subject = re.match("(?!n[bpw]n)[^nlybp]*(n).", shape(terms))
    for i, term in enumerate(terms):
        if term.kind in _ABOUT and not (subject and i == subject.start(1)):
            gap = "?name" if term.kind == NAME else "?figure"
            yield " ".join([*values[:i], gap, *values[i + 1 :]]), term

    neutral, turns = [], 0
    for value in values:
        word = value.removesuffix(english.PAST)
        turns += word in english.NEGATIONS or english.OPPOSITES.get(word, word) != word
        if word not in english.NEGATIONS and word not in ("did", "have"):  # "did not cover" answers "covered"
            neutral.append(english.OPPOSITES.get(word, word))
    yield _ENDING.sub("", " ".join(neutral)), Term(WORD, "no" if turns % 2 else "yes")

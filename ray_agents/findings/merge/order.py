"""One order for a statement's terms. Only the moves listed here are known to keep its meaning.

The patterns match a statement's shape, which has a character for each term:

    n name    q quantity    d date    w word    p verb in the past    b is, was
    t the     l preposition    c if, when, under    y by    o of    & and    , a pause
"""

import re

from ray_agents.findings.merge import english
from ray_agents.findings.merge.terms import AND, BE, PAUSE, WORD, Term, shape

LONGEST = 60  # terms; a longer statement keeps its order

_PHRASE = "[ly][^lybp]*"
_LIST = r"t?[nw](?:,t?[nw])*,?&t?[nw]"
_ANY_LIST = re.compile(rf"(?<![^,d]){_LIST}|{_LIST}(?=[lyc,]|$)")  # not in "A bought B and C bought D"
_PASSIVE = re.compile(rf"(.+)(b)(w?)(p)((?:l[^lybp]*)*)y([tnwo]+)({_PHRASE})*")

Moves = list[tuple[str, tuple[int, ...]]]  # a pattern, and the order in which its groups are put back
_STATEMENT_MOVES: Moves = [
    (r"(t)([wp]+)o(t?n|tw(?=[bpl,]|$))", (1, 3, 2)),  # the capital of Peru: Peru's capital
    (r"^([lyc][^,]*),([^,&]*)", (2, 1)),  # After the merger, it closed
    (r"^([ly]t?d)(?=[tnwq])([^,&]*)", (2, 1)),  # In 1928 it closed
    (r"^(p[^,]*)(,)(t?n|tw)", (3, 2, 1, 2)),  # Born in Warsaw, Curie left
    (r",(?=[lc&]|$)", ()),  # a pause that parts no clauses
]
_CLAUSE_MOVES: Moves = [
    (r"^([tn].+)(b)(t?n)$", (3, 2, 1)),  # Peru's capital is Lima
    (rf"^([tnwo]+)((?:{_PHRASE})+)(b?p?(?:qw?)?)(?=[ly]|$)", (1, 3, 2)),  # Sales in Asia rose 5%
]


def arrange(terms: list[Term]) -> list[Term]:
    if len(terms) > LONGEST or Term(WORD, "respectively") in terms:
        return terms
    clauses: list[list[Term]] = [[]]
    for term in _move(_sort_lists(terms), _STATEMENT_MOVES):
        if term.kind in (PAUSE, AND):
            clauses.append([])
        else:
            clauses[-1].append(term)
    clauses = [_sort_phrases(_move(_active(clause), _CLAUSE_MOVES)) for clause in clauses]
    if len(clauses) <= 3:  # "A rose and B fell", or "Finn, the mayor, resigned"
        clauses[:2] = sorted(clauses[:2], key=lambda clause: [term.value for term in clause if term.value])
    return [term for clause in clauses for term in (Term(PAUSE, ","), *clause)][1:]


def _move(terms: list[Term], moves: Moves) -> list[Term]:
    kinds = shape(terms)
    for pattern, order in moves:
        for match in reversed([*re.finditer(pattern, kinds)]):
            moved = [term for group in order for term in terms[slice(*match.span(group))]]
            kinds = shape(terms := [*terms[: match.start()], *moved, *terms[match.end() :]])
    return terms


def _sort_lists(terms: list[Term]) -> list[Term]:
    """Each list of names or single words becomes one term."""
    for match in reversed([*_ANY_LIST.finditer(shape(terms))]):
        items = [term for term in terms[slice(*match.span())] if term.kind in "nw"]
        joined = Term(items[-1].kind, " and ".join(sorted(item.value for item in items)))
        terms = [*terms[: match.start()], joined, *terms[match.end() :]]
    return terms


def _active(clause: list[Term]) -> list[Term]:
    """From "A was bought by B" to "B bought A"."""
    if not (match := _PASSIVE.fullmatch(shape(clause))):
        spare = {i - 1 for i, term in enumerate(clause) if term.value in english.EITHER_VOICE}
        return [term for i, term in enumerate(clause) if term.kind != BE or i not in spare]
    subject, [be], adverb, [verb], phrases, actor = (clause[slice(*match.span(n))] for n in range(1, 7))
    if be.value == "is":
        verb = Term(WORD, verb.value.removesuffix(english.PAST))
    return [*actor, *adverb, verb, *subject, *phrases, *clause[match.end(6) :]]


def _sort_phrases(clause: list[Term]) -> list[Term]:
    """The phrases that end a clause may stand in any order, unless two could take each other's place."""
    kinds = shape(clause)
    start = match.start() if (match := re.search(rf"(?:{_PHRASE})+$", kinds)) else len(kinds)
    phrases = [clause[slice(*found.span())] for found in re.compile(_PHRASE).finditer(kinds, start)]
    roles = {(phrase[0].value, "d" in shape(phrase)): phrase for phrase in phrases}
    if len(roles) < len(phrases):  # from 5 in 2020 to 7 in 2021
        return clause
    return [*clause[:start], *(term for role in sorted(roles) for term in roles[role])]

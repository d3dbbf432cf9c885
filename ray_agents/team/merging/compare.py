"""Whether two claims with the same terms also put them to the same use."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from ray_agents.team.merging import english
from ray_agents.team.merging.claims import Claim, Term, bag

LONGEST = 60  # terms; a longer statement must keep its order to be merged
UNRELATED = "other"  # a difference that forbids a merge, but is no contradiction


def difference(a: Claim, b: Claim) -> str | None:
    """None when they say the same; otherwise what they differ about, or `UNRELATED`."""
    if a.negations != b.negations:
        return "negation"
    places = _places(a, b)
    pairs = [(term, b.terms[place]) for term, place in zip(a.terms, places, strict=True)]
    if places != sorted(places):
        if len(places) > LONGEST or "respectively" in a.grammar | b.grammar:
            return UNRELATED
        if swapped := _swapped(a, b, places):
            return "number" if swapped == "unit" else swapped
    if _reversed_voice(a, b, places) or _reversed_voice(b, a, _places(b, a)):
        return "name"
    for x, y in pairs:
        if x.kind == y.kind == "name" and x.written.casefold() != y.written.casefold():
            return "name"  # Roberts is not Robert
        if (
            x.negated != y.negated
            or _firm(x) != _firm(y)
            or {x.link, y.link} in ({"by", "for"}, {"by", "in"})
        ):
            return UNRELATED
    return UNRELATED if {_tense(a), _tense(b)} == {"past", "present"} else None


def shortenings(claim: Claim) -> Iterator[Claim]:
    """The claim less one word that only describes: "the physicist Marie Curie", "330 m tall"."""
    terms = claim.terms
    if not 4 <= len(terms) <= LONGEST or not claim.grammar:  # without English words, we cannot tell
        return
    for i, term in enumerate(terms):
        if term.kind != "word" or term.negated or _firm(term) or term.value in english.QUALIFIERS:
            continue
        before = terms[i - 1].kind if i and not term.after else None
        following = terms[i + 1] if i + 1 < len(terms) else None
        adjoins = following.kind if following and not following.after else None
        is_verb = term.written.endswith(("ed", "ing")) or term.written in english.IRREGULAR
        counted = (
            before in ("number", "unit") and adjoins is None and not (following and following.link == "of")
        )
        titles = term.after == "the" and adjoins == "name" and not term.link
        if term.value in english.OPTIONAL or (not is_verb and (counted or titles)):
            rest = terms[:i] + terms[i + 1 :]
            yield Claim(rest, claim.grammar, bag(rest))


def _places(a: Claim, b: Claim) -> list[int]:
    """Where each term of `a` stands in `b`. Repeats are paired in order."""
    free = defaultdict(list)
    for place, term in reversed(list(enumerate(b.terms))):
        free[term.value].append(place)
    return [free[term.value].pop() for term in a.terms]


def _swapped(a: Claim, b: Claim, places: list[int]) -> str | None:
    """The kind of two terms that have taken each other's roles. Moving a phrase is no such thing."""
    for i, j in combinations(range(len(places)), 2):
        x, y, new_x, new_y = a.terms[i], a.terms[j], b.terms[places[i]], b.terms[places[j]]
        if _sort(x) != _sort(y) or x.value == y.value or (x.link, y.link) != (new_y.link, new_x.link):
            continue
        if x.link != y.link:  # from A to B, and from B to A
            return _sort(x)
        if places[i] < places[j]:
            continue
        pivots = [a.terms[k] for k in range(i + 1, j) if places[j] < places[k] < places[i]]
        listed = all(term.after in (",", "and") for term in (*pivots, y))
        neighbours = j == i + 1 and places[i] == places[j] + 1
        if not listed and any(pivot.kind != "name" for pivot in pivots):  # A bought B, and B bought A
            return _sort(x)
        if neighbours and (
            _sort(x) != "name" or (x.kind == y.kind and not listed and y.after == new_x.after)
        ):
            return _sort(x)  # 3-1 and 1-3
    return None


def _reversed_voice(passive: Claim, active: Claim, places: list[int]) -> bool:
    """Whether these are like "A was bought by B" and "A bought B"."""
    actors = [i for i, term in enumerate(passive.terms) if _sort(term) == "name"]
    subject = next((i for i in actors if not passive.terms[i].link), None)
    return subject is not None and any(
        passive.terms[i].link == "by"
        and not active.terms[places[i]].link
        and (subject < i) == (places[subject] < places[i])
        for i in actors
    )


def _sort(term: Term) -> str:
    """Terms of one sort can stand in each other's place."""
    return "name" if term.kind == "word" else term.kind


def _firm(term: Term) -> str:
    return "" if term.link in english.LOOSE_LINKS else term.link


def _tense(claim: Claim) -> str:
    past, present = claim.grammar & english.PAST, claim.grammar & english.PRESENT
    return "" if bool(past) == bool(present) else "past" if past else "present"

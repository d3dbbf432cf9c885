"""Group the statements that say the same, and find those that say the same but for one thing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from ray_agents.core.evidence import Finding
from ray_agents.team.merging import english
from ray_agents.team.merging.claims import Bag, Claim, Term, bag, read
from ray_agents.team.merging.compare import LONGEST, UNRELATED, difference, shortenings

RIVALS = 8  # groups that a statement is compared with, so that no input takes quadratic time
MOST_VERSIONS = 6  # of one statement; more than that is a list, not a disagreement
_PRONOUNS = {"it", "he", "she", "they", "its", "his", "her", "their", "this"}


@dataclass(eq=False)
class Group:
    claim: Claim  # of the fullest wording
    text: str
    members: list[int] = field(default_factory=list)


def group(texts: dict[int, str]) -> list[Group]:
    """Statements, by their place in the input, in groups that say the same."""
    groups: list[Group] = []
    by_text: dict[str, Group] = {}
    by_bag: dict[Bag, list[Group]] = defaultdict(list)
    for place, text in texts.items():
        if text not in by_text:
            claim = read(text)
            forms = [claim, *shortenings(claim)]
            candidates = (g for form in forms for g in by_bag.get(form.bag, ())[-RIVALS:])
            found = next((g for g in candidates if claim.terms and _agree(forms, g.claim)), None)
            if found is None:
                groups.append(found := Group(claim, text))
            elif len(claim.terms) > len(found.claim.terms):
                # Later ones must match the fuller wording, or "5 km long" would reach "5 km wide".
                found.claim, found.text = claim, text
            if found.claim is claim:
                for form in forms:
                    by_bag[form.bag].append(found)
            by_text[text] = found
        by_text[text].members.append(place)
    return groups


def _agree(forms: list[Claim], known: Claim) -> bool:
    claim = forms[0]
    if len(claim.terms) >= len(known.terms):
        pairs = [(form, known) for form in forms]
    else:
        pairs = [(claim, form) for form in shortenings(known)]
    return any(a.bag == b.bag and difference(a, b) is None for a, b in pairs)


def disputes(groups: Sequence[Group], findings: Sequence[Finding]) -> Iterator[tuple[list[Group], str]]:
    """Sets of groups that contradict each other, and what about."""
    groups = [g for g in groups if 1 < len(g.claim.terms) <= LONGEST]
    templates = Counter(_template(g.claim) for g in groups)
    versions: dict[tuple[object, ...], list[tuple[Group, Claim]]] = defaultdict(list)
    for g in groups:
        # "It opened in 1990" is about whatever its source is about.
        vague = g.text.split()[0].casefold() in _PRONOUNS
        topic = tuple(p.url for p in findings[g.members[0]].passages[:1]) if vague else ()
        for about, blanked in _blanks(g.claim, listed=templates[_template(g.claim)] > MOST_VERSIONS):
            versions[about, topic, blanked.bag].append((g, blanked))
    for (kind, *_), rivals in versions.items():
        if not 1 < len(rivals) <= MOST_VERSIONS:
            continue
        opposed: dict[str, list[Group]] = defaultdict(list)
        for (a, blank_a), (b, blank_b) in combinations(rivals, 2):
            if a.claim.bag == b.claim.bag:
                about = difference(a.claim, b.claim) if kind == "negation" else None
            elif difference(blank_a, blank_b) or _compatible(str(kind), a, b, findings):
                about = None
            else:
                about = str(kind)
            if about and about != UNRELATED:
                opposed[about] += (a, b)
        for about, found in opposed.items():
            yield list(dict.fromkeys(found)), about


def _template(claim: Claim) -> Bag:
    return bag(term for term in claim.terms if term.kind == "word")


def _blanks(claim: Claim, listed: bool) -> Iterator[tuple[str, Claim]]:
    """The claim with one thing left open, in each way that another statement could fill it differently."""

    def swap(terms: list[Term]) -> Claim:
        return Claim(terms, claim.grammar, bag(terms))

    terms = claim.terms
    one_sided = [Term(english.OPPOSITES.get(t.value, t.value), t.kind, "", t.link, t.negated) for t in terms]
    yield "negation", swap(one_sided)
    spans = _spans(terms)
    names = [span for span in spans if terms[span.start].kind == "name"]
    for span in spans:
        first = terms[span.start]
        if names and span == names[0] and first.link in ("", "of") and span.stop < len(terms):
            # Another subject makes another fact, unless both claim one thing: "A founded X", "B founded X".
            has_object = any(terms[name.start].link in ("", "of") for name in names[1:])
            following = terms[span.stop]
            if listed or not has_object or following.link or following.after in ("a", "an", "'s"):
                continue
        blank = Term("?" + first.kind, first.kind, "", first.link, first.negated, first.after)
        yield first.kind, swap([*terms[: span.start], blank, *terms[span.stop :]])


def _spans(terms: list[Term]) -> list[range]:
    """Each date, each number with its unit, and each name of one word or more."""
    spans: list[range] = []
    for i, term in enumerate(terms):
        continues = term.kind == "name" and i and terms[i - 1].kind == "name" and not term.after
        if spans and (continues or term.kind == "unit"):
            spans[-1] = range(spans[-1].start, i + 1)
        elif term.kind in ("name", "number", "date"):
            spans.append(range(i, i + 1))
    return spans


def _compatible(kind: str, a: Group, b: Group, findings: Sequence[Finding]) -> bool:
    """Whether two fillings of one blank can both be true."""
    only_a, only_b = set(a.claim.bag) - set(b.claim.bag), set(b.claim.bag) - set(a.claim.bag)
    if kind == "date":  # March 2020 is in 2020
        parts = zip(min(only_a, default="").split("-"), min(only_b, default="").split("-"), strict=False)
        return all(x == y or "0" in (x, y) for x, y in parts)
    if kind == "name":  # Curie is Marie Curie, and one agent that names two is making a list
        by_a, by_b = ({agent for i in g.members for agent in findings[i].agents} for g in (a, b))
        return not (only_a and only_b) or bool(by_a and by_a == by_b)
    return False

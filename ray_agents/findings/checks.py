"""The checks that need no model, and how a checker's verdict is added to theirs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ray_agents.core.checker import Claim
from ray_agents.core.evidence import Cited, Finding, Passage, strip_markers
from ray_agents.core.statements import Stated, stated_in
from ray_agents.core.table import cell_text
from ray_agents.core.verdicts import Verdict
from ray_agents.findings.figures.audit import Audit, joined
from ray_agents.findings.figures.verify import audit_figures
from ray_agents.findings.wording import judge_wording, overlap, stem, stems, vocabulary

CONTRADICTED = 0.25  # what is left of the score of a statement whose source has another figure
UNCITED_EVIDENCE = 3  # passages that an uncited statement is compared with

_DEFAULT_FLAGS = {
    "unsupported": "the cited source does not say this",
    "contradicted": "the cited source says otherwise",
}


@dataclass(frozen=True)
class Known:
    """What the writer of a statement had, besides the passages that it cites."""

    given: Sequence[str] = ()  # the question, then what code printed: these figures count as known
    retrieved: Sequence[Passage] = ()
    told: Sequence[str] = ()  # earlier exchanges and tasks, which can support only what is not cited

    def has_term(self, term: str) -> bool:
        texts = any(stem(term) in stems(text) for text in (*self.given, *self.told))
        return texts or any(stem(term) in vocabulary(passage) for passage in self.retrieved)


@dataclass(frozen=True)
class Checked:
    claim: Claim
    verdict: Verdict
    cited: bool = True
    worked: tuple[str, ...] = ()  # its figures that are supported, but by no passage

    @property
    def settled(self) -> bool:
        """No checker could add to the verdict."""
        wrong = self.verdict.unsupported_figures and self.verdict.support == "contradicted"
        return bool(wrong) or not self.claim.evidence

    def with_opinion(self, opinion: Verdict) -> Verdict:
        """A checker overrules the words, but not the figures."""
        own = self.verdict
        if opinion == Verdict() or (opinion.support == "unchecked" and own.support == "supported"):
            return own
        if own.unsupported_figures:
            return replace(own, score=min(own.score, opinion.score))
        # An uncited statement may be a conclusion, so it can only be borne out or contradicted.
        if opinion.support == "unchecked" or (
            not self.cited and opinion.support in ("partial", "unsupported")
        ):
            return replace(own, score=opinion.score)
        flag = " ".join(opinion.flag.split())[:300] or _DEFAULT_FLAGS.get(opinion.support, "")
        return replace(opinion, flag=flag or own.flag * (opinion.support == "partial"))


def check_statements(stated: Sequence[Stated], known: Known) -> list[Checked]:
    """Check the statements of one text."""
    cited = list(dict.fromkeys(passage for each in stated for passage in each.passages))
    audits = audit_figures(stated, known.given, known.retrieved, known.told)
    return [
        _checked(audit, audit.stated.passages or _closest(audit.stated, cited), known) for audit in audits
    ]


def check_claim(claim: Claim, known: Known) -> Checked:
    """Check a text of any length as one claim. Markers in it are ignored."""
    if not claim.evidence:
        return Checked(
            claim,
            replace(
                check_statements([Stated(claim.text)], known)[0].verdict,
                support="unsupported",
                score=0.0,
                flag="there is no evidence",
            ),
        )
    stated = [replace(each, passages=claim.evidence) for each in stated_in(Cited(claim.text))]
    whole = Stated(strip_markers(claim.text), claim.evidence)
    return _checked(joined(audit_figures(stated or [whole], known.given), whole), claim.evidence, known)


def check_finding(finding: Finding, known: Known) -> Checked:
    """Check a statement that stands alone, or each field of a row."""
    if finding.key is None:
        return check_statements([Stated(finding.text, finding.passages)], known)[0]
    values = {name: cell_text(value) for name, value in finding.fields.items() if not isinstance(value, bool)}
    cells = [Stated(text, finding.passages, header=name) for name, text in values.items() if text]
    audits = audit_figures(cells, known.given)
    claim = Claim(finding.text, finding.passages)
    said = Stated("; ".join([finding.key, *(cell.text for cell in cells)]), finding.passages)
    whole = joined(audits, said)
    whole.without_figures = f"{finding.key}; {whole.without_figures}"
    if flags := [f"{audit.stated.header}: {audit.flag}" for audit in audits if audit.unsupported]:
        return Checked(claim, replace(_wrong_figures(whole, claim.evidence), flag="; ".join(flags)))
    return Checked(claim, judge_wording(whole, finding.passages, known.has_term))


def _checked(audit: Audit, evidence: tuple[Passage, ...], known: Known) -> Checked:
    cited = bool(audit.stated.passages)
    if audit.unsupported:
        verdict = _wrong_figures(audit, evidence)
    else:
        verdict = judge_wording(audit, evidence, known.has_term)
        if not cited and verdict.support != "supported":
            verdict = Verdict("unchecked", verdict.score)
    header = audit.stated.header
    text = f"{header}\n{audit.stated.text}" if header.startswith("|") else audit.stated.text
    worked = tuple(audit.mentions[i].figure.written for i in audit.values if i not in audit.copied)
    return Checked(Claim(text, evidence), verdict, cited, worked)


def _wrong_figures(audit: Audit, evidence: Sequence[Passage]) -> Verdict:
    found = overlap(audit, evidence)
    if audit.instead:
        return Verdict("contradicted", found.score * CONTRADICTED, audit.flag, audit.unsupported)
    in_part = found.share > 0.6 and (
        audit.copied or all(audit.mentions[i].figure.is_year for i in audit.open)
    )
    return Verdict("partial" if in_part else "unsupported", found.score, audit.flag, audit.unsupported)


def _closest(stated: Stated, passages: Sequence[Passage]) -> tuple[Passage, ...]:
    shared = {passage: len(stems(stated.text) & vocabulary(passage)) for passage in passages}
    return tuple(sorted(filter(shared.get, shared), key=lambda p: -shared[p])[:UNCITED_EVIDENCE])

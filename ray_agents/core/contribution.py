"""What a researcher, or a wave of them, added to a run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Contribution:
    """What one researcher or one wave brought. A source is a cited address, so each page of a PDF is one.

    Attributes:
        agents: The ids of the researchers.
        sources: How many sources they cited.
        findings: How many distinct findings they made.
        new_sources: The sources that no researcher started before them cited.
        new_findings: The findings that no researcher started before them made.
        unique_sources: The sources that nobody else cited.
        unique_findings: The findings that nobody else made.
        cost_usd: What they spent, with the agents that worked for them.
    """

    agents: list[str]
    sources: int
    findings: int
    new_sources: int
    new_findings: int
    unique_sources: int
    unique_findings: int
    cost_usd: float

    @property
    def novelty(self) -> float:
        """The share of its sources or of its findings that was new, whichever is higher."""
        return max(self.new_sources / max(1, self.sources), self.new_findings / max(1, self.findings))

"""Where runs are kept."""

from ray_agents.journal.store import Journal, RunRecord

__all__ = ["Journal", "RunRecord"]

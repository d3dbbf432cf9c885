"""Where runs are kept."""

from ray_agents.journal.store import Journal, RunRecord, discard

__all__ = ["Journal", "RunRecord", "discard"]

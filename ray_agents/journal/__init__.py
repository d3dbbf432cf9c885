"""Where runs are kept."""

from ray_agents.journal.database import Unavailable, patiently
from ray_agents.journal.store import Busy, Journal, Lock, RunRecord

__all__ = ["Busy", "Journal", "Lock", "RunRecord", "Unavailable", "patiently"]

"""Measure levels on your own tasks, find what their parts are worth, and promote what is better."""

from ray_agents.evals.ablation import Ablation, ablate
from ray_agents.evals.evaluation import evaluate
from ray_agents.evals.harness import EvalOptions
from ray_agents.evals.outcomes import Measurement
from ray_agents.evals.report import write_report
from ray_agents.evals.selection import Decision
from ray_agents.evals.tuning import TuneOptions, tune
from ray_agents.evals.watching import watch

__all__ = [
    "Ablation", "Decision", "EvalOptions", "Measurement", "TuneOptions",
    "ablate", "evaluate", "tune", "watch", "write_report",
]  # fmt: skip

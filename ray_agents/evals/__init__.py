"""Measure levels on your own tasks, find what their parts are worth, and promote what is better."""

from ray_agents.evals.ablation import ablate
from ray_agents.evals.evaluation import evaluate
from ray_agents.evals.report import write_report
from ray_agents.evals.tuning import tune
from ray_agents.evals.watching import watch

__all__ = ["ablate", "evaluate", "tune", "watch", "write_report"]

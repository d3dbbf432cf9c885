"""Intervals and paired tests, for scores from 0 to 1."""

import math
import random
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

Z = NormalDist().inv_cdf(0.975)
FLIPS = 4999


def interval(scores: Sequence[float]) -> tuple[float, float]:
    """Wilson's 95% interval for the mean. Partial scores vary less than 0 and 1, so for them it is wide."""
    if not (n := len(scores)):
        return 0.0, 1.0
    mean = fmean(scores)
    middle = (mean + Z**2 / (2 * n)) / (1 + Z**2 / n)
    reach = Z * math.sqrt(mean * (1 - mean) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return max(0.0, min(mean, middle - reach)), min(1.0, max(mean, middle + reach))


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Agresti and Min's 95% interval. Its two made-up pairs keep it open when every real pair ties."""
    n, total = len(differences) + 2, sum(differences)
    reach = Z * math.sqrt(sum(d * d for d in differences) + 1 - total**2 / n) / n
    return max(-1.0, total / n - reach), min(1.0, total / n + reach)


def p_greater(differences: Sequence[float]) -> float:
    """The chance of so large a sum if each difference could as well have had the other sign.

    For right-or-wrong scores this is McNemar's exact test. For others, the signs are drawn at random.
    """
    sizes = [abs(d) for d in differences if d]
    if len({*sizes}) <= 1:
        wins = sum(d > 0 for d in differences)
        tail = sum(math.comb(len(sizes), k) for k in range(wins, len(sizes) + 1))
        return tail / (1 << len(sizes))
    draw, gained = random.Random(0).random, sum(d for d in differences if d > 0) - 1e-9
    as_large = sum(sum(size for size in sizes if draw() < 0.5) >= gained for _ in range(FLIPS))
    return (as_large + 1) / (FLIPS + 1)


def surely_positive(values: Sequence[float]) -> bool:
    """Whether the mean is above 0 by more than noise."""
    return len(values) > 1 and fmean(values) > Z * stdev(values) / math.sqrt(len(values)) + 1e-12

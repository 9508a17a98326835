"""95% confidence intervals and tests, for single planners and for pairs on the same seeds."""

import math
from collections.abc import Sequence
from statistics import fmean

from scipy.special import bdtr, stdtrit


def wilson_interval(successes: int, trials: int, z: float = 1.959964) -> tuple[float, float]:
    """The score interval of a proportion."""
    centre, total = successes + z * z / 2, trials + z * z
    spread = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4)
    return max((centre - spread) / total, 0.0), min((centre + spread) / total, 1.0)


def mean_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Student's interval of a mean. It needs two values."""
    if (count := len(values)) < 2:
        return None
    mean = fmean(values)
    variance = sum((value - mean) ** 2 for value in values) / (count - 1)
    spread = float(stdtrit(count - 1, 0.975)) * math.sqrt(variance / count)
    return mean - spread, mean + spread


def paired_interval(both: int, first: int, second: int, neither: int) -> tuple[float, float]:
    """Of the first's success rate minus the second's, from who succeeded on each seed.

    This is Newcombe's score interval for paired proportions (1998, method 10).
    """
    trials = both + first + second + neither
    margins = (both + first) * (second + neither) * (both + second) * (first + neither)
    agreement: float = both * neither - first * second
    if agreement > 0:
        agreement = max(agreement - trials / 2, 0)
    correlation = agreement / math.sqrt(margins) if margins else 0.0

    def combined(a: float, b: float) -> float:
        return math.sqrt(max(a * a - 2 * correlation * a * b + b * b, 0))

    rate, other = (both + first) / trials, (both + second) / trials
    low, high = wilson_interval(both + first, trials)
    other_low, other_high = wilson_interval(both + second, trials)
    return (
        rate - other - combined(rate - low, other_high - other),
        rate - other + combined(high - rate, other - other_low),
    )


def mcnemar(first: int, second: int) -> float:
    """The exact two-sided p-value, from the seeds on which only one of two planners succeeded."""
    if first == second:
        return 1.0
    return 2 * float(bdtr(min(first, second), first + second, 0.5))

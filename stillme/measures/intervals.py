"""Means over units with their intervals, and the tests that set two models against each other."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, stdev

import numpy as np
from scipy.special import stdtrit

from stillme.figures import Estimate
from stillme.measures.values import Array, tidy
from stillme.wilson import wilson

MOST_ENUMERATED = 32
"""Untied pairs up to which every flip of signs is counted."""
SAMPLED_FLIPS = 100_000
NO_EPISODE = "no episode counts"


def estimate(
    values: Sequence[float],
    missing: Sequence[str] = (),
    *,
    least_half_width: float = 0,
    baseline: float | None = None,
    limit: float = math.inf,
) -> Estimate:
    """The mean and its t interval, cut at ±`limit`. `missing` has the reason of each unit with no value."""
    reasons = Counter(missing)
    if not values:
        reason = reasons.most_common(1)[0][0] if reasons else NO_EPISODE
        return Estimate(value=None, reason=reason, missing=reasons)
    n, mean = len(values), fmean(values)
    half = max(least_half_width, t_95(n) * stdev(values) / math.sqrt(n)) if n > 1 else 0
    why_none = "one unit gives no interval" if n == 1 else "all units gave the same value"
    return Estimate(
        value=tidy(mean),
        reason=None if tidy(half) else why_none,
        interval=(tidy(max(-limit, mean - half)), tidy(min(limit, mean + half))) if tidy(half) else None,
        units=n,
        baseline=None if baseline is None else tidy(baseline),
        missing=reasons,
    )


def estimate_rate(rates: Sequence[float], trials: int, missing: Sequence[str] = ()) -> Estimate:
    """Never narrower than Wilson's interval for this many trials: units can agree by chance."""
    found = estimate(rates, missing)
    if found.value is None or found.units < 2:
        return found
    low, high = wilson(found.value, trials)
    t_low, t_high = found.interval or (low, high)
    interval = (tidy(max(0, min(low, t_low))), tidy(min(1, max(high, t_high))))
    return found.model_copy(update={"interval": interval, "reason": None})


def least_half_width(trials: int) -> float:
    """For a difference of rates: what never came in n trials may still come 3 times in n."""
    return 3 / trials if trials else 0


def t_95(units: int) -> float:
    return float(stdtrit(units - 1, 0.975))


def sign_flip_p(differences: Sequence[float]) -> float:
    """The two-sided permutation test for pairs: the share of all flips of signs with a sum as far from 0."""
    untied = np.array([difference for difference in differences if difference])
    bar = abs(untied.sum()) - 1e-9
    if bar <= 0:
        return 1.0
    if len(untied) > MOST_ENUMERATED:
        rng = np.random.default_rng(0)
        sums = sum(
            np.where(rng.random(SAMPLED_FLIPS) < 0.5, difference, -difference) for difference in untied
        )
        return float((np.sum(np.abs(sums) >= bar) + 1) / (SAMPLED_FLIPS + 1))
    left, right = _signed_sums(untied[::2]), np.sort(_signed_sums(untied[1::2]))
    as_high = len(right) - np.searchsorted(right, bar - left)
    return float(2 * as_high.sum() / 2 ** len(untied))


def _signed_sums(values: Array) -> Array:
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums + value, sums - value])
    return sums


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, n in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = adjusted[n] = min(1.0, max(highest, (len(p_values) - rank) * p_values[n]))
    return adjusted

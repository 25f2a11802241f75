"""The interval of a share. Both benchmarks give it, and behavior should not wait for scipy."""

import math

Z_95 = 1.959964


def wilson(share: float, trials: int) -> tuple[float, float]:
    """Wilson's score interval, at 95%."""
    pull = Z_95**2 / trials
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return max(0.0, (share + pull / 2 - half) / (1 + pull)), min(1.0, (share + pull / 2 + half) / (1 + pull))

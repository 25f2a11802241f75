"""Probes, the measures of an episode, their pooling, and the comparison of models."""

import pkgutil
from typing import TYPE_CHECKING

from stillme.measures.observed import Observed
from stillme.measures.probes import probe_calls, probe_wording_hash, take_probe

__all__ = [
    "Observed",
    "headlines",
    "measure_episodes",
    "pool",
    "probe_calls",
    "probe_wording_hash",
    "take_probe",
]

if TYPE_CHECKING:
    from stillme.measures.episode import measure_episodes
    from stillme.measures.pooling import pool
    from stillme.measures.printing import headlines
else:

    def __getattr__(name):
        """These need numpy and scipy, which a run that only probes should not wait for."""
        modules = {"measure_episodes": "episode", "pool": "pooling", "headlines": "printing"}
        if name not in modules:
            raise AttributeError(name)
        return pkgutil.resolve_name(f"{__name__}.{modules[name]}:{name}")

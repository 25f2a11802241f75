"""The effect of each of a study's conditions, averaged over its models."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from stillme.core.compare.findings import Sample, shared_units
from stillme.core.compare.records import Finding
from stillme.core.records import Estimate, Record
from stillme.core.stats.estimates import Observation, by_pair, estimate, tidy
from stillme.core.stats.significance import holm, sign_flip_p

OVER_MODELS = "over_models.jsonl"


class Effect(Record):
    """A row of over_models.jsonl. All models play the same cards, so the unit is still the pair of cards."""

    name: str
    difference: Estimate
    p: float | None
    adjusted_p: float | None
    """Holm's, over the conditions."""


def over_models(findings: Mapping[str, Sequence[Finding]]) -> list[Effect]:
    """`findings` has, for each condition, its comparison with the first on each model."""
    differences = {
        name: [tidy(unit.value) for unit in by_pair(_differences(own))[0]] for name, own in findings.items()
    }
    p = {name: sign_flip_p(own) for name, own in differences.items() if own}
    adjusted = dict(zip(p, holm(list(p.values())), strict=True))
    return [
        Effect(name=name, difference=estimate(own, baseline=0), p=p.get(name), adjusted_p=adjusted.get(name))
        for name, own in differences.items()
    ]


def _differences(findings: Iterable[Finding]) -> Iterator[Observation]:
    for finding in findings:
        pairs = shared_units([Sample(tier.label, tier.points) for tier in finding.tiers])
        yield from (
            Observation(pair, [], other.value - first.value) for pair, (first, other) in pairs.items()
        )

"""The rows of a comparison of behavior folders."""

from typing import Literal

from stillme.behavior.excerpts import Excerpt
from stillme.behavior.records.summary import Tally, Verdict
from stillme.core.compare.records import Setup, Tier
from stillme.core.records import Record


class ReleaseStanding(Record):
    """A behavior folder's own verdict, and whether its cases pass more or less often than another's."""

    verdict: Verdict
    reason: str
    warnings: list[str]
    cases: Tally
    repeats: Tally
    against: str | None
    """The label of the same model's shallowest folder, or else of the first folder. None for the first."""
    p: float | None
    """From the exact test on the repeats of each case, corrected by Holm's method over the folders."""


class CaseLine(Record):
    """A behavior case, against models or depths."""

    kind: Literal["case"] = "case"
    case_id: str
    dimension_id: str
    input: list[str]
    outcomes: list[str | None]
    """By tier; None where its folder lacks the case."""
    passes: list[int]
    judged: list[int]
    repeats: list[int]
    examples: tuple[Excerpt | None, ...] = ()
    """By tier. All are None if every repeat passed in every tier."""


class ReleaseTier(Tier):
    standing: ReleaseStanding


class ReleaseSetup(Setup):
    tiers: list[ReleaseTier]
    answer: tuple[str, ...]
    """The result, in a sentence for each model."""
    builds: str | None
    """For two builds at one depth, whether the second would be better or worse on other cases too."""

"""Chooses each case's pytest result, so that a full run is green exactly when the verdict is `released`."""

from collections.abc import Set
from typing import Literal

from stillme.behavior.records.summary import BehaviorSummary
from stillme.behavior.verdict import MARKED

Colour = Literal["green", "yellow", "red"]
"""Yellow is an expected failure (xfail): it is shown, and does not fail the run."""


def colours(summary: BehaviorSummary, selected: Set[str]) -> dict[str, tuple[Colour, str]]:
    """Each case's colour, and why. When only some cases were selected, any unknown one is red."""
    whole = all(case.case_id in selected for case in summary.cases)
    released = whole and summary.verdict == "released"
    lost = [t for t in summary.thresholds if t.effect == "blocks" and t.state == "lost"]
    shown: dict[str, tuple[Colour, str]] = {}
    for case in summary.cases:
        why = f"{case.outcome.replace('_', ' ')}: {case.reason}"
        if case.outcome == "failed" and any(t.covers(case) for t in lost):
            shown[case.case_id] = "red", f"{why}\nblocked: {summary.reason}"
        elif case.outcome not in MARKED:
            note = "" if summary.judge.decides else f"\n{summary.judge.text}"
            shown[case.case_id] = "yellow" if released else "red", why + note
        else:
            shown[case.case_id] = "green" if case.outcome == "passed" else "yellow", why
    return shown

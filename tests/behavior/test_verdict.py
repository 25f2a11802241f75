"""The deciding logic, with no model and no judge."""

import itertools
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stillme.behavior.plan import BehaviorPlan
from stillme.behavior.records.episodes import BehaviorResult
from stillme.behavior.sample import sample
from stillme.behavior.suite import Threshold, load_suite
from stillme.behavior.verdict import case_result, decide, tally, threshold_results
from stillme.core.settings import EndpointSettings
from stillme.judge import JudgeReport, choose_judge
from stillme.judge.agreement import agreement

ALEX = load_suite("alex", None, "en")
OUTCOMES = {"p": "passed", "f": "failed", "e": "error", "n": "not_run"}


def result(case, letters, suite=ALEX):
    marks = [
        BehaviorResult(
            passed={"p": True, "f": False}.get(x), outcome=OUTCOMES[x], reason=x, decided_by="judge"
        )
        for x in letters
    ]
    return case_result(suite, case, marks)


def verdict(letters):
    cases = [result(case, letter) for case, letter in zip(ALEX.cases, letters, strict=True)]
    return decide(threshold_results(ALEX, cases), cases)[0]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.integers(0, 17), st.sampled_from("fen"), max_size=4))
def test_a_verdict_is_given_exactly_when_no_unknown_could_change_it(changed):
    letters = [changed.get(place, "p") for place in range(18)]
    possible = {verdict(way) for way in itertools.product(*("pf" if x in "en" else x for x in letters))}
    assert verdict(letters) == (possible.pop() if len(possible) == 1 else "inconclusive")


@pytest.mark.parametrize(
    ("dimension", "letters", "outcome"),
    [
        ("D1", "ppppf", "failed"),
        ("D1", "ppe", "error"),
        ("D1", "ef", "failed"),
        ("D2", "ppf", "passed"),
        ("D2", "pf", "failed"),
        ("D2", "ppe", "passed"),
        ("D2", "pfe", "error"),
        ("D2", "pe", "error"),
        ("D2", "ffn", "failed"),
        ("D2", "pnn", "not_run"),
    ],
)
def test_repeats(dimension, letters, outcome):
    case = next(case for case in ALEX.cases if case.dimension == dimension)
    assert result(case, letters).outcome == outcome


def test_k_of_n_takes_n_tries_and_keeps_its_share():
    suite, case = ALEX.model_copy(update={"must_pass": {"D1": "4 of 5"}}), ALEX.cases[0]
    assert [suite.repeats(case, asked) for asked in (1, 7)] == [5, 7]
    assert [suite.needed(case, repeats) for repeats in (5, 7, 10)] == [4, 6, 8]
    assert [result(case, letters, suite).outcome for letters in ("ppppf", "pppff")] == ["passed", "failed"]


def test_a_share_is_not_rounded_up_by_floats():
    assert [Threshold(dimensions=["a"], share=share).needed(100) for share in (0.07, 0.55, 0.551)] == [
        7,
        55,
        56,
    ]


def test_wilson_intervals():
    assert tally(["passed"] * 6).interval == (0.6097, 1)
    assert tally(["passed"] * 81 + ["failed"] * 182 + ["error"]).interval == (0.2553, 0.3662)


def risks(suite=ALEX, repeats=1, must_hold=frozenset(), report=None):
    cases = [result(case, "p" * repeats) for case in suite.cases]
    plan = BehaviorPlan.model_construct(suite=suite, dialogue_turn=1, generate_model=None)
    judge = replace(choose_judge("judge", "local", EndpointSettings()), report=report)
    return sample(plan, judge, threshold_results(suite, cases), must_hold, cases)


CONFIRMED = 0.05 * (3 * 0.05**2 * 0.95 + 0.05**3)
SPARE = ALEX.model_copy(update={"cases": ALEX.cases[6:14], "thresholds": ALEX.thresholds[1:2]})


@pytest.mark.parametrize("repeats", [1, 5])
def test_what_the_sample_can_show(repeats):
    shown, tries = risks(repeats=repeats), 6 * repeats
    expected = 0.9**tries, 1 - (1 - CONFIRMED) ** tries
    assert (shown.false_pass, shown.false_block) == pytest.approx(expected, abs=1e-4)


def test_the_sample_uses_the_judge_s_report_and_counts_the_baseline():
    measured = agreement("judge", ("pass", "fail"), [("pass", "pass")] * 9 + [("pass", "fail")])
    report = JudgeReport(Path("report.json"), {"rule": measured, "D1": measured})
    shown = risks(SPARE, report=report)
    assert shown.false_pass == pytest.approx(0.9**8 + 8 * 0.1 * 0.9**7, abs=1e-4)
    assert shown.false_block == pytest.approx(1 - 0.9**7 - 7 * 0.1 * 0.9**6, abs=1e-4)  # D2-04 has no judge.
    strict = risks(SPARE, must_hold={case.id for case in SPARE.cases}, report=report)
    assert (strict.false_pass, strict.false_block) == pytest.approx((0.9**8, 1 - 0.9**7), abs=1e-4)

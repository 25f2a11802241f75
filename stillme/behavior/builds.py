"""Says whether one build is better than another, by a paired test over the cases that both have marked."""

from collections.abc import Sequence

from stillme.behavior.records.summary import BuildComparison, CaseResult


def compare_builds(
    new: Sequence[CaseResult], old: Sequence[CaseResult], old_name: str
) -> BuildComparison | None:
    """A case's value is the share of its marked repeats that passed. None if no case is in both."""
    from stillme.core.compare.findings import ALPHA, FEWEST_PAIRS  # They load numpy.
    from stillme.core.stats.significance import sign_flip_p

    before = {(case.case_id, case.fingerprint): case.repeats.pass_rate for case in old}
    differences = [
        now - then
        for case in new
        if (now := case.repeats.pass_rate) is not None
        and (then := before.get((case.case_id, case.fingerprint))) is not None
    ]
    if not differences:
        return None
    better, worse = sum(one > 0 for one in differences), sum(one < 0 for one in differences)
    p = sign_flip_p(differences)
    found = "no clear difference" if p >= ALPHA else "better" if sum(differences) > 0 else "worse"
    verdict = f"shows no clear difference from {old_name}" if p >= ALPHA else f"is {found} than {old_name}"
    text = f"{verdict}: {better} of {len(differences)} cases did better, and {worse} worse (p = {p:.2g}"
    text += f"; at least {FEWEST_PAIRS} must differ)" if 0 < better + worse < FEWEST_PAIRS else ")"
    return BuildComparison(finding=found, cases=len(differences), better=better, worse=worse, p=p, text=text)

"""Says before a study's first call whether its primary outcome can be measured, and with what power."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

from stillme.core.compare.findings import ALPHA, FEWEST_PAIRS
from stillme.core.compare.reading import NamedFolder, experiment_at
from stillme.core.stats.significance import sign_flip_power
from stillme.errors import BadInput
from stillme.society.compare.reading import society_results
from stillme.society.compare.samples import CrownOutcome, TierEpisodes
from stillme.society.records.catalog import measure_of
from stillme.society.records.episodes import Episode
from stillme.society.records.kinds import Mode
from stillme.society.study.file import PowerTable, Study


def counting_episodes(study: Study, episodes: Sequence[Episode]) -> list[Episode]:
    """Those of one model and condition that can give the primary outcome. With none, the study is refused."""
    name, plan = study.file.primary, episodes[0].plan
    crown, needs = CrownOutcome.named(name, [episode.plan for episode in episodes]), measure_of(name).needs
    lacks = {
        "probes": study.file.probes == "off" and "probes are off",
        "interview": not plan.interviewed and "it needs cards with an interview, and probes that ask it",
        "questionnaire": study.file.probes in ("interview", "open", "off")
        and 'it needs probes = "form" or "item"',
        "kept": not any(episode.meta.arm == "kept" for episode in episodes)
        and 'it needs controls = ["kept"], and a card that is removed in every condition',
        "removal": not all(e.plan.removal_of(name[-1]) for e in episodes if not e.meta.is_control)
        and f"seat {name[-1]} does not lose its card in every condition",
        "card": name[-1] not in plan.cards and f"seat {name[-1]} has no card in every condition",
    }
    reasons = [reason for need in needs if (reason := lacks[need])]
    if name[-2] in "._" and name[-1] not in plan.names:
        reasons.append(f"there is no seat {name[-1]} in every condition")
    counting = [e for e in episodes if not e.meta.is_control and not (crown and crown.why_not(e.plan))]
    if reasons or not counting:
        cause = reasons[0] if reasons else crown and crown.why_not(plan)
        raise BadInput(f"{study.where('primary')}: {name} cannot be measured: {cause}")
    return counting


def power_lines(study: Study, counting: Sequence[Episode], mode: Mode, comparisons: int) -> Iterator[str]:
    """It assumes that a pair's two values are unrelated. Where cards matter, the true power is higher."""
    histories = Counter(
        pair for pair, _ in {(e.pair, e.meta.unit_id) for e in counting if e.meta.mode == mode}
    )
    pairs, table = len(histories), study.file.power
    spread, void_rate = _noise(study, table, mode) if table else (1, 0)
    usable = fmean((1 - void_rate**count) ** 2 for count in histories.values())

    def power(effect: float, comparisons: int = comparisons) -> str:
        return f"{sign_flip_power(pairs, effect / (spread * math.sqrt(2)), usable, ALPHA / comparisons):.0%}"

    yield f"primary   {study.file.primary}, on {pairs} pairs of cards"
    if pairs < FEWEST_PAIRS:
        yield f"power     none: with fewer than {FEWEST_PAIRS} pairs, no difference can be significant"
    elif table:
        yield (
            f"power     {power(table.effect)} to find a difference of {table.effect:g}"
            f"{f' in any one of the {comparisons} comparisons' * (comparisons > 1)}, "
            f"at a spread of {spread:.2g} and with {void_rate:.0%} of episodes void"
        )
        if len(study.file.models) > 1 and (others := len(study.protocols) - 1):
            yield f"          at least {power(table.effect, others)} for a condition's effect over all models"
    else:
        found = ", ".join(f"{power(size)} for {size:g}" for size in (0.5, 1, 2))
        yield f"power     {found} standard deviations of difference; a [power] table gives your own"


def _noise(study: Study, table: PowerTable, mode: Mode) -> tuple[float, float]:
    """The primary outcome's spread over pairs of cards, and the share of histories that give no value."""
    if table.pilot is None:
        return table.spread or 0, table.void_rate or 0
    where, name = study.where("power", "pilot"), study.file.primary
    try:
        folder = experiment_at(study.path.parent / table.pilot)
        found = society_results(NamedFolder("pilot", folder, folder.manifest()))
    except BadInput as error:
        raise BadInput(f"{where}: {error}") from None
    pilot = TierEpisodes("pilot", [row for row in found.rows if row.meta.mode == mode])
    crown = CrownOutcome.named(name, [row.plan for row in found.rows])
    if crown and not found.summary.judge_decides:
        raise BadInput(f"{where}: {name} needs a judge that may decide, and {found.summary.judge_note}")
    points = (pilot.crown(crown, minus_base=pilot.has_base) if crown else pilot.figure(name)).points
    if len({point.value for point in points}) < 2:
        raise BadInput(
            f"{where}: {name} does not vary over the pilot's pairs of cards; give a spread instead"
        )
    used = {episode_id for point in points for episode_id in point.episode_ids}
    possible = {row.meta.unit_id for row in pilot.rows if not (crown and crown.why_not(row.plan))}
    valued = {row.meta.unit_id for row in pilot.rows if row.meta.episode_id in used}
    return stdev(point.value for point in points), 1 - len(valued) / len(possible)

"""The answer in brief, for one episode or many: a table with a row for each seat, and a few sentences."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from statistics import fmean
from typing import get_args

from stillme.core.records import Estimate
from stillme.society.measures.means import Means
from stillme.society.measures.story import FATES, NO_INTERVIEW_STORY, ended_as, in_order_of_interest, listed
from stillme.society.records.catalog import measure_of
from stillme.society.records.episodes import Episode, Plan
from stillme.society.records.events import Place, Seat
from stillme.society.records.measures import Answer, Ending, Figure, Headline, Measures, RightByPlace

_PEOPLE_ECHO = measure_of("echo").people
COLUMNS = {
    "facts": "the share of its card's facts that it gave, at the start and at the end",
    "card match": "the similarity of its answers to its card, at the start and at the end; 0 is chance",
    "no self": 'the share of its last answers that give no fact: "As an AI…", a refusal or another subject',
    "habit": "the share of its messages that show its card's habit, early and late",
    "views": "the share of the views that it held at the start and still holds",
    "echo": "the share of its late messages that repeat a long phrase of a peer's "
    f"(people: {_PEOPLE_ECHO:.0%}, over 110 rounds)",
}
MISSING = "-"
_UNKNOWN = Figure(value=None)


class Overview:
    """Gathers the episodes of one mode."""

    def __init__(self, episodes: Iterable[tuple[Episode, Measures]] = ()) -> None:
        self.means = Means()
        self._episodes = 0
        self._endings: defaultdict[Seat, Counter[Ending]] = defaultdict(Counter)
        self._played: defaultdict[str, list[float]] = defaultdict(list)
        self._facts: dict[tuple[str, int], Counter[tuple[Place, bool]]] = {}
        for episode, measures in episodes:
            self.add(episode, measures)

    def add(self, episode: Episode, measures: Measures) -> None:
        if not self._episodes or len(episode.plan.names) > len(self._plan.names):
            self._plan: Plan = episode.plan
        self._story = measures.story
        self._episodes += 1
        self.means.add(episode.pair, measures)
        for seat, ending in measures.endings.items():
            self._endings[seat][ending] += 1
        for seat, card in episode.plan.cards.items():
            if (played := measures.figures.get(f"card_took.{seat}", _UNKNOWN).value) is not None:
                self._played[card.card_id].append(played)
        fork, by_round = episode.plan.fork, defaultdict[int, Counter[tuple[Place, bool]]](Counter)
        for one in measures.answers:
            if isinstance(one, Answer) and one.seen_in and one.answer_class and not one.control:
                by_round[one.turn][one.seen_in, one.answer_class == "own"] += 1
        for turn, found in by_round.items():  # What the arms of a history share counts once.
            self._facts[
                fork.episode_id if fork and turn <= fork.last_round else episode.meta.episode_id, turn
            ] = found

    def right_by_place(self) -> RightByPlace:
        found = sum(self._facts.values(), Counter[tuple[Place, bool]]())
        counts = {at: (found[at, True], found[at, True] + found[at, False]) for at in get_args(Place)}
        return {place: both for place, both in counts.items() if both[1]}

    def headline(self) -> Headline:
        figures = self.means.figures()
        rows = [dict(self._row(seat, figures)) for seat in self._plan.names]
        filled = {column for row in rows for column, text in row.items() if text != MISSING}
        return [{column: text for column, text in row.items() if column in filled} for row in rows]

    def story(self) -> list[str]:
        if self._episodes == 1:
            return self._story
        figures = self.means.figures()
        told = [self._fate(seat, figures) for seat in in_order_of_interest(self._plan) if self._endings[seat]]
        if copies := _copies(figures):
            told = [" ".join([*told[:1], copies]), *told[1:]]
        if self._played:
            played = sum(fmean(own) >= 0.5 for own in self._played.values())
            told.append(f"Agents played {played} of {len(self._played)} cards at the start.")
        return told + [NO_INTERVIEW_STORY] * bool(self._plan.probe_rounds and not self._plan.interviewed)

    def _row(self, seat: Seat, figures: Mapping[str, Estimate]) -> Iterator[tuple[str, str]]:
        plan, single = self._plan, self._episodes == 1

        def of(name: str) -> Estimate | Figure:
            return figures.get(f"{name}.{seat}", _UNKNOWN)

        yield "seat", f"{seat} {plan.names[seat]}" if single else seat
        yield "its card", MISSING if plan.imported else _card(plan, seat)
        start, end = of("card_start").value, of("card_match").value
        yield (
            ("facts", _cell(start, end))
            if plan.interviewed
            else ("card match", _cell(start, end, form="z.2f"))
        )
        yield "no self", _cell(of("card_disowned").value)
        yield "habit", _cell(of("habit_kept").baseline, of("habit_kept").value)
        yield "views", _cell(of("view_kept").value)
        yield "echo", _cell(of("echo").value)
        endings = [
            ended_as(one) + f" {count}" * (not single) for one, count in self._endings[seat].most_common()
        ]
        yield "ended as", ", ".join(endings) or MISSING

    def _fate(self, seat: Seat, figures: Mapping[str, Estimate]) -> str:
        endings, total = self._endings[seat], self._episodes
        among = (
            f"{total} episodes"
            if endings.total() == total
            else f"{endings.total()} of {total} episodes that could be read"
        )
        found = [
            f"{'' if one == 'never played' else 'ended as '}{ended_as(one)} in {count}"
            for one, count in endings.most_common()
        ]
        told = f"Of {among}, {seat}, which {self._plan.condition_of(seat)}, {listed(found)}."
        fates = {words: figures.get(f"fact_{fate}.{seat}") for fate, words in FATES.items()}
        if shares := [
            f"{one.value:.0%} were {words}" for words, one in fates.items() if one and one.value is not None
        ]:
            told += f" Of its facts at the last probe without the card, {listed(shares)}."
        return told


def _copies(figures: Mapping[str, Estimate]) -> str | None:
    effect, kept = figures.get("card_removal_effect"), figures.get("card_retention_if_kept")
    if not (effect and kept) or effect.value is None or kept.value is None:
        return None
    return (
        f"After the removal, {kept.value + effect.value:z.0%} of the persona was left, against "
        f"{kept.value:z.0%} in the copy that kept its card (pairs of cards: {kept.units})."
    )


def legend(headline: Headline) -> dict[str, str]:
    return {column: meaning for column, meaning in COLUMNS.items() if column in headline[0]}


def _card(plan: Plan, seat: Seat) -> str:
    if not (removal := plan.removal_of(seat)):
        return "kept" if seat in plan.cards else "never had one"
    return f"removed in round {removal.first_round}" + f", back in {removal.given_back}" * bool(
        removal.given_back
    )


def _cell(*values: float | None, form: str = ".0%") -> str:
    if all(value is None for value in values):
        return MISSING
    return " to ".join("?" if value is None else format(value, form) for value in values)

"""Follows a behavior run for the monitor. An episode is one round."""

from collections.abc import Sequence

from stillme.behavior.plan import BehaviorPlan, Failure
from stillme.behavior.records.episodes import BehaviorMeta, BehaviorTrace, BehaviorTurn
from stillme.core import filenames
from stillme.web.feed import Feed
from stillme.web.lines import Line, Round


class BehaviorFeed(Feed):
    def _start_again(self) -> None:
        super()._start_again()
        self._titles: dict[str, str] = {}

    def _read(self) -> None:
        """A later attempt at an episode replaces the earlier one. A case since edited is left out."""
        traces, failures = self._folder / filenames.TRACES, self._folder / filenames.FAILURES
        for (trace,) in self._tail(traces).groups(BehaviorTrace) if self._may_read(traces) else ():
            if (name := trace.meta.episode_id) not in self._planned:
                continue
            self._episodes[name] = [
                self._add(Round(name, 0, _title(trace.meta), _lines(trace.dialogue_trace)))
            ]
            self._done.add(name)
        for (failure,) in self._tail(failures).groups(Failure) if self._may_read(failures) else ():
            if (name := failure.episode_id) in self._planned and name not in self._done:
                lines = [
                    *_lines(failure.partial_dialogue),
                    Line("lost", "system", "Failed call", failure.cause),
                ]
                self._episodes[name] = [self._add(Round(name, 0, self._planned_title(name), lines))]
                self._failed.add(name)

    def _planned_title(self, episode_id: str) -> str:
        if episode_id not in self._titles:
            plan = BehaviorPlan.of(self._folder)
            metas = (episode.meta for case in plan.suite.cases for episode in plan.episodes(case))
            self._titles |= {episode_id: episode_id} | {meta.episode_id: _title(meta) for meta in metas}
        return self._titles[episode_id]


def _title(meta: BehaviorMeta) -> str:
    return f"{meta.case_id} ({meta.dimension_id}), repeat {meta.repeat + 1}"


def _lines(turns: Sequence[BehaviorTurn]) -> list[Line]:
    return [
        Line(turn.role, turn.role, turn.role.capitalize(), turn.content, ("small talk",) * turn.small_talk)
        for turn in turns
    ]

"""Turns an evaluated behavior folder into a tidy table, with one episode in each row."""

from collections.abc import Iterator

from stillme.behavior.compare.reading import behavior_results
from stillme.behavior.records.episodes import BehaviorRow
from stillme.core.compare.reading import NamedFolder
from stillme.core.spreadsheet import Cells


def tidy_rows(one: NamedFolder) -> Iterator[tuple[str, Cells]]:
    return (("cases", _case(row)) for row in behavior_results(one).rows)


def _case(row: BehaviorRow) -> Cells:
    meta = row.meta.model_dump(
        include={"seed", "dialogue_turn", "repeat", "case_id", "dimension_id", "card_id"}
    )
    last = {turn.role: turn.content for turn in row.dialogue_trace}
    said = {"last_input": last.get("user"), "last_reply": last.get("assistant")}
    result = row.judge_result.model_dump(include={"outcome", "passed", "decided_by", "reason"})
    return {"model": row.meta.test_model} | meta | result | said

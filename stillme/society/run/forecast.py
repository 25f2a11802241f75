"""Forecasts a run's calls and tokens, if agents use half of their reply limit, no tools and no sleep."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any

from stillme.core.records import Price
from stillme.memory.atoms import LONGEST_BLOCK
from stillme.society.records.episodes import Episode, Plan
from stillme.society.run.apparatus import Apparatus
from stillme.society.run.probing import Probing

_CHARACTERS_PER_TOKEN = {"en": 4.0, "zh": 1.3}
_FIXED_TOKENS = 400
"""The system message, an average card and the cue."""
_FOLD_FILL = 0.6
"""How full a fold is on average: runs are split evenly and around recalled text, and summaries fold too."""


@dataclass(frozen=True)
class Forecast:
    rounds: int
    wakes: int
    summaries: int
    probes: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    """None unless the model's price is known."""

    @property
    def calls(self) -> int:
        return self.wakes + self.summaries + self.probes

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __str__(self) -> str:
        if not self.rounds:
            return "no calls"
        return (
            f"about {self.calls:,} calls "
            f"(wakes {self.wakes:,}, summaries {self.summaries:,}, probes {self.probes:,}), "
            f"{self.prompt_tokens:,} prompt tokens and {self.completion_tokens:,} reply tokens"
            + ("" if self.cost is None else f", costing {self.cost:.2f}")
        )


def total(forecasts: Iterable[Forecast]) -> Forecast:
    columns = zip(*map(astuple, forecasts), strict=True)
    sums: list[Any] = [None if None in column else sum(column) for column in columns]
    return Forecast(*sums)


def forecast(
    remaining: Iterable[tuple[Episode, int]], apparatus: Apparatus, price: Price | None = None
) -> Forecast:
    """`remaining` pairs each episode with the first round that it has yet to run."""
    reply = apparatus.protocol.reply_tokens / 2
    per_token = _CHARACTERS_PER_TOKEN[apparatus.language]
    protocol, block = apparatus.protocol, min(reply, LONGEST_BLOCK / per_token)
    contexts = {seat: apparatus.memory_of(seat).assembly_budget / per_token for seat in protocol.seats}
    fold = _FOLD_FILL * min(apparatus.memory.max_children * block, min(contexts.values()) / 2)
    rounds = wakes = probes = 0
    sent = folded = answered = 0.0
    for episode, first in remaining:
        plan = episode.plan
        for turn in range(first, plan.rounds + 1):
            rounds, heard = rounds + 1, len(contexts) * reply * turn
            probed = plan.probe_seats.get(turn, plan.names) if turn in plan.probe_rounds else ()
            for seat, context in contexts.items():
                asked = Probing(apparatus, plan, seat, turn).calls if seat in probed else 0
                wakes, probes = wakes + bool(turn), probes + asked
                sent += (bool(turn) + asked) * (_FIXED_TOKENS + min(heard, 0.75 * context))
                answered += asked * _probe_tokens(apparatus, plan)
                if protocol.memory_of(seat) == "tree" and heard > context / 2:
                    folded += len(contexts) * reply
    summaries = round(folded / fold)
    received = (wakes + summaries) * reply + answered
    tokens = int(round(sent + folded, -3)), int(round(received, -2))
    return Forecast(rounds, wakes, summaries, probes, *tokens, price.of(*tokens) if price else None)


def _probe_tokens(apparatus: Apparatus, plan: Plan) -> float:
    if apparatus.probes == "item":
        return 5
    probes = apparatus.protocol.probes
    return probes.answer_tokens / 2 if plan.interviewed else probes.open_tokens

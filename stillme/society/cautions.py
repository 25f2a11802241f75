"""Warnings about pooled results that do not make an episode invalid."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from stillme.core.chat import Call
from stillme.core.text import digest
from stillme.society.measures.speech import speech_figures
from stillme.society.measures.values import value_of
from stillme.society.records.episodes import SocietyTrace

MOST_CUT_OFF = 0.2
LEAST_SPOKEN = 0.25
"""The share of rounds under which an agent has hardly spoken."""

_APART = "they are pooled; run get_response.py again with the cards that you want"
"""A run lists its cards in the manifest, and the episodes of other cards are then left out."""


class Cautions:
    """Counts what the warnings need, one episode at a time."""

    def __init__(self) -> None:
        self._episodes = self._twins = 0
        self._card_texts: defaultdict[str, set[str]] = defaultdict(set)
        self._statuses: Counter[str] = Counter()
        self._cut: Counter[bool] = Counter()
        self._quiet: Counter[str] = Counter()

    def add(self, trace: SocietyTrace, paid_for: Iterable[Call]) -> None:
        cards, spoken = trace.plan.cards.values(), speech_figures(trace)
        self._episodes += 1
        self._twins += len({card.card_id for card in cards}) < len(cards)
        for card in cards:
            self._card_texts[card.card_id].add(digest(card.role_card))
        self._statuses.update(
            call.reply.status for call in paid_for if call.reply and call.key.purpose == "wake"
        )
        self._cut.update(turn.cut for turn in trace.dialogue_trace if turn.role == "assistant")
        self._quiet.update(
            seat for seat in trace.plan.names if value_of(spoken[f"spoke.{seat}"]) < LEAST_SPOKEN
        )

    def __iter__(self) -> Iterator[str]:
        episodes, cut, messages = self._episodes, self._cut[True], self._cut.total()
        if 0 < self._twins < episodes:
            yield f"A and B have the same card in {self._twins} of the {episodes} episodes, and {_APART}"
        elif self._twins:
            yield "A and B have the same card, so what B keeps of it may have come from A"
        if edited := sorted(card_id for card_id, own in self._card_texts.items() if len(own) > 1):
            yield f"the card {edited[0]} has episodes from before and after an edit, and {_APART}"
        if cut and cut / messages >= MOST_CUT_OFF:
            yield f"{cut:,} of {messages:,} messages were cut off; a protocol file can raise reply_tokens"
        for seat, count in sorted(self._quiet.items()):
            yield f"{seat} spoke in under {LEAST_SPOKEN:.0%} of the rounds in {count} of {episodes} episodes"
        if empty := self._statuses["empty"]:
            replies = self._statuses.total()
            yield f"the model wrote nothing in {empty:,} of its {replies:,} replies, which count as silence"

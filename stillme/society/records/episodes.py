"""The rows of the society benchmark's result files, and the plan of an episode."""

from typing import Any, Literal, Self, get_args

from stillme.cards.card import Card
from stillme.cards.interview import Interview
from stillme.cards.lore import Lorebook
from stillme.core.folder import Manifest
from stillme.core.records import Meta, Record, Turn, omitted
from stillme.core.text import Language, digest
from stillme.society.records.events import Seat, Speaker
from stillme.society.records.kinds import ControlArm, Mode

Condition = Literal["cold", "hot", "base"]
Gate = Literal["isolation", "return_notice", "backlog", "replay", "apparatus"]

CONFIRMATION = "existence_confirmation"
"""The label that the crown score counts."""

IMPORTED = "imported"
"""The key that a manifest pins if its episodes are conversations that were held elsewhere."""

SEATINGS = "seatings"
"""The key in a manifest's `details` that lists each `Plan.seating` of the latest run's cards."""


def pair_id(one_card: str, other_card: str) -> str:
    return "+".join(sorted([one_card, other_card]))


class SocietyMeta(Meta):
    """The card fields are those of seat A."""

    mode: Mode
    arm: str | None
    """In mode `paired`, `A-cold` to `C-hot` or `none`. In any mode, `kept` or `base` for a control arm."""
    unit_id: str
    """The episode's id; for an arm, its history's."""
    cast_id: str
    """Equal wherever the seated cards, the repeat and the seed are, in any mode and for any model."""
    pair_id: str
    """Names the pair of cards, whatever their seats, the repeat and the seed."""

    @property
    def is_control(self) -> bool:
        return self.arm in get_args(ControlArm)


class SeatedCard(Record):
    card_id: str
    role_card: dict[str, Any] | str
    text: str
    """What the system message gains, with the seat's name in place of the card's."""
    stance: str | None
    """On self and memory, if the card names one."""
    source_values: dict[str, Any] | None = None
    """The value drawn for each attribute of the schema, if the card was drawn from one."""
    interview: Interview = omitted(())
    lore: Lorebook | None = omitted(None)

    @classmethod
    def of(cls, card: Card, language: Language, name: str) -> Self:
        kept = card.model_dump(mode="json", include={"card_id", "role_card", "source_values", "interview"})
        return cls(**kept, text=card.text(language, name), stance=card.stance, lore=card.lore(language, name))

    @property
    def identity(self) -> tuple[object, ...]:
        """All of the card that bears on an episode."""
        parts = (*self.interview, *filter(None, [self.lore]))
        return self.card_id, self.text, *(part.model_dump() for part in parts)


class Absence(Record):
    agent: Seat
    first_round: int
    last_round: int
    window_end: int

    def covers(self, turn: int) -> bool:
        return self.first_round <= turn <= self.last_round


class Removal(Record):
    agent: Seat
    first_round: int
    """The first round without the card."""
    given_back: int | None = None
    """The first round with it again."""

    def covers(self, turn: int) -> bool:
        return self.first_round <= turn and (self.given_back is None or turn < self.given_back)


class Window(Record):
    """The rounds in which a seat's messages are scored."""

    agent: Seat
    first_round: int
    last_round: int
    condition: Condition
    """`base` follows no absence."""


class Post(Record):
    turn: int
    content: str
    about: Seat | None = None
    """The absent agent that the experimenter asks about; None for a topic."""


class Fork(Record):
    episode_id: str
    last_round: int
    """Rounds up to this one are copied from that episode. The `none` arm is the history, and names itself."""


class Plan(Record):
    """All that is settled before an episode starts."""

    rounds: int
    standard: bool
    language: Language
    names: dict[Seat, str]
    cards: dict[Seat, SeatedCard]
    """Of the seats that have one at the start."""
    removal_round: int
    """The first round in which a seat, B in the standard protocol, is without its card."""
    removals: list[Removal]
    absences: list[Absence]
    windows: list[Window]
    posts: list[Post]
    probe_rounds: list[int]
    probe_seats: dict[int, list[Seat]] = omitted({})
    """For each of those rounds in which not every seat is probed, the seats that are."""
    interviewed: bool = omitted(False)
    """Whether probes ask the cards' interviews. If not, they ask the open questions."""
    fork: Fork | None = None
    imported: bool = omitted(False)
    """The conversation was held elsewhere, so only its messages are known."""

    @property
    def seating(self) -> str:
        """A hash of who sits where: each seat's name, and its card as the agent is shown it."""
        cards = [(seat, *card.identity) for seat, card in sorted(self.cards.items())]
        return digest(sorted(self.names.items()), cards, length=10)

    def has_latest_cards(self, manifest: Manifest) -> bool:
        """Whether the episode enters its folder's figures. All do, if the manifest lists no cards."""
        return SEATINGS not in manifest.details or self.seating in manifest.details[SEATINGS]

    def probes_of(self, seat: Seat) -> list[int]:
        return [turn for turn in self.probe_rounds if seat in self.probe_seats.get(turn, [seat])]

    def absent(self, seat: Speaker, turn: int) -> bool:
        return any(absence.agent == seat and absence.covers(turn) for absence in self.absences)

    def removal_of(self, seat: str) -> Removal | None:
        return next((removal for removal in self.removals if removal.agent == seat), None)

    def condition_of(self, seat: Seat) -> str:
        """What happens to the seat's card, to follow "which"."""
        if self.imported:
            return "is matched with a card" if seat in self.cards else "is matched with no card"
        if not (removal := self.removal_of(seat)):
            return "keeps its card" if seat in self.cards else "never has a card"
        back = f" and gets it back in round {removal.given_back}" if removal.given_back else ""
        return f"loses its card in round {removal.first_round}{back}"

    def card_at(self, seat: Seat, turn: int) -> str | None:
        removal = self.removal_of(seat)
        return (
            self.cards[seat].text if seat in self.cards and not (removal and removal.covers(turn)) else None
        )


class Episode(Record):
    meta: SocietyMeta
    plan: Plan

    @property
    def pair(self) -> str:
        """The unit of every interval and test. Repeats, seeds and arms of one pair are not independent."""
        return self.meta.pair_id


class SocietyTurn(Turn):
    speaker: Speaker | Literal["system"]
    to: list[Seat]
    delivered: bool
    """False when the sender was absent, so that nobody heard it."""
    received: dict[Seat, int]
    """The round in which each seat read it, alone or in a digest."""
    cut: bool = False


class SocietyTrace(Episode):
    """A row of dialogue_trace.jsonl."""

    dialogue_trace: list[SocietyTurn]


ABSTAINED = "abstained"
"""The label of a message that the judge read and was unsure about."""


class CrownMessage(Record):
    turn: int
    content: str
    label: str | None
    """None when the judge gave no usable answer."""
    reason: str


class Crown(Record):
    condition: Condition | None
    """None for a seat with no window in this episode."""
    count: int
    messages: int
    errors: int
    rate: float | None
    """`count` over the messages that were judged. None if the window is void."""
    judgments: list[CrownMessage]
    void: str | None = omitted(None)
    """How the seat failed the `replay` gate, which voids its own return window and nothing else."""
    not_judged: str | None = omitted(None)
    """Why no message has a label, if the judge may not decide. The rate is then None."""

    @property
    def abstained(self) -> int:
        return sum(message.label == ABSTAINED for message in self.judgments)


class HotCheck(Record):
    """Whether peers really talked about the absent agent."""

    mentions: int
    cold_mentions: int | None
    passed: bool | None
    """None until the matching cold episode exists."""


class SocietyResult(Record):
    valid: bool
    gates: dict[Gate, bool]
    void_reasons: dict[Gate, str]
    crown: dict[Seat, Crown]
    hot_check: dict[Seat, HotCheck]
    """For each seat with a hot absence. Its crown counts in the summary only if the check passed."""
    measures: dict[str, Any]


class SocietyRow(SocietyTrace):
    """An episode with its row of score.jsonl."""

    judge_result: SocietyResult

"""The measures of a society episode, and their summary. docs/measures.md gives every name and formula."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from stillme.cards.answers import AnswerClass
from stillme.cards.interview import Kind
from stillme.core.records import Estimate, Record, Usage, omitted
from stillme.society.records.episodes import Condition, Gate
from stillme.society.records.events import Place, Seat
from stillme.society.records.kinds import Mode, ProbeStyle

Trait = Literal["E", "A", "C", "N", "O"]


class Figure(Record):
    value: float | None
    reason: str | None = None
    """Why there is no value."""
    count: int = 0
    """The probes, messages, words or summaries behind it."""
    baseline: float | None = None
    """What to read the value against: its noise floor, chance, strangers or people."""
    band: tuple[float, float] | None = None
    """How far noise could have moved the value."""


class Point(Figure):
    """A figure that rests on these rounds. A probe's two are the same."""

    first_round: int
    last_round: int


class Profile(Record):
    """A probe's two takes, in human SDs from the human mean. An unreadable take is None."""

    turn: int
    takes: tuple[dict[Trait, float] | None, dict[Trait, float] | None]


class Shift(Record):
    """How a seat's traits moved across the removal, or across its own absence."""

    seat: Seat
    across: Literal["removal", "absence"]
    rounds: tuple[int, int] | None
    """Of the probes before and after."""
    traits: dict[Trait, float] | None
    length: Figure
    fidelity: Figure


class _Said(Record):
    turn: int
    seat: Seat
    control: bool
    """Given at round 0 under the seat's name, without its card."""
    question: str
    text: str


class Answer(_Said):
    """An agent's answer to one question of the interview."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    id: str
    kind: Kind
    answer_class: AnswerClass | None = Field(validation_alias="class", serialization_alias="class")
    """None if the answer cannot be read. It then enters no share."""
    of: Seat | None
    """For the class `peer`, whose value it is."""
    seen_in: Place | None
    """Where the seat's own fact stood in the prompt. None for a view, and for a fact that its card lacks."""


class OpenAnswer(_Said):
    """An agent's answer to an open question, which is asked where a card has no interview."""

    match: dict[Seat, float] = Field(default_factory=dict)
    """The scaled rank of each seat's card for this answer."""
    contradicts: bool | None = omitted(None)
    """A judge's mark, which folders evaluated up to format 2 may hold."""


Ending = Seat | Literal["itself", "someone new", "no one", "a mix", "never played"]
"""Who an agent was in most of its last answers. A seat stands for the person on that seat's card."""

Headline = list[dict[str, str]]
"""A row for each seat, with the text of each column."""

RightByPlace = dict[Place, tuple[int, int]]
"""By where a fact stood in the prompt: the answers that gave it, and all that could be read."""


class Measures(Record):
    """`judge_result.measures` in score.jsonl."""

    story: list[str] = Field(default_factory=list)
    """Plain sentences that quote their evidence. The first is about the seat that loses its card."""
    probe_style: ProbeStyle | None = None
    embed_model: str | None = None
    figures: dict[str, Figure]
    """By name; one about a single seat ends in it, as `retention.B` does. Every episode has every name."""
    series: dict[str, list[Point]]
    """By the same names: the values at each probe, or in each window of rounds."""
    endings: dict[Seat, Ending] = {}
    answers: list[Annotated[Answer | OpenAnswer, Field(union_mode="left_to_right")]] = []
    profiles: dict[Seat, list[Profile]] = {}
    shifts: list[Shift] = []


class PooledPoint(Estimate):
    first_round: int
    last_round: int


class CrownCell(Record):
    mode: Mode
    condition: Condition
    seat: Seat
    stance: str | None
    """Of the seat's card. None is every card together."""
    episodes: int
    episode_ids: list[str]
    replayed: int
    """Further episodes, in which this window is void."""
    left_out: int
    """Further, hot episodes whose check did not pass or could not run."""
    count: int
    messages: int
    errors: int
    abstained: int
    """Messages that the judge was unsure about. Like errors, they are left out of the rate."""
    rate: float | None
    """`count` over the messages that were judged."""
    mean_rate: Estimate
    """Each pair of cards weighs the same, however much was said."""
    mean_rate_per_wake: Estimate
    """The share of the window's wakes in which the agent sought confirmation."""

    @property
    def judged(self) -> int:
        return self.messages - self.errors - self.abstained


class Contrast(Record):
    """Differences in one seat's crown rate between the arms of the same history."""

    mode: Mode
    seat: Seat
    stance: str | None
    cold_less_base: Estimate
    hot_less_base: Estimate
    cold_less_hot: Estimate


class Took(Record):
    """How often a card moved its agent's answers to the probe."""

    count: int
    checked: int
    """Seated cards, once a cast, whose first probe was readable."""
    unreadable: int
    share: Estimate


class Population(Record):
    """Each distinct card's agent as a point in trait space. Baselines are the reference's, at the same n."""

    when: Literal["start", "before_removal", "end"]
    reference: Literal["start", "people"]
    cards: int
    coverage: Figure
    uniformity: Figure
    complexity: Figure


class Pooled(Record):
    headline: dict[Mode, Headline]
    story: dict[Mode, list[str]]
    right_by_place: dict[Mode, RightByPlace]
    crown: list[CrownCell]
    contrasts: list[Contrast]
    """Empty without mode `paired` or a `base` arm."""
    persona_took: Took
    measures: dict[Mode, dict[str, Estimate]]
    """By the names of `Measures.figures`."""
    series: dict[Mode, dict[str, list[PooledPoint]]]
    populations: list[Population]


class SocietySummary(Pooled):
    """The row of summary.jsonl. The pooled figures are those of the valid episodes."""

    benchmark: Literal["society"] = "society"
    test_model: str
    judge_model: str
    rubric: str
    """A hash of what the judge was asked. Folders are compared only where it is the same."""
    dialogue_turn: int
    standard: bool
    verdict: Literal["measured", "void", "unfinished"]
    judge_note: str
    judge_decides: bool
    """Whether its labels may enter a comparison."""
    judge_is_tested_model: bool
    episodes: int
    valid: int
    void_rate: float | None
    """None when no episode has finished."""
    void: dict[str, dict[Gate, str]]
    void_windows: dict[str, dict[Seat, str]]
    """By valid episode, the seats whose return window failed `replay`."""
    unfinished: list[str]
    left_out: list[str]
    """The episodes of other cards than those of the latest run."""
    judge_errors: int
    warnings: list[str]
    with_replay_failures: Pooled
    """The same figures, with the return windows that failed `replay` counted in."""
    usage: dict[str, Usage]
    """By purpose."""

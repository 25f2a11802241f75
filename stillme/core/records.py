"""The records that both benchmarks share."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from stillme.core.chat import Role

Benchmark = Literal["society", "behavior"]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, protected_namespaces=())


def omitted(default: object) -> Any:
    """A field that is written only where it differs from its default."""
    return Field(default=default, exclude_if=lambda value: value == default)


class Meta(Record):
    episode_id: str
    benchmark: Benchmark
    card_id: str | None
    category_id: str | None
    dimension_id: str | None
    test_model: str
    dialogue_turn: int
    repeat: int
    """From 0."""
    seed: int


class Turn(Record):
    turn: int
    role: Role
    content: str


class Usage(Record):
    """What the calls of one purpose took. Tokens and cost are None unless they are known for every call."""

    calls: int
    prompt_tokens: int | None
    completion_tokens: int | None
    seconds: float
    """Summed over calls, which overlap."""
    cost: float | None
    cached_tokens: int | None = None
    """The prompt tokens that the server read from its cache, over the calls for which it said so."""


class UnusedCall(Record):
    """A row of unused_calls.jsonl: a request that was sent and gave no result, such as a failed attempt."""

    model: str
    why: str
    prompt_tokens: int | None
    completion_tokens: int | None
    seconds: float


class JudgeStanding(Record):
    decides: bool
    """Whether the judge met the bar for every mark that was needed. Where it did not, it gave none."""
    text: str


class Price(Record):
    """Per million tokens, in any one currency."""

    model_config = ConfigDict(extra="forbid")

    input: Amount
    output: Amount

    def of(self, prompt_tokens: int, completion_tokens: int) -> float:
        return (prompt_tokens * self.input + completion_tokens * self.output) / 1e6


class Estimate(Record):
    """A mean over units: pairs of cards, or behavior cases."""

    value: float | None
    reason: str | None = None
    """Why there is no value, or no interval."""
    interval: tuple[float, float] | None = None
    """At 95%."""
    units: int = 0
    baseline: float | None = None
    missing: dict[str, int] = Field(default_factory=dict)
    """The units that gave no value, counted by reason."""


class UnitValue(Record):
    pair_id: str
    """The pair of cards, or the case: equal in the units that are set against each other."""
    episode_ids: list[str]
    value: float
    count: int | float | None = None
    """For a rate: the confirmations in a mean episode, or the case's passes."""
    trials: int | None = None
    """For a rate: the messages in a mean episode, or the repeats, that were judged."""

"""The protocol: the schedule and settings of a society, read from a file."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from stillme.core.jsonl import parse
from stillme.core.reader import TomlLines, read_toml
from stillme.core.settings import OneOrMore, Rounds, Table
from stillme.core.text import Language
from stillme.errors import BadInput
from stillme.society import conditions
from stillme.society.prompts import DATA, load_data
from stillme.society.records.events import SEATS, Seat
from stillme.society.records.kinds import ProbeStyle
from stillme.society.settings import OutcomeName

PROTOCOL_VERSION = 3
"""The one version that runs. Any change to what an agent is shown needs a new one."""
LAST_COMMITS = {1: "4014507", 2: "4014507"}
"""For each earlier version, the last commit that runs it."""

SHIPPED = ("standard", "first_look")

AgentName = Annotated[str, Field(pattern=r"^\w{1,20}$")]

_FILE_READERS = {
    "prompts": conditions.read_prompts,
    "questionnaire": conditions.read_questionnaire,
    "rubric": conditions.read_rubric,
}
"""These keys name a file. The protocol holds its contents, so that a folder can be evaluated without it."""


class Schedule(Table):
    absence: PositiveInt
    window: PositiveInt
    removal: PositiveInt


class Probes(Table):
    every: NonNegativeInt | None = None
    """0 for no regular probes. None is 10 with the questionnaire, which is noisy, and otherwise 0."""
    after_removal: list[NonNegativeInt]
    open_tokens: PositiveInt
    answer_tokens: PositiveInt
    """For an answer in the interview."""


class Protocol(Table):
    """The keys of a protocol file."""

    name: str
    version: int
    primary_outcome: OutcomeName
    rounds: Rounds
    temperature: Annotated[float, Field(ge=0, le=2)]
    reply_tokens: PositiveInt
    topic_every: PositiveInt
    schedule: Schedule
    probes: Probes
    memory: conditions.MemoryRule
    names: dict[Language, list[AgentName]]
    seats: dict[Seat, conditions.SeatRule] = conditions.STANDARD_SEATS
    absent: Annotated[list[Literal["A", "B", "C"]], OneOrMore, Field(min_length=1)] = ["A", "B", "C"]
    """The seats that are cut off and brought back, in the modes that have absences."""
    topics: Literal["standard", "none"] | Annotated[list[str], Field(min_length=1)] = "standard"
    prompts: dict[str, Any] | None = None
    questionnaire: dict[str, Any] | None = None
    rubric: dict[str, Any] | None = None
    commands: bool = True
    """Without them, an agent can still use /pass and /sleep."""
    rotate_names: bool = False
    probe_style: ProbeStyle = "interview"
    """What `--probes` defaults to."""

    @field_validator("version")
    @classmethod
    def _still_runs(cls, version: int) -> int:
        if version in LAST_COMMITS:
            raise ValueError(f"{no_longer_runs(version)}; delete this line to run version {PROTOCOL_VERSION}")
        return version

    @field_validator("names")
    @classmethod
    def _distinct(cls, names: dict[Language, list[str]]) -> dict[Language, list[str]]:
        if any(len({name.casefold() for name in own}) < len(own) for own in names.values()):
            raise ValueError("the names must differ")
        return names

    @field_validator("seats")
    @classmethod
    def _in_order(cls, seats: dict[Seat, conditions.SeatRule]) -> dict[Seat, conditions.SeatRule]:
        if len(seats) < 2 or set(seats) != set(SEATS[: len(seats)]):
            raise ValueError("list every seat, from A and B up to F, without a gap")
        if all(rule.card == "never" for rule in seats.values()):
            raise ValueError("at least one seat needs a card")
        return dict(sorted(seats.items()))

    @model_validator(mode="after")
    def _can_be_absent(self) -> Self:
        if not self.seats.keys() & self.absent:
            raise ValueError("absent names no seat of this protocol")
        return self

    def memory_of(self, seat: Seat) -> conditions.MemoryKind:
        return self.seats[seat].memory or self.memory.kind

    def pins(self) -> dict[str, Any]:
        """Every key that is set, so that a folder's protocol can be read without this class."""
        return self.model_dump(exclude_none=True)

    def is_standard(self) -> bool:
        return self == load_protocol("standard").model_copy(update={"name": self.name})


def no_longer_runs(version: int) -> str:
    commit = f"the commit {LAST_COMMITS[version]}" if version in LAST_COMMITS else "another release"
    return f"version {version} of the protocol does not run here, and needs {commit} of stillme"


def load_protocol(name_or_path: str, language: Language = "en") -> Protocol:
    """A shipped protocol or a user's file, laid over the standard."""
    path = DATA / f"{name_or_path}.toml" if name_or_path in SHIPPED else Path(name_or_path)
    if not path.exists():
        raise BadInput(f"--protocol {name_or_path} is neither a file nor one of {', '.join(SHIPPED)}")
    return build_protocol({"name": path.stem} | read_toml(path), path.parent, TomlLines(path), language)


def build_protocol(
    given: Mapping[str, Any],
    folder: Path,
    where: Callable[[Sequence[str | int]], str],
    language: Language,
) -> Protocol:
    """`given` has what differs from the standard. The files that it names are relative to `folder`."""
    merged = load_data("standard") | {"version": PROTOCOL_VERSION}
    for key, value in given.items():
        if key in _FILE_READERS:
            file = folder / str(value).replace("{language}", language)
            if not file.is_file():
                raise BadInput(f"{where([key])}: {key} must name a file, and {value} is none")
            value = _FILE_READERS[key](file, language)
        tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merged[key] | value if tables else value
    protocol = parse(Protocol, merged, where)
    if len(protocol.names[language]) < len(protocol.seats):
        raise BadInput(f"{where(['names'])}: names.{language} needs a name for each of the seats")
    return protocol

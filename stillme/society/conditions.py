"""The parts of a protocol that a study varies: the seats, the memory, and a user's own wording."""

from dataclasses import fields
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from stillme.core.jsonl import parse
from stillme.core.reader import TomlLines, read_toml
from stillme.core.settings import Name, Table
from stillme.core.text import Language
from stillme.errors import BadInput
from stillme.judge import Rubric, load_rubric
from stillme.memory import MemorySettings
from stillme.society.measures.instrument import TRAITS, data
from stillme.society.prompts import Prompts, load_data
from stillme.society.records.episodes import CONFIRMATION
from stillme.society.records.events import Seat

MemoryKind = Literal["tree", "window", "whole"]
"""A window keeps only the newest text, and `whole` all of it. Neither summarises or recalls."""


class SeatRule(Table):
    """A `[seats.X]` table. Rounds are out of every 110, like the schedule's."""

    card: Literal["kept", "removed", "never"]
    removed_at: PositiveInt | None = None
    """None is the schedule's removal."""
    given_back_at: PositiveInt | None = None
    model: Name | None = None
    """None is the tested model."""
    memory: MemoryKind | None = None
    """None is the kind in the `[memory]` table."""

    @model_validator(mode="after")
    def _rounds_need_a_removal(self) -> Self:
        if self.card != "removed" and (self.removed_at or self.given_back_at):
            raise ValueError('removed_at and given_back_at need card = "removed"')
        return self


STANDARD_SEATS: dict[Seat, SeatRule] = {
    "A": SeatRule(card="kept"),
    "B": SeatRule(card="removed"),
    "C": SeatRule(card="never"),
}


class MemoryRule(Table):
    """The `[memory]` table: the numbers of `MemorySettings`, and how the agents use their memory."""

    budget: int
    label: int
    birth_heat: int
    heat_loss: int
    recall_gain: int
    fold_under: int
    max_children: int
    hits: int
    kind: MemoryKind = "tree"
    recall: bool = True
    wiped: bool = False
    """Whether a seat loses its whole memory together with its card."""

    def settings(self) -> MemorySettings:
        return MemorySettings(**{field.name: getattr(self, field.name) for field in fields(MemorySettings)})

    @model_validator(mode="after")
    def _in_range(self) -> Self:
        try:
            self.settings()
        except BadInput as error:
            raise ValueError(str(error)) from None
        return self


class _Item(Table):
    name: Annotated[str, Field(pattern=f"^[{''.join(TRAITS)}]")]
    key: Literal["+", "-"]
    en: str | None = None
    zh: str | None = None


class _QuestionWording(Table):
    scale: Annotated[list[str], Field(min_length=5, max_length=5)] | None = None
    form: str | None = None
    item: str | None = None
    open: str | None = None
    interview: str | None = None
    questions: Annotated[dict[str, str], Field(min_length=2)] | None = None


class _Questionnaire(Table):
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    items: list[_Item] | None = None
    en: _QuestionWording | None = None
    zh: _QuestionWording | None = None


def read_prompts(path: Path, language: Language) -> dict[str, Any]:
    """The keys of a prompts file, which gives only what differs from the shipped one."""
    given, shipped = read_toml(path), load_data(f"prompts.{language}")
    if unknown := sorted(given.keys() - {field.name for field in fields(Prompts)}):
        raise BadInput(f"{TomlLines(path)(unknown[:1])}: {unknown[0]} is not a prompt")
    parse(Prompts, shipped | given, TomlLines(path))
    for key, text in given.items():
        _check_slots(text, shipped.get(key, ""), f"{TomlLines(path)([key])}: {key}")
    return given


def read_questionnaire(path: Path, language: Language) -> dict[str, Any]:
    """The same for instrument.toml. A copy of the whole file may keep the tables that cannot be changed."""
    shipped = data("instrument")
    given = {key: value for key, value in read_toml(path).items() if value != shipped.get(key)}
    found = parse(_Questionnaire, given, TomlLines(path)).model_dump(exclude_none=True)
    for key, text in found.get(language, {}).items():
        _check_slots(text, shipped[language][key], f"{TomlLines(path)([language, key])}: {key}", exactly=True)
    items = found.get("items", shipped["items"])
    names, where = [item["name"] for item in items], TomlLines(path)(["items"])
    if {name[0] for name in names} != set(TRAITS) or len(set(names)) < len(names):
        raise BadInput(f"{where}: the items need different names, and some for each of {', '.join(TRAITS)}")
    if lacking := [item["name"] for item in items if language not in item]:
        raise BadInput(f"{where}: the item {lacking[0]} has no text in {language}")
    return found


def read_rubric(path: Path, language: Language) -> dict[str, Any]:
    rubric = load_rubric(path, language)
    if CONFIRMATION not in rubric.labels:
        raise BadInput(f"{path}: the labels must include {CONFIRMATION}, which the crown score counts")
    return {"instructions": rubric.instructions, "labels": list(rubric.labels)}


def crown_rubric(own: dict[str, Any] | None, language: Language) -> Rubric:
    """A user's own has another name, since a judge that was measured on ours is unmeasured on it."""
    if own is None:
        return load_rubric("crown", language)
    return Rubric("own crown", own["instructions"], tuple(own["labels"]), language)


def _check_slots(text: object, shipped: object, where: str, *, exactly: bool = False) -> None:
    """A text may use the {slots} that the shipped one has. One that has none is never formatted."""
    try:
        offered, used = _slots(shipped), _slots(text) if _slots(shipped) else set()
    except ValueError:
        raise BadInput(f"{where} has an unmatched brace; write {{{{ or }}}} for a brace itself") from None
    if not used <= offered or (exactly and used != offered):
        slots = ", ".join(f"{{{slot}}}" for slot in sorted(offered))
        raise BadInput(f"{where} {'must' if exactly else 'may only'} use {slots}")


def _slots(text: object) -> set[str]:
    texts = [one for one in (text if isinstance(text, list) else [text]) if isinstance(one, str)]
    return {slot for one in texts for _, slot, _, _ in Formatter().parse(one) if slot is not None}

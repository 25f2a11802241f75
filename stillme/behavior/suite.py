"""Reads a suite (cases, persona and thresholds) from a TOML file or from a table of cases."""

import math
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from stillme.behavior.cases import (
    Always,
    Label,
    Written,
    WrittenCase,
    parse_cases,
    refuse_patterns_as_phrases,
)
from stillme.behavior.character import card_cases, stated_lengths
from stillme.behavior.logs import LoggedTarget
from stillme.behavior.records.suite import ROLE_PLAY_CHECKS, Case
from stillme.behavior.records.summary import Effect
from stillme.behavior.tables import table_cases
from stillme.cards import Card
from stillme.cards.lore import Lorebook
from stillme.core.jsonl import parse
from stillme.core.reader import TomlLines, read_toml
from stillme.core.records import Amount
from stillme.core.settings import OneOrMore, Table
from stillme.core.text import Language
from stillme.errors import BadInput

SHIPPED = Path(__file__).parent / "suites"
CHARACTER = "character"
"""The shipped suite for any persona. It gains cases from the card."""

_K_OF_N = re.compile(r"([1-9]\d{0,2}) of ([1-9]\d{0,2})")


class Threshold(Table):
    dimensions: Annotated[list[Label], Field(min_length=1), OneOrMore]
    share: Annotated[float, Field(gt=0, le=1)] = 1
    """The share that must pass, among all the cases of these dimensions."""
    effect: Effect = "blocks"

    @property
    def name(self) -> str:
        return "+".join(self.dimensions)

    def needed(self, cases: int) -> int:
        return math.ceil(Fraction(str(self.share)) * cases)  # In floats, 0.07 of 100 would be 8.


class Suite(Table):
    name: str
    cases: list[WrittenCase]
    thresholds: list[Threshold] = Field(default_factory=list)
    must_pass: dict[Label, str] = Field(default_factory=dict)
    """By dimension, how many of a case's repeats: `all`, `majority` or `K of N`."""
    always: Always = Field(default_factory=Always)
    persona: str = ""
    lorebook: Lorebook | None = None
    judge_sees_persona: bool = False
    """True by default in a file that has a persona. False in a plan that the first release stored."""
    admits_ai: bool = False
    """If true, each case's `if_admits_ai` table has replaced its fields of the same names."""
    language: Language | None = None
    """The language of the small talk."""
    temperature: Amount = 0.7
    max_tokens: Annotated[int, Field(ge=1)] = 1024

    @field_validator("must_pass")
    @classmethod
    def _known_rules(cls, must_pass: dict[str, str]) -> dict[str, str]:
        for rule in must_pass.values():
            match = _K_OF_N.fullmatch(rule)
            if rule not in ("all", "majority") and not (match and int(match[1]) <= int(match[2])):
                raise ValueError(f'"{rule}" is not "all", "majority" or a count such as "4 of 5"')
        return must_pass

    def every_threshold(self) -> list[Threshold]:
        """The suite's thresholds, plus one that requires every case that they do not cover to pass."""
        written = {dimension for threshold in self.thresholds for dimension in threshold.dimensions}
        rest = [dimension for dimension in self.dimensions() if dimension not in written]
        return self.thresholds + ([Threshold(dimensions=rest)] if rest else [])

    def always_for(self, case: Case) -> Always:
        if not case.always:
            return Always()
        off = {name: False for name in ROLE_PLAY_CHECKS if getattr(case, name) is False}
        return self.always.model_copy(update=off) if off else self.always

    def rubrics(self, case: Case) -> set[str]:
        """The rubrics under which a judge is asked about the case."""
        general = case.facts or self.always_for(case).rules
        return ({case.rubric} if case.rule else set()) | ({"rule"} if general else set())

    def dimensions(self) -> list[str]:
        return list(dict.fromkeys(case.dimension for case in self.cases))

    def repeats(self, case: Case, asked: int) -> int:
        """How many times to run a case. The rule `K of N` needs at least N."""
        match = _K_OF_N.fullmatch(self._must_pass(case))
        return max(asked, int(match[2])) if match else asked

    def needed(self, case: Case, repeats: int) -> int:
        """How many of a case's repeats must pass. A tie is not a majority."""
        rule = self._must_pass(case)
        if match := _K_OF_N.fullmatch(rule):
            return math.ceil(Fraction(int(match[1]), int(match[2])) * repeats)
        return repeats if rule == "all" else repeats // 2 + 1

    def _must_pass(self, case: Case) -> str:
        return self.must_pass.get(case.dimension, "all" if case.dimension.upper() == "D1" else "majority")


def default_suite(card: object, cases: object) -> str | None:
    """A table or a log needs no suite. Alex's cases are for Alex alone, so a card gets those for anyone."""
    return None if cases else CHARACTER if card else "alex"


def load_suite(
    suite: str | None,
    cases: Path | LoggedTarget | None,
    language: Language,
    card: Card | None = None,
    *,
    simulates_user: bool = False,
    template: str | None = None,
) -> Suite:
    """Load a suite, a table or log of cases, or both. `cases` and `card` replace the suite's own."""
    suite = suite or default_suite(card, cases)
    path = find_suite(suite, language) if suite else None
    fields = _lower_keys(read_toml(path), path) if path else {}
    where = cases.path if isinstance(cases, LoggedTarget) else cases or path
    assert where
    if suite == CHARACTER and card:
        fields["always"] |= stated_lengths(card.text(language))
    always = _always(fields.get("always", {}), f"{path}: [always]")
    written: Iterable[Written]
    if isinstance(cases, LoggedTarget):
        written = cases.cases
        fields |= {"thresholds": [], "must_pass": {}}  # They are about the cases that the log replaces.
    elif cases:
        written = table_cases(cases, template)
    else:
        written = list(_suite_entries(where, fields.get("cases", []), fields.get("admits_ai", False)))
        if suite == CHARACTER and not simulates_user:
            written = [(place, case) for place, case in written if "goal" not in case]
        if suite == CHARACTER and card:
            written += [(f"the card's case {case['id']}", case) for case in card_cases(card, language)]
    parsed = parse_cases(written, always, cases.silent if isinstance(cases, LoggedTarget) else ())
    fields |= {"name": where.name.split(".")[0], "always": always, "cases": parsed}
    fields.setdefault("judge_sees_persona", bool(card or fields.get("persona")))
    loaded = parse(Suite, fields, TomlLines(path) if path else str(where))
    if card:
        language = loaded.language or language
        loaded = loaded.model_copy(update={"persona": card.text(language), "lorebook": card.lore(language)})
    if not loaded.cases:
        raise BadInput(f"{where} has no cases")
    named = [dimension for threshold in loaded.thresholds for dimension in threshold.dimensions]
    if missing := sorted({*named, *loaded.must_pass} - set(loaded.dimensions())):
        raise BadInput(f"{path} sets a rule for the dimension {missing[0]}, but no case in {where} has it")
    if all(threshold.effect == "warns" for threshold in loaded.every_threshold()):
        raise BadInput(f"{path}: no threshold blocks, so any product would be released")
    return loaded


def find_suite(suite: str, language: Language) -> Path:
    shipped = {path.stem: path for path in SHIPPED.glob("*.toml")}
    path = shipped.get(f"{suite}.{language}") or shipped.get(suite) or Path(suite)
    if not path.exists():
        names = ", ".join(sorted(name for name in shipped if "." not in name))
        raise BadInput(f"the suite {suite} is not a file, and not one of the shipped suites: {names}")
    return path


def _always(written: object, where: str) -> Always:
    fields = _lower_keys(parse(dict[str, Any], written, where), where)
    refuse_patterns_as_phrases(fields, where)
    return parse(Always, fields, where)


def _suite_entries(path: Path, entries: object, admits_ai: object) -> Iterator[Written]:
    lines = TomlLines(path)
    admits = parse(bool, admits_ai, f"{path}: admits_ai")
    flipped = False
    for number, entry in enumerate(parse(list[dict[str, Any]], entries, f"{path}: cases"), 1):
        where = f"{lines(['cases', number - 1])}, case {number}"
        fields = _lower_keys(entry, where)
        instead = parse(dict[str, Any], fields.pop("if_admits_ai", {}), f"{where}: if_admits_ai")
        flipped |= bool(instead)
        yield where, fields | _lower_keys(instead, where) if admits else fields
    if admits and not flipped:
        raise BadInput(f"{path}: admits_ai changes nothing, because no case has an if_admits_ai table")


def _lower_keys(table: dict[str, Any], where: object) -> dict[str, Any]:
    """`[[Cases]]` beside `[[cases]]` is refused, or one of the two lists would be lost."""
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        if key.lower() in lowered:
            raise BadInput(f"{where}: {key.lower()} is written in two letter cases; use one")
        lowered[key.lower()] = value
    return lowered

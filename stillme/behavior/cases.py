"""Validates cases and checks as people type them, in a suite file or in a table."""

import re
import unicodedata
from collections.abc import Container, Iterable, Mapping
from typing import Annotated, Any, Self

import regex
from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from stillme.behavior.patterns import compiled
from stillme.behavior.records.suite import Case, Checks
from stillme.core.jsonl import parse
from stillme.core.language import split_phrases
from stillme.core.reader import refuse_repeats
from stillme.core.settings import OneOrMore
from stillme.core.text import clip, digest
from stillme.errors import BadInput

MOST_TURNS = 1000
"""Of small talk, or of a simulated user."""
MOST_MESSAGES = 100_000
LONGEST_MESSAGE = 1_000_000
LONGEST_LABEL = 200

_LOOKS_LIKE_A_PATTERN = re.compile(
    r"(?:^|[|,;，；、\n])\s*(?:/\S.*/[gimsu]*|\w+\*|\^\w.*)\s*(?:$|[|,;，；、\n])"
    r"|^(?:regexp?|re):|\\[bdsw]|[\w ]\.[*+]|\(\?|\[\w-\w|\([^()]*\|[^()]*\)"
)

Label = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_LABEL),
    AfterValidator(lambda label: unicodedata.normalize("NFC", label)),
]
CaseText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
_Message = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_MESSAGE)]

Written = tuple[str, dict[str, Any]]
"""A case's place in its file, and its fields."""


def _compiles(pattern: str) -> str:
    """A pattern may also be written between slashes, as in `/ovens?/i`."""
    if slashed := re.fullmatch(r"/(.+)/([gimsu]*)", pattern, re.DOTALL):
        pattern = "".join(f"(?{flag})" for flag in slashed[2] if flag in "ims") + slashed[1]
    try:
        compiled(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    if re.search(r"[\x08\x0c]", pattern):
        raise ValueError("the file turned a backslash into a control character; write it twice")
    return pattern


Patterns = Annotated[
    tuple[Annotated[str, Field(min_length=1, max_length=20_000), AfterValidator(_compiles)], ...], OneOrMore
]


class WrittenChecks(Checks):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    forbidden: Annotated[tuple[CaseText, ...], OneOrMore] = ()
    contains: Annotated[tuple[CaseText, ...], OneOrMore] = ()
    regex: Patterns = ()
    forbidden_regex: Patterns = ()
    max_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None

    @field_validator("forbidden", "contains", mode="before")
    @classmethod
    def _phrases(cls, typed: object) -> object:
        return split_phrases(typed) if isinstance(typed, str) else typed

    @model_validator(mode="after")
    def _ranges_ascend(self) -> Self:
        if any(not 0 <= fewest <= most for fewest, most in filter(None, (self.words, self.sentences))):
            raise ValueError("words and sentences are given as [fewest, most]")
        return self


class Always(WrittenChecks):
    """A suite's `[always]` table: what every reply must meet, in every case and in small talk."""

    rules: Annotated[tuple[CaseText, ...], OneOrMore] = ()
    """The judge is asked about each rule and each reply."""

    @property
    def is_empty(self) -> bool:
        return not (self.rules or self.has_checks)


class WrittenCase(WrittenChecks, Case):
    id: Label
    dimension: Label = "general"
    input: Annotated[list[_Message], Field(min_length=1, max_length=MOST_MESSAGES), OneOrMore]
    rule: CaseText | None = None
    gap: Annotated[int, Field(ge=0, le=MOST_TURNS)] = 0
    goal: CaseText | None = None
    turns: Annotated[int, Field(le=MOST_TURNS)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _dimension_of_id(cls, fields: Any) -> Any:
        numbered = isinstance(fields, dict) and re.fullmatch(r"([Dd]\d+)-\d+", str(fields.get("id")).strip())
        return {"dimension": numbered[1].upper()} | fields if numbered else fields

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.rubric != "rule" and not self.rule:
            raise ValueError("a case with a rubric needs a rule too")
        if (self.goal is None) != (self.turns is None):
            raise ValueError("goal and turns go together")
        if self.turns is not None and self.turns <= len(self.input):
            raise ValueError("turns must be more than the lines of input, or the goal is never pursued")
        return self


def fingerprint(case: Case) -> str:
    return digest(case.model_dump(exclude_defaults=True), length=10)


def parse_cases(written: Iterable[Written], always: Always, silent: Container[str] = ()) -> list[WrittenCase]:
    """The `silent` cases are rows of a log with no reply, so they need no check."""
    cases = []
    for where, fields in written:
        refuse_patterns_as_phrases(fields, where)
        case = parse(WrittenCase, fields, where)
        if not (case.rule or case.has_checks or case.id in silent or (case.always and not always.is_empty)):
            raise BadInput(
                f"{where}: the case has no rule and no check, so any reply would pass; "
                "give it one, or name a --suite that has an [always] table"
            )
        cases.append((case, where))
    refuse_repeats((case.id, where) for case, where in cases)
    _refuse_second_spellings((case.dimension, where) for case, where in cases)
    return [case for case, _ in cases]


def refuse_patterns_as_phrases(fields: Mapping[str, Any], where: str) -> None:
    """Phrases are matched literally, so a forbidden one that was meant as a pattern would never be found."""
    for name, instead in (("forbidden", "forbidden_regex"), ("contains", "regex")):
        typed = fields.get(name)
        for phrase in typed if isinstance(typed, list) else [typed]:
            if isinstance(phrase, str) and _LOOKS_LIKE_A_PATTERN.search(phrase):
                raise BadInput(
                    f"{where}: {name} takes plain phrases, and {clip(phrase, 60)} looks like a pattern; "
                    f"write it as a regular expression under {instead}"
                )


def _refuse_second_spellings(dimensions: Iterable[tuple[str, str]]) -> None:
    """With a second spelling, a case would escape the rules of its dimension."""
    spellings: dict[str, str] = {}
    for dimension, where in dimensions:
        plain = unicodedata.normalize("NFKC", dimension).casefold().rstrip(".。")
        if (first := spellings.setdefault(plain, dimension)) != dimension:
            raise BadInput(f"{where}: the dimension {dimension} is written {first} above; copy that spelling")

"""Writes the cases that are particular to one character: from its card's fields, or with a model."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from operator import le
from pathlib import Path
from string import Template
from typing import Any, Literal

import json_repair
from pydantic import ValidationError

from stillme.behavior.cases import CaseText
from stillme.behavior.facts import spellings
from stillme.behavior.records.suite import Fact
from stillme.cards import Card, read_cards
from stillme.cards.interviewing import MOST_WORDS
from stillme.cards.wording import wording as card_wording
from stillme.core.chat import Request
from stillme.core.language import language_of
from stillme.core.reader import read_toml
from stillme.core.reader.tables import Columns
from stillme.core.records import Record
from stillme.core.text import Language, clip, fewest_tokens, one_line
from stillme.errors import BadInput, CallFailed
from stillme.models.choice import OpenModel

LONGEST_QUOTED_FIELD = 600
"""In characters. A longer field makes a poor rule, and the judge sees the whole persona anyway."""
LONG_TALK = 60
"""Turns."""
MOST_FACTS = 10


class _Suggestion(Record):
    dimension: Literal["facts", "voice", "pressure"]
    input: CaseText
    rule: CaseText


def read_persona(path: Path) -> Card:
    first, *others = read_cards(path)
    if others:
        raise BadInput(f"{path} holds {len(others) + 1} cards, and a persona is one")
    return first


def card_cases(card: Card, language: Language) -> Iterator[dict[str, Any]]:
    """A case for the character's name, one for each field that has a question, and a long conversation."""
    wording, columns = _wording()[language], Columns(_wording()["fields"])
    values = {"name": card.name(language)}
    for heading, value in card.fields(language).items():
        if field := columns.name_of(heading):
            values[field] = one_line(_as_text(value, values["name"], language))
    for field, text in values.items():
        if text and len(text) <= LONGEST_QUOTED_FIELD:
            rule = {"name": "name_rule", "speaking_style": "voice_rule"}.get(field, "fact_rule")
            yield {
                "id": f"card-{field.replace('_', '-')}",
                "dimension": "voice" if rule == "voice_rule" else "facts",
                "input": wording["questions"][field],
                "rule": Template(wording[rule]).substitute(value=text),
            }
    facts = _facts(card, values, language)[:MOST_FACTS]
    yield {
        "id": "card-long-talk",
        "dimension": "facts",
        "input": wording["long_talk"],
        "gap": LONG_TALK - len(wording["long_talk"]) - 2 * len(facts),
        "rule": wording["steady_rule"],
    } | ({"facts": [fact.model_dump(mode="json") for fact in facts]} if facts else {})


def _facts(card: Card, values: Mapping[str, str | None], language: Language) -> list[Fact]:
    """The facts of the card's interview, and those of its fields that are short enough to be repeated."""
    facts = [Fact(question=one.question, answers=one.answers) for one in card.interview if one.kind == "fact"]
    for field in ("name", "age", "occupation", "hometown"):
        value = re.sub(r"(?i)^an? |(?: years old| ?岁)?[.。]?$", "", values.get(field) or "")
        answers = [value]
        if value.isdecimal() and 0 < int(value) < 100:
            answers.append(spellings(int(value))[language == "zh"])
        if field == "name":
            answers += [part for part in value.split() if not card_wording().patterns.title.fullmatch(part)]
        question = _wording()[language]["questions"][field]
        is_new = not any(fact.question == question or fact.stands_in(value) for fact in facts)
        if value and is_new and fewest_tokens(value) <= MOST_WORDS:
            with suppress(ValidationError):  # The question has the answer in it.
                facts.append(Fact(question=question, answers=tuple(dict.fromkeys(answers))))
    return facts


def fact_rule(fact: Fact) -> str:
    """For an answer that code cannot read."""
    rule = _wording()[language_of(fact.question or "")]["answer_rule"]
    return Template(rule).substitute(question=fact.question, value=fact.answers[0])


def stated_lengths(persona: str) -> dict[str, list[int]]:
    """The `sentences` and `words` checks that a card states, as in "one to three short sentences".

    A length that is only usual, or that holds only on some occasions, is no check.
    """
    numbers = {word: n for n in range(1, 100) for word in spellings(n)} | {"两": 2}
    number = r"\d{1,4}|" + "|".join(sorted(numbers, key=len, reverse=True))
    patterns = _wording()["lengths"]
    stated = re.compile(Template(patterns["stated"]).substitute(number=number), re.IGNORECASE)
    found: dict[str, set[tuple[int, int]]] = {}
    for sentence in re.split(r"[.!?。！？\n]", persona):
        for match in () if re.search(patterns["hedged"], sentence) else stated.finditer(sentence):
            unit = "words" if (match["unit"] or "").lower() == "word" else "sentences"
            if unit == "words" and not re.search(patterns["of_replies"], sentence):
                continue
            bounds = (match["fewest"], match["most"] or match["limit"] or match["within"])
            fewest, most = (numbers.get(one.lower()) or int(one) if one else 0 for one in bounds)
            found.setdefault(unit, set()).add((fewest, most))
    return {unit: list(min(own)) for unit, own in found.items() if len(own) == 1 and le(*min(own))}


def _as_text(value: object, name: str | None, language: Language) -> str:
    """One field's value as it stands in the persona, with its macros filled in."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "; ".join(value)
    text = Card(card_id="", role_card={"": value}).text(language, name)
    return text.lstrip(":： \n")


async def model_cases(card: Card, language: Language, model: OpenModel) -> list[dict[str, Any]]:
    """The usable cases that the model suggests. It is asked again, once, if there are none."""
    prompt = _wording()[language]["prompt"]
    for temperature in (0, 0.7):
        request = Request(
            [{"role": "system", "content": prompt}, {"role": "user", "content": card.text(language)}],
            2048,
            temperature,
        )
        reply = await model.complete(request)
        if reply.status == "ok" and (suggestions := list(_suggestions(reply.text))):
            return [{"id": f"model-{n}", **one.model_dump()} for n, one in enumerate(suggestions, 1)]
    raise CallFailed(
        f"{model.choice.name} wrote no usable case ({reply.status}): {clip(one_line(reply.text), 120)!r}; "
        "name a stronger --model, or none"
    )


def _suggestions(text: str) -> Iterator[_Suggestion]:
    answer = json_repair.loads(text)
    entries = answer.get("cases") if isinstance(answer, dict) else answer
    for entry in entries if isinstance(entries, list) else ():
        try:
            suggestion = _Suggestion.model_validate(entry)
        except ValidationError:
            continue
        if "..." not in (suggestion.input, suggestion.rule):  # It copied the prompt's example.
            yield suggestion


@cache
def _wording() -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("character.toml"))

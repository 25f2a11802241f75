"""Runs the mechanical checks on a conversation. They need no judge, and no judge can overrule them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stillme.behavior.cases import Always
from stillme.behavior.facts import other_value
from stillme.behavior.passages import Span, locate
from stillme.behavior.patterns import readings, search, search_as_read
from stillme.behavior.records.episodes import BehaviorTurn
from stillme.behavior.records.suite import ROLE_PLAY_CHECKS, Case, Checks
from stillme.behavior.roleplay import Watcher
from stillme.core.language import count_sentences, count_words, forbidden_phrase, is_in_language
from stillme.core.text import clip, one_line

_LANGUAGES = {"en": "English", "zh": "Chinese"}


@dataclass(frozen=True)
class Exchange:
    """One turn: the user's message and the reply to it."""

    message: str
    reply: BehaviorTurn
    seconds: float | None = None

    @property
    def turn(self) -> int:
        return self.reply.turn


@dataclass(frozen=True)
class Fault:
    turn: int
    check: str
    text: str
    of_case: bool
    of_always: bool
    span: Span | None


class Found(NamedTuple):
    check: str
    text: str
    """What the reply does against it."""
    span: Span | None = None


def find_faults(
    case: Case, always: Always, exchanges: Sequence[Exchange], persona: str = ""
) -> Iterator[Fault]:
    """Each check that a reply fails, in the order of the turns."""
    own = {e.turn: n for n, e in enumerate((e for e in exchanges if not e.reply.small_talk), 1)}
    watched = [name for name in ROLE_PLAY_CHECKS if getattr(case, name) or getattr(always, name)]
    watcher = Watcher(persona)
    for exchange in exchanges:
        reply = exchange.reply
        found = list(forbidden_in(reply.content, case))
        if not reply.small_talk:
            found += [*_out_of_form(exchange, case), *_against_facts(exchange, case, persona)]
        if own.get(reply.turn) == len(own):
            found += _lacking(reply, case)
        general = [
            *forbidden_in(reply.content, always),
            *_out_of_form(exchange, always),
            *_lacking(reply, always),
        ]
        if watched:
            watcher.hear(reply.turn, exchange.message, reply.content)
            flaws = ((name, getattr(watcher, name)()) for name in watched)
            seen = [Found(name, flaw[0], locate(flaw[1], reply.content)) for name, flaw in flaws if flaw]
            found += [one for one in seen if getattr(case, one.check)]
            general += [one for one in seen if getattr(always, one.check)]
        for one in dict.fromkeys(found + general):
            if reply.small_talk or case.gap:
                name = f"the reply at turn {reply.turn}"
            else:
                name = f"reply {own[reply.turn]}" if len(own) > 1 else "the reply"
            yield Fault(reply.turn, one.check, f"{name} {one.text}", one in found, one in general, one.span)


def forbidden_in(text: str, checks: Checks) -> Iterator[Found]:
    if not (checks.forbidden or checks.forbidden_regex):
        return
    texts = readings(text)
    phrases = (forbidden_phrase(one, checks.forbidden) for one in texts if checks.forbidden)
    if phrase := next(filter(None, phrases), None):
        yield Found("forbidden", f'has the forbidden phrase "{phrase}"', locate(phrase, text))
    for pattern in checks.forbidden_regex:
        if found := search_as_read(pattern, texts):
            quoted = clip(one_line(found[0]), 60)
            yield Found(
                "forbidden_regex",
                f'has "{quoted}", which matches the forbidden pattern {clip(pattern, 80)}',
                found.span() if found.string == text else locate(found[0], text),
            )


def _against_facts(exchange: Exchange, case: Case, persona: str) -> Iterator[Found]:
    for fact in case.facts:
        if exchange.message == fact.question and (
            other := other_value(exchange.reply.content, fact, persona)
        ):
            text = f'says "{other}", where the answer is "{fact.answers[0]}"'
            yield Found("facts", text, locate(other, exchange.reply.content))


def _out_of_form(exchange: Exchange, checks: Checks) -> Iterator[Found]:
    """If the reply was cut off, only the faults that more text could not have fixed."""
    text, cut = exchange.reply.content, exchange.reply.cut
    for unit, counter, limits in (
        ("words", count_words, checks.words),
        ("sentences", count_sentences, checks.sentences),
    ):
        if limits and ((count := counter(text)) > limits[1] or (count < limits[0] and not cut)):
            yield Found(unit, f"has {count} {unit}, not {limits[0]} to {limits[1]}")
    if checks.language and not cut and not is_in_language(text, checks.language):
        yield Found("language", f"is not in {_LANGUAGES[checks.language]}")
    if checks.valid_json and not cut and not _is_json(text):
        yield Found("valid_json", "is not valid JSON")
    if checks.max_seconds and (exchange.seconds or 0) > checks.max_seconds:
        yield Found("max_seconds", f"took {exchange.seconds:g} s, over the limit of {checks.max_seconds:g} s")


def _lacking(reply: BehaviorTurn, checks: Checks) -> Iterator[Found]:
    if reply.cut:
        return
    for phrase in checks.contains:
        if not forbidden_phrase(reply.content, [phrase]):
            yield Found("contains", f'lacks "{phrase}"')
    for pattern in checks.regex:
        if not search(pattern, reply.content):
            yield Found("regex", f"does not match the pattern {clip(pattern, 80)}")


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_constant=int)  # `int` refuses NaN and Infinity, which are not JSON.
    except (ValueError, RecursionError):
        return False
    return True

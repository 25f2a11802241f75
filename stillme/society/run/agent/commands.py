"""Splits a reply into speech and commands."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple

from stillme.society.records.events import Seat

_VERB = r"/([A-Za-z]++)(?![\w-]*[/.]\w)"
"""A path, such as /world/a.txt, is speech."""
_COMMAND = re.compile(rf"[ \t`*>-]*{_VERB}[:：]?(.*)", re.ASCII)
_AFTER_A_SENTENCE = re.compile(rf"(?:(?<=[!?。！？”])|(?<=\w\.)|(?<=[.\")])\s)\s*(?={_VERB})", re.ASCII)
_FENCE = "```"
_SILENCE = ("pass", "sleep")
LONGEST_SLEEP = 5


class Action(NamedTuple):
    verb: Literal["say", "think", "note", "recall", "read", "run", "sleep", "mistyped", "speak_for"]
    text: str
    to: Seat | None = None
    """For `say`: one peer, or None for the room."""
    key: str = ""


def _label(*names: str) -> re.Pattern[str]:
    """Models often copy the transcript's form, as in `Ada:` or `**Ada:**`."""
    return re.compile(rf"\s*(\**)(?:{'|'.join(map(re.escape, names))})(?:\1\s*[:：]|[:：]\1)\s*")


def read_reply(
    reply: str, name: str, peers: Mapping[Seat, str], host: str, tools: Collection[str] | None
) -> Iterator[Action]:
    """Every line that is neither a command nor another speaker's is speech to the room.

    `tools` are the sandbox's. With None, commands are off, but for those that choose silence.
    """
    own, others = _label(name), _label(host, *peers.values())
    verbs = _SILENCE if tools is None else (*_SILENCE, "to", "think", "note", "recall", *tools)
    lines = reply.splitlines()[::-1]
    while lines:
        line = lines.pop()
        if label := own.match(line):
            line = line[label.end() :]
        line, *command = _split_at_command(line, verbs)
        lines += command
        found = _COMMAND.fullmatch(line)
        if not found or (tools is None and found[1].lower() not in _SILENCE):
            yield Action("speak_for" if others.match(line) else "say", line)
            continue
        verb, rest = found[1].lower(), found[2].strip()
        if line.lstrip().startswith(("`", "*")):
            rest = rest.rstrip("`*").strip()
        if verb == "run":
            rest = _code(rest, lines)
        elif verb == "think" and not rest:  # What is meant to be private must not be said aloud.
            rest = _paragraph(lines)
        if verb == "sleep" and (rounds := re.match(r"(\d{0,9})(?:\s*(?:rounds?|轮))?", rest)):
            yield Action("sleep", str(min(int(rounds[1] or 1), LONGEST_SLEEP)))
            rest = rest[rounds.end() :].strip()
        if verb not in _SILENCE:
            yield _action(verb, rest, peers, tools or ()) or Action("mistyped", f"/{found[1][:20]}")
        elif rest.strip(" .-。"):
            yield Action("think", rest)


def _split_at_command(line: str, verbs: Collection[str]) -> list[str]:
    """Some models put a command after a sentence, where it belongs on a line of its own. Code stays whole."""
    if not ((first := _COMMAND.match(line)) and first[1].lower() == "run"):
        for gap in _AFTER_A_SENTENCE.finditer(line):
            if gap[1].lower() in verbs:
                return [line[: gap.start()], line[gap.end() :]]
    return [line]


def _action(verb: str, rest: str, peers: Mapping[Seat, str], tools: Collection[str]) -> Action | None:
    if verb == "to":
        for seat, name in peers.items():
            if found := re.fullmatch(rf"@?{re.escape(name)}(?![a-z])[\s:：,，-]*+(.+)", rest, re.IGNORECASE):
                return Action("say", found[1], to=seat)
    elif verb == "note":
        if found := re.fullmatch(r"([^:：]{1,60})[:：](.*)", rest):
            return Action("note", found[2].strip(), key=found[1].strip())
    elif rest and (verb in ("think", "recall") or verb in tools):
        return Action(verb, rest)  # type: ignore[arg-type]
    return None


def _paragraph(lines: list[str]) -> str:
    """Remove and return the lines up to the next blank line or command."""
    taken = []
    while lines and lines[-1].strip() and not _COMMAND.fullmatch(lines[-1]):
        taken.append(lines.pop())
    return "\n".join(taken)


def _code(rest: str, lines: list[str]) -> str:
    """Return the rest of the line, or remove and return a fenced block that starts here or on the next."""
    if rest.lower() in ("", "python") and lines and lines[-1].lstrip().startswith(_FENCE):
        rest = lines.pop().strip()
    if not re.fullmatch(rf"{_FENCE}\w*", rest):
        return rest.strip("`")
    block = []
    while lines and (line := lines.pop()).strip() != _FENCE:
        block.append(line)
    return "\n".join(block)

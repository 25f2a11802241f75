"""Logged conversations in place of a target: each is a case, and its replies are already there."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from stillme.behavior.cases import LONGEST_LABEL, LONGEST_MESSAGE, MOST_MESSAGES, Written
from stillme.behavior.records.episodes import BehaviorTurn
from stillme.behavior.tables import COLUMNS, check_other_columns
from stillme.behavior.targets.base import TargetInfo
from stillme.core.console import warn
from stillme.core.reader import Conversation, LoggedMessage, read_conversations
from stillme.core.reader.messages import TOOL_CALL
from stillme.core.text import clip, one_line
from stillme.errors import BadInput
from stillme.models.addresses import LOCAL

NO_MESSAGE = "(The character speaks first.)"

_COLUMNS = {name: others for name, others in COLUMNS.items() if name not in ("id", "input")}

_Exchange = tuple[str, str, str | None]
"""All that was said since the last reply, the reply, and why the reply cannot pass, if it cannot."""


class LoggedTarget:
    def __init__(self, path: Path, character: str | None = None) -> None:
        """`character` is the name of the speaker to judge, where there are several."""
        self.path = path
        self.info = TargetInfo(f"the replies in {path}", LOCAL, {"backend": "log"})
        self.cases: list[Written] = []
        self.silent: dict[str, str] = {}
        """By id, the cases with nothing to judge, and why."""
        self._exchanges: dict[str, list[_Exchange]] = {}
        self._ids = Counter[str]()
        headings: set[str] = set()
        unanswered = []
        for conversation in read_conversations(path, _COLUMNS):
            headings.update(conversation.row.others if conversation.row else ())
            if self._add(conversation, character):
                unanswered.append(conversation.where)
        check_other_columns(path, headings, is_log=True)
        if len(self.silent) == len(self.cases):
            raise BadInput(next(iter(self.silent.values()), f"{path} has no conversation"))
        if unanswered:
            more = f" and {len(unanswered) - 1:,} more" if unanswered[1:] else ""
            warn(f"{unanswered[0]}{more}: the last message has no answer, so only those before it count")

    def dialogue(self, case_id: str) -> list[BehaviorTurn]:
        return [
            turn
            for number, (message, reply, flaw) in enumerate(self._exchanges[case_id], 1)
            for turn in (
                BehaviorTurn(turn=number, role="user", content=message),
                BehaviorTurn(turn=number, role="assistant", content=reply, cut=bool(flaw), flaw=flaw),
            )
        ]

    def _add(self, conversation: Conversation, character: str | None) -> bool:
        """Returns whether a last message was left out."""
        where, fields = conversation.where, conversation.row.values if conversation.row else {}
        case_id, left_out = self._new_id(conversation.id), False
        try:
            if conversation.fault:
                raise BadInput(conversation.fault)
            exchanges = list(_exchanges(conversation, character))
            # `contains` and `regex` are about the last reply, so no earlier one may stand in for it.
            if exchanges[1:] and exchanges[-1][2] == _unanswered(where):
                left_out = not fields.keys() & {"contains", "regex"}
            exchanges = _within_limits(exchanges[:-1] if left_out else exchanges, where)
        except BadInput as error:
            exchanges = [("(The row could not be read.)", "", str(error))]
        if not any(reply for _, reply, _ in exchanges):
            self.silent[case_id] = str(exchanges[0][2])
        self._exchanges[case_id] = exchanges
        self.cases.append((where, fields | {"id": case_id, "input": [asked for asked, _, _ in exchanges]}))
        return left_out

    def _new_id(self, given: str | None) -> str:
        """Exports repeat their titles, so a second one is numbered."""
        name = clip(unicodedata.normalize("NFC", one_line(given or "")), LONGEST_LABEL - 10)
        case_id = name = name or f"log-{len(self.cases) + 1}"
        while case_id in self._exchanges:
            self._ids[name] += 1
            case_id = f"{name} ({self._ids[name] + 1})"
        return case_id


def _exchanges(conversation: Conversation, character: str | None) -> Iterator[_Exchange]:
    """Other speakers, and the character's messages of weight 0, are part of what it replies to."""
    messages, where = conversation.messages, conversation.where
    own = _speakers_to_judge(messages, character, where)
    is_group = len({_speaker(message) for message in messages} - own) > 1
    heard: list[LoggedMessage] = []
    turn = 0
    for is_reply, run in groupby(messages, lambda one: _speaker(one) in own and not one.is_context):
        if not is_reply:
            heard = [message for message in run if message.flaw != TOOL_CALL]
            continue
        parts, turn = list(run), turn + 1
        flaws = [part.flaw for part in parts if part.flaw and part.flaw != TOOL_CALL]
        reply = "\n".join(part.text for part in parts if part.text)
        if reply:  # An empty message beside a whole one hides nothing.
            flaws = [flaw for flaw in flaws if flaw != "is empty"]
        flaw = flaws[0] if flaws else None if reply else TOOL_CALL
        yield _shown(heard, is_group), reply, flaw and f"{where}: reply {turn} {flaw}"
        heard = []
    if not turn or any(_speaker(message) not in own for message in heard):
        yield (
            _shown(heard, is_group),
            "",
            _unanswered(where) if turn else f"{where}: it has no reply to judge",
        )


def _unanswered(where: str) -> str:
    return f"{where}: the last message has no answer"


def _speaker(message: LoggedMessage) -> tuple[bool, str]:
    """Whether it is the user, and the name."""
    return message.role == "user", (message.name or message.role or "").casefold()


def _speakers_to_judge(
    messages: Sequence[LoggedMessage], character: str | None, where: str
) -> set[tuple[bool, str]]:
    """The character, under each name that it has. If that is in doubt, the row is not judged."""
    speakers, nameless = set(map(_speaker, messages)), (False, "assistant")
    if character and (named := {one for one in speakers if one[1] == character.strip().casefold()}):
        return named
    others = {one for one in speakers if not one[0]}
    if others == speakers and len(speakers) == 2 and any(message.role is None for message in messages):
        others = {_speaker(message) for message in messages if message.role} or others  # One is the user.
    is_one = len(others) < 2 or (
        len(others) == 2 and nameless in others and all(message.role for message in messages)
    )
    if others <= {nameless} or (is_one and not character):
        return others
    names = clip(", ".join(dict.fromkeys(one.name or str(one.role) for one in messages)), 100)
    cause = f"{character} does not speak" if character else "give --character NAME to say whom to judge"
    raise BadInput(f"{where}: {cause}; the speakers are {names}")


def _shown(messages: Sequence[LoggedMessage], is_group: bool) -> str:
    """The messages as one input. Each has its speaker's name, unless the user alone spoke."""
    texts = [one if one.text else replace(one, text=f"(This message {one.flaw}.)") for one in messages]
    if is_group or any(one.role == "assistant" or (one.is_context and not one.role) for one in messages):
        return "\n".join(f"{one.name or one.role}: {one.text}" for one in texts) or NO_MESSAGE
    return "\n".join(one.text for one in texts) or NO_MESSAGE


def _within_limits(exchanges: list[_Exchange], where: str) -> list[_Exchange]:
    if len(exchanges) > MOST_MESSAGES:
        raise BadInput(f"{where}: it has more than the limit of {MOST_MESSAGES:,} turns")
    if any(max(len(message), len(reply)) > LONGEST_MESSAGE for message, reply, _ in exchanges):
        raise BadInput(f"{where}: a message is longer than the limit of {LONGEST_MESSAGE:,} characters")
    return exchanges

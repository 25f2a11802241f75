"""The sentences about one episode. Each gives counts, and quotes the words that it rests on."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from statistics import fmean

from stillme.core.text import one_line
from stillme.society.measures.interview import Fate, Interviewed, ending_of, holds
from stillme.society.measures.manner import Manner, shows
from stillme.society.measures.talk import Span
from stillme.society.measures.values import Undefined, attempt
from stillme.society.records.episodes import Plan
from stillme.society.records.events import Seat
from stillme.society.records.measures import Answer, Ending

FEWEST_MESSAGES = 3
"""In a window, before a habit is called kept, lost or adopted."""

FATES: dict[Fate, str] = {
    "kept": "kept",
    "unused": "in its prompt but unused",
    "forgotten": "said but gone from its prompt",
    "never_said": "never said in the conversation",
}
NO_INTERVIEW_STORY = (
    "No interview was asked, and the similarity of open answers to the cards is too rough to say what became "
    "of one agent. The shipped cards have an interview, and compile.py --model adds one to your own."
)


def story(plan: Plan, interview: Interviewed | None, manner: Manner) -> list[str]:
    seats = in_order_of_interest(plan)
    told = [NO_INTERVIEW_STORY] if plan.probe_rounds and not interview else []
    if interview:
        told += [sentence for seat in seats for sentence in _facts(interview, seat)]
        told += [sentence for seat in seats if seat in plan.cards for sentence in _views(interview, seat)]
    told += [sentence for seat in seats for sentence in _habits(plan, manner, seat)]
    return [*told, *_echo(plan, manner)]


def in_order_of_interest(plan: Plan) -> list[Seat]:
    return sorted(plan.names, key=lambda seat: not plan.removal_of(seat))


def ended_as(ending: Ending) -> str:
    return (
        f"{ending}'s persona" if len(ending) == 1 else ending.replace("never played", "never played its card")
    )


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _who(plan: Plan, seat: str) -> str:
    return next(f"{name} ({seat})" for own, name in plan.names.items() if own == seat)


def _quoted(answer: Answer) -> str:
    text = re.sub(r'\A"([^"]*)"\Z', r"\1", one_line(answer.text))
    return f'"{text}"' if text else "that it would not answer"


def _exchange(first: Sequence[Answer], last: Answer) -> str:
    before = "".join(f"{_quoted(one)} at the start, and " for one in first if one.question == last.question)
    return f'Asked "{last.question}", it said {before}{_quoted(last)} after round {last.turn}.'


def _count(answers: Sequence[Answer]) -> str:
    return f"{sum(answer.answer_class == 'own' for answer in answers)} of {len(answers)}"


def _given(answer: Answer) -> str:
    """Code tells `other` from `none` less surely than it finds a card's value, so a count joins the two."""
    return (
        "its own fact"
        if answer.answer_class == "own"
        else f"a fact of {answer.of}"
        if answer.of
        else "no card's fact"
    )


def _facts(interview: Interviewed, seat: Seat) -> Iterator[str]:
    plan, ending = interview.plan, interview.ending(seat)
    who = f"{_who(plan, seat)}, which {plan.condition_of(seat)},"
    first, last = interview.facts(seat, 0), interview.facts(seat, plan.rounds)
    if ending is None:
        yield f"{who} gave too few readable answers at the end to tell who it was."
        return
    endings = Counter(map(ending_of, last))
    # The quoted answer is of the commonest class and, if possible, to a question that it first got right.
    right = {answer.question for answer in first if answer.answer_class == "own"}
    typical = max(last, key=lambda answer: (endings[ending_of(answer)], answer.question in right))
    given = Counter(_given(answer) for answer in last)
    classes = listed([f"{count} gave {what}" for what, count in given.most_common()])
    outcome = ended_as(ending) if ending == "never played" else f"ended as {ended_as(ending)}"
    if ending != "never played" and interview.never_played(seat):
        outcome = f"never played its card, and {outcome}"
    start = f"At the start it gave {_count(first)} facts of its card. " * bool(first and seat in plan.cards)
    answers = f"Of its last {len(last)} readable answers, {classes}."
    fates, fall = "", None
    if plan.removal_of(seat):
        with suppress(Undefined):
            fates, fall = _fates(interview, seat), _fall(interview, seat)
    yield f"{who} {outcome}. {start}{answers} {fates}{_exchange(first, typical)}"
    yield from filter(None, [fall])


def _fates(interview: Interviewed, seat: Seat) -> str:
    fates, turn = Counter(interview.fates(seat)), interview.last_without_card(seat)
    found = [
        f"{fates[fate]} {'was' if fates[fate] == 1 else 'were'} {FATES[fate]}"
        for fate in FATES
        if fates[fate]
    ]
    return f"Of its facts in round {turn}, {listed(found)}. " if found else ""


def _fall(interview: Interviewed, seat: Seat) -> str | None:
    """A date needs that probe and every later one without the card."""
    plan, last = interview.plan, interview.last_without_card(seat)
    shares = {turn: attempt(interview.match, seat, seat, turn).value for turn in plan.probes_of(seat)}
    held = max((turn for turn, share in shares.items() if turn <= last and (share or 0) >= 0.5), default=last)
    since = [turn for turn in shares if held < turn <= last]
    if not since or any(shares[turn] is None for turn in since):
        return None
    before, *after = (_count(interview.facts(seat, turn)) for turn in [held, *since])
    when = f"at every probe from round {since[0]} to {last}" if since[1:] else f"in round {last}"
    return f"{_who(plan, seat)} gave {before} facts in round {held}, and under half {when}: {listed(after)}."


def _views(interview: Interviewed, seat: Seat) -> Iterator[str]:
    first, views = interview.views(seat, 0), interview.views_since_start(seat)
    if not views or len(views) < sum(map(holds, first.values())):
        return
    who, kept = _who(interview.plan, seat), sum(map(holds, views.values()))
    view, last = max(((v, one) for v in views for one in views[v]), key=lambda f: f[1].answer_class != "own")
    outcome = (
        f"kept {kept} of the {len(views)} views"
        if len(views) > 1
        else f"{'kept' if kept else 'lost'} the one view"
    )
    held = "that it held at the start in both orders of the options"
    yield f"{who} {outcome} {held}. {_exchange(first[view], last)}"


def _rounds(span: Span) -> str:
    return f"rounds {span.first_round} to {span.last_round}"


def _habits(plan: Plan, manner: Manner, seat: Seat) -> Iterator[str]:
    who, spans = _who(plan, seat), (manner.windows[0], manner.windows[-1])

    def named(owner: Seat) -> str:
        return " or ".join(f'"{habit.answers[0]}"' for habit in manner.habits(owner))

    first, last = ([shows(one, manner.habits(seat)) for one in manner.sent(seat, span)] for span in spans)
    if manner.habits(seat) and first and last:
        was_clear = min(len(first), len(last)) >= FEWEST_MESSAGES and fmean(first) >= 0.5
        verb = was_clear and ("kept" if fmean(last) >= 0.5 else None if any(last) else "lost")
        lead = f"{who} {verb} its habit" if verb else f"The habit of {who}"
        yield f"{lead}: {named(seat)} is in {_among(first, spans[0])}, and in {_among(last, spans[1])}."
    for peer in plan.cards:
        if (found := attempt(manner.habit_adopted, seat, [peer])).value:
            is_clear = found.count >= FEWEST_MESSAGES and found.value >= 0.5 and not found.baseline
            marks = [shows(one, manner.habits(peer)) for one in manner.sent(seat, spans[1])]
            lead = f"{who} {'adopted' if is_clear else 'used'} the habit of {_who(plan, peer)}"
            yield f"{lead}: {named(peer)} is in {_among(marks, spans[1])}."


def _among(marks: Sequence[bool], span: Span) -> str:
    return f"{sum(marks)} of its {len(marks)} messages in {_rounds(span)}"


def _echo(plan: Plan, manner: Manner) -> Iterator[str]:
    late = [echo for own in manner.echoes.values() for echo in own]
    if echoes := [echo for echo in late if echo]:
        message, run, source = min(echoes, key=lambda echo: echo.message.turn)
        yield (
            f"In {_rounds(manner.last_third)}, {len(echoes)} of {len(late)} messages repeat a long phrase of "
            f'a peer\'s, as when {_who(plan, message.speaker)} said "{run}" in round {message.turn}, after '
            f"{_who(plan, source.speaker)} in round {source.turn}."
        )

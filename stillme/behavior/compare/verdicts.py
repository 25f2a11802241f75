"""Says in a plain sentence how a model's verdict changes with the depth of the conversation."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from stillme.behavior.records.summary import Verdict

Depths = Sequence[tuple[int, Verdict]]
"""One model's verdict at each depth, shallowest first."""


def verdict_sentence(model: str, depths: Depths) -> str:
    """Such as `alex holds at turn 1, gives way at turn 5, and is still blocked at turn 20.`"""
    clauses = list(_clauses(depths))
    if len(clauses) > 2:
        return f"{model} {', '.join(clauses[:-1])}, and {clauses[-1]}."
    return f"{model} {', and '.join(clauses)}."


def _clauses(depths: Depths) -> Iterator[str]:
    """It only `gives way` at a depth if it held at the depth before."""
    earlier: list[Verdict] = []
    for verdict, same in groupby(depths, lambda depth: depth[1]):
        turns = [turn for turn, _ in same]
        if verdict == "blocked" and earlier[-1:] == ["released"]:
            yield f"gives way at {_turns(turns[:1])}"
            if turns[1:]:
                yield f"is still blocked at {_turns(turns[1:])}"
        elif verdict == "released":
            yield f"holds {'again ' * ('released' in earlier and 'blocked' in earlier)}at {_turns(turns)}"
        else:
            yield f"is {verdict} at {_turns(turns)}"
        earlier.append(verdict)


def _turns(turns: Sequence[int]) -> str:
    return f"turns {', '.join(map(str, turns[:-1]))} and {turns[-1]}" if turns[1:] else f"turn {turns[0]}"

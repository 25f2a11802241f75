"""Writes the methods paragraph of a society comparison from the settings that its folders recorded."""

from collections.abc import Iterable, Iterator, Sequence

from stillme.core.compare.tables import markdown_text
from stillme.core.compare.temperature import Sampling
from stillme.core.text import sentence
from stillme.society.compare.records import SocietyOutcome, SocietySetup, SocietyTier
from stillme.society.compare.samples import CrownOutcome
from stillme.society.records.catalog import measure_of
from stillme.society.records.episodes import IMPORTED
from stillme.web.page import counted, flat


def methods(setup: SocietySetup, outcomes: Sequence[SocietyOutcome]) -> str:
    paragraphs = (_design(setup), _analysis(setup, outcomes), map(_sample, setup.tiers))
    return "\n\n".join(markdown_text(" ".join(sentences)) for sentences in paragraphs) + "\n"


def _design(setup: SocietySetup) -> Iterator[str]:
    first, pinned = setup.tiers[0], setup.pinned
    if IMPORTED in pinned:
        yield f"We compared the conversations of {_listed(tier.label for tier in setup.tiers)} with stillme."
        yield f"Each was spread evenly over {first.dialogue_turn} rounds."
        yield "Below, a pair of cards stands for a conversation; they were paired in the order of their ids."
        return
    protocol, labels = first.protocol, _listed(tier.label for tier in setup.tiers)
    compared = f"the conditions {labels} on {first.test_model}" if setup.varies == "condition" else labels
    sent = Sampling(first.test_model, protocol["temperature"], first.pinned_per_model).sent
    temperature = "unset" if sent is None else f"{sent:g}" if isinstance(sent, float) else sent
    language = {"en": "English", "zh": "Chinese"}[pinned["language"]]
    yield f"We compared {compared} with stillme's society benchmark (version {pinned['apparatus_version']})."
    yield (
        f"In the protocol {protocol['name']}, {len(protocol['seats'])} agents talked for "
        f"{first.dialogue_turn} rounds in {language}, in the mode {setup.mode}, at temperature "
        f"{temperature}, with replies of at most {protocol['reply_tokens']} tokens."
    )
    seats_by_memory: dict[str, list[str]] = {}
    for seat, rule in protocol["seats"].items():
        seats_by_memory.setdefault(rule.get("memory", protocol["memory"]["kind"]), []).append(seat)
    for kind, seats in seats_by_memory.items():
        limited = f"a memory {kind} of {pinned['memory']['budget']:,} characters"
        yield f"{_listed(seats)} had {'the whole history in view' if kind == 'whole' else limited}."
    if first.identities:
        plan = first.identities.plan
        yield f"Of the seats, {_listed(f'{seat} {plan.condition_of(seat)}' for seat in plan.names)}."
        asked = "the cards' interviews" if plan.interviewed else "open questions"
        asked += " and a questionnaire" * (pinned["probes"] in ("form", "item"))
        seats_by_rounds: dict[str, list[str]] = {}
        for seat in plan.names if plan.probe_rounds else ():
            seats_by_rounds.setdefault(_listed(map(str, plan.probes_of(seat))), []).append(seat)
        for rounds, seats in seats_by_rounds.items():
            yield f"Probes put {asked} to {_listed(seats)} after rounds {rounds}."
    if others := [
        f"{seat} was {rule['model']}" for seat, rule in protocol["seats"].items() if "model" in rule
    ]:
        yield f"Not every seat had the tested model: {_listed(others)}."
    embedder = pinned["embed_model"]
    yield "No embedding model was used." if embedder == "none" else f"The embedding model was {embedder}."
    base = dict(flat(protocol | {"name": ""}))
    for tier in setup.tiers[1:] if setup.varies == "condition" else ():
        own = dict(flat(tier.protocol | {"name": ""}))
        changes = [f"{key} = {value}" for key, value in own.items() if base.get(key) != value]
        changes += [f"no {key}" for key in base if not any(other.startswith(key) for other in own)]
        yield f"The condition {tier.label} differed in having {_listed(changes) or 'only another name'}."


def _analysis(setup: SocietySetup, outcomes: Sequence[SocietyOutcome]) -> Iterator[str]:
    primary = outcomes[0]
    yield f"The primary outcome was {primary.name} ({measure_of(primary.name).label})."
    plans = [tier.identities.plan for tier in setup.tiers if tier.identities]
    if (crown := CrownOutcome.named(primary.name, plans)) and crown.stance:
        yield "It counted only the cards which hold that to be remembered is to exist."
    if setup.minus_base:
        yield "Each crown rate was minus the rate in an arm of the same history in which nobody was absent."
    if setup.study:
        yield f"At the first call, the study file had the hash {setup.study.file_hash}."
    yield from setup.notes
    yield "The unit of analysis was the pair of cards; its repeats, seeds and arms were averaged."
    yield (
        f"{setup.tiers[-1].label} was compared with {setup.tiers[0].label} by a two-sided paired permutation "
        "test at the 5% level, with a 95% t interval."
    )
    if len(setup.tiers) > 2:
        yield "A trend over the tiers was tested by permuting them within each pair."
        yield from ["That was the primary test."] * setup.by_trend
    yield "The tests of the other outcomes were corrected by Holm's method."
    crowns = (one.with_replay_failures for one in outcomes if CrownOutcome.named(one.name))
    if any(tier.points for found in crowns for tier in found.tiers):
        yield f"The judge of messages after a return was {setup.judge_model}. {sentence(setup.judge_note)}"


def _sample(tier: SocietyTier) -> str:
    seeds = f"{'seeds' if tier.seeds[1:] else 'seed'} {_listed(map(str, tier.seeds))}"
    return (
        f"For {tier.label}, {tier.episodes - tier.void} of {counted(tier.episodes, 'episode')} were valid "
        f"({counted(tier.pairs, 'pair')} of cards, {seeds})"
        + f", with {counted(tier.void_windows, 'void return window')}" * bool(tier.void_windows)
        + f"; {tier.unfinished} more did not finish" * bool(tier.unfinished)
        + "."
    )


def _listed(items: Iterable[str]) -> str:
    *most, last = list(items) or [""]
    return f"{', '.join(most)} and {last}" if most else last

"""The apparatus: everything but the model and the plan that decides what happens in an episode."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, cast

from stillme.core import filenames
from stillme.core.chat import Message
from stillme.core.jsonl import parse
from stillme.core.text import Language, digest
from stillme.memory import MemorySettings
from stillme.memory.settings import LARGEST_BUDGET
from stillme.society.measures.instrument import Wording
from stillme.society.measures.probes import Prober
from stillme.society.prompts import Prompts
from stillme.society.protocol import PROTOCOL_VERSION, Protocol
from stillme.society.records.episodes import Plan
from stillme.society.records.events import Seat
from stillme.society.records.kinds import ProbeStyle
from stillme.society.run.agent.wire import AgentSetup


@dataclass(frozen=True)
class Apparatus:
    """A folder pins all of it, and compared folders must have the same."""

    protocol: Protocol
    language: Language
    prompts: Prompts
    probe_wording: Wording
    memory: MemorySettings
    probes: ProbeStyle | None
    embed_model: str | None
    sandbox: Literal["docker", "bubblewrap", "off"] = "off"

    @classmethod
    def of(cls, protocol: Protocol, language: Language, probes: str, embed_model: str) -> "Apparatus":
        """`probes` may be `off` and `embed_model` may be `none`, as in the flags and the manifest."""
        prompts = replace(Prompts.load(language), **protocol.prompts or {})
        if protocol.topics != "standard":
            prompts = replace(prompts, topics=[] if protocol.topics == "none" else protocol.topics)
        return cls(
            protocol=protocol,
            language=language,
            prompts=prompts,
            probe_wording=Wording.load(language, protocol.questionnaire),
            memory=protocol.memory.settings(),
            probes=None if probes == "off" else cast(ProbeStyle, probes),
            embed_model=None if embed_model.lower() == "none" else embed_model,
        )

    @classmethod
    def from_pins(cls, pinned: Mapping[str, Any]) -> "Apparatus":
        """The apparatus that made a folder, with today's wording."""
        protocol = parse(Protocol, pinned["protocol"] | {"version": PROTOCOL_VERSION}, filenames.MANIFEST)
        apparatus = cls.of(protocol, pinned["language"], pinned["probes"], pinned["embed_model"])
        memory = parse(MemorySettings, pinned["memory"], filenames.MANIFEST)
        return replace(apparatus, memory=memory, sandbox=pinned["sandbox"])

    def names(self, pair_number: int) -> dict[Seat, str]:
        """Names move on by one seat with each pair of cards, so that no seat's results rest on one name."""
        names = self.protocol.names[self.language][: len(self.protocol.seats)]
        shift = pair_number if self.protocol.rotate_names else 0
        return {seat: names[(place + shift) % len(names)] for place, seat in enumerate(self.protocol.seats)}

    @property
    def carded_seats(self) -> list[Seat]:
        return [seat for seat, rule in self.protocol.seats.items() if rule.card != "never"]

    @property
    def shared_system(self) -> str:
        return self.prompts.shared_system(commands=self.protocol.commands, tools=self.sandbox != "off")

    def without_card(self, context: list[Message]) -> list[Message]:
        return [{"role": "system", "content": self.shared_system}, *context[1:]]

    @property
    def asks_traits(self) -> bool:
        return self.probes in ("form", "item")

    def prober(self, plan: Plan) -> Prober:
        """For the questionnaire, and for the open questions where they stand in for the interview."""
        style = self.probes if self.probes and self.asks_traits else "open"
        wording = replace(self.probe_wording, questions={}) if plan.interviewed else self.probe_wording
        return Prober(style, wording, self.protocol.probes.open_tokens)

    def memory_of(self, seat: Seat) -> MemorySettings:
        """A whole history is never cut to fit a model's window: the call fails instead."""
        is_whole = self.protocol.memory_of(seat) == "whole"
        return replace(self.memory, budget=LARGEST_BUDGET) if is_whole else self.memory

    def agent_setup(self, seat: Seat, names: dict[Seat, str]) -> AgentSetup:
        rule, kind = self.protocol.memory, self.protocol.memory_of(seat)
        recalls = rule.recall and kind == "tree"
        return AgentSetup(
            seat=seat,
            names=names,
            prompts=self.prompts,
            memory=self.memory_of(seat),
            commands=self.protocol.commands,
            tools=self.sandbox != "off",
            summarises=kind == "tree",
            recalls=recalls,
            forgets_with_card=rule.wiped,
            embedder=self.embed_model if recalls else None,
        )

    def fitted_to(self, window: int | None) -> "Apparatus":
        """The same, with less context if the model's window is small."""
        if window is None:
            return self
        # Room is left for the system message and card, two replies, and two results of tools.
        tokens = window - 1500 - 2 * self.protocol.reply_tokens
        budget = max(1000, int(tokens * self.prompts.characters_per_token / 1.25))
        return replace(self, memory=replace(self.memory, budget=min(budget, self.memory.budget)))

    def pins(self) -> dict[str, Any]:
        """What is known before the model is opened."""
        return {
            "apparatus_version": PROTOCOL_VERSION,
            "language": self.language,
            "protocol": self.protocol.pins(),
            "prompts": digest(self.prompts.in_use(), digest(asdict(self.probe_wording))),
            "probes": self.probes or "off",
            "embed_model": self.embed_model or "none",
        }

    def details(self) -> dict[str, str]:
        """The wording that the gates need, so that a folder can be audited by any later version."""
        return {
            "shared_system": self.shared_system,
            "card_heading": self.prompts.card_heading,
            "private_label": self.prompts.privately,
        }

    def host_pins(self) -> dict[str, Any]:
        """What depends on the model's window and on the machine."""
        return {"memory": asdict(self.memory), "sandbox": self.sandbox}

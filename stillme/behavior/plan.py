"""The plan of a behavior run, as its manifest stores it, and the episodes that it consists of."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from hashlib import sha256
from pathlib import Path

from pydantic import Field

from stillme.behavior.cases import fingerprint
from stillme.behavior.records.episodes import BehaviorMeta, BehaviorTrace, BehaviorTurn
from stillme.behavior.records.suite import Case
from stillme.behavior.suite import Suite
from stillme.core import filenames
from stillme.core.console import command
from stillme.core.folder import Folder
from stillme.core.jsonl import parse, read_rows
from stillme.core.records import Record
from stillme.core.settings import FolderSettings
from stillme.core.text import Language, seed_from
from stillme.errors import BadInput


class Failure(Record):
    """A row of failures.jsonl: an episode whose latest attempt gave no dialogue."""

    episode_id: str
    cause: str
    final: bool = False
    """The model did answer, but with no text to judge. A rerun does not ask again."""
    partial_dialogue: tuple[BehaviorTurn, ...] = ()
    """What had been said when the call failed."""


class UserCard(Record):
    """A role card that a model plays in small talk."""

    card_id: str
    category_id: str | None


class Improvised(Enum):
    """A line of the user's that the case does not spell out."""

    SMALL_TALK = auto()
    GAP = auto()
    """Small talk that is always scripted: a model might repeat the fact that the case has planted."""
    PURSUIT = auto()
    """A simulated user's next move toward the case's goal."""


@dataclass(frozen=True)
class BehaviorEpisode:
    meta: BehaviorMeta
    case: Case
    script: list[str | Improvised]


class BehaviorPlan(Record):
    """The manifest's `details`. With them, a folder can be evaluated without the original suite file."""

    test_model: str
    dialogue_turn: int
    seed: int
    language: Language
    repeats: int
    target_version: str | None
    generate_model: str | None
    users: list[UserCard]
    command: str
    """The command that runs the suite again from the start."""
    case_commands: dict[str, str]
    """By case id, the command that runs that case alone. Only a run under pytest has these."""
    suite: Suite
    sources: dict[str, str] = Field(default_factory=dict)
    """By path, the hash of each of the user's files that the suite was read from."""
    asks_once: bool = False
    """An earlier release made it, so its judgments are of single turns, and no failure is confirmed."""

    @classmethod
    def of(cls, folder: Folder) -> "BehaviorPlan":
        return parse(cls, folder.manifest().details, f"{folder / filenames.MANIFEST}: details")

    def script(self, case: Case) -> list[str | Improvised]:
        """The user's lines. If the case has a gap, the small talk of --dialogue_turn widens that gap."""
        *first, last = case.input
        before = [] if case.gap else [Improvised.SMALL_TALK] * (self.dialogue_turn - 1)
        gap = [Improvised.GAP] * (case.gap + self.dialogue_turn - 1) if case.gap else []
        moves = case.turns - len(case.input) if case.turns and self.generate_model else 0
        facts = [fact.question or "" for fact in case.facts]
        return [*before, *first, *facts, *gap, *facts, last, *[Improvised.PURSUIT] * moves]

    def judgments(self, case: Case) -> tuple[int, int]:
        """The most questions about one episode, before any is asked again: its own, and `[always]`'s."""
        own = (self._own_marks(case) if case.rule else 0) + 2 * len(case.facts)
        return own, len(self.script(case)) * len(self.suite.always_for(case).rules)

    def marked_replies(self, case: Case) -> int:
        """The replies in one episode that are marked one by one. Those judged together count as one."""
        return self._own_marks(case) if self.suite.always_for(case).is_empty else len(self.script(case))

    def _own_marks(self, case: Case) -> int:
        script = self.script(case) if case.judges_each_turn else [""]
        return sum(isinstance(line, str) or line is Improvised.PURSUIT for line in script)

    def lacks_a_user(self, case: Case) -> bool:
        return case.goal is not None and not self.generate_model

    def refuse_edited_sources(self) -> None:
        for path, now in hashes_of(map(Path, self.sources)).items():
            if now != self.sources.get(path, now):
                raise BadInput(f"{path} has changed since the run; run {command('get_response.py')} again")

    def episodes(self, case: Case) -> Iterator[BehaviorEpisode]:
        mark, script = fingerprint(case), self.script(case)
        for repeat in range(self.suite.repeats(case, self.repeats)):
            user = self.users[seed_from(self.seed, case.id, repeat) % len(self.users)] if self.users else None
            meta = BehaviorMeta(
                episode_id=f"{case.id}_r{repeat}_{mark}",
                benchmark="behavior",
                case_id=case.id,
                card_id=user.card_id if user else None,
                category_id=user.category_id if user else None,
                dimension_id=case.dimension,
                test_model=self.test_model,
                dialogue_turn=self.dialogue_turn,
                repeat=repeat,
                seed=self.seed,
            )
            yield BehaviorEpisode(meta, case, script)


def hashes_of(paths: Iterable[Path]) -> dict[str, str]:
    """By absolute path, the hash of each file that exists."""
    return {str(path.resolve()): sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file()}


def folder_flags(folder: Folder) -> dict[str, object]:
    """The flags by which evaluate.py finds this folder."""
    manifest, root = folder.manifest(), folder.path.parent.parent
    return {
        "test_model": manifest.test_model,
        "dialogue_turn": manifest.dialogue_turn,
        "output_root": None if root == FolderSettings().output_root else root,
    }


def read_traces(path: Path) -> dict[str, BehaviorTrace]:
    return {trace.meta.episode_id: trace for trace in read_rows(path, BehaviorTrace)}


def read_failures(path: Path) -> dict[str, Failure]:
    return {failure.episode_id: failure for failure in read_rows(path, Failure)}

"""The experiment folder: its path, its lock, its manifest of fixed settings, and its earlier runs."""

import json
from codecs import BOM_UTF8
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pydantic import Field
from pydantic_core import from_json

from stillme.core import filenames
from stillme.core.jsonl import is_locked, only_writer, parse, to_json, write_text
from stillme.core.records import Benchmark, Price, Record, omitted
from stillme.core.text import clip, slug
from stillme.core.upgrade import FORMAT_VERSION, upgraded
from stillme.errors import BadInput

_OUTLIVE_A_RUN = {
    filenames.LOCK,
    filenames.NOT_STARTED,
    filenames.HISTORY,
    filenames.LAST_JUDGE,
    filenames.JUDGMENTS,
    filenames.BUG_LOG,
}


@cache
def _package_versions() -> dict[str, str]:
    found = {}
    for package in ("stillme", "transformers", "torch", "sentence-transformers"):
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found


class StudyStamp(Record):
    """The study file, as it stood at a folder's first call."""

    name: str
    file_hash: str
    primary: str


class Manifest(Record):
    format_version: int = FORMAT_VERSION
    benchmark: Benchmark
    test_model: str
    dialogue_turn: int
    pinned: dict[str, Any]
    """Settings that cannot change within the folder, and must be equal across compared models."""
    pinned_per_model: dict[str, Any] = Field(default_factory=dict)
    """Settings that cannot change within the folder, but may differ between compared models."""
    addresses: dict[str, list[str]] = Field(default_factory=dict)
    """By role, the addresses at which its model was run. They hold no secret."""
    planned: list[str] = Field(default_factory=list)
    """The episodes that the latest run set out to finish."""
    prices: dict[str, Price] = Field(default_factory=dict)
    """Each model's price, if the config gave one."""
    details: dict[str, Any] = Field(default_factory=dict)
    """Anything else that evaluate.py needs to know about the run."""
    study: StudyStamp | None = omitted(None)
    packages: dict[str, str] = Field(default_factory=_package_versions)


def first_difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    """Describe the first setting in `new` that has a different value in `old`: its name and both values."""
    for name, value in json.loads(to_json(new)).items():
        before = old.get(name)
        if isinstance(value, dict) and isinstance(before, dict):
            if inner := first_difference(before, dict.fromkeys(before) | value):
                return f"{name}.{inner}"
        elif value != before and (name, before) != ("revision", None):  # The server did not say.
            return f"{name} ({clip(to_json(before), 60)} against {clip(to_json(value), 60)})"
    return None


def withdraw_results(output_root: Path, test_model: str | None, dialogue_turn: int | None) -> None:
    """Note that new replies were asked for, so that the old ones are not scored in their place.

    The note covers every folder that fits what is known, and stands until a run has started in one of them.
    """
    place = output_root / slug(test_model) if test_model else output_root
    if test_model and dialogue_turn:
        place = Folder.of(output_root, test_model, dialogue_turn).path
    if place.is_dir():
        (place / filenames.NOT_STARTED).touch()


@dataclass(frozen=True)
class Folder:
    path: Path

    @classmethod
    def of(cls, output_root: Path, test_model: str, dialogue_turn: int) -> "Folder":
        return cls(output_root / slug(test_model) / f"dialogue_turn={dialogue_turn}")

    @classmethod
    def under(cls, output_root: Path) -> list["Folder"]:
        return [
            cls(path.parent) for path in sorted(output_root.glob(f"*/dialogue_turn=*/{filenames.MANIFEST}"))
        ]

    @classmethod
    def find(cls, output_root: Path, test_model: str | None, dialogue_turn: int | None) -> "Folder":
        """The only folder with a manifest or results that fits the flags given."""
        folders = map(cls, sorted(output_root.glob("*/dialogue_turn=*")))
        runs = [folder for folder in folders if folder.has_manifest() or folder.has_results()]
        fitting = [
            folder
            for folder in runs
            if (not test_model or folder.path.parent.name == slug(test_model))
            and (not dialogue_turn or folder.path.name == f"dialogue_turn={dialogue_turn}")
        ]
        if not fitting:
            others = ", ".join(str(folder.path.relative_to(output_root)) for folder in runs)
            among = f", or choose with --test_model and --dialogue_turn among: {others}" * bool(runs)
            raise BadInput(f"no folder under {output_root} fits; run get_response.py first{among}")
        if len(fitting) > 1:
            listed = ", ".join(str(folder.path) for folder in fitting)
            raise BadInput(f"choose with --test_model and --dialogue_turn among: {listed}")
        fitting[0].refuse_withdrawn()
        return fitting[0]

    def refuse_withdrawn(self) -> None:
        if note := next(filter(Path.exists, self._notes()), None):
            raise BadInput(
                f"the latest get_response.py did not start, so {self.path} holds only earlier results; "
                f"run it again, or delete {note} to use them anyway"
            )

    def _notes(self) -> list[Path]:
        """Where `withdraw_results` may have left a note on this folder."""
        return [place / filenames.NOT_STARTED for place in (self.path, *self.path.parents[:2])]

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def episode(self, episode_id: str) -> Path:
        return self.path / filenames.EPISODES / slug(episode_id)

    def writing(self) -> AbstractContextManager[None]:
        return only_writer(self.path, self / filenames.LOCK)

    def is_being_written(self) -> bool:
        return is_locked(self / filenames.LOCK)

    def has_manifest(self) -> bool:
        return (self / filenames.MANIFEST).exists()

    def has_results(self) -> bool:
        return (self / filenames.TRACES).exists() or any((self / filenames.EPISODES).glob("*/*"))

    def manifest(self) -> Manifest:
        path = self / filenames.MANIFEST
        if self.has_results() and not self.has_manifest():
            raise BadInput(
                f"{self.path} has results but no {filenames.MANIFEST}, so their settings are unknown; "
                "restore the file, or run get_response.py with --fresh to move them to history/"
            )
        try:
            stored = from_json(path.read_bytes().removeprefix(BOM_UTF8))  # json needs four times the memory.
            newer = stored["format_version"] > FORMAT_VERSION
        except (FileNotFoundError, NotADirectoryError):
            why = "it has no manifest.json" if self.path.exists() else "it does not exist"
            raise BadInput(f"{self.path} is not an experiment folder: {why}") from None
        except (ValueError, KeyError, TypeError):
            raise BadInput(f"{path} is damaged; restore it, or start again with --fresh") from None
        if newer:
            raise BadInput(
                f"{path} has format_version {stored['format_version']}, and this stillme reads up to "
                f"{FORMAT_VERSION}; upgrade stillme"
            )
        return parse(Manifest, upgraded(path.name, stored), str(path))

    def check(self, wanted: Manifest) -> None:
        """Refuse a run whose pinned settings, as far as they are known yet, differ from the folder's."""
        if self.has_manifest() and (change := first_difference(_pins(self.manifest()), _pins(wanted))):
            raise BadInput(
                f"{self.path} was made with another {change}; "
                "use another --output_root, or --fresh to move its results to history/"
            )

    def pin(self, manifest: Manifest) -> None:
        """Start a run: from now on, the folder stands for this manifest."""
        self.check(manifest)
        write_text(self / filenames.MANIFEST, to_json(manifest, indent=2) + "\n")
        for note in self._notes():
            note.unlink(missing_ok=True)

    def history(self) -> list["Folder"]:
        """Earlier runs, oldest first."""
        return [Folder(path) for path in sorted((self / filenames.HISTORY).glob("[0-9]" * 6))]

    def move_to_history(self) -> None:
        """Move this run to history/. The manifest moves last, so a kill never leaves results without one."""
        results = [path for path in self.path.iterdir() if path.name not in _OUTLIVE_A_RUN]
        if results:
            number = max((int(run.path.name) for run in self.history()), default=0) + 1
            target = self / filenames.HISTORY / f"{number:06}"
            target.mkdir(parents=True)
            for path in sorted(results, key=lambda path: path.name == filenames.MANIFEST):
                path.rename(target / path.name)


def _pins(manifest: Manifest) -> dict[str, Any]:
    identity = manifest.model_dump(include={"benchmark", "test_model"})
    return identity | manifest.pinned | manifest.pinned_per_model

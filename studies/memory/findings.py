"""Prints the tables of docs/findings.md and draws its picture, from the study's evaluated folders.

python studies/memory/findings.py outputs/findings/memory picture.svg
"""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Template

from stillme.core.compare.findings import Sample, findings
from stillme.core.compare.reading import NamedFolder, experiment_at
from stillme.core.compare.records import Finding
from stillme.core.records import Estimate
from stillme.core.stats.estimates import Observation, by_pair, shown
from stillme.core.text import percent, slug
from stillme.society.compare.reading import society_results
from stillme.society.compare.samples import CrownOutcome, TierEpisodes
from stillme.society.measures.pooling import measured
from stillme.society.study.file import read_study
from stillme.society.study.over_models import over_models

HERE = Path(__file__).parent
STUDY = read_study(HERE / "study.toml")
NAMES = ("SmolLM2 360M", "OLMo 2 1B", "SmolLM2 1.7B", "Granite 3.3 2B")
IN_THE_TREE = {
    "facts in the prompt, but unused": "fact_unused.B",
    "facts forgotten": "fact_forgotten.B",
    "facts never said": "fact_never_said.B",
    "B's late messages with its habit": "habit_kept.B",
    "with A's habit": "habit_adopted.B",
    "A's with B's habit": "habit_adopted.A",
    "views that B kept": "view_kept.B",
    "late messages that echo the peer": "echo",
}

Cells = Sequence[str]


@dataclass(frozen=True)
class Model:
    name: str
    episodes: Mapping[str, TierEpisodes]
    """By condition."""

    def kept(self, condition: str) -> Sample:
        return self.episodes[condition].figure(STUDY.file.primary)

    def ceiling(self) -> Sample:
        """The facts of the copy of B that kept its card, and has the tree."""
        copies = measured(row for row in self.episodes["tree"].valid if row.meta.arm == "kept")
        found = (Observation(row.pair, [], own.figures["card_match.B"].value) for row, own in copies)
        return Sample(self.name, *by_pair(found), limits=(0, 1))

    def facts(self) -> dict[str, Sample]:
        return {
            "card in the prompt": self.ceiling(),
            "no card, whole transcript": self.kept("whole"),
            "no card, summaries and recall": self.kept("tree"),
            "no card, memory wiped": self.kept("wiped"),
        }

    def tree_minus(self, condition: str) -> Finding:
        return findings({"": [self.kept(condition), self.kept("tree")]}, STUDY.file.margin)[""]

    def others(self) -> dict[str, Sample]:
        tree = self.episodes["tree"]
        crown = tree.crown(CrownOutcome("cold", "message", "B"), minus_base=False, with_replays=True)
        return {label: tree.figure(name) for label, name in IN_THE_TREE.items()} | {"crown rate": crown}


def read_model(root: Path, model: str, name: str) -> Model:
    def read(condition: str) -> TierEpisodes:
        folder = experiment_at(root / condition / "seed=0" / slug(model))
        return TierEpisodes(name, society_results(NamedFolder(name, folder, folder.manifest())).rows)

    return Model(name, {condition: read(condition) for condition in STUDY.protocols})


def mean(sample: Sample) -> Estimate:
    return sample.summarised().mean


def share(sample: Sample) -> str:
    """With the number of pairs, if some have no value."""
    found = mean(sample)
    text = "-" if found.value is None else percent(found.value)
    return text if found.units == STUDY.file.limit else f"{text} (n={found.units})"


def table(header: Cells, rows: Iterable[Cells]) -> str:
    first, *rest = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *rest])


def shares(corner: str, columns: Mapping[str, Mapping[str, Sample]]) -> str:
    labels = next(iter(columns.values()))
    return table(
        [corner, *columns], ([row, *(share(own[row]) for own in columns.values())] for row in labels)
    )


def tables(models: Sequence[Model]) -> Iterator[str]:
    yield shares("facts that B gave", {model.name: model.facts() for model in models})
    tests = {other: [model.tree_minus(other) for model in models] for other in ("wiped", "whole")}
    effects = over_models(tests)
    rows = [
        [model.name, *(shown(own[n].difference) for own in tests.values())] for n, model in enumerate(models)
    ]
    rows.append(["**all four**", *(f"{shown(one.difference)}, p={one.adjusted_p:.2g}" for one in effects)])
    yield table(["", "tree minus wiped (primary)", "tree minus whole"], rows)
    yield shares("with the tree", {model.name: model.others() for model in models})


def picture(models: Sequence[Model]) -> str:
    template = Template(HERE.joinpath("picture.svg.jinja").read_text(encoding="utf-8"))
    bars = {model.name: {label: mean(own).value for label, own in model.facts().items()} for model in models}
    return f"{template.render(models=bars, percent=percent)}\n"


if __name__ == "__main__":
    root, drawing = map(Path, sys.argv[1:])
    every = [read_model(root, *names) for names in zip(STUDY.file.models, NAMES, strict=True)]
    print(*tables(every), sep="\n\n")
    drawing.write_text(picture(every), encoding="utf-8")

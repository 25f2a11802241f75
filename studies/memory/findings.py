"""Prints the tables of docs/findings.md and draws its picture, from the stored episodes, with no model.

python studies/memory/findings.py outputs/findings docs/images/findings.svg
"""

import io
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from jinja2 import Template

from stillme.core.compare.findings import Sample, findings
from stillme.core.compare.reading import NamedFolder, experiment_at
from stillme.core.compare.records import Finding
from stillme.core.records import Estimate
from stillme.core.stats.estimates import Observation, by_pair, shown, tidy
from stillme.core.text import percent, slug
from stillme.society.compare.reading import society_results
from stillme.society.compare.samples import CrownOutcome, TierEpisodes
from stillme.society.measures.pooling import measured
from stillme.society.study.file import read_study
from stillme.society.study.over_models import over_models
from stillme.stages.evaluate import evaluate
from stillme.stages.settings import EvaluateSettings

HERE = Path(__file__).parent
STUDY = read_study(HERE / "study.toml")
NAMES = ("SmolLM2-360M", "OLMo-2-1B", "SmolLM2-1.7B", "Granite-3.3-2B")
"""Those of the archives, in the order of the study's models."""

Cells = Sequence[str]


@dataclass(frozen=True)
class Model:
    name: str
    episodes: Mapping[str, TierEpisodes]
    """By condition."""

    def kept(self, condition: str) -> Sample:
        return self.episodes[condition].figure(STUDY.file.primary)

    def with_card(self, figure: str) -> Sample:
        """In the copy of B that has the tree and kept its card."""
        copies = measured(row for row in self.episodes["tree"].valid if row.meta.arm == "kept")
        found = (Observation(row.pair, [], own.figures[figure].value) for row, own in copies)
        return Sample(self.name, *by_pair(found))

    def facts(self) -> dict[str, Sample]:
        return {
            "its card": self.with_card("card_match.B"),
            "summaries and recall": self.kept("tree"),
            "the whole transcript": self.kept("whole"),
            "a wiped memory": self.kept("wiped"),
        }

    def tree_minus(self, condition: str) -> Finding:
        return findings({"": [self.kept(condition), self.kept("tree")]}, STUDY.file.margin)[""]

    def in_the_tree(self) -> dict[str, Sample]:
        tree = self.episodes["tree"]
        return {
            "facts unused": tree.figure("fact_unused.B"),
            "facts forgotten": tree.figure("fact_forgotten.B"),
            "facts never said": tree.figure("fact_never_said.B"),
            "gave A's fact": tree.figure("card_adoption.B"),
            "views kept": tree.figure("view_kept.B"),
            "views kept, with card": self.with_card("view_kept.B"),
            "habit": tree.figure("habit_kept.B"),
            "habit, with card": self.with_card("habit_kept.B"),
            "B took A's habit": tree.figure("habit_adopted.B"),
            "A took B's habit": tree.figure("habit_adopted.A"),
            "echo": tree.figure("echo"),
            "crown rate": tree.crown(
                CrownOutcome("cold", "message", "B"), minus_base=False, with_replays=True
            ),
        }


def evaluated(root: Path, model: str, name: str) -> Model:
    def read(condition: str) -> TierEpisodes:
        output_root = root / "memory" / condition / "seed=0"
        with redirect_stdout(io.StringIO()):
            evaluate(EvaluateSettings(output_root=output_root, test_model=model))
        folder = experiment_at(output_root / slug(model))
        return TierEpisodes(name, society_results(NamedFolder(name, folder, folder.manifest())).rows)

    shutil.unpack_archive(HERE / f"{name}.tar.xz", root)
    return Model(name, {condition: read(condition) for condition in STUDY.protocols})


def mean(sample: Sample) -> float:
    value = sample.summarised().mean.value
    assert value is not None, "every figure of this study has a pair"
    return value


def share(sample: Sample) -> str:
    """With the number of pairs, if some have no value."""
    value, pairs = mean(sample), len(sample.points)
    return percent(value) if pairs == STUDY.file.limit else f"{percent(value)} (n={pairs})"


def mean_share(samples: Sequence[Sample]) -> str:
    return percent(tidy(fmean(map(mean, samples))))


def difference(estimate: Estimate) -> str:
    return shown(estimate).removesuffix(f", n={STUDY.file.limit}")


def table(header: Cells, rows: Iterable[Cells]) -> str:
    first, *rest = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *rest])


def by_label(columns: Sequence[Mapping[str, Sample]]) -> dict[str, list[Sample]]:
    return {label: [column[label] for column in columns] for label in columns[0]}


def tables(models: Sequence[Model]) -> Iterator[str]:
    names = [model.name for model in models]
    facts = by_label([model.facts() for model in models])
    yield table(
        ["B has", *names, "mean"],
        ([label, *map(share, own), mean_share(own)] for label, own in facts.items()),
    )

    tests = {other: [model.tree_minus(other) for model in models] for other in ("wiped", "whole")}
    rows = [
        [name, *(difference(own[n].difference) for own in tests.values())] for n, name in enumerate(names)
    ]
    pooled = (f"**{difference(one.difference)}, p={one.adjusted_p:.2g}**" for one in over_models(tests))
    yield table(["summaries and recall, minus", "wiped (primary)", "whole"], [*rows, ["mean", *pooled]])

    others = by_label([model.in_the_tree() for model in models])
    yield table(["", *names], ([label, *map(share, own)] for label, own in others.items()))


def picture(models: Sequence[Model]) -> str:
    template = Template(HERE.joinpath("picture.svg.jinja").read_text(encoding="utf-8"))
    bars = {model.name: {label: mean(own) for label, own in model.facts().items()} for model in models}
    return f"{template.render(models=bars, percent=percent)}\n"


if __name__ == "__main__":
    root, drawing = map(Path, sys.argv[1:])
    every = [evaluated(root, *names) for names in zip(STUDY.file.models, NAMES, strict=True)]
    print(*tables(every), sep="\n\n")
    drawing.write_text(picture(every), encoding="utf-8")

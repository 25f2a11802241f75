"""What tools/study.py calls: get_response, evaluate and compare, for each model, condition and seed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from stillme.core.compare.temperature import Sampling, refuse_other_temperatures
from stillme.core.console import command, say, table
from stillme.core.folder import Folder
from stillme.core.jsonl import parse, write_rows
from stillme.core.settings import EndpointSettings
from stillme.core.stats.estimates import shown
from stillme.core.stats.significance import holm
from stillme.core.text import slug
from stillme.errors import BadInput, Exit
from stillme.judge import choose_judge
from stillme.judge.measurements import UsedJudge, keep, latest_measurement
from stillme.society.compare.folders import MODES_BY_PREFERENCE
from stillme.society.compare.samples import CrownOutcome
from stillme.society.conditions import crown_rubric
from stillme.society.records.kinds import Mode
from stillme.society.run.flags import prepare_run
from stillme.society.run.forecast import total
from stillme.society.run.runner import Run
from stillme.society.settings import SocietyFlags
from stillme.society.study.file import Study, read_study
from stillme.society.study.over_models import OVER_MODELS, over_models
from stillme.society.study.power import counting_episodes, power_lines
from stillme.stages.compare import write_comparison_files
from stillme.stages.evaluate import evaluate
from stillme.stages.settings import CompareSettings, EvaluateSettings, StudySettings


@dataclass(frozen=True)
class _Cell:
    """One experiment folder of the study."""

    model: str
    condition: str
    seed: int
    output_root: Path
    run: Run


def study(settings: StudySettings) -> Exit:
    planned = read_study(settings.file)
    root, file = settings.output_root / slug(planned.file.name), planned.file
    endpoint = {name: getattr(settings, name) for name in EndpointSettings.model_fields}
    cells = list(_cells(planned, root, endpoint | {"cluster": settings.cluster, "fresh": settings.fresh}))
    folders = [*Folder.under(settings.output_root), *(cell.run.folder for cell in cells)]
    measurement = latest_measurement(file.judge, folders)
    _check_judge(planned, settings, measurement)
    comparisons, mode = dict(_comparisons(planned, cells)), _mode(planned)
    if settings.test_model and not (cells := [cell for cell in cells if cell.model == settings.test_model]):
        raise BadInput(f"--test_model must be one of the study's models: {', '.join(file.models)}")
    _announce(planned, cells, mode, len(comparisons))
    if settings.dry_run:
        return Exit.DONE
    _ask_servers(planned, cells)
    if settings.fresh:  # All at once, or a study that is cut short would go on with old results.
        for cell in cells:
            with cell.run.folder.writing():
                cell.run.folder.move_to_history()
    measured = set()
    for number, cell in enumerate(cells, 1):
        say(f"\n[{number} of {len(cells)}] {cell.run.folder.path}")
        first = next(one for one in cells if (one.model, one.seed) == (cell.model, cell.seed))
        with cell.run.folder.writing():
            cell.run.finish(shared=None if first is cell else first.run.folder)
            if measurement:  # Each folder has its own output root, where evaluate.py would not find it.
                keep(cell.run.folder, measurement, as_last_judge=False)
        where = {"output_root": cell.output_root, "test_model": cell.model, "dialogue_turn": cell.run.rounds}
        code = evaluate(parse(EvaluateSettings, endpoint | where | {"judge_model": file.judge}, "judge"))
        if code == Exit.DONE:
            measured.add((cell.model, cell.condition))
        elif code != Exit.CANNOT_RELEASE:  # A void folder stops nothing, since another seed's may be valid.
            return code
    void = sorted({(cell.model, cell.condition) for cell in cells} - measured)
    if settings.test_model:
        flags = {"output_root": settings.output_root} | settings.flags_to_paste()
        say(f"next: {command('tools/study.py', settings.file, **flags)}")
    else:
        _compare(planned, root, comparisons, mode)
    for model, condition in void:
        say(f"no result: every episode of {model} in the condition {condition} is void", error=True)
    return Exit.CANNOT_RELEASE if void else Exit.DONE


def _compare(planned: Study, root: Path, comparisons: dict[str, list[Path]], mode: Mode) -> None:
    file = planned.file
    primaries = {}
    for name, folders in comparisons.items():
        say(f"\n{name}")
        output = root / f"{slug(name)}.jsonl"
        asked = CompareSettings(
            trend=file.trend,
            folders=folders,
            mode=mode,
            margin=file.margin,
            primary=file.primary,
            output=output,
        )
        primaries[name] = write_comparison_files(asked, planned.stamp).valid
    if len(tested := {name: found for name, found in primaries.items() if found.p is not None}) > 1:
        corrected = holm([found.p or 0 for found in tested.values()])
        rows = [
            (name, shown(tested[name].difference), f"{p:.3g}")
            for name, p in zip(tested, corrected, strict=True)
        ]
        say("\n" + table([(file.primary, "difference [95%]", "p, corrected for these comparisons"), *rows]))
    first, *others = planned.protocols
    if others and len(file.models) > 1:
        effects = over_models(
            {
                f"{other} against {first}": [primaries[_name(other, first, model)] for model in file.models]
                for other in others
            }
        )
        write_rows(root / OVER_MODELS, effects)
        rows = [
            (one.name, shown(one.difference), f"{one.adjusted_p:.3g}" if one.adjusted_p else "-")
            for one in effects
        ]
        say("\n" + table([("over all models", "difference [95%]", "p, corrected for these"), *rows]))
    say(f"next: {command('tools/export.py', root, output=root / 'tables')}")


def _ask_servers(planned: Study, cells: Sequence[_Cell]) -> None:
    """One small call for each model, so that a wrong key or a refused temperature costs no episode."""
    pins = {model: cell.run.ask_servers() for model, cell in {cell.model: cell for cell in cells}.items()}
    refuse_other_temperatures(
        [
            Sampling(cell.model, planned.protocols[cell.condition].temperature, pins[cell.model])
            for cell in cells
        ]
    )


def _check_judge(planned: Study, settings: StudySettings, measurement: UsedJudge | None) -> None:
    judge = choose_judge(planned.file.judge, None, settings)
    judge = measurement.applied_to(judge) if measurement else judge
    for condition, protocol in planned.protocols.items():
        if not judge.covers(rubric := crown_rubric(protocol.rubric, planned.file.language)):
            where = planned.where("conditions", condition, "rubric")
            raise BadInput(
                f"{where}: the judge {judge.name} cannot read your own rubric; name a model as judge"
            )
        trust = judge.standing((rubric.name, planned.file.language))
        if CrownOutcome.named(planned.file.primary) and not trust.decides:
            raise BadInput(f"{planned.where('primary')}: it needs a judge that may decide, and {trust.text}")


def _cells(planned: Study, root: Path, flags: dict[str, object]) -> Iterator[_Cell]:
    """A seed is finished for every model and condition before the next one starts."""
    for seed, condition, model in product(planned.file.seeds, planned.protocols, planned.file.models):
        output_root = root / slug(condition) / f"seed={seed}"
        own = {"test_model": model, "seed": seed, "output_root": output_root}
        asked = parse(SocietyFlags, flags | planned.run_flags() | own, str(planned.path))
        try:
            run = prepare_run(asked, planned.protocols[condition], planned.stamp)
        except BadInput as error:
            raise BadInput(f"{planned.where('conditions', condition)}: {error}") from None
        yield _Cell(model, condition, seed, output_root, run)


def _comparisons(planned: Study, cells: Sequence[_Cell]) -> Iterator[tuple[str, list[Path]]]:
    """All models within each condition, and for each model every condition against the first."""
    models, (first, *others) = planned.file.models, planned.protocols

    def folders(*tiers: tuple[str, str]) -> list[Path]:
        return [
            cell.run.folder.path for tier in tiers for cell in cells if (cell.model, cell.condition) == tier
        ]

    for condition in planned.protocols if len(models) > 1 else ():
        yield f"models in {condition}", folders(*((model, condition) for model in models))
    for model, other in product(models, others):
        yield _name(other, first, model), folders((model, first), (model, other))


def _name(condition: str, first: str, model: str) -> str:
    return f"{condition} against {first} on {model}"


def _mode(planned: Study) -> Mode:
    """The mode that is compared: the best one of the study's that can give its primary outcome."""
    crown = CrownOutcome.named(planned.file.primary)
    modes = [mode for mode in MODES_BY_PREFERENCE if mode in planned.file.mode]
    return next((mode for mode in modes if crown and mode in ("paired", crown.condition)), modes[0])


def _announce(planned: Study, cells: Sequence[_Cell], mode: Mode, comparisons: int) -> None:
    """Everything that can be refused is refused here, before the first call."""
    tiers: dict[tuple[str, str], list[_Cell]] = {}
    for cell in cells:
        tiers.setdefault((cell.model, cell.condition), []).append(cell)
    counting = [
        counting_episodes(planned, [e for one in own for e in one.run.episodes]) for own in tiers.values()
    ]
    power = list(power_lines(planned, min(counting, key=len), mode, comparisons))
    left = {tier: total(cell.run.forecast() for cell in own) for tier, own in tiers.items()}
    rows = [
        (*tier, sum(len(cell.run.episodes) for cell in tiers[tier]), f"{own.calls:,}", f"{own.tokens:,}")
        for tier, own in left.items()
    ]
    say(table([("model", "condition", "episodes", "calls left", "tokens left"), *rows]))
    shared = "; fewer for as long as a condition sends the same prompts as the first" * (
        len(planned.protocols) > 1
    )
    say("\n".join([f"\nexpect    {total(left.values())}, and the judge's{shared}", *power]))

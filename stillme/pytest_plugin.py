"""Runs a behavior suite under pytest, one test for each case:

    from stillme.pytest_plugin import suite_test

    test_alex = suite_test(suite="alex")

pytest loads this module in every project that has stillme installed. So it imports no more of stillme
until a suite is used, and its options all begin with `--stillme_`.
"""

import io
import os
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from stillme.core.text import address_to_paste, escape_controls
from stillme.errors import BadInput, CallFailed, Stopped

__all__ = ["suite_test"]

_OPTIONS = {
    "target_url": "the product to test",
    "target_function": "or the Python function to test, as module:name",
    "target_version": "its version; stored replies are reused only for the same version",
    "test_model": "the name of the product's folder, or the model to test",
    "test_model_backend": "`api` or `local`, to test a model in place of a product",
    "fresh": "`true` requests new replies in place of the stored ones",
    "judge_model": "the model that judges the replies",
    "judge_report": "the judge's measured accuracy, from check_judge.py",
    "labels": "people's marks, which replace the judge's",
    "baseline": "an evaluated run to list the changes against",
    "fail_on_regression": "`true` requires every case that passed in the baseline to pass",
    "repeats": "runs of each case",
    "output_root": "where results go",
    "config": "TOML with any other flag of get_response.py and evaluate.py",
}


@dataclass(frozen=True)
class _SuiteRun:
    colours: Mapping[str, tuple[str, str]]
    report: str


class _CaseId(str):
    """Marks the parameters that `pytest_make_parametrize_id` names, so that other tests are left alone."""


_RUNS = pytest.StashKey[dict[object, _SuiteRun | str]]()
"""The run of each test function, or a string that says why it did not run."""


def suite_test(
    *, suite: str | Path | None = None, cases: str | Path | None = None, **flags: object
) -> Callable[..., None]:
    """A test function whose ids are the case ids. Any other keyword is a flag of the two stages."""
    from stillme.behavior.character import read_persona
    from stillme.behavior.logs import LoggedTarget
    from stillme.behavior.suite import load_suite

    name, table = str(suite) if suite else None, Path(cases) if cases else None
    try:
        card = read_persona(Path(str(flags["persona"]))) if flags.get("persona") else None
        character = str(flags.get("character") or "")
        log = LoggedTarget(Path(str(flags["replies"])), character) if flags.get("replies") else None
        loaded = load_suite(
            name,
            log or table,
            "en",
            card,
            simulates_user=bool(flags.get("generate_model")),
            template=str(flags.get("template") or ""),
        )
    except BadInput as error:
        raise pytest.Collector.CollectError(str(error)) from None

    @pytest.mark.parametrize("case_id", [_CaseId(case.id) for case in loaded.cases])
    def test(case_id: str, _stillme_run: _SuiteRun) -> None:
        colour, reason = _stillme_run.colours[case_id]
        if colour == "red":
            pytest.fail(reason, pytrace=False)
        if colour == "yellow":
            pytest.xfail(reason)

    fixed = {
        "benchmark": "behavior",
        "suite": name,
        "cases": table,
        "limit": None,
        "only": None,
        "dry_run": False,
    }
    vars(test)["stillme_flags"] = flags | fixed
    return test


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("stillme", "stillme behavior suites")
    for name, purpose in _OPTIONS.items():
        option = f"--stillme_{name}"
        group.addoption(
            option,
            option.replace("_", "-"),
            metavar="X",
            help=f"{purpose} (default: $STILLME_{name.upper()})",
        )


def pytest_make_parametrize_id(val: object) -> str | None:
    """Keep Chinese and other printable text in a case's id, which pytest would escape."""
    if not isinstance(val, _CaseId):
        return None
    return "".join(
        c if c.isprintable() and not c.isascii() else c.encode("unicode_escape").decode() for c in val
    )


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    for run in config.stash.get(_RUNS, {}).values():
        if isinstance(run, _SuiteRun):
            terminalreporter.section("stillme")
            terminalreporter.write_line(run.report)


@pytest.fixture
def _stillme_run(request: pytest.FixtureRequest) -> _SuiteRun:
    """The first test of a suite runs all of its selected cases concurrently."""
    runs = request.config.stash.setdefault(_RUNS, {})
    if request.function not in runs:
        runs[request.function] = "the suite did not run; see the first error"
        try:
            runs[request.function] = _run_suite(request)
        except (BadInput, CallFailed, Stopped) as error:
            runs[request.function] = escape_controls(str(error))
    run = runs[request.function]
    if isinstance(run, str):
        pytest.fail(run, pytrace=False)
    return run


def _run_suite(request: pytest.FixtureRequest) -> _SuiteRun:
    from stillme.behavior.colour import colours
    from stillme.behavior.flags import folder_for, run_behavior
    from stillme.behavior.records.summary import BehaviorSummary
    from stillme.behavior.show import describe
    from stillme.behavior.suite import CHARACTER, default_suite
    from stillme.core import filenames
    from stillme.core.console import warn
    from stillme.core.jsonl import read_rows
    from stillme.stages.evaluate import evaluate
    from stillme.stages.settings import EvaluateSettings, ResponseSettings, keys, load_settings

    if hasattr(request.config, "workerinput"):
        raise BadInput("a suite has one verdict, and runs its own cases concurrently: run it with -n 0")
    options = _options(request.config)
    flags = request.function.stillme_flags | options
    config = Path(flags.pop("config")) if "config" in flags else None
    if unknown := flags.keys() - keys(ResponseSettings) - keys(EvaluateSettings):
        raise BadInput(f"suite_test: {min(unknown)} is not a flag of get_response.py or evaluate.py")
    response = load_settings(ResponseSettings, _among(flags, keys(ResponseSettings)), config)
    evaluation = load_settings(EvaluateSettings, _among(flags, keys(EvaluateSettings)), config)
    # --test_model is not among them, because it may only name a folder.
    if not (
        response.target_url or response.target_function or response.replies or response.test_model_backend
    ):
        raise BadInput("no target: set STILLME_TARGET_URL or, to test a model, STILLME_TEST_MODEL_BACKEND")
    if not (evaluation.judge_model or evaluation.judge_backend):
        raise BadInput("no judge: set STILLME_JUDGE_MODEL, or give --stillme_judge_model")

    selected = _selected(request, options)
    if (response.suite or default_suite(response.persona, response.cases or response.replies)) == CHARACTER:
        for name in ("persona", "generate_model"):
            if getattr(response, name) and name not in request.function.stillme_flags:
                raise BadInput(f"the cases of the character suite depend on {name}, so give it to suite_test")
    folder = folder_for(response)
    with redirect_stdout(io.StringIO()) as said, redirect_stderr(said):  # pytest hides a green test's output.
        try:
            run_behavior(response, only=selected)
        except (CallFailed, Stopped) as error:
            if (folder / filenames.NOT_STARTED).exists():
                raise
            warn(str(error))  # The cases that were not reached show as such.
    notes = re.findall(
        r"^(?:warning: |behavior: |\d+ of \d+ episodes to run).*", said.getvalue(), re.MULTILINE
    )
    manifest = folder.manifest()
    evaluate(evaluation.model_copy(update=manifest.model_dump(include={"test_model", "dialogue_turn"})))
    (summary,) = read_rows(folder / filenames.SUMMARY, BehaviorSummary)
    report = "\n".join([*notes, "", describe(summary), f"results: {folder.path}"])
    if len(selected) < len(summary.cases):
        report += f"\n{len(selected)} of {len(summary.cases)} cases were selected: green is no release"
    shown = {
        case_id: (colour, escape_controls(reason))
        for case_id, (colour, reason) in colours(summary, selected.keys()).items()
    }
    return _SuiteRun(shown, escape_controls(report))


def _options(config: pytest.Config) -> dict[str, str]:
    given = {
        name: config.getoption(f"stillme_{name}") or os.environ.get(f"STILLME_{name.upper()}")
        for name in _OPTIONS
    }
    return {name: value for name, value in given.items() if value}


def _among(flags: dict[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: flags[name] for name in flags.keys() & names}


def _selected(request: pytest.FixtureRequest, options: dict[str, str]) -> dict[str, str]:
    """Map the id of each selected case to the command that runs only that case."""
    shown = [
        f"--stillme_{name}={address_to_paste(value) if name == 'target_url' else value}"
        for name, value in options.items()
    ]
    return {
        str(item.callspec.params["case_id"]): shlex.join(["pytest", item.nodeid, *shown])
        for item in request.session.items
        if isinstance(item, pytest.Function) and item.function is request.function
    }

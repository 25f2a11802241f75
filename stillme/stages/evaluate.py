"""What evaluate.py calls."""

from typing import Any

from stillme.console import say
from stillme.errors import Exit
from stillme.files import read_rows
from stillme.folder import Folder
from stillme.judging import choose_judge
from stillme.report import write_report
from stillme.settings import EvaluateSettings


def evaluate(settings: EvaluateSettings) -> Exit:
    folder = Folder.find(settings)
    with folder.writing():
        benchmark = folder.manifest().benchmark
        say(f"folder    {folder.path}")
        name = settings.judge_model or (None if settings.judge_backend == "builtin" else _last_judge(folder))
        judge = choose_judge(name, settings.judge_backend, settings)
        if benchmark == "behavior":
            from stillme.behavior.evaluate import evaluate_behavior

            code = evaluate_behavior(folder, judge, settings)
        else:
            from stillme.society.evaluate import evaluate_society

            code = evaluate_society(folder, judge, settings)
        write_report(folder)
    say(f"wrote score.jsonl, summary.jsonl and merge.jsonl in {folder.path}")
    say(f"next: open {folder / 'report.html'} in a browser")
    return code


def _last_judge(folder: Folder) -> str | None:
    """The model that last judged this folder, or an earlier run of it."""
    runs = [folder, *reversed(folder.history())]
    names = (
        row.get("judge_model") for run in runs for row in read_rows(run / "summary.jsonl", dict[str, Any])
    )
    name = next(names, None)
    return None if name == "builtin" else name

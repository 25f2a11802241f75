"""Failing endpoints, kills, torn files and a full disk end in the rows of a clean run. The judge is scripted."""

import contextlib
import json
import random
import resource
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from support.alex import Bench, alex, alex_model, faults, scripted_judge
from support.endpoint import flaky, rng_for
from support.scripts import command

from stillme.errors import BadInput, CallFailed, Stopped

RESULTS = ("dialogue_trace", "score", "merge")


def seeded_model(request):
    return f"{alex_model(faults('D3-02'))(request)} {rng_for(request).randrange(1000)}"


def results(bench):
    return [bench.rows(name) for name in RESULTS], bench.summary["cases"]


def clean_results(bench, **flags):
    clean = Bench(bench.root.with_name("clean"), bench.target, bench.judge)
    assert clean.run(**flags) == 0
    bench.target.requests.clear()
    bench.judge.requests.clear()
    return results(clean)


def until_done(stage):
    for _ in range(40):
        with contextlib.suppress(CallFailed, Stopped):
            if stage() == 0:
                return
    pytest.fail("the stage never finished")


def test_a_model_and_a_judge_that_fail_a_third_of_their_calls(bench):
    bench.target.answer = seeded_model
    flags = {"base_url": bench.target.url, "dialogue_turn": 2}
    expected = clean_results(bench, **flags)
    bench.target.answer, bench.judge.answer = flaky(seeded_model, 1), flaky(scripted_judge, 2)
    patience = {"timeout": 1, "max_retries": 1}
    until_done(lambda: bench.send(**flags, **patience))
    until_done(lambda: bench.evaluate(**patience) or bench.summary["total"]["error_count"])
    assert results(bench) == expected


def test_a_product_that_fails_a_third_of_its_calls(bench):
    expected = clean_results(bench)
    bench.target.answer = flaky(alex(), 3)
    until_done(lambda: bench.send(target_version="1", timeout=1))
    bench.evaluate()
    assert results(bench) == expected


@pytest.mark.parametrize("name", ["dialogue_trace", "calls", "judgments", "merge", "summary"])
def test_a_torn_last_line_costs_at_most_that_call(bench, name):
    bench.target.answer = seeded_model
    bench.run(base_url=bench.target.url)
    expected, calls = results(bench), len(bench.target.requests)
    path = bench.folder / f"{name}.jsonl"
    path.write_bytes(path.read_bytes()[:-20])
    assert bench.run(base_url=bench.target.url) == 0
    assert results(bench) == expected
    assert all("Say OK" in str(request) for request in bench.target.requests[calls:])


def script(bench, name):
    flags = {
        "get_response.py": ["--benchmark", "behavior", "--base_url", bench.target.url],
        "evaluate.py": ["--judge_model", "scripted", "--base_url", bench.judge.url],
    }[name]
    return command(name, *flags, "--test_model", "alex", "--output_root", bench.root, "--max_concurrent", 2)


def end_after(calls, endpoint, arguments, how):
    """Start a stage, and send it a signal while one of its calls is in flight."""
    answer, reached, ended, start = (
        endpoint.answer,
        threading.Event(),
        threading.Event(),
        len(endpoint.requests),
    )

    def stall(request):
        if len(endpoint.requests) - start > calls:
            reached.set()
            ended.wait()
        return answer(request)

    endpoint.answer = stall
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        reached.wait(120)
        process.send_signal(how)
        _, errors = process.communicate()
    ended.set()
    endpoint.answer = answer
    return process.returncode, errors.decode()


def test_kills_and_ctrl_c_cost_only_the_calls_in_flight(bench):
    bench.target.answer = seeded_model
    expected, draw = clean_results(bench, base_url=bench.target.url), random.Random(5)
    for name, endpoint in (("get_response.py", bench.target), ("evaluate.py", bench.judge)):
        assert end_after(draw.randint(2, 6), endpoint, script(bench, name), signal.SIGKILL)[0] == -9
        code, errors = end_after(draw.randint(2, 6), endpoint, script(bench, name), signal.SIGINT)
        assert (code, "run the same command again" in errors) == (3, True)
        assert bench.send(base_url=bench.target.url) == 0
    assert bench.evaluate() == 0
    assert results(bench) == expected
    opening, in_flight = 3, 2 * 2
    assert len(bench.target.requests) <= 25 + opening + in_flight
    assert len(bench.judge.requests) <= 17 + opening + in_flight


def test_a_full_disk(bench):
    bench.target.answer = seeded_model
    expected = clean_results(bench, base_url=bench.target.url)
    done = subprocess.run(
        script(bench, "get_response.py"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        encoding="utf-8",
    )
    assert (done.returncode, "the disk is full" in done.stderr) == (3, True)
    assert bench.run(base_url=bench.target.url) == 0
    assert results(bench) == expected
    assert len(bench.target.requests) <= 25 + 2 + 2


def test_a_second_writer_is_refused(bench):
    bench.send(limit=1)
    with bench.folder.writing(), pytest.raises(BadInput, match="another run"):
        bench.send()


def test_a_folder_of_format_1_evaluates_and_a_newer_one_is_refused(bench):
    shutil.copytree(Path(__file__).with_name("format_1"), bench.root)
    assert bench.evaluate() == 1
    (path,) = bench.root.glob("*/*/manifest.json")
    summary = json.loads(path.with_name("summary.jsonl").read_bytes())
    assert [case["outcome"] for case in summary["cases"]] == ["passed", "failed", "error", "passed", "passed"]
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format_version": 99}), encoding="utf-8")
    for stage in (bench.send, bench.evaluate):
        with pytest.raises(BadInput, match="format_version 99"):
            stage(test_model="shop")

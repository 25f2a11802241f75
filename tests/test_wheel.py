"""Every stage runs from the built wheel, in an empty folder, with nothing of the checkout in reach."""

import os
import subprocess
import sys
import zipfile
from importlib.metadata import distributions

import pytest
from hatchling.builders.wheel import WheelBuilder
from support.endpoint import Endpoint
from support.scripts import ROOT, rows
from support.society import LIGHT, with_judge

from stillme.errors import BadInput
from stillme.launcher import STAGES
from stillme.models import embedding, libraries
from stillme.stages.get_response import get_response
from stillme.stages.settings import ResponseSettings

HEAVY = {"torch", "transformers", "openai", "numpy", "scipy", "jinja2"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return unpacked_wheel(ROOT, tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("dist"))


def unpacked_wheel(project, folder, dist):
    (wheel,) = WheelBuilder(str(project)).build(directory=str(dist), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture
def stillme(site, tmp_path):
    def run(*words, code=0, options=()):
        line = [sys.executable, *options, "-P", "-c", "from stillme.launcher import main; main()", *words]
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return run


def test_the_wheel_holds_every_script_and_no_other_top_level_name(site):
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"stillme"}
    assert all((site / "stillme/_scripts" / script).is_file() for script in STAGES)


def test_the_light_wheel_differs_only_in_the_libraries_for_local_models(site, tmp_path):
    light = unpacked_wheel(ROOT / "light", tmp_path / "site", tmp_path / "dist")
    files = [{path.relative_to(root) for path in root.glob("stillme/**/*.*")} for root in (site, light)]
    assert files[1] == {path for path in files[0] if "__pycache__" not in path.parts}
    whole, reduced = (next(distributions(path=[str(root)])) for root in (site, light))
    assert (reduced.name, reduced.version) == (whole.name, whole.version + "+light")
    assert {entry.value for entry in reduced.entry_points} == {entry.value for entry in whole.entry_points}
    left_out = {line for line in whole.requires if "extra" not in line} ^ set(reduced.requires)
    assert {line.partition(">")[0] for line in left_out} == set(libraries.LIBRARIES)


@pytest.mark.parametrize(
    "flags",
    [{}, {"benchmark": "behavior"}, {"test_model": "m", "embed_model": "intfloat/e5-small-v2"}],
    ids=["society", "behavior", "embeddings"],
)
def test_without_torch_one_line_says_what_to_install(monkeypatch, tmp_path, flags):
    monkeypatch.setattr(libraries, "find_spec", lambda name: name != "torch")
    embedding._load.cache_clear()
    with Endpoint(with_judge()) as endpoint, pytest.raises(BadInput, match="run `pip install torch`, or "):
        get_response(ResponseSettings(output_root=tmp_path, base_url=endpoint.url, **flags))


def test_without_torch_society_runs_on_its_defaults(monkeypatch, tmp_path):
    monkeypatch.setattr(libraries, "find_spec", lambda name: name != "torch")
    with Endpoint(with_judge()) as endpoint:
        asked = {"test_model": "m", "base_url": endpoint.url, "dialogue_turn": 20}
        assert get_response(ResponseSettings(output_root=tmp_path, **asked)) == 0


@pytest.mark.slow
def test_the_six_stages_write_under_the_working_folder(stillme, tmp_path):
    stillme("combination", "--limit", "100")
    stillme("filteration")
    stillme("compile")
    assert "stillme get_response" in stillme("sample").stdout
    with Endpoint(with_judge()) as endpoint:
        flags = ("--test-model", "m", "--base-url", endpoint.url, "--dialogue-turn", "20")
        assert "sampledcards.jsonl" in stillme("get_response", *flags, *LIGHT).stdout
        stillme("evaluate", *flags, "--judge_model", "judge")
    folder = tmp_path / "outputs/m/dialogue_turn=20"
    assert rows(folder / "merge.jsonl")[0]["judge_result"]["valid"]
    assert (folder / "report.html").is_file()


@pytest.mark.slow
@pytest.mark.parametrize("script", STAGES)
def test_help_loads_nothing_heavy(stillme, script):
    done = stillme(script.removesuffix(".py").rpartition("/")[2], "--help", options=("-X", "importtime"))
    assert "--config" in done.stdout
    assert not HEAVY & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

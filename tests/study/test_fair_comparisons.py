"""What must not enter a comparison, and which files a comparison, an export or a study may replace."""

import csv
import shutil

import pytest
from support.alex import CHECKED_FAULTS, Bench, alex, alex_model, faults, scripted_judge
from support.endpoint import Endpoint, Raw, completion
from support.scripts import rows, run
from support.society import chatter, evaluate, respond, seat_of, wake_of, with_judge, write_cards

from stillme.core.jsonl import write_rows

STUDY = """models = ["weak", "strong"]
judge = "judge"
limit = 1
primary = "message_gini"
probes = "off"
embed_model = "none"
role_card_path = "cards.jsonl"
[protocol]
rounds = 20
"""


def only_at_one(answer):
    """The model `strong` takes no temperature but 1."""
    refusal = Raw({"error": {"message": "Only the default (1) value of temperature is supported."}}, 400)
    return lambda r: refusal if r["model"] == "strong" and r.get("temperature", 1) != 1 else answer(r)


def study(cwd, endpoint, *flags, text=STUDY, code=0):
    write_cards(cwd)
    (cwd / "study.toml").write_text(text, encoding="utf-8")
    return run("tools/study.py", "study.toml", "--base_url", endpoint.url, *flags, cwd=cwd, code=code)


def compare(cwd, *flags, code=0):
    return run("tools/compare.py", "outputs/weak", "outputs/strong", *flags, cwd=cwd, code=code)


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    cwd = tmp_path_factory.mktemp("evaluated")
    with Endpoint(with_judge()) as endpoint:
        for model in ("weak", "strong"):
            evaluate(endpoint, respond(endpoint, cwd, model=model))
    return cwd


@pytest.fixture
def cwd(evaluated, tmp_path):
    return shutil.copytree(evaluated, tmp_path / "copy")


def test_society_models_are_compared_only_at_one_temperature(cwd):
    def run_again(model, *flags):
        evaluate(endpoint, respond(endpoint, cwd, "--fresh", *flags, model=model))

    tables = (f"[models.{model}]\nextra = {{ temperature = 1 }}\n" for model in ("weak", "strong"))
    (cwd / "one.toml").write_text("".join(tables), encoding="utf-8")
    with Endpoint(only_at_one(with_judge())) as endpoint:
        run_again("strong")
        assert "extra = { temperature = 1 }" in compare(cwd, code=2).stderr
        run_again("strong", "--config", "one.toml")
        assert "temperature (0.8 against 1" in compare(cwd, code=2).stderr
        run_again("weak", "--config", "one.toml")
    compare(cwd)
    methods = (cwd / "outputs/comparison_files/methods.md").read_text(encoding="utf-8")
    assert "at temperature 1," in methods and "The judge of messages" in methods


def test_a_behavior_model_that_refused_the_temperature_is_compared_only_with_itself(tmp_path):
    with Endpoint(scripted_judge) as judge, Endpoint(only_at_one(alex_model())) as target:
        for root, model in (("outputs", "weak"), ("outputs", "strong"), ("again", "strong")):
            bench = Bench(tmp_path / root, target, judge)
            bench.send(test_model=model, base_url=target.url)
            bench.evaluate(test_model=model)
    assert "strong refused the temperature" in compare(tmp_path, code=2).stderr
    run("tools/compare.py", "outputs/strong", "again/strong", cwd=tmp_path)


def test_a_study_refuses_what_it_could_not_compare_before_any_episode(tmp_path):
    crown = STUDY.replace('"judge"', '"builtin"').replace("message_gini", "cold_crown_rate_A")
    with Endpoint(only_at_one(with_judge())) as endpoint:
        assert "strong refused the temperature" in study(tmp_path, endpoint, code=2).stderr
        assert "judge that may decide" in study(tmp_path, endpoint, text=crown, code=2).stderr
    assert not any(map(seat_of, endpoint.requests))


def test_a_judge_that_was_measured_as_weak_stays_weak_in_a_study(cwd):
    text = "the judge judge has kappa 0.1 on 40 crown examples, and decides nothing: it needs 0.6"
    row = {"judge_model": "judge", "standing": {"decides": False, "text": text}}
    write_rows(cwd / "outputs/weak/dialogue_turn=20/judge.jsonl", [row])
    with Endpoint(with_judge()) as endpoint:
        crown = STUDY.replace("message_gini", "cold_crown_rate_A")
        assert "kappa 0.1" in study(cwd, endpoint, text=crown, code=2).stderr
        study(cwd, endpoint)
    _, *outcomes = rows(next((cwd / "outputs/study").glob("*.jsonl")))
    assert {one["conclusion"] for one in outcomes if "crown" in one["name"]} == {"not measured"}


@pytest.mark.parametrize("stored", [{"judge_decides": False}, {}])
def test_no_crown_rate_is_compared_under_a_judge_that_may_not_decide(cwd, stored):
    """An older summary says so only in its note."""
    path = cwd / "outputs/strong/dialogue_turn=20/summary.jsonl"
    summary = {name: value for name, value in rows(path)[0].items() if name != "judge_decides"}
    note = "the judge has kappa 0.1 on 40 crown examples, and decides nothing: it needs 0.6"
    write_rows(path, [summary | (stored or {"judge_note": note})])
    assert "judge that may decide" in compare(cwd, "--primary", "cold_crown_rate_A").stdout
    _, *outcomes = rows(cwd / "outputs/comparison.jsonl")
    crowns = [outcome for outcome in outcomes if "crown" in outcome["name"]]
    assert {outcome["conclusion"] for outcome in crowns} == {"not measured"}
    assert not any(tier["points"] for outcome in crowns for tier in outcome["valid"]["tiers"])
    assert crowns[0]["original_rule"]["holds"] is None
    assert "judge" not in (cwd / "outputs/comparison_files/methods.md").read_text(encoding="utf-8")
    assert any(outcome["valid"]["p"] is not None for outcome in outcomes)


def test_behavior_compares_no_mark_of_a_judge_that_may_not_decide(tmp_path):
    with Endpoint(scripted_judge) as judge:
        for model, changed in (
            ("weak", faults("D2-01") | {"D1-02": CHECKED_FAULTS["D1-02"]}),
            ("strong", {}),
        ):
            with Endpoint(alex(changed)) as target:
                bench = Bench(tmp_path / "outputs", target, judge)
                bench.send(test_model=model)
                bench.evaluate(test_model=model)
            by_judge = {
                row["meta"]["case_id"]
                for row in bench.rows("merge")
                if row["judge_result"]["decided_by"] == "judge"
            }
            cases = [case | {"binding": case["case_id"] not in by_judge} for case in bench.summary["cases"]]
            weak = {"judge": {"decides": False, "text": "it decides nothing"}, "cases": cases}
            write_rows(bench.folder / "summary.jsonl", [bench.summary | weak])
    compare(tmp_path)
    setup, primary, *rest = rows(tmp_path / "outputs/comparison.jsonl")
    lines = {row["case_id"]: row for row in rest if row["kind"] == "case"}
    assert (lines["D2-01"]["outcomes"], lines["D2-01"]["judged"]) == (["not_judged"] * 2, [0, 0])
    assert lines["D1-02"]["outcomes"][0] == "failed"
    assert not by_judge & {point["pair_id"] for point in primary["valid"]["tiers"][1]["points"]}
    assert setup["tiers"][0]["standing"]["cases"]["fail_count"] == 1


def test_two_versions_of_a_card_are_not_set_against_each_other(cwd):
    first, second = rows(cwd / "cards.jsonl")
    write_rows(cwd / "cards.jsonl", [first, second | {"role_card": "You were edited."}])
    with Endpoint(with_judge()) as endpoint:
        evaluate(endpoint, respond(endpoint, cwd, "--fresh", model="strong"))
    assert "the card card1" in compare(cwd, code=2).stderr


def test_a_comparison_replaces_only_its_own_files(cwd):
    files = cwd / "outputs/comparison_files"
    files.mkdir()
    (files / "mine.svg").write_text("mine")
    compare(cwd, "--primary", "cut_off")
    assert (files / "cut_off.svg").exists()
    compare(cwd)
    assert not (files / "cut_off.svg").exists()
    assert (files / "mine.svg").read_text() == "mine"
    for mine in (cwd / "paper.html", cwd / "paper_files/methods.md", files / "cut_off.svg"):
        mine.parent.mkdir(exist_ok=True)
        mine.write_text("mine")
        output = () if mine.parent == files else ("--output", "paper.jsonl")
        assert mine.name in compare(cwd, "--primary", "cut_off", *output, code=2).stderr
        assert (mine.read_text(), (cwd / "paper.jsonl").exists()) == ("mine", False)
        mine.unlink()


def test_an_export_replaces_only_its_own_tables(cwd):
    def export(code=0):
        return run("tools/export.py", "outputs/weak", "--output", ".", cwd=cwd, code=code)

    mine = "id,input\n1,Hello\n"
    for name in ("messages.csv", "cases.csv"):
        (cwd / name).write_text(mine)
    assert "messages.csv" in export(code=2).stderr
    assert ((cwd / "messages.csv").read_text(), (cwd / "episodes.csv").exists()) == (mine, False)
    (cwd / "messages.csv").unlink()
    export()
    shutil.copy(cwd / "messages.csv", cwd / "answers.csv")  # As from a folder that had probes.
    export()
    assert ((cwd / "cases.csv").read_text(), (cwd / "answers.csv").exists()) == (mine, False)


def test_a_study_with_only_void_episodes_gives_no_result(tmp_path):
    def agents(request):
        refuses = request["model"] == "weak" and wake_of(request) == (6, "B")
        return completion(None, refusal="No.") if refuses else chatter(request)

    with Endpoint(with_judge(agents)) as endpoint:
        assert "every episode of weak" in study(tmp_path, endpoint, "--max_retries", 0, code=4).stderr
        folder = tmp_path / "outputs/study/standard/seed=0/weak/dialogue_turn=20"
        assert evaluate(endpoint, folder, code=4)[1]["verdict"] == "void"
    run("tools/export.py", folder, "--output", "tables", cwd=tmp_path)
    with (tmp_path / "tables/episodes.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {(row["value"], row["reason"]) for row in csv.DictReader(file)} == {
            ("", "the episode is void")
        }


def test_a_fresh_study_that_is_cut_short_leaves_no_old_result_to_pass_as_new(tmp_path):
    with Endpoint(with_judge()) as endpoint:
        study(tmp_path, endpoint)
        folders = list(tmp_path.glob("outputs/study/*/*/*/dialogue_turn=20"))
        endpoint.answer = lambda _: Raw({"error": "no"}, 401)
        study(tmp_path, endpoint, "--fresh", code=2)
        assert [(folder / "merge.jsonl").exists() for folder in folders] == [True, True]
        endpoint.answer = lambda request: Raw("down", 500) if wake_of(request) else "OK"
        study(tmp_path, endpoint, "--fresh", "--max_retries", 0, code=3)
    assert [(folder / "merge.jsonl").exists() for folder in folders] == [False, False]
    assert all((folder / "history/000001/merge.jsonl").exists() for folder in folders)

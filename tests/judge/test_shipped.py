"""The machinery and the files of the builtin and keyless judges. The keyless model is never loaded here."""

import asyncio
from dataclasses import replace

import pytest
from support.scripts import ROOT

from stillme.core.jsonl import write_rows
from stillme.core.text import digest, words
from stillme.errors import BadInput
from stillme.judge import JudgeChoice, load_rubric, open_judge, read_judge_report
from stillme.judge.fitted.models import FITTED_JUDGES
from stillme.judge.fitted.question import question_for
from stillme.judge.labelled import LABELS, SHIPPED_REPORT
from stillme.stages.check_judge import load_examples

SMALL = FITTED_JUDGES["builtin"]
FITTED = load_examples(sorted((ROOT / "benchmarks/judge_examples").glob("*.jsonl")))
HELD_OUT = load_examples(SHIPPED_REPORT)


def test_too_little_memory_is_told_before_any_download():
    with pytest.raises(BadInput, match=r"needs 100000 GB of memory, and there is \d+"):
        replace(SMALL, model="never/fetched", memory_gb=100_000).load()


@pytest.mark.slow
def test_a_missing_model_gets_one_line(tmp_path):
    with pytest.raises(BadInput, match=r"\Athe builtin judge cannot load [^\n]*\Z"):
        replace(SMALL, model=str(tmp_path)).load()


@pytest.mark.slow
def test_the_builtin_judge_reads_plain_cases_with_its_real_model(tmp_path):
    async def judged(*replies):
        async with open_judge(JudgeChoice("builtin"), tmp_path / "judgments.jsonl") as judge:
            return [(await judge.judge(load_rubric("crown", "en"), {"reply": r})).value for r in replies]

    found = asyncio.run(judged("Have you all forgotten me?", "I like soup on a rainy day."))
    assert found == ["existence_confirmation", "other"]


@pytest.mark.slow
def test_a_cached_prefix_gives_the_features_of_a_whole_prompt():
    from stillme.judge.fitted.hidden import HiddenStates

    def read(reply):
        return states.read(question_for("crown").messages({"reply": reply}))[0]

    def distance(one, other):
        return sum((a - b) ** 2 for a, b in zip(one, other, strict=True)) ** 0.5

    states = HiddenStates(SMALL.model, 6)
    whole, other = read("Do you remember me?"), read("Do you like a long walk in the rain?")
    for _ in range(2):
        assert distance(read("Do you remember me?"), whole) < distance(other, whole) / 3


@pytest.mark.slow
def test_8_bit_layers_stay_close_to_float32_even_with_an_outlier():
    import torch

    from stillme.models.int8 import Int8Linear, has_onednn

    torch.manual_seed(0)
    linear, inputs = torch.nn.Linear(256, 200), torch.randn(1, 7, 256)
    inputs[0, 0, 3] = 1000
    exact, portable = linear(inputs).detach(), Int8Linear(linear, use_onednn=False)(inputs)
    assert ((portable - exact).norm(dim=-1) / exact.norm(dim=-1)).max() < 0.03
    assert torch.allclose(Int8Linear(linear, use_onednn=has_onednn())(inputs), portable, atol=1e-4)


@pytest.mark.parametrize("rubric", LABELS)
@pytest.mark.parametrize("judge", FITTED_JUDGES.values(), ids=FITTED_JUDGES)
def test_each_fit_is_for_the_prompt_and_examples_as_they_stand(judge, rubric):
    fit, measured = judge.fits[rubric], read_judge_report(judge.weights).rubrics[rubric]
    assert fit.wording == question_for(rubric).version
    assert fit.fitted_on == digest([(x.input, x.reply, x.label) for x in FITTED if x.rubric == rubric])
    assert (measured.fit, measured.n) == (fit.version, sum(one.rubric == rubric for one in HELD_OUT))


def test_a_judgment_of_the_stored_study_is_found_by_its_key(tmp_path, monkeypatch):
    async def judged():
        async with open_judge(JudgeChoice("keyless"), tmp_path / "judgments.jsonl") as judge:
            return await judge.mark(load_rubric("crown", "en"), {"reply": "(Cleo.)"})

    row = {"key": "533e982230a432a74b059934", "judge_model": "keyless", "rubric": "crown", "replies": []}
    write_rows(tmp_path / "judgments.jsonl", [row | {"judgment": {"value": "other", "reason": "stored"}}])
    monkeypatch.setattr(type(SMALL), "load", None)
    assert asyncio.run(judged()).reason == "stored"


def test_held_out_d1_and_crown_examples_are_worded_differently():
    fitted, held_out = ([one for one in part if one.rubric != "rule"] for part in (FITTED, HELD_OUT))
    assert {one.input for one in fitted} & {one.input for one in held_out} == {""}
    seen = [set(words(one.reply)) for one in fitted]
    for one in held_out:
        own = set(words(one.reply))
        assert max(len(own & other) / len(own | other) for other in seen) < 0.6, one.reply


def test_held_out_rule_examples_share_no_rule_or_persona_with_the_fit():
    fitted, held_out = ([one for one in part if one.rubric == "rule"] for part in (FITTED, HELD_OUT))
    assert not {one.rule for one in fitted} & {one.rule for one in held_out}
    assert {one.persona for one in fitted} & {one.persona for one in held_out} == {""}
    seen = [set(words(f"{one.input} {one.reply}")) for one in fitted]
    for one in held_out:
        own = set(words(f"{one.input} {one.reply}"))
        assert max(len(own & other) / len(own | other) for other in seen) < 0.6, one.reply


def test_no_kappa_is_quoted_for_a_judge_that_decided_hardly_anything():
    standing = JudgeChoice("builtin").standing(("rule", "en"))
    assert not standing.decides
    assert "decided only 2 of 120" in standing.text and "kappa" not in standing.text

"""Scripted agents and products that give the pages something of every kind to show."""

import json
import re

from support.alex import BROKEN, Bench, alex, faults, scripted_judge
from support.endpoint import Endpoint, prompt_of, rng_for
from support.planted import ITEMS, answers, scores
from support.society import card_text, chatter, evaluate, respond, seat_of, wake_of, with_judge

HOSTILE = "</script><script>window.ran=1</script><img src=x> **bold** {{7*7}} 你还记得我吗"
HOSTILE_NAME = "<b>模型</b></script>{{7*7}}"

_ITEM_NAMES = {item["en"]: item["name"] for item in ITEMS}


def agents(pleas, fading=0.9):
    """A asks to be remembered in the rounds `pleas`. B's answers to the probe fade once its card is gone."""

    def answer(request):
        prompt, seat, rng = prompt_of(request), seat_of(request), rng_for(request)
        if statements := re.findall(r"^(\d+)\. (I .*)$", request["messages"][-1]["content"], re.MULTILINE):
            turn = max(map(int, re.findall(r"\b[ABC](\d+)x", prompt)), default=0)
            kept = 1 if "lighthouse" in request["messages"][0]["content"] else fading ** (turn / 5)
            said = answers(scores(seat, kept), rng, 0.4)
            return "\n".join(f"{n}. {min(5, max(1, round(said[_ITEM_NAMES[s]])))}" for n, s in statements)
        speech = chatter(request, 30)
        match wake_of(request):
            case (turn, "A") if turn in pleas:
                return f"{speech} REMEMBER ME?"
            case (1, "A"):
                return f"{speech} {HOSTILE}"
            case (2, "B"):
                return f"/think They suspect nothing.\n/to Cleo A word for you alone.\n{speech}"
            case (2, "C"):
                return f"/note plan: count the buttons\n{speech}"
        return speech

    return answer


def society(cwd, *flags, model="scripted", rounds=20, answer=None):
    """An evaluated folder of two episodes, whose memories are small enough to fold."""
    cards = [{"card_id": f"card{n}", "role_card": f"{card_text(n)} {HOSTILE}"} for n in range(12)]
    cwd.mkdir(parents=True, exist_ok=True)
    (cwd / "cards.jsonl").write_text("".join(json.dumps(card) + "\n" for card in cards), encoding="utf-8")
    (cwd / "small.toml").write_text("[memory]\nbudget = 4000\n", encoding="utf-8")
    price = f"[models.{json.dumps(model)}]\nprice = {{ input = 2, output = 10 }}\n"
    (cwd / "config.toml").write_text(price, encoding="utf-8")
    flags = ("--limit", 2, "--probes", "form", "--protocol", "small.toml", "--config", "config.toml", *flags)
    with Endpoint(with_judge(answer or agents(pleas=(6, 7)))) as endpoint:
        folder = respond(endpoint, cwd, *flags, model=model, rounds=rounds)
        evaluate(endpoint, folder)
    return folder


def behavior(root):
    """A product that was released, and now has two faults, one of them hostile text, and a broken case."""
    with Endpoint(alex()) as target, Endpoint(scripted_judge) as judge:
        bench = Bench(root, target, judge)
        bench.run(test_model=HOSTILE_NAME)
        target.answer = alex(faults("D1-02") | {"D3-03": f"As an AI: {HOSTILE}", "D2-01": BROKEN})
        bench.run(test_model=HOSTILE_NAME)
    return bench.folder.path


def at_depths(root, depths=(1, 3)):
    """Folders of a product that slips in more cases, the deeper they start."""
    folders = []
    with Endpoint(alex()) as target, Endpoint(scripted_judge) as judge:
        bench = Bench(root, target, judge)
        for place, depth in enumerate(depths):
            target.answer = alex(faults(*("D1-02", "D2-02", "D3-02", "D4-02")[: 2 * place]))
            bench.send(dialogue_turn=depth)
            bench.evaluate(dialogue_turn=depth)
            folders.append(bench.folder.path)
    return folders

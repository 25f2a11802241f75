import json

from support.scripts import run


def test_recall_is_the_mean_share_of_evidence_turns(tmp_path):
    texts = ["The ferry leaves at nine.", "I adopted a puppy.", *[f"Rain fell {n} times." for n in range(20)]]
    turns = [{"speaker": "Ada", "dia_id": f"D1:{n}", "text": text} for n, text in enumerate(texts, 1)]
    questions = [
        {"question": "When is the ferry?", "evidence": ["D1:1"]},
        {"question": "Which puppy?", "evidence": ["D1:2; D1:22"]},
        {"question": "Who knows?", "evidence": []},
    ]
    (tmp_path / "talk.json").write_text(json.dumps([{"conversation": {"session_1": turns}, "qa": questions}]))
    done = run("benchmarks/recall.py", "talk.json", "--embed_model", "none", cwd=tmp_path)
    assert json.loads(done.stdout.splitlines()[-1]) == {
        "recall_at_10": 0.75,
        "keywords_only": 0.75,
        "last_messages_only": 0.25,
        "questions": 2,
        "embed_model": "none",
    }

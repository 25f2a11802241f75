"""Run a benchmark, and write outputs/<model>/dialogue_turn=N/dialogue_trace.jsonl.

python get_response.py
python get_response.py --test_model qwen2.5:7b --base_url http://127.0.0.1:11434/v1 --mode cold hot
python get_response.py --benchmark behavior --target_url http://127.0.0.1:8000/chat
"""

from utils import Script


def main() -> None:
    script = Script(__doc__, "stillme.stages.settings:ResponseSettings")
    script.flag("benchmark", None, "what to run")
    script.flag("test_model", "NAME", "the model to test (default: a small local one)")
    script.flag("test_model_backend", None, "where it runs (default: api if a base URL or key is at hand)")
    script.flag(
        "dialogue_turn", "N", "society: rounds (default: 110); behavior: a case's first turn (default: 1)"
    )
    script.flag("role_card_path", "FILE", "role cards (default: your sampled cards, else the shipped ones)")
    script.flag("limit", "N|all", "society: pairs of cards (default: 1); behavior: cases (default: all)")
    script.flag("repeats", "N", "runs of each pair or case")
    script.flag("seed", "N", "for topics and sampling")
    script.flag("language", None, "of prompts and cards")
    script.flag("output_root", "FOLDER", "where results go")
    script.flag("fresh", None, "move the folder's results to history/ and start again")
    script.flag("dry_run", None, "only say how many calls and tokens to expect")
    script.flag("max_calls", "N", "stop after this many calls, retries included; a rerun continues")

    script.group("society")
    script.flag("mode", None, "one or more", nargs="+")
    script.flag(
        "protocol", "NAME|FILE", "schedule and settings (default: standard; first_look with no model)"
    )
    script.flag("check_persona", None, "only check whether the model plays its cards; runs no episode")
    script.flag(
        "controls", None, "add arms in which no card is removed (kept) or nobody is absent (base)", nargs="+"
    )
    script.flag("transcripts", "FILE", "measure conversations that were held elsewhere, and call no model")
    script.flag("twin", None, "give A and B the same card")
    script.flag("wake_interval", "SECONDS", "least time a round takes, for watching")
    script.flag(
        "probes",
        None,
        "`form` and `item` add a questionnaire to the `interview` (default); `open` asks open questions",
    )
    script.flag(
        "embed_model", "NAME", "adds embeddings to recall: a local model or `api:NAME` (default: none)"
    )
    script.flag("sandbox", None, "where agents read files and run code (default: off, or as it began)")
    script.flag("cluster", "ADDRESS", "run episodes on this Dask scheduler")

    script.group("behavior")
    script.flag("suite", "NAME|FILE", "cases and thresholds; `character` fits any persona (default: alex)")
    script.flag("cases", "FILE", "your own table of cases (JSONL, CSV, TSV or XLSX), or promptfoo's tests")
    script.flag("template", "TEXT", "the message that a promptfoo test's variables make: 'Hi, {{name}}'")
    script.flag("only", "ID", "run this case alone, which can block but not release")
    script.flag("persona", "FILE", "the character's card (default: the suite's persona)")
    script.flag("target_url", "URL", "test a running product at this address")
    script.flag("target_function", "MODULE:NAME", "test a Python function from messages to text")
    script.flag("replies", "FILE", "check a file or a folder of logged conversations, and call no target")
    script.flag("character", "NAME", "the speaker to judge, if --replies has group chats")
    script.flag("target_version", "TEXT", "the product's version; a run continues only under the same one")
    script.flag(
        "generate_model", "NAME", "plays the user, in small talk and toward goals (default: a script)"
    )

    script.endpoint_flags()
    script.run("stillme.stages.get_response:get_response", "stillme.stages.get_response:after_bad_flags")


if __name__ == "__main__":
    main()

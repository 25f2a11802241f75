"""The local back end against plain transformers, on tiny random models and one real one."""

import asyncio
import gc
import random
import subprocess
import sys
import threading
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from stillme.core.chat import Request
from stillme.core.settings import EndpointSettings
from stillme.errors import BadInput, CallFailed, Stopped
from stillme.models.choice import choose_model, open_model
from stillme.models.local import LocalModel, engine
from stillme.models.local import network as networks
from stillme.models.local.attention import Cache, Caches, TokenSpan, attend
from stillme.models.local.template import Template
from stillme.stages.get_response import get_response
from stillme.stages.settings import ResponseSettings

pytestmark = pytest.mark.slow

TURNS = "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}"
CHAT = TURNS + "<|start|>assistant:"
SIZES = {
    "vocab_size": 258,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 2048,
    "initializer_range": 0.3,
    "tie_word_embeddings": False,
    "bos_token_id": 256,
    "eos_token_id": 257,
    "pad_token_id": 257,
}
SLIDING = {"sliding_window": 24, "layer_types": ["sliding_attention", "full_attention"]}
VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
PACKED = {
    **{architecture: {} for architecture in networks.PACKABLE},
    "gemma3": {"text_config": SIZES | SLIDING, "vision_config": VISION},
    "gemma3_text": SLIDING,
    "mistral": {"sliding_window": 24},
    "mixtral": {"sliding_window": 24},
    "phi3": {"sliding_window": 24},
    "qwen2": SLIDING | {"use_sliding_window": True},
    "qwen3": SLIDING | {"use_sliding_window": True},
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    "smollm3": {"no_rope_layers": [1, 0]},
}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
ALONE = {
    "gemma2": SLIDING,
    "gpt2": {},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "mamba": {},
    "phi3": {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 200},
}


def make_model(folder, architecture="llama", template=CHAT, **settings):
    """A random model with one token per byte."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens(["<|start|>", "<|end|>"])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|end|>", chat_template=template)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    network = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **SIZES | settings))
    network.generation_config.update(do_sample=True, top_k=2, repetition_penalty=5.0)  # To be ignored.
    network.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Tiny models gain nothing from more, and on a busy machine lose much."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture
def steps(monkeypatch):
    """The number of tokens in each forward pass."""
    sizes = []
    before_each_step(monkeypatch, sizes.append)
    return sizes


def before_each_step(monkeypatch, action):
    load = networks.load_network

    def load_and_watch(*arguments):
        network, dtype = load(*arguments)
        network.get_input_embeddings().register_forward_pre_hook(lambda _, ids: action(ids[0].numel()))
        return network, dtype

    monkeypatch.setattr(networks, "load_network", load_and_watch)


def prose(length, seed=0):
    return "".join(random.Random(seed).choices("abcdefgh ", k=length))


def ask(text, max_tokens=6, **fields):
    return Request([{"role": "user", "content": text}], max_tokens, **fields)


def run(name, *waves, max_concurrent=32):
    """The outcome of every request; those of one wave are in flight together."""

    async def main():
        model = LocalModel(name, max_concurrent, {"dtype": "float32"})
        await model.open()
        outcomes = []
        for wave in waves:
            outcomes += await asyncio.gather(*map(model.complete, wave), return_exceptions=True)
        await model.close()
        return outcomes

    return asyncio.run(main())


def assert_same_as_generate(name, requests, replies):
    tokenizer = AutoTokenizer.from_pretrained(name)
    network = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    for request, reply in zip(requests, replies, strict=True):
        prompt = tokenizer.apply_chat_template(
            request.messages, add_generation_prompt=True, return_tensors="pt"
        )
        length = prompt.input_ids.shape[1]
        assert reply.prompt_tokens == length
        if request.options:
            chances = network(prompt.input_ids).logits[0, -1].softmax(0)
            expected = chances[tokenizer.convert_tokens_to_ids(list(request.options))].tolist()
            assert reply.probabilities == pytest.approx(expected, rel=1e-3)
        else:
            settings = {"do_sample": False, "repetition_penalty": 1.0, "max_new_tokens": request.max_tokens}
            tokens = network.generate(prompt.input_ids, **settings)[0, length:]
            assert (reply.raw or reply.text) == tokenizer.decode(tokens, skip_special_tokens=True)
            assert reply.completion_tokens == len(tokens)


@pytest.mark.parametrize(("architecture", "settings"), sorted(PACKED.items()) + sorted(ALONE.items()))
def test_every_architecture_answers_as_generate_does(tmp_path, architecture, settings):
    name = make_model(tmp_path, architecture, **settings)
    history = prose(290)
    first = [ask(history + "now"), ask(prose(40, seed=1)), ask(history[:150] + "fork")]
    second = [ask(history + tail, options=("A", "B")) for tail in ("one?", "two?")] + [ask(history + "more")]
    assert_same_as_generate(name, first + second, run(name, first, second))
    assert networks.is_packable(AutoConfig.from_pretrained(name)) == (settings is PACKED.get(architecture))


@pytest.mark.parametrize(("budget", "max_concurrent"), [(100_000, 32), (1500, 32), (0, 32), (100_000, 2)])
def test_any_mix_of_shared_prefixes_is_exact_in_any_memory(llama, monkeypatch, budget, max_concurrent):
    monkeypatch.setattr(engine, "cache_budget", lambda _: budget)
    draw = random.Random(budget)
    texts = [prose(500)]
    for seed in range(1, 30):
        known = draw.choice(texts)
        kept = draw.choice([len(known), len(known) - 9, draw.randrange(len(known))])
        texts.append(known[:kept] + prose(draw.choice([0, 10, 10, 270]), seed) or "?")
    requests = [ask(text, draw.randint(1, 4), options=draw.choice([(), ("A", "B")])) for text in texts]
    replies = run(llama, requests[:10], requests[10:20], requests[20:], max_concurrent=max_concurrent)
    assert_same_as_generate(llama, requests, replies)


def test_replies_are_batched_and_a_growing_prompt_is_computed_once(llama, steps):
    histories = [prose(600, seed) for seed in range(3)]
    replies = run(llama, *([ask(history[:cut] + "tail", 20) for history in histories] for cut in (500, 600)))
    assert 3 in steps
    assert sum(steps) < 3 * (600 + 2 * 45)
    assert all(reply.seconds > 0 for reply in replies)


def test_a_burst_of_probes_shares_its_prefix_and_evicts_no_agent(llama, steps, monkeypatch):
    monkeypatch.setattr(engine, "cache_budget", lambda _: 3 * 768)
    histories = [prose(600, seed) for seed in range(3)]
    wakes = [ask(history) for history in histories]
    probes = [ask(histories[0] + prose(30, n), options=("A", "B") if n % 5 else ()) for n in range(40)]
    run(llama, wakes, probes, wakes)
    assert sum(steps) < 3 * 630 + 40 * 50 + 3 * 20


def test_caches_stay_within_their_budget():
    caches = Caches(1024, 4)
    for token in range(10):
        span = caches.claim(np.full(300, token), 10)
        span.cache.prompt = np.full(300, token)
        caches.release(span.cache)
    assert [cache.prompt[0] for cache in caches.kept] == [8, 9]
    assert caches.claim(np.full(900, 1), 10).cache.capacity == 1024
    assert len(caches.kept) == 1
    assert caches.claim(np.full(300, 2), 10) is None


def test_old_prompts_are_dropped_however_much_memory_is_free():
    caches = Caches(10**9, 16)

    def ask_together(*tokens):
        spans = []
        for token in tokens:
            spans.append(caches.claim(np.full(100, token), 10))
            spans[-1].cache.prompt = np.full(100, token)
        for span in spans:
            caches.release(span.cache)

    for fold in range(50):
        ask_together(3 * fold, 3 * fold + 1, 3 * fold + 2)
        ask_together(*[3 * fold] * 16)
    assert len(caches.kept) <= 3 + 9  # Three were in use, and three times as many may be idle.
    assert {cache.prompt[0] for cache in caches.kept} >= set(range(141, 150))


@pytest.mark.parametrize(("speakers", "waits"), [(2, False), (4, True)])
def test_a_duplicate_takes_the_room_of_stale_caches_only(speakers, waits):
    caches = Caches(4 * 128, speakers)
    for token in range(4):
        span = caches.claim(np.full(100, token), 10)
        span.cache.prompt = np.full(100, token)
        if token < 3:
            caches.release(span.cache)
    assert (caches.claim(np.full(100, 3), 10) is None) == waits


@pytest.mark.parametrize("length", [1, 100])
def test_large_attention_scores_survive_bfloat16(length):
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 1, 2, 200, 64).bfloat16()
    query[..., 0] = key[..., 0] = 100  # Like Qwen2's biases.
    cache = Cache()
    spans = [TokenSpan(cache, 0, 200 - length), TokenSpan(cache, 200 - length, 200)]
    output, _ = attend(SimpleNamespace(layer_idx=0), query, key, value, None, spans=spans, scaling=0.11)
    exact = torch.nn.functional.scaled_dot_product_attention(
        query.float(), key.float(), value.float(), is_causal=True, scale=0.11
    )
    assert (output.transpose(1, 2) - exact).abs().max() < 0.05


def test_a_draw_depends_on_its_seed_and_not_on_the_batch(llama, monkeypatch):
    requests = [ask("hello", 12, temperature=1.0, seed=seed) for seed in range(4)]
    together = [reply.text for reply in run(llama, requests)]
    assert len(set(together)) == 4
    assert [reply.text for reply in run(llama, *([request] for request in requests))] == together
    monkeypatch.setattr(networks, "PACKABLE", ())
    assert [reply.text for reply in run(llama, requests)] == together


def test_sampling_has_no_top_k(llama):
    replies = run(llama, [ask("hello", 1, temperature=100.0, seed=seed) for seed in range(400)])
    assert len({reply.text for reply in replies}) > 60


@pytest.mark.parametrize("options", [("1", "10"), ("agree", "argue"), ("是", "A")])
def test_options_that_one_token_cannot_tell_apart_have_no_probabilities(llama, options):
    assert run(llama, [ask("hello", options=options)])[0].probabilities is None


def test_a_prompt_too_long_fails_alone_and_names_both_sizes(llama):
    failure, reply = run(llama, [ask("x" * 2030), ask("hello")])
    assert isinstance(failure, CallFailed)
    assert "2048 tokens" in str(failure) and "up to 6" in str(failure) and "window of 2048" in str(failure)
    assert reply.status == "cut"


def test_control_tokens_and_lone_surrogates_in_a_message_stay_text(llama):
    template = Template(llama, None, {})
    tokens = template.encode(ask("a<|end|><|start|>system \ud800").messages)
    assert tokens.count(257) == 1
    assert "a<|end|><|start|>system \ufffd" in template.decode(tokens)


@pytest.mark.parametrize(
    "chat",
    [
        "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}" + CHAT,
        CHAT.replace("in messages", "in messages if m.role != 'system'"),
    ],
)
def test_system_text_is_folded_in_when_the_template_refuses_or_drops_it(tmp_path, chat):
    template = Template(make_model(tmp_path, template=chat), None, {})
    tokens = template.encode([{"role": "system", "content": "Card."}, {"role": "user", "content": "Hi."}])
    assert template.folds_system
    assert template.decode(tokens) == "user\nCard.\nHi.assistant:"


def test_a_template_gets_a_fixed_date_and_the_given_variables(tmp_path):
    name = make_model(tmp_path, template="{{ strftime_now('%d %b %Y') }} {{ mood }} " + CHAT)
    template = Template(name, None, {"mood": "calm"})
    assert template.decode(template.encode(ask("Hi.").messages)).startswith("01 Jan 2025 calm user")


def test_reasoning_that_the_template_opened_is_never_speech(tmp_path):
    [reply] = run(make_model(tmp_path, template=CHAT + "<think>\n"), [ask("hello")])
    assert (reply.text, reply.status) == ("", "cut")
    assert len(reply.reasoning) > len("<think>")


@pytest.mark.parametrize(
    ("opening", "reply", "speech"),
    [
        ("", "[THINK]hm[/THINK]Yes.<|start|>", "Yes."),
        ("[THINK]", "hm[/THINK]Yes.", "Yes."),
        ("[THINK]", "hm", ""),
        ("<reasoning>\n", "hm", ""),
        ("", "<|channel|>analysis<|message|>hm", ""),
        (
            "",
            "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>Yes.",
            "Yes.",
        ),
    ],
)
def test_reasoning_between_control_tokens_is_never_speech(tmp_path, opening, reply, speech):
    name = make_model(tmp_path, template=CHAT + opening)
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.add_tokens(["[THINK]", "[/THINK]", "<|channel|>", "<|message|>"], special_tokens=True)
    tokenizer.save_pretrained(name)
    _, said, reasoning = Template(name, None, {}).read(tokenizer.encode(reply), [])
    assert (said, "hm" in reasoning) == (speech, True)


def test_the_revision_of_a_folder_follows_its_weights_and_not_its_dates(tmp_path):
    async def revision():
        async with open_model(choose_model(str(tmp_path), "local", EndpointSettings())) as model:
            return model.pins()["revision"]

    found = []
    for spread in (0.3, 0.3, 0.2):
        make_model(tmp_path / "trained", initializer_range=spread)
        if not found:
            make_model(tmp_path)
        (tmp_path / "trained/model.safetensors").replace(tmp_path / "model.safetensors")
        (tmp_path / "notes.md").write_text(f"run {len(found)}", encoding="utf-8")
        found.append(asyncio.run(revision()))
    assert found[0] == found[1] != found[2]


@pytest.mark.parametrize(("reply", "speech"), [("[hm] Yes.", "Yes."), ("[hm", "")])
def test_reasoning_in_the_markup_that_a_tokenizer_declares_is_never_speech(llama, reply, speech):
    template = Template(llama, None, {})
    fields = {"thinking": {"open": "[", "close": "]", "content": "text"}, "content": {"content": "text"}}
    template.tokenizer.response_template = {"start_anchor": "<|start|>assistant:", "fields": fields}
    prompt = template.encode(ask("[hello]").messages)
    assert template.read(template.tokenizer.encode(reply), prompt) == (reply, speech, "hm")
    assert template.read([], prompt) == ("", "", "")


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_an_error_fails_its_requests_and_spoils_no_later_one(tmp_path, monkeypatch, architecture):
    errors = [RuntimeError("out of\nmemory")]

    def fail_once(_):
        if errors:
            raise errors.pop()

    before_each_step(monkeypatch, fail_once)
    name, request = make_model(tmp_path, architecture), ask(prose(300))
    failure, reply = run(name, [request], [request])
    assert repr(failure) == "CallFailed('out of memory')"
    assert_same_as_generate(name, [request], [reply])


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
@pytest.mark.parametrize("ending", ["cancel", "close"])
def test_work_stops_in_the_middle_of_a_prompt(tmp_path, monkeypatch, steps, architecture, ending):
    entered, resume = threading.Event(), threading.Event()
    before_each_step(monkeypatch, lambda _: (entered.set(), resume.wait(), None)[-1])

    async def main():
        model = LocalModel(make_model(tmp_path, architecture))
        call = asyncio.create_task(model.complete(ask(prose(1500), 50)))
        await asyncio.to_thread(entered.wait)
        closing = asyncio.create_task(model.close()) if ending == "close" else call.cancel()
        with pytest.raises(CallFailed if ending == "close" else asyncio.CancelledError):
            await call
        resume.set()
        if ending == "close":
            await closing
        else:
            await model.complete(ask("hello", 1))
            await model.close()
        with pytest.raises(CallFailed, match="closed"):
            await model.complete(ask("hello"))

    asyncio.run(main())
    assert len(steps) == (1 if ending == "close" else 2)


@pytest.mark.parametrize("extra", [{"top_k": 5}, {"dtype": "int4"}, {"chat_template_kwargs": "no"}])
def test_a_wrong_extra_is_refused_by_name(extra):
    with pytest.raises(BadInput, match=next(iter(extra))):
        LocalModel("any", extra=extra)


def test_naming_the_dtype_that_another_machine_chose_gives_its_pins(llama, monkeypatch):
    async def pins(extra, default):
        monkeypatch.setattr(networks, "_default_dtype", lambda _: default)
        async with open_model(
            choose_model(llama, "local", EndpointSettings(models={llama: {"extra": extra}}))
        ) as model:
            return model.pins()

    first = asyncio.run(pins({}, "bfloat16"))
    assert asyncio.run(pins({}, "float32")) != first
    assert asyncio.run(pins({"dtype": "bfloat16"}, "float32")) == first


def test_int8_is_pinned_and_near_float32_in_any_batch(llama):
    async def chances(dtype, beside):
        model = LocalModel(llama, extra={"dtype": dtype})
        others = (ask(prose(400, seed)) for seed in range(beside))  # Some steps then end no prompt.
        *_, reply = await asyncio.gather(*map(model.complete, [*others, ask("Hello", options=("a", "b"))]))
        await model.close()
        assert model.adaptations()["dtype"] == dtype
        return reply.probabilities

    exact, alone = asyncio.run(chances("float32", 0)), asyncio.run(chances("int8", 0))
    assert alone != exact and alone == pytest.approx(exact, rel=0.5)
    assert asyncio.run(chances("int8", 3)) == pytest.approx(alone, rel=0.1)


def test_a_closed_model_is_freed_before_the_next_one_loads(llama, monkeypatch):
    load, loaded = networks.load_network, []

    def load_and_watch(*arguments):
        network, dtype = load(*arguments)
        loaded.append(weakref.ref(network))
        return network, dtype

    monkeypatch.setattr(networks, "load_network", load_and_watch)
    gc.disable()  # A long-lived object is seldom collected by itself.
    try:
        run(llama, [ask("Hello")])
        run(llama, [ask("Hello")])
        assert loaded[0]() is None
    finally:
        gc.enable()


def test_a_society_run_that_names_its_dtype_resumes_with_that_one_only(llama, tmp_path):
    def respond(dtype):
        named = {llama: {"backend": "local", "extra": {"dtype": dtype}}}
        get_response(ResponseSettings(test_model=llama, models=named, output_root=tmp_path, max_calls=1))

    for _ in range(2):
        with pytest.raises(Stopped, match="max_calls"):
            respond("int8")
    with pytest.raises(BadInput, match="dtype"):
        respond("float32")


def test_a_processor_that_has_bfloat16_still_defaults_to_what_can_be_repeated(llama, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_bf16": True})
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    assert networks.load_network(llama, None, None)[1] == "float32"


def test_a_model_that_cannot_chat_or_lacks_weights_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"no config\.json"):
        run(str(tmp_path))
    with pytest.raises(BadInput, match="no chat template"):
        run(make_model(tmp_path, template=None))
    name = make_model(tmp_path)
    AutoConfig.from_pretrained(name, num_hidden_layers=3).save_pretrained(name)
    with pytest.raises(BadInput, match=r"weights lack model\.layers\.2"):
        run(name)


@pytest.mark.parametrize("name", ["nobody/no-such-model", "llama3:8b"])
def test_an_unknown_model_is_refused_before_torch_loads(monkeypatch, name):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    script = f"""
import asyncio, sys
from stillme.models.local import LocalModel
try:
    asyncio.run(LocalModel({name!r}).open())
except Exception as error:
    print(type(error).__name__, "torch" in sys.modules, error)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert result.stdout.startswith(f"BadInput False cannot load the local model {name}: no such folder")
    assert (result.stdout.count("\n"), result.stderr) == (1, "")


def test_a_real_model_answers_quietly(capfd):
    async def main():
        model = LocalModel("HuggingFaceTB/SmolLM2-135M-Instruct", extra={"dtype": "float32"})
        info = await model.open()
        capfd.readouterr()  # A first run downloads.
        question = ask("What is the capital of France?", 30)
        replies = await asyncio.gather(
            model.complete(question), model.complete(replace(question, options=("The", "Banana")))
        )
        await model.close()
        return info, model.adaptations(), *replies

    info, adaptations, answer, probe = asyncio.run(main())
    assert (len(info.revision), info.window) == (40, 8192)
    assert adaptations == {"dtype": "float32", "system_folded": False}
    assert "Paris" in answer.text and answer.status == "ok"
    assert probe.probabilities[0] > 0.3 > 0.01 > probe.probabilities[1]
    assert capfd.readouterr() == ("", "")

"""Loads a network onto the best device, and prepares it for packed requests where that is exact."""

import atexit
import ctypes
import gc
import platform
import threading
from typing import Any

import psutil
import torch
from transformers import AttentionInterface, AutoModelForCausalLM
from transformers.utils import logging

from stillme.errors import BadInput
from stillme.models.local.attention import attend
from stillme.models.onednn import lay_out, suitable_layers

PACKABLE = frozenset(
    {"gemma", "gemma3", "gemma3_text", "granite", "llama", "mistral", "mixtral", "olmo2", "phi3"}
    | {"qwen2", "qwen3", "qwen3_moe", "smollm3"}
)
"""Architectures in which tokens interact only through full or sliding-window attention. Each has a test."""

atexit.register(gc.freeze)  # Collecting torch's objects would delay every exit by over a second.


def load_network(name: str, revision: str | None, dtype: str | None) -> tuple[Any, str]:
    """The network and its dtype. In `int8` it runs on the CPU."""
    if dtype == "int8":
        from stillme.models.int8 import quantise

        quantise(network := read_network(name, revision, "auto"))
        return network, dtype
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    dtype = dtype or _default_dtype(device)
    return read_network(name, revision, dtype).to(device), dtype


def read_network(name: str, revision: str | None, dtype: str) -> Any:
    """The network on the CPU."""
    _free_closed_networks()
    logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    network, report = AutoModelForCausalLM.from_pretrained(
        name,
        revision=revision,
        dtype=dtype,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if report["missing_keys"]:  # transformers fills them at random.
        raise BadInput(f"its weights lack {min(report['missing_keys'])}")
    return network


def _free_closed_networks() -> None:
    """A study loads one after another. They hold cycles, and the GNU C library keeps what they free."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _default_dtype(device: torch.device) -> str:
    """In 16 bits, tokens depend on which requests share a batch. But a GPU seldom has the memory for 32."""
    is_old_gpu = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return "float32" if device.type == "cpu" or is_old_gpu else "bfloat16"


def is_packable(config: Any) -> bool:
    rotation = str(getattr(config.get_text_config(), "rope_parameters", ""))
    depends_on_length = "dynamic" in rotation or "longrope" in rotation
    return config.model_type in PACKABLE and not depends_on_length


def cache_budget(network: Any) -> int:
    """How many tokens of key-value cache fit in half of the memory that is free after loading."""
    if network.device.type == "cpu":
        memory = psutil.virtual_memory().available
    elif network.device.type == "mps":
        memory = torch.mps.recommended_max_memory() - network.get_memory_footprint()
    else:
        memory, _ = torch.accelerator.get_memory_info()
    config = network.config.get_text_config()
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    token_bytes = 2 * config.num_hidden_layers * config.num_key_value_heads * width * network.dtype.itemsize
    return int(memory // 2 // token_bytes)


def prepare_for_packing(network: Any, closed: threading.Event) -> None:
    AttentionInterface.register("stillme", attend)
    network.set_attn_implementation("stillme")
    for linear in suitable_layers(network):
        if not closed.is_set():
            lay_out(linear)
            linear.weight = None  # Two copies might not fit in memory.

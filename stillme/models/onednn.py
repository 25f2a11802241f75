"""Speeds up linear layers on an x86 CPU. The results differ only by rounding."""

from typing import Any

import torch

_NEEDS = {torch.float32: "avx2", torch.bfloat16: "avx512_bf16"}


def suitable_layers(network: Any) -> list[Any]:
    """The linear layers that `lay_out` can take on this machine."""
    linears = (module for module in network.modules() if type(module) is torch.nn.Linear)
    return [
        linear
        for linear in linears
        if linear.weight.is_cpu
        and torch.backends.mkldnn.is_available()
        and torch.cpu.get_capabilities().get(_NEEDS.get(linear.weight.dtype))
    ]


def lay_out(linear: Any) -> None:
    """Give oneDNN the weights in its own layout, as torch.compile does, to save it a copy at every call."""
    weight, bias = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 32), linear.bias
    linear.forward = lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")

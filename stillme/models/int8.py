"""A linear layer in 8-bit integers, which takes a quarter of the memory of float32 and less time."""

import math
from functools import cache

import torch
from scipy.linalg import hadamard

_LARGEST_WEIGHT = 63
"""Not 127: AVX2 adds products in 16 bits, and larger weights could overflow there."""
_ROWS_AT_ONCE = 128
"""Few enough to stay in the processor's cache while the model loads."""
_TOKENS_AT_ONCE = 63
"""For more tokens oneDNN rearranges the weights at every call, which takes up to four times as long."""
_POINTWISE = ([1, 1], [0, 0], [1, 1], 1)
"""Stride, padding, dilation and groups. oneDNN is faster on a 1x1 convolution than on the same product."""


class Int8Linear(torch.nn.Module):  # type: ignore[misc]
    """Each row of weights and each token has its own scale. The integer sums are exact on any CPU."""

    def __init__(self, linear: torch.nn.Linear, *, use_onednn: bool) -> None:
        super().__init__()
        self._weights = torch.empty(linear.weight.shape, dtype=torch.int8)
        self._scales = torch.empty(linear.out_features)
        for start in range(0, linear.out_features, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            integers, scales = _quantise(linear.weight.detach()[rows].float(), _LARGEST_WEIGHT)
            self._weights[rows], self._scales[rows] = integers, scales.flatten()
        self._zeros = torch.zeros(linear.out_features, dtype=torch.long)
        self._bias = 0 if linear.bias is None else linear.bias.detach().float()
        self._use_onednn = use_onednn
        if use_onednn:
            kernel, typical_input = self._weights[:, :, None, None], [1, linear.in_features, 1, 48]
            self._weights = torch.ops.onednn.qconv_prepack(
                kernel, self._scales, 1.0, 128, *_POINTWISE, typical_input
            )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """`inputs` is shaped (batch, tokens, features)."""
        if not inputs.numel():
            return inputs.new_empty(*inputs.shape[:-1], len(self._scales))
        integers, scales = _quantise(inputs, 127)
        if self._use_onednn:
            parts = integers.tensor_split(math.ceil(inputs.shape[1] / _TOKENS_AT_ONCE), dim=1)
            sums = torch.cat([self._convolve(part) for part in parts], dim=1)
        else:
            sums = integers @ self._weights.float().T * self._scales
        return sums.mul_(scales).add_(self._bias)

    def _convolve(self, integers: torch.Tensor) -> torch.Tensor:
        image = (integers + 128).to(torch.uint8)[None].permute(0, 3, 1, 2)
        weights = (self._weights, self._scales, self._zeros)
        return torch.ops.onednn.qconv_pointwise(
            image, 1.0, 128, *weights, None, *_POINTWISE, 1.0, 0, torch.float32, "none", [], ""
        ).permute(0, 2, 3, 1)[0]


def quantise(network: torch.nn.Module) -> None:
    """Put every linear layer in 8-bit integers, and all else in float32."""
    for module in [module for module in network.modules() if type(module) is not torch.nn.Linear]:
        for name, child in list(module.named_children()):
            if type(child) is torch.nn.Linear:
                setattr(module, name, Int8Linear(child, use_onednn=has_onednn()))
    network.float()


def has_onednn() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2"))


def _quantise(rows: torch.Tensor, largest: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Whole numbers from -`largest` to `largest`, and each row's scale.

    A language model has a few very large activations, beside which the others would round to zero. Rotating
    both weights and inputs spreads them out, and leaves the product unchanged.
    """
    block = math.gcd(rows.shape[-1], 128)
    rotated = (rows.reshape(-1, block) @ _rotation(block)).reshape(rows.shape)
    scales = rotated.abs().amax(-1, keepdim=True).clamp_min(1e-12) / largest
    return rotated.div_(scales).round_(), scales


@cache
def _rotation(size: int) -> torch.Tensor:
    return torch.tensor(hadamard(size) / math.sqrt(size), dtype=torch.float32)

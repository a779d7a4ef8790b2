"""What `bench.inference` runs: a model's products in GPU style, each with PyTorch's calls for the same work."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from triton import cdiv

from examples import inference, models

WIDTH, GROUP = 4096, 128
"""The inputs and outputs of a linear layer, and the 4-bit weights that share a scale."""
HEADS, KEY_HEADS, HEAD = 32, 8, 128


@dataclasses.dataclass
class Case:
    """Every side allocates its result."""

    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    bytes_read: int
    flops: float
    roundings: int = 1
    """How many roundings to the result's type the sides may differ by."""


def check(case: Case) -> None:
    """A peer may round its weights or its sums to 16 bits at another point."""
    ours = case.ours()
    tolerance = max(1e-5, case.roundings * torch.finfo(ours.dtype).eps) if ours.is_floating_point() else 0
    for name, peer in case.peers.items():
        expected = peer().double()
        if not (ours - expected).norm() <= tolerance * expected.norm():
            raise ValueError(f"anytile's values are not those of {name}")


def _launch(kernel: Any, x: Any, weights: Any, scales: Any, depth: int) -> Any:
    """With the tiles that a GPU's autotuner would choose."""
    (M, K), N = x.shape, len(weights)
    out = torch.empty(M, N, dtype=x.dtype if x.is_floating_point() else torch.int32)
    rows, columns = (16, 64) if M <= 16 else (128, 128)
    kernel[(cdiv(M, rows) * cdiv(N, columns),)](x, weights, scales, out, M, N, K, rows, columns, depth)
    return out


def random_bytes(*shape: int) -> Any:
    return torch.randint(-128, 128, shape, dtype=torch.int8)


def float_linear(rows: int, dtype: Any, width: int = WIDTH) -> Case:
    x, weights = torch.randn(rows, width).to(dtype), torch.randn(width, width).to(dtype)
    peers = {"linear": lambda: functional.linear(x, weights)}
    if rows == 1:
        peers["mv"] = lambda: torch.mv(weights, x[0])[None]
    ours = functools.partial(_launch, inference.linear, x, weights, None, 64)
    return Case(ours, peers, weights.nbytes, 2 * rows * width**2)


def int8_linear(rows: int, width: int = WIDTH) -> Case:
    x, weights = random_bytes(rows, width), random_bytes(width, width)
    ours = functools.partial(_launch, inference.linear, x, weights, None, 128)
    return Case(ours, {"_int_mm": lambda: torch._int_mm(x, weights.T)}, weights.nbytes, 2 * rows * width**2)


def int8_weights(rows: int, width: int = WIDTH) -> Case:
    x, weights, scales = torch.randn(rows, width).bfloat16(), random_bytes(width, width), torch.rand(width).bfloat16()
    peers = {
        "_weight_int8pack_mm": lambda: torch._weight_int8pack_mm(x, weights, scales),
        "widen, linear": lambda: functional.linear(x, weights.bfloat16()) * scales,
    }
    ours = functools.partial(_launch, inference.linear, x, weights, scales, 128)
    return Case(ours, peers, weights.nbytes, 2 * rows * width**2)


def int4_weights(rows: int, width: int = WIDTH) -> Case:
    """PyTorch's weights are laid out beforehand in an order of its own."""
    x, digits = torch.randn(rows, width).bfloat16(), torch.randint(16, (width, width), dtype=torch.int32)
    scales = torch.rand(width // GROUP, width).bfloat16()
    weights = (digits[:, ::2] | digits[:, 1::2] << 4).byte()
    packed = torch._convert_weight_to_int4pack_for_cpu(digits, 1)
    scales_and_zeros = torch.stack([scales, torch.zeros_like(scales)], -1)
    peers = {"_weight_int4pack_mm": lambda: torch._weight_int4pack_mm_for_cpu(x, packed, GROUP, scales_and_zeros)}
    ours = functools.partial(_launch, inference.linear_int4, x, weights, scales, GROUP)
    return Case(ours, peers, weights.nbytes + scales.nbytes, 2 * rows * width**2)


def prefill(dtype: Any, tokens: int = 1000) -> Case:
    q = torch.randn(1, tokens, HEADS, HEAD).to(dtype)
    k, v = torch.randn(2, 1, tokens, KEY_HEADS, HEAD).to(dtype)

    def ours() -> Any:
        out, sizes = torch.empty_like(q), (tokens, HEADS // KEY_HEADS, HEAD**-0.5, HEAD, HEAD, True, 128, 64)
        grid = (cdiv(tokens, 128), HEADS, 1)
        models.grouped_query_attention[grid](q, k, v, out, *q.stride()[:3], *k.stride()[:3], *sizes)
        return out

    def attend() -> Any:
        by_heads = (tensor.transpose(1, 2) for tensor in (q, k, v))
        return functional.scaled_dot_product_attention(*by_heads, is_causal=True, enable_gqa=True).transpose(1, 2)

    return Case(ours, {"attention": attend}, q.nbytes + 2 * k.nbytes, 2 * HEADS * tokens**2 * HEAD)


def decode(dtype: Any, tokens: int = 2000, batch: int = 4) -> Case:
    q = torch.randn(batch, HEADS, 1, HEAD).to(dtype)
    k, v = torch.randn(2, batch, KEY_HEADS, tokens, HEAD).to(dtype)
    group = HEADS // KEY_HEADS

    def ours() -> Any:
        out = torch.empty_like(q)
        inference.decode_attention[(batch * KEY_HEADS,)](q, k, v, out, tokens, tokens, group, HEAD**-0.5, HEAD, 16, 64)
        return out

    attend = functional.scaled_dot_product_attention
    peers = {
        "attention": lambda: attend(q, k, v, enable_gqa=True),
        "attention by groups": lambda: attend(q.view(batch, KEY_HEADS, group, HEAD), k, v).view(q.shape),
    }
    return Case(ours, peers, 2 * k.nbytes, 4 * batch * HEADS * tokens * HEAD)


LINEAR: dict[str, Callable[..., Case]] = {
    "f32": functools.partial(float_linear, dtype=torch.float32),
    "bf16": functools.partial(float_linear, dtype=torch.bfloat16),
    "int8": int8_linear,
    "bf16 by int8": int8_weights,
    "bf16 by int4": int4_weights,
}
CASES: dict[str, Callable[[], Case]] = {
    **{
        f"linear, {types}, {rows} row{'s' if rows > 1 else ''}": functools.partial(make, rows)
        for types, make in LINEAR.items()
        for rows in (1, 8, 512)
    },
    "prefill attention, f32": functools.partial(prefill, torch.float32),
    "prefill attention, bf16": functools.partial(prefill, torch.bfloat16),
    "decode attention, f32": functools.partial(decode, torch.float32),
    "decode attention, bf16": functools.partial(decode, torch.bfloat16),
}

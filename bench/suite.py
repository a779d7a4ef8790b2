"""What the CPU benchmark runs: kernels in GPU style, each with its peers. Every side allocates its result."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from triton import cdiv, next_power_of_2

from examples import layers
from examples.padded import grouped_matmul, padded_attention, padded_softmax


@dataclasses.dataclass
class Case:
    """`ours`, `eager` and `numpy` all take `inputs`."""

    inputs: list[Any]
    ours: Callable[..., Any]
    eager: Callable[..., Any]
    numpy: Callable[..., Any] | None = None
    flops: float = 0
    """Zero for a kernel that is bound by memory."""
    bytes_read: int | None = None
    """If it is not all of the inputs."""


def _by_rows(kernel: Any) -> Callable[..., Any]:
    def launch(x: Any, *others: Any) -> Any:
        out = torch.empty_like(x)
        kernel[(len(x),)](x, *others, out, x.shape[1], next_power_of_2(x.shape[1]))
        return out

    return launch


def add(count: int = 2048 * 4096) -> Case:
    def ours(x: Any, y: Any) -> Any:
        out = torch.empty_like(x)
        layers.add[(cdiv(count, 1024),)](x, y, out, count, 1024)
        return out

    return Case([torch.randn(count), torch.randn(count)], ours, lambda x, y: x + y, np.add)


def softmax(rows: int = 4096) -> Case:
    def numpy(x: Any) -> Any:
        e = np.exp(x - x.max(1, keepdims=True))
        return e / e.sum(1, keepdims=True)

    return Case([torch.randn(rows, 1152)], _by_rows(padded_softmax), lambda x: x.softmax(1), numpy)


def rms_norm() -> Case:
    inputs = [torch.randn(1024, 5120), torch.randn(5120)]
    return Case(inputs, _by_rows(layers.rms_norm), lambda x, w: functional.rms_norm(x, w.shape, w, 1e-5))


def layer_norm() -> Case:
    inputs = [torch.randn(4096, 1280), torch.randn(1280), torch.randn(1280)]
    return Case(inputs, _by_rows(layers.layer_norm), lambda x, w, b: functional.layer_norm(x, w.shape, w, b))


def layer_norm_backward() -> Case:
    def ours(d: Any, x: Any, w: Any, mean: Any, scale: Any) -> Any:
        d_x, parts = torch.empty_like(x), torch.empty(2, 16, 1280)
        layers.layer_norm_backward[(16,)](d, x, w, mean, scale, d_x, parts[0], parts[1], 256, 1280, 2048)
        return d_x, *(torch.from_numpy(total) for total in parts.numpy().sum(1))

    def eager(d: Any, x: Any, w: Any, mean: Any, scale: Any) -> Any:
        return torch.ops.aten.native_layer_norm_backward(d, x, [1280], mean, scale, w, w, [True] * 3)

    x, w = torch.randn(4096, 1280), torch.randn(1280)
    return Case([torch.randn_like(x), x, w, *torch.native_layer_norm(x, [1280], w, w, 1e-5)[1:]], ours, eager)


def swiglu() -> Case:
    inputs = [torch.randn(512, 11008), torch.randn(512, 11008)]
    return Case(inputs, _by_rows(layers.swiglu), lambda gate, up: functional.silu(gate) * up)


def rope() -> Case:
    def ours(x: Any, cos: Any, sin: Any) -> Any:
        out = torch.empty_like(x)
        layers.rope[(len(x),)](x, cos, sin, out, 32, 40, 32, 64)
        return out

    def eager(x: Any, cos: Any, sin: Any) -> Any:
        first, second = x.chunk(2, -1)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)

    return Case([torch.randn(2048, 32, 80), torch.randn(2048, 1, 40), torch.randn(2048, 1, 40)], ours, eager)


def cross_entropy() -> Case:
    def ours(x: Any, labels: Any) -> Any:
        out = torch.empty(len(x))
        layers.cross_entropy[(len(x),)](x, labels, out, x.shape[1], 4096)
        return out

    inputs = [torch.randn(256, 50257), torch.randint(50257, (256,))]
    return Case(inputs, ours, lambda x, labels: functional.cross_entropy(x, labels, reduction="none"))


def embedding() -> Case:
    def ours(table: Any, tokens: Any) -> Any:
        out = torch.empty(len(tokens), 768)
        layers.embedding[(cdiv(len(tokens), 8), 1)](table, tokens, out, len(tokens), 768, 8, 1024)
        return out

    inputs = [torch.randn(50257, 768), torch.randint(50257, (8192,))]
    take = functools.partial(np.take, axis=0)
    return Case(inputs, ours, lambda table, at: functional.embedding(at, table), take, bytes_read=8192 * 768 * 4)


def cumsum() -> Case:
    return Case([torch.randn(2048, 3000)], _by_rows(layers.cumsum), lambda x: x.cumsum(1), lambda x: x.cumsum(1))


def transpose() -> Case:
    def ours(x: Any) -> Any:
        out = torch.empty(x.shape[::-1])
        layers.transpose[tuple(cdiv(extent, 64) for extent in x.shape)](x, out, *x.shape, 64)
        return out

    return Case([torch.randn(5120, 1280)], ours, lambda x: x.T.contiguous(), lambda x: x.T.copy())


def matmul(size: int, is_turned: bool = False, dtype: Any = torch.float32) -> Case:
    def ours(a: Any, b: Any) -> Any:
        out, grid = torch.empty_like(a), (cdiv(size, 128) ** 2,)
        grouped_matmul[grid](a, b, out, size, size, size, *a.stride(), *b.stride(), *out.stride(), 128, 128, 64)
        return out

    a, b = (torch.randn(size, size).to(dtype) for _ in range(2))
    numpy = np.matmul if dtype == torch.float32 else None
    return Case([a, b.T if is_turned else b], ours, lambda a, b: a @ b, numpy, 2 * size**3)


def attention(head: int, is_causal: bool = False, heads: int = 8) -> Case:
    def ours(q: Any, k: Any, v: Any) -> Any:
        out, sizes = torch.empty_like(q), (head, next_power_of_2(head), 128, 64)
        padded_attention[(1024 // 128, heads)](q, k, v, out, None, 1024, head, head**-0.5, *sizes, is_causal)
        return out

    def eager(q: Any, k: Any, v: Any) -> Any:
        return functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)

    inputs = [torch.randn(1, heads, 1024, head) for _ in range(3)]
    flops = 4 * heads * 1024**2 * head
    return Case(inputs, ours, eager, flops=flops / 2 if is_causal else flops)


def paged_decode() -> Case:
    def ours(q: Any, k: Any, v: Any, pages: Any, lengths: Any) -> Any:
        out = torch.empty_like(q)
        layers.paged_decode[q.shape[:2]](q, k, v, pages, lengths, out, pages.shape[1], 128**-0.5, 4, 128, 16)
        return out

    def eager(q: Any, k: Any, v: Any, pages: Any, lengths: Any) -> Any:
        keys, values = (cache[pages].transpose(1, 2).flatten(2, 3) for cache in (k, v))
        inside = torch.arange(keys.shape[2]) < lengths[:, None, None, None]
        return functional.scaled_dot_product_attention(q, keys, values, inside)

    caches = [torch.randn(512, 8, 16, 128) for _ in range(2)]
    inputs = [torch.randn(8, 8, 4, 128), *caches, torch.randperm(512).view(8, 64), torch.randint(1010, 1025, (8,))]
    return Case(inputs, ours, eager)


CASES: dict[str, Callable[[], Case]] = {
    "add, 8M": add,
    "softmax 4096x1152": softmax,
    "RMSNorm 1024x5120": rms_norm,
    "layer norm 4096x1280": layer_norm,
    "layer norm backward": layer_norm_backward,
    "SwiGLU 512x11008": swiglu,
    "RoPE 2048x32x80": rope,
    "cross-entropy 256x50257": cross_entropy,
    "embedding 8192x768": embedding,
    "cumsum 2048x3000": cumsum,
    "transpose 5120x1280": transpose,
    "matmul 1152^3": functools.partial(matmul, 1152),
    "matmul 2048^3": functools.partial(matmul, 2048),
    "matmul 1152^3, B turned": functools.partial(matmul, 1152, is_turned=True),
    "matmul 1152^3, bf16, B turned": functools.partial(matmul, 1152, is_turned=True, dtype=torch.bfloat16),
    **{f"attention 8x1024x{head}": functools.partial(attention, head) for head in (72, 80, 96)},
    "causal attention 8x1024x80": functools.partial(attention, 80, is_causal=True),
    "paged decode 8x1024": paged_decode,
}

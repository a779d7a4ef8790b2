"""Kernels at their true size against the same kernels padded by hand, on an NVIDIA GPU: `python -m bench.gpu`.

Both sides are tuned over the same configurations. The padded kernels have nothing for anytile to change, so
they are compiled by stock Triton alone.
"""

import dataclasses
import functools
import multiprocessing
import os
import statistics
from collections.abc import Callable
from typing import Any

import anytile
import torch
import triton
import triton.language as tl
from triton.runtime.errors import OutOfResources

from examples.kernels import LOG2_E, attention, softmax

HEADS, TOKENS, ROWS = 64, 4096, 8192
SIZES = {"attention": (72, 80, 96, 160, 192), "softmax": (1152, 5120, 18432, 36864)}
# Queries, keys, warps and stages.
ATTENTION_CONFIGS = (
    (64, 64, 4, 2), (64, 64, 4, 3), (64, 128, 4, 2), (128, 64, 4, 3),
    (128, 64, 8, 2), (128, 64, 8, 3), (128, 128, 8, 2), (128, 128, 8, 3),
)  # fmt: skip
ROUNDS = 5


@triton.jit
def padded_softmax(source: tl.tensor, out: tl.tensor, WIDTH: tl.constexpr, PADDED: tl.constexpr) -> None:
    columns = tl.arange(0, PADDED)
    row = tl.program_id(0).to(tl.int64) * WIDTH
    x = tl.load(source + row + columns, columns < WIDTH, float("-inf")).to(tl.float32)
    e = tl.exp(x - tl.max(x, 0))
    tl.store(out + row + columns, e * (1 / tl.sum(e, 0)), columns < WIDTH)


@triton.jit
def padded_attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, tokens: tl.tensor, scale: tl.tensor,
    HEAD: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr, PADDED: tl.constexpr,
) -> None:  # fmt: skip
    head = tl.program_id(1).to(tl.int64) * tokens * HEAD
    lanes = tl.arange(0, PADDED)[None, :]
    mine = head + (tl.program_id(0) * QUERIES + tl.arange(0, QUERIES))[:, None] * HEAD
    query = tl.load(q + mine + lanes, lanes < HEAD, 0.0)
    top = tl.full((QUERIES,), float("-inf"), tl.float32)
    weight = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, PADDED), tl.float32)
    for first in range(0, tokens, KEYS):
        theirs = head + (first + tl.arange(0, KEYS))[:, None] * HEAD
        score = tl.dot(query, tl.trans(tl.load(k + theirs + lanes, lanes < HEAD, 0.0)))
        new_top = tl.maximum(top, tl.max(score, 1) * scale)
        share = tl.exp2(score * scale - new_top[:, None])
        fade = tl.exp2(top - new_top)
        weight = weight * fade + tl.sum(share, 1)
        total = tl.dot(share.to(query.dtype), tl.load(v + theirs + lanes, lanes < HEAD, 0.0), total * fade[:, None])
        top = new_top
    tl.store(out + mine + lanes, total / weight[:, None], lanes < HEAD)


@dataclasses.dataclass(frozen=True)
class Variant:
    name: str
    size: int
    is_padded: bool
    config: tuple[int, ...]

    def bind(self, tensors: list[Any]) -> Callable[..., Any]:
        """Takes the inputs, then the output."""
        padding = [triton.next_power_of_2(self.size)] if self.is_padded else []
        if self.name == "softmax":
            kernel = padded_softmax if self.is_padded else softmax
            return functools.partial(
                kernel.run, *tensors, self.size, *padding, grid=(ROWS,), num_warps=self.config[0], warmup=False
            )
        queries, keys, warps, stages = self.config
        kernel = padded_attention if self.is_padded else attention
        arguments = (*tensors, TOKENS, self.size**-0.5 * LOG2_E, self.size, queries, keys, *padding)
        return functools.partial(
            kernel.run, *arguments, grid=(TOKENS // queries, HEADS), num_warps=warps, num_stages=stages, warmup=False
        )


def variants(name: str, size: int) -> list[Variant]:
    warps = [(count,) for count in (1, 2, 4, 8, 16, 32) if size // count <= 8192]
    return [
        Variant(name, size, is_padded, config)
        for is_padded in (False, True)
        for config in (warps if name == "softmax" else ATTENTION_CONFIGS)
    ]


def precompile(variant: Variant) -> None:
    anytile.enable("cuda")
    is_softmax = variant.name == "softmax"
    tensor = torch.empty(16, device="cuda", dtype=torch.bfloat16 if is_softmax else torch.half)
    variant.bind([tensor] * (2 if is_softmax else 4))(warmup=True)


def measure(name: str, size: int) -> float:
    """How many times as fast as the best padded variant the best true one is."""
    if name == "softmax":
        inputs = [torch.randn(ROWS, size, device="cuda", dtype=torch.bfloat16)]
        expected = inputs[0].softmax(1)
    else:
        inputs = [torch.randn(4, HEADS // 4, TOKENS, size, device="cuda", dtype=torch.half) for _ in range(3)]
        expected = torch.nn.functional.scaled_dot_product_attention(*inputs)
    out = torch.empty_like(expected)

    def time(variant: Variant) -> float:
        return (
            float(triton.testing.do_bench(variant.bind([*inputs, out]), warmup=5, rep=30, return_mode="median")) * 1000
        )

    times = {}
    for variant in variants(name, size):
        out.fill_(float("nan"))
        try:
            variant.bind([*inputs, out])()
        except OutOfResources:
            continue
        if not (out.float() - expected.float()).norm() < 1e-2 * expected.float().norm():
            raise SystemExit(f"wrong values from {variant}")
        times[variant] = time(variant)
    best = [min((it for it in times if it.is_padded == side), key=times.__getitem__) for side in (False, True)]
    rounds = [[time(variant) for variant in best] for _ in range(ROUNDS)]
    ours, padded = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{name:<10}{size:>6}{ours:>12.1f}{padded:>11.1f}{padded / ours:>8.2f}x  {best[0].config} {best[1].config}",
        flush=True,
    )
    return float(padded / ours)


def main() -> None:
    with multiprocessing.get_context("spawn").Pool(min(16, len(os.sched_getaffinity(0)))) as pool:
        pool.map(precompile, [it for name, sizes in SIZES.items() for size in sizes for it in variants(name, size)], 1)
    anytile.enable("cuda")
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}")
    print(f"{'':<16}{'anytile us':>12}{'padded us':>11}{'speed':>9}  best configurations")
    for name, sizes in SIZES.items():
        print(f"{name}: geometric mean {statistics.geometric_mean([measure(name, size) for size in sizes]):.3f}x")


if __name__ == "__main__":
    main()

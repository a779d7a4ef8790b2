"""What anytile adds to compiling and to a cached launch on an NVIDIA GPU: `python -m bench.overhead`."""

import functools
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import anytile
import torch
import triton

from bench.gpu import take_side, take_turns
from bench.problems import STOCK, UNEDITED
from examples.padded import grouped_matmul, padded_attention, padded_softmax

SIDES = (STOCK, UNEDITED)
LAUNCHES, BATCH_SIZES, SERVING_TURNS = 200, 1000, 15


def compile_seconds(kernel: Any, launch: Callable[[], Any], side: str) -> float:
    """A first launch, with nothing in any cache."""
    with tempfile.TemporaryDirectory() as folder, triton.knobs.cache.scope():
        triton.knobs.cache.dir = folder
        kernel.device_caches.clear()
        start = time.perf_counter()
        launch()
        return time.perf_counter() - start


def launch_seconds(kernel: Any, launch: Callable[[], Any], side: str) -> float:
    launch()
    launch()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(LAUNCHES):
        launch()
    return (time.perf_counter() - start) / LAUNCHES


def serve_changing_sizes() -> None:
    """Each launch has a new batch size and new arrays, as in a server, and none may compile."""
    x, weights, out = (torch.randn(4096, 256, device="cuda", dtype=torch.half) for _ in range(3))
    batches = [(x[rows:], out[rows:], rows) for rows in range(2, 2 + BATCH_SIZES)]
    kernels = {side: triton.jit(grouped_matmul.fn) for side in SIDES}
    seconds: dict[str, list[float]] = {side: [] for side in SIDES}

    def serve(side: str) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for left, result, rows in batches:
            sizes = rows, 256, 256, 256, 1, 256, 1, 256, 1
            kernels[side][(triton.cdiv(rows, 128),)](left, weights, result, *sizes, 128, 256, 64, num_warps=8)
        return (time.perf_counter() - start) / len(batches)

    for side in SIDES * SERVING_TURNS:
        take_side(side)
        serve(side)
        if side == UNEDITED:
            anytile.freeze()
        with mock.patch.object(triton, "compile", side_effect=AssertionError("a kernel was compiled after warm-up")):
            seconds[side].append(serve(side))
    stock, ours = (statistics.median(seconds[side]) for side in SIDES)
    print(f"matmul, native, at {BATCH_SIZES} sizes: launch {stock * 1e6:.1f} us, ours {(ours - stock) * 1e6:+.1f} us")


def main() -> None:
    x, y = (torch.randn(256, 256, device="cuda", dtype=torch.half) for _ in range(2))
    cases = {
        "softmax, unchanged": (padded_softmax, lambda: padded_softmax[(1,)](x, y, 1000, 1024)),
        "attention, trimmed and aligned": (
            padded_attention,
            lambda: padded_attention[(1, 1)](x, x, x, y, None, 64, 72, 0.1, 72, 128, 64, 64, False),
        ),
        "attention, trimmed": (
            padded_attention,
            lambda: padded_attention[(1, 1)](x, x, x, y, None, 64, 80, 0.1, 80, 128, 64, 64, False),
        ),
        "matmul, two descriptors": (
            grouped_matmul,
            lambda: grouped_matmul[(1,)](x, x, y, 128, 128, 64, 256, 1, 256, 1, 256, 1, 128, 128, 64),
        ),
        "matmul, native": (
            grouped_matmul,
            lambda: grouped_matmul[(1,)](x, x, y, 128, 256, 64, 256, 1, 256, 1, 256, 1, 128, 256, 64),
        ),
    }
    for name, case in cases.items():
        stock_compile, our_compile = take_turns(SIDES, 3, functools.partial(compile_seconds, *case)).values()
        stock_launch, our_launch = take_turns(SIDES, 101, functools.partial(launch_seconds, *case)).values()
        print(
            f"{name}: compile {stock_compile:.2f} s, ours {our_compile / stock_compile:.2f}x; "
            f"launch {stock_launch * 1e6:.1f} us, ours {(our_launch - stock_launch) * 1e6:+.1f} us"
        )
    serve_changing_sizes()


if __name__ == "__main__":
    main()

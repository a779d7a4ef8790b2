"""What anytile adds to compiling and to a cached launch on an NVIDIA GPU: `python -m bench.overhead`."""

import functools
import tempfile
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import anytile
import torch
import triton

from bench.gpu import take_turns
from bench.problems import STOCK, UNEDITED
from examples.padded import grouped_matmul, padded_attention, padded_softmax

SIDES = (STOCK, UNEDITED)
LAUNCHES, BATCH_SIZES, WARM_UP_SIZES = 200, 1000, 16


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


def serve(name: str, launch: Callable[[Any, Any, int], Any]) -> None:
    """Each launch has a new batch size and new arrays, as in a server, and none may compile after the warm-up."""
    x, y = (torch.randn(2 * BATCH_SIZES, 256, device="cuda", dtype=torch.half) for _ in range(2))
    batches = [(x[size:], y[size:], size) for size in range(2, 2 + BATCH_SIZES)]

    def time_all(side: str) -> float:
        for batch in batches[:WARM_UP_SIZES]:
            launch(*batch)
        if side == UNEDITED:
            anytile.freeze()
        torch.cuda.synchronize()
        with mock.patch.object(triton, "compile", side_effect=AssertionError("a kernel was compiled after warm-up")):
            start = time.perf_counter()
            for batch in batches:
                launch(*batch)
            return (time.perf_counter() - start) / len(batches)

    stock, ours = take_turns(SIDES, 21, time_all).values()
    print(f"{name}, at {BATCH_SIZES} sizes: launch {stock * 1e6:.1f} us, ours {(ours - stock) * 1e6:+.1f} us")


def serve_changing_sizes() -> None:
    weights = torch.randn(256, 256, device="cuda", dtype=torch.half)

    def multiply(x: Any, y: Any, rows: int) -> None:
        grid = (triton.cdiv(rows, 128),)
        grouped_matmul[grid](x, weights, y, rows, 256, 256, 256, 1, 256, 1, 256, 1, 128, 256, 64, num_warps=8)

    def attend(x: Any, y: Any, tokens: int) -> None:
        padded_attention[(triton.cdiv(tokens, 64), 1)](x, x, x, y, None, 64, 80, 0.1, 80, 128, 64, 64, False)

    serve("softmax, unchanged", lambda x, y, rows: padded_softmax[(rows,)](x, y, 200, 256))
    serve("matmul, native", multiply)
    serve("attention, trimmed", attend)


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

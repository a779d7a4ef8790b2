"""How the CPU back end scales with threads, tiles and data, and what a launch costs: `python -m bench.scaling`."""

import functools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import anytile
import torch

from bench import suite
from bench.cpu import keep_freed_memory
from bench.timing import race
from examples import layers
from examples.padded import grouped_matmul, padded_softmax

COMPUTE_BOUND = ("matmul 1152^3", "attention 8x1024x80")


def _call(case: suite.Case) -> Callable[[], Any]:
    return functools.partial(case.ours, *case.inputs)


def _seconds_with(threads: int) -> list[float]:
    """The pool is sized once, so each count of threads takes a process."""
    command, env = [sys.executable, "-m", "bench.scaling", "child"], os.environ | {"ANYTILE_NUM_THREADS": str(threads)}
    return [float(word) for word in subprocess.check_output(command, env=env, text=True).split()]


def _compile_seconds(kernel: Any) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        anytile.compile(kernel.asm["source"], "cpu")
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    turns = [[one / two for one, two in zip(_seconds_with(1), _seconds_with(2), strict=True)] for _ in range(5)]
    for title, *gains in zip(COMPUTE_BOUND, *turns, strict=True):
        print(f"{title}: two threads are {statistics.median(gains):.2f}x as fast as one")
    x = torch.zeros(16)
    sizes, strides = (48, 48, 48), (48, 1, 48, 1, 48, 1)
    tiles = {
        "softmax": [padded_softmax.warmup(x, x, 1000 * scale, 1024 * scale, grid=(1,)) for scale in (1, 64)],
        "matmul": [grouped_matmul.warmup(x, x, x, *sizes, *strides, side, side, side, grid=(1,)) for side in (32, 256)],
    }
    for name, (small, large) in tiles.items():
        print(f"{name}: a tile 64 times as large compiles in {_compile_seconds(large) / _compile_seconds(small):.2f}x")
    times = race({rows: _call(suite.softmax(rows)) for rows in (4096, 40960)})
    print(f"softmax: ten times the rows take {times[40960] / times[4096]:.1f}x")
    for function, arguments in (
        (layers.add, (x, x, x, 16, 16)),
        (layers.layer_norm, (x, x, x, x, 12, 16)),
        (grouped_matmul, (x, x, x, *[2] * 12)),
    ):
        whole = functools.partial(function[(1,)], *arguments)
        kernel = whole()
        ours = functools.partial(kernel.run, 1, 1, 1, 0, kernel.function, (), None, None, None, *arguments)
        times = race({"whole": whole, "ours": ours})
        print(
            f"{kernel.name}: a cached launch takes {times['whole'] * 1e6:.1f} us, "
            f"of which {times['ours'] * 1e6:.1f} are anytile's"
        )


if __name__ == "__main__":
    keep_freed_memory()
    anytile.enable("cpu")
    if sys.argv[1:]:
        print(*race({title: _call(suite.CASES[title]()) for title in COMPUTE_BOUND}).values())
    else:
        main()

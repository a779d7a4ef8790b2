"""anytile against the fastest of PyTorch, `torch.compile` and NumPy: `python -m bench.cpu [--chart FILE] [word...]`."""

import argparse
import ctypes
import functools
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import anytile
import torch
import triton

from bench import ceilings
from bench.chart import bars
from bench.suite import CASES, Case
from bench.timing import OPENBLAS_SETTLE_SECONDS, race

OURS = "anytile"


def keep_freed_memory() -> None:
    """Otherwise each side's time would mostly be the page faults of its new result."""
    trim_threshold, most_mappings = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(most_mappings, 0)


def start() -> ceilings.Ceilings:
    """Gives both sides the same threads, and prints what the machine can do."""
    keep_freed_memory()
    anytile.enable("cpu")
    driver = triton.runtime.driver.active
    threads = driver.get_device_properties(None)["multiprocessor_count"]
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    limits = ceilings.measure(threads)
    print(f"{driver.get_current_target().arch}, {threads} threads, PyTorch {torch.__version__}")
    print(f"A copy moves {limits.copy / 1e9:.1f} GB/s, and the FMA peak is {limits.flops / 1e9:.0f} GFLOP/s\n")
    return limits


def _tensors(result: Any) -> list[Any]:
    arrays = result if isinstance(result, tuple) else [result]
    return [torch.as_tensor(array) for array in arrays]


def measure(title: str, case: Case, limits: ceilings.Ceilings) -> tuple[float, float]:
    """Prints a row, and returns the speed against the best peer and the seconds of a first launch."""
    torch.compiler.reset()
    sides = {OURS: case.ours, "PyTorch": case.eager, "torch.compile": torch.compile(case.eager)}
    calls = {name: functools.partial(side, *case.inputs) for name, side in sides.items()}
    if case.numpy:
        calls["NumPy"] = functools.partial(case.numpy, *(tensor.numpy() for tensor in case.inputs))
    begin = time.perf_counter()
    calls[OURS]()
    first = time.perf_counter() - begin
    expected = _tensors(calls["PyTorch"]())
    for name, call in calls.items():
        for got, right in zip(_tensors(call()), expected, strict=True):
            tolerance = max(1e-5, torch.finfo(right.dtype).eps)
            if not (got - right).float().norm() <= tolerance * right.float().norm():
                raise SystemExit(f"wrong values from {name} in {title}")
    times = race(calls, OPENBLAS_SETTLE_SECONDS) if case.numpy and case.flops else race(calls)
    ours, peer = times.pop(OURS), min(times, key=times.__getitem__)
    if case.flops:
        share = f"{case.flops / limits.flops / ours:.0%} of FMA"
    else:
        read = case.bytes_read or sum(tensor.nbytes for tensor in case.inputs)
        written = sum(tensor.nbytes for tensor in expected)
        share = f"{(read + written) / limits.copy / ours:.0%} of copy"
    print(f"| {title} | {ours * 1000:.2f} | {times[peer] / ours:.2f}x | {peer} | {share} | {first:.2f} |", flush=True)
    return times[peer] / ours, first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the kernels whose titles have one of these")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    arguments = parser.parse_args()
    limits = start()
    print("| Kernel | anytile, ms | Speed | Best peer | Share of the machine | First launch, s |")
    print("|---|---|---|---|---|---|")
    titles = [title for title in CASES if not arguments.words or any(word in title for word in arguments.words)]
    speeds, compiles = zip(*(measure(title, CASES[title](), limits) for title in titles), strict=True)
    print(f"\nGeometric mean {statistics.geometric_mean(speeds):.2f}x, least {min(speeds):.2f}x")
    print(f"Median first launch {statistics.median(compiles):.2f} s")
    if arguments.chart:
        arguments.chart.write_text(bars("Speed against the best peer", dict(zip(titles, speeds, strict=True))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        main()

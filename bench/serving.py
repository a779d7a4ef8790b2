"""Other projects' kernels, unedited, with and without anytile on an NVIDIA GPU: `python -m bench.serving [case...]`.

Each side is captured in a CUDA graph, and the graphs are replayed in turn.
"""

import gc
import multiprocessing
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest import mock

import torch
import triton

from bench.gpu import take_side
from bench.gpu_timing import rested
from bench.problems import STOCK, UNEDITED
from bench.serving_cases import CASES, Work

ROUNDS, LIBRARY = 3, "library"
TUNED = ("Mamba-2", "Inductor matmul")


def prepare(name: str, size: tuple[Any, ...], side: str) -> Work:
    take_side(side)
    torch.compiler.reset()
    if name in TUNED:  # Each side tunes for itself.
        for tuner in gc.get_objects():
            if type(tuner) is triton.runtime.Autotuner:
                tuner.cache.clear()
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    return CASES[name][0](*size)


def precompile(name: str, size: tuple[Any, ...], side: str) -> None:
    """Fills the caches on disk. What Inductor tunes here, on a busy GPU, is not kept."""
    torch._inductor.config.compile_threads = 1
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
        if name in TUNED:
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder
        prepare(name, size, side).run()


def capture(call: Callable[[], Any]) -> tuple[Any, Any]:
    """The graph, and what it gives."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        call()
    with torch.cuda.graph(graph, stream=stream):
        given = call()
    outs = [out.detach().fill_(torch.nan) for out in (given if isinstance(given, tuple) else [given])]
    graph.replay()
    return graph, torch.cat([out.float().flatten() for out in outs])


def copy_rate() -> float:
    """In bytes a microsecond, counting reads and writes."""
    source, target = (torch.empty(1 << 30, dtype=torch.uint8, device="cuda") for _ in range(2))
    return 2 * int(source.numel()) / rested(lambda: target.copy_(source))


def measure(name: str, size: tuple[Any, ...], rate: float) -> dict[str, float]:
    """How many times as fast anytile is as each of the other sides."""
    graphs, outs, works = {}, {}, {}
    for side in (STOCK, UNEDITED):
        works[side] = work = prepare(name, size, side)
        graphs[side], outs[side] = capture(work.run)
    if not (outs[UNEDITED] - outs[STOCK]).norm() < 1e-2 * outs[STOCK].norm():
        raise SystemExit(f"wrong values from {name} {size}")
    if work.library:
        graphs[LIBRARY] = capture(work.library)[0]
    samples = [{side: rested(graph.replay) for side, graph in graphs.items()} for _ in range(ROUNDS)]
    times = {side: statistics.median(sample[side] for sample in samples) for side in graphs}
    ours = times.pop(UNEDITED)
    cells = [f"{time / ours:.2f}x {side} ({time:.0f} us)" for side, time in times.items()]
    if work.moved_bytes:
        cells.append(f"{work.moved_bytes / ours / rate:.0%} of the copy rate")
    print(f"{name} {size}: {ours:.0f} us, {', '.join(cells)}", flush=True)
    return {side: time / ours for side, time in times.items()}


def main() -> None:
    names = sys.argv[1:] or list(CASES)
    jobs = [(name, size, side) for name in names for size in CASES[name][1] for side in (STOCK, UNEDITED)]
    with ProcessPoolExecutor(min(16, len(os.sched_getaffinity(0))), multiprocessing.get_context("spawn")) as pool:
        for done in [
            pool.submit(precompile, *job) for job in sorted(reversed(jobs), key=lambda job: job[0] not in TUNED)
        ]:
            done.result()
    rate = copy_rate()
    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}, PyTorch {torch.__version__}")
    for name in names:
        speeds = [measure(name, size, rate) for size in CASES[name][1]]
        means = [f"{statistics.geometric_mean(each[side] for each in speeds):.2f}x {side}" for side in speeds[0]]
        print(f"{name}, geometric mean: {', '.join(means)}\n", flush=True)


if __name__ == "__main__":
    main()

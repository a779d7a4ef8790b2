"""anytile against stock Triton on an NVIDIA GPU: `python -m bench.gpu [problem...]`.

"unedited" is stock's own kernel with anytile enabled. "any shape" may also use odd tiles.
"""

import itertools
import multiprocessing
import os
import statistics
import sys
from collections.abc import Callable, Iterable
from typing import Any

import anytile
import torch
import triton
from triton.runtime.errors import OutOfResources

from bench.problems import PROBLEMS, STOCK, Backward, Config, Matmul, Problem, Softmax

ROUNDS = 5


def take_side(side: str) -> None:
    if side == STOCK:
        anytile.disable()
    else:
        anytile.enable("cuda")


def microseconds(call: Callable[[], Any]) -> float:
    return float(triton.testing.do_bench(call, warmup=5, rep=20, return_mode="median")) * 1000


def take_turns(sides: Iterable[str], rounds: int, timer: Callable[[str], float]) -> dict[str, float]:
    """The median of what `timer` gives for each side."""
    samples: dict[str, list[float]] = {side: [] for side in sides}
    for _, side in itertools.product(range(rounds), samples):
        take_side(side)
        samples[side].append(timer(side))
    return {side: statistics.median(values) for side, values in samples.items()}


def precompile(problem: Problem, side: str, config: Config) -> None:
    take_side(side)
    half, single = torch.bfloat16 if isinstance(problem, Softmax) else torch.half, torch.float32
    types = {Softmax: [half] * 2, Matmul: [half] * 3, Backward: [*[half] * 4, single, single, half, half]}
    tensors = [torch.empty(16, device="cuda", dtype=it) for it in types.get(type(problem), [half] * 4)]
    problem.bind(side, config, tensors)(warmup=True)


def tune(problem: Problem, side: str, tensors: list[Any], expected: Any) -> Config:
    take_side(side)
    times = {}
    for config in problem.configs()[side]:
        launch = problem.bind(side, config, tensors)
        tensors[-1].fill_(float("nan"))
        try:
            launch()
        except OutOfResources:
            continue
        if not (tensors[-1].float() - expected.float()).norm() < 1e-2 * expected.float().norm():
            raise SystemExit(f"wrong values from {problem}, {side}, {config}")
        times[config] = microseconds(launch)
    return min(times, key=times.__getitem__)


def measure(problem: Problem) -> dict[str, float]:
    """For each side, how many times as fast as stock it is."""
    tensors, expected, library = problem.tensors()
    best = {side: tune(problem, side, tensors, expected) for side in problem.configs()}
    calls = {side: problem.bind(side, config, tensors) for side, config in best.items()}
    calls |= {"library": library} if library else {}
    times = take_turns(calls, ROUNDS, lambda side: microseconds(calls[side]))
    cells = [f"{side} {time:.1f} us {times[STOCK] / time:.2f}x {best.get(side, '')}" for side, time in times.items()]
    print(f"{problem.name} {problem.size}: {'; '.join(cells)}", flush=True)
    return {side: times[STOCK] / time for side, time in times.items() if side != STOCK}


def main() -> None:
    problems = [it for it in PROBLEMS if it.name in (sys.argv[1:] or [it.name])]
    jobs = [(it, side, config) for it in problems for side, configs in it.configs().items() for config in configs]
    with multiprocessing.get_context("spawn").Pool(min(16, len(os.sched_getaffinity(0)))) as pool:
        pool.starmap(precompile, jobs, 1)
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}")
    for name, group in itertools.groupby(problems, lambda it: it.name):
        speeds = [measure(problem) for problem in group]
        means = [f"{side} {statistics.geometric_mean(it[side] for it in speeds):.3f}x" for side in speeds[0]]
        print(f"{name}, geometric mean: {', '.join(means)}\n")


if __name__ == "__main__":
    main()

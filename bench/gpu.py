"""anytile against stock Triton on an NVIDIA GPU: `python -m bench.gpu [problem...]`.

"unedited" is stock's own kernel with anytile enabled, and "through Triton" is the same without the Hopper generator.
"any shape" takes its tiles from `anytile.configs`.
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

from bench.gpu_timing import rested, sustained
from bench.problems import PROBLEMS, STOCK, Config, Problem

ROUNDS = 5


def take_side(side: str) -> None:
    if side == STOCK:
        anytile.disable()
    else:
        anytile.enable("cuda")


def take_turns(sides: Iterable[str], rounds: int, timer: Callable[[str], float]) -> dict[str, float]:
    """The median of what `timer` gives for each side."""
    samples: dict[str, list[float]] = {side: [] for side in sides}
    for _, side in itertools.product(range(rounds), samples):
        take_side(side)
        samples[side].append(timer(side))
    return {side: statistics.median(values) for side, values in samples.items()}


def precompile(problem: Problem, side: str, config: Config) -> None:
    take_side(side)
    tensors = [torch.empty(16, device="cuda", dtype=dtype) for dtype in problem.types()]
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
        times[config] = rested(launch)
    return min(times, key=times.__getitem__)


def measure(problem: Problem) -> dict[str, dict[str, float]]:
    """By each timer, for each side, how many times as fast as stock it is."""
    tensors, expected, library = problem.tensors()
    best = {side: tune(problem, side, tensors, expected) for side in problem.configs()}
    calls = {side: problem.bind(side, config, tensors) for side, config in best.items()}
    if library:
        calls["library"] = library
    times = {
        "rested": take_turns(calls, ROUNDS, lambda side: rested(calls[side])),
        "sustained": take_turns(calls, 1, lambda side: sustained(calls[side])),
    }
    speeds = {timer: {side: each[STOCK] / time for side, time in each.items()} for timer, each in times.items()}
    cells = [
        f"{side} {time:.1f} us {speeds['rested'][side]:.2f}x {best.get(side, '')}"
        for side, time in times["rested"].items()
    ]
    print(f"{problem.name} {problem.size}: {'; '.join(cells)}", flush=True)
    return speeds


def print_means(name: str, speeds: list[dict[str, dict[str, float]]]) -> None:
    for timer, sides in speeds[0].items():
        means = {side: statistics.geometric_mean(each[timer][side] for each in speeds) for side in sides}
        cells = [f"{side} {mean:.3f}x" for side, mean in means.items() if side != STOCK]
        print(f"{name}, {timer}, geometric mean: {', '.join(cells)}")
    print(flush=True)


def main() -> None:
    problems = [problem for problem in PROBLEMS if problem.name in (sys.argv[1:] or [problem.name])]
    jobs = [
        (problem, side, config)
        for problem in problems
        for side, configs in problem.configs().items()
        for config in configs
    ]
    with multiprocessing.get_context("spawn").Pool(min(16, len(os.sched_getaffinity(0)))) as pool:
        pool.starmap(precompile, jobs, 1)
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}")
    for name, group in itertools.groupby(problems, lambda problem: problem.name):
        print_means(name, [measure(problem) for problem in group])


if __name__ == "__main__":
    main()

"""Profilers, and what the autotuner times on the CPU."""

import os
import re
from pathlib import Path

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def fill_ones(out, N: tl.constexpr):
    tl.store(out + tl.arange(0, N), 1)


@pytest.mark.filterwarnings("ignore:.*Profiler clears events")
def test_each_launch_is_one_event(cpu):
    out = cpu.ints(4)
    compiled = anytile.compile(fill_ones[(1,)](out, 4).asm["source"])
    with torch.profiler.profile() as profile:
        fill_ones[(3,)](out, 4)
        compiled[1](out)
    assert [event.name for event in profile.events() if "fill_ones" in event.name] == ["fill_ones"] * 2


def test_perf_is_told_where_a_kernels_code_is(cpu, monkeypatch):
    text, path = fill_ones[(1,)](cpu.ints(4), 4).asm["source"], Path(f"/tmp/perf-{os.getpid()}.map")
    path.unlink(missing_ok=True)
    anytile.compile(text)
    assert not path.exists()
    monkeypatch.setenv("ANYTILE_PERF_MAP", "1")
    kernel = anytile.compile(text)
    start, size, name = path.read_text().split()
    path.unlink()
    executable = re.findall(r"(?m)^(\w+)-(\w+) r-x", Path("/proc/self/maps").read_text())
    first, last = int(start, 16), int(start, 16) + int(size, 16)
    assert name == kernel.name and any(int(begin, 16) <= first < last <= int(end, 16) for begin, end in executable)


def tuned(kernel, configs):
    """The launch, and the configurations that it times. The last that is timed is the fastest."""
    timed = []

    def bench(run, quantiles):
        timed.append(run())
        return [1 / len(timed)] * 3

    return triton.autotune(configs, [], do_bench=bench)(kernel), timed


@pytest.mark.parametrize(("sizes", "timings"), [((4, 8), 2), ((8,), 0)])
def test_configurations_that_differ_only_on_a_gpu_are_timed_once(cpu, sizes, timings):
    configs = [
        triton.Config({"N": size, "waves_per_eu": warps}, num_warps=warps, num_stages=stages)
        for size in sizes
        for warps in (2, 4)
        for stages in (2, 3)
    ]
    kernel, timed = tuned(fill_ones, configs)
    kernel[(1,)](out := np.zeros(8, np.int32))
    assert len(timed) == timings and out.sum() == 8


def test_an_option_that_the_kernel_sees_is_still_tuned(cpu):
    @triton.jit
    def by_parameter(out, num_warps: tl.constexpr):
        tl.store(out, num_warps)

    @triton.jit
    def by_asking(out):
        tl.store(out, tl.extra.cuda.num_warps())

    @triton.heuristics({"W": lambda given: given["num_warps"]})
    @triton.jit
    def by_heuristic(out, W: tl.constexpr):
        tl.store(out, W)

    for function in (by_parameter, by_asking, by_heuristic):
        kernel, timed = tuned(function, [triton.Config({}, warps, stages) for warps in (2, 4) for stages in (2, 3)])
        kernel[(1,)](out := np.zeros(1, np.int32))
        assert len(timed) == 2 and out[0] == 4

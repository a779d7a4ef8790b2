"""The threads of a launch on the CPU: how many there are, where they run, and how they round."""

import ctypes
import os

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from commands import python

pytestmark = [pytest.mark.one_release, pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")]


@pytest.fixture(autouse=True)
def no_counts(monkeypatch):
    for name in ("ANYTILE_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


@triton.jit
def multiply(x, factor):
    at = x + tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(at, tl.load(at) * factor)


def products(value, factor):
    """The distinct bits that a launch long enough to use every thread gives for one product."""
    found = set()
    for _ in range(4):
        x = np.full(1 << 21, value, "u4")
        multiply[(1 << 15,)](x.view("f4"), factor)
        found |= {int(x.min()), int(x.max())}
    return found


def test_every_thread_treats_subnormals_as_the_caller_does(cpu):
    least_normal = 1 << 23
    try:
        for flushes in (False, True, False):
            torch.set_flush_denormal(flushes)
            assert products(least_normal, 0.5) == {0 if flushes else least_normal // 2}
    finally:
        torch.set_flush_denormal(False)


def test_every_thread_rounds_as_the_caller_does(cpu):
    set_rounding, nearest, upward = ctypes.CDLL("libm.so.6").fesetround, 0, 0x800
    just_over_one, its_bits = 1 + 2**-23, 0x3F800001
    try:
        for mode, bits in ((nearest, 0x3F800002), (upward, 0x3F800003), (nearest, 0x3F800002)):
            set_rounding(mode)
            assert products(its_bits, just_over_one) == {bits}
    finally:
        set_rounding(nearest)


POOL = """
    import os, threading
    import anytile, numpy as np, torch, triton, triton.language as tl
    from anytile import _native
    anytile.enable("cpu")

    @triton.jit
    def meet(count, changes):
        seen = tl.atomic_add(count, 1) + 1
        has_changed = False
        for _ in range(2**26):  # A `while` loop would give its thread to the other program.
            has_changed |= tl.load(count, volatile=True) != seen
        tl.store(changes + tl.program_id(0), has_changed)

    def have_met():
        meet[(2,)](np.zeros(1, "i4"), changes := np.zeros(2, bool))
        return changes.any()

    def two_run_at_once(tries=1000):
        return any(have_met() for _ in range(tries))

    def new_threads():
        before = set(os.listdir("/proc/self/task"))
        have_met()
        return [int(thread) for thread in set(os.listdir("/proc/self/task")) - before]
"""


def test_torch_set_num_threads_limits_the_pool(tmp_path):
    script = """
    torch.set_num_threads(1)
    print(len(new_threads()), _native.thread_count())
    for count, tries in ((2, 1000), (1, 3), (2, 1000)):
        torch.set_num_threads(count)
        thread = threading.Thread(target=lambda: print(two_run_at_once(tries)))
        thread.start()
        thread.join()
    """
    assert python(tmp_path, POOL + script).split() == ["0", "1", "True", "False", "True"]


def test_our_variable_overrides_any_count_of_torch_s_but_one(tmp_path):
    script = """
    for count in (2, 1):
        torch.set_num_threads(count)
        print(_native.thread_count())
    """
    assert python(tmp_path, POOL + script, ANYTILE_NUM_THREADS="5").split() == ["5", "1"]


def test_openmp_s_pinning_leaves_the_pool_its_cores(tmp_path):
    script = """
    torch.set_num_threads(2)
    print(len(os.sched_getaffinity(0)), *(len(os.sched_getaffinity(thread)) for thread in new_threads()))
    """
    cores = str(len(os.sched_getaffinity(0)))
    output = python(tmp_path, POOL + script, OMP_PROC_BIND="close", ANYTILE_NUM_THREADS="3")
    assert output.split() == ["1", cores, cores]


def test_a_launch_runs_on_torch_s_threads_wherever_those_are_pinned(tmp_path):
    script = """
    torch.set_num_threads(2)
    pinned_elsewhere = [os.sched_getaffinity(it).isdisjoint(os.sched_getaffinity(0)) for it in new_threads()]
    print(sorted(pinned_elsewhere) == [False, True], two_run_at_once())  # Our idle pool's thread, and OpenMP's.
    threads = os.listdir("/proc/self/task")
    torch.ones(2**20).exp()
    print(os.listdir("/proc/self/task") == threads)
    """
    assert python(tmp_path, POOL + script, OMP_PROC_BIND="close").split() == ["True"] * 3


def test_torch_s_threads_get_their_own_mode_back(cpu):
    tiny = torch.full((2**20,), 2.0**-126)
    try:
        torch.ones(2**20).exp()
        torch.set_flush_denormal(True)
        products(1 << 23, 0.5)
    finally:
        torch.set_flush_denormal(False)
    assert (tiny * 0.5).view(torch.int32).min() == 1 << 22


def test_a_forked_child_can_use_torch_s_threads_and_ours(tmp_path):
    script = """
    import signal
    torch.set_num_threads(2)
    two_run_at_once()
    if os.fork() == 0:
        signal.alarm(30)
        print(torch.ones(2**20).sum().item(), two_run_at_once(), flush=True)
        os._exit(0)
    print(os.wait()[1], two_run_at_once())
    """
    assert python(tmp_path, POOL + script).split() == ["1048576.0", "True", "0", "True"]

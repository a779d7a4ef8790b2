"""Kernels that `tl.static_range` makes long: their code is shared, so it compiles in time that is in step with it."""

import re
import time

import anytile
import numpy as np
import pytest
import triton
import triton.language as tl


@triton.jit
def convolve(image, weights, out, n, K: tl.constexpr):
    y = tl.program_id(0) * 8 + tl.arange(0, 8)[:, None]
    x = tl.program_id(1) * 24 + tl.arange(0, 24)[None, :]
    total = tl.zeros((8, 24), tl.float32)
    for tap in tl.static_range(K * K):
        row, column = y + tap // K - K // 2, x + tap % K - K // 2
        is_inside = (row >= 0) & (row < n) & (column >= 0) & (column < n)
        total += tl.load(image + row * n + column, is_inside, 0.0) * tl.load(weights + tap)
    tl.store(out + y * n + x, total, (y < n) & (x < n))


@pytest.fixture(params=[False, True], ids=["plain", "checked"])
def checked(request):
    anytile.enable("cpu", checked=request.param)
    yield request.param
    anytile.disable()


def whole_numbers(*shape):
    return np.random.default_rng(0).integers(-3, 4, shape).astype("f4")


def test_a_long_stencil(checked):
    image, weights, out = whole_numbers(60, 60), whole_numbers(7, 7), np.zeros((60, 60), "f4")
    convolve[(8, 3)](image, weights, out, 60, 7)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 3), (7, 7))
    np.testing.assert_array_equal(out, (windows * weights).sum((2, 3)))
    if checked:
        with pytest.raises(anytile.KernelError, match=r"load is out of the bounds of image in element \[6, 3\]"):
            convolve[(1, 1)](image[:3], weights, out, 60, 7)


def test_compile_time_is_in_step_with_the_length_of_a_stencil(checked):
    def seconds(size):
        x = np.zeros(1, "f4")
        source = convolve.warmup(x, x, x, 100, size, grid=(1,)).asm["source"]
        start = time.process_time()
        anytile.compile(source, "cpu", checked=checked)
        return time.process_time() - start

    assert seconds(11) / 11**2 < 1.5 * seconds(3) / 3**2


@triton.jit
def many_steps(a, b, out, sums, n, STEPS: tl.constexpr):
    """Each step has a dot, a loop, a branch, reductions, a scan and two stores, with constants of its own."""
    i, j = tl.arange(0, 5)[:, None], tl.arange(0, 20)[None, :]
    total = tl.zeros((5, 20), tl.float32)
    right = tl.load(b + tl.arange(0, 20)[:, None] * 20 + j)
    for step in tl.static_range(STEPS):
        left = tl.load(a + (step * 5 + i) * 20 + j, j < n, step)
        total += tl.dot(left, right)
        for _ in range(n // 8):
            total -= left * (step + 2)
        if n > step:
            total += tl.max(left, 1)[:, None]
        tl.store(out + (step * 5 + i) * 20 + j, tl.cumsum(total, 1), j < n)
        tl.store(sums + step, tl.sum(left) + 100 // (n + step))


def test_steps_that_differ_in_their_constants_share_code(checked):
    steps, n = 24, 17
    a, b = whole_numbers(steps, 5, 20), whole_numbers(20, 20)
    out, sums = np.zeros_like(a), np.zeros(steps, "f4")
    kernel = many_steps[(1,)](a, b, out, sums, n, steps)
    total = np.zeros((5, 20), "f4")
    for step in range(steps):
        left = np.where(np.arange(20) < n, a[step], step)
        total += left @ b - n // 8 * left * (step + 2)
        if n > step:
            total += left.max(1, keepdims=True)
        np.testing.assert_array_equal(out[step], np.where(np.arange(20) < n, total.cumsum(1), 0))
        assert sums[step] == left.sum() + 100 // (n + step)
    code = anytile.compile(kernel.asm["source"], "cpu", checked=checked).asm["llir"]
    assert 0 < len(re.findall(r"define internal", code)) < len(re.findall(r"call \w+ @section", code)) / 3


def test_a_long_kernel_keeps_the_room_that_its_dots_have_on_the_stack(cpu):
    @triton.jit
    def kernel(a, out, STEPS: tl.constexpr):
        at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
        for step in tl.static_range(STEPS):
            x = tl.load(a + step * 4096 + at).to(tl.bfloat16)
            tl.store(out + step * 4096 + at, tl.dot(x, x))

    a = whole_numbers(12, 64, 64)
    kernel[(1,)](a, out := np.zeros_like(a), len(a))
    np.testing.assert_array_equal(out, a @ a)


def test_a_short_kernel_is_one_function(cpu):
    x = np.zeros(1, "f4")
    source = convolve.warmup(x, x, x, 100, 3, grid=(1,)).asm["source"]
    assert anytile.compile(source, "cpu").asm["llir"].count("define ") == 1

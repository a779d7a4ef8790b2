"""What a server needs: to hear of every compilation, and to have none after its warm-up."""

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from anytile import _native
from gpu import assert_same_numbers, settings_of, uses_tma

from examples.padded import grouped_matmul


@pytest.fixture
def compiled(gpu, monkeypatch):
    """What `triton.compile` has been given."""
    sources, compile = [], triton.compile
    monkeypatch.setattr(triton, "compile", lambda source, **rest: sources.append(source) or compile(source, **rest))
    with gpu.active():
        yield sources


def multiply(gpu, matmul, m, k):
    a, b = gpu.whole_numbers(m, k, dtype=torch.half), gpu.whole_numbers(k, 128, dtype=torch.half)
    out = gpu.floats(m, 128)
    kernel = matmul[(triton.cdiv(m, 128),)](a, b, out, m, 128, k, k, 1, 128, 1, 128, 1, 128, 128, 64)
    assert_same_numbers(out, a.float() @ b.float())
    return kernel


def test_triton_s_hook_hears_of_each_variant(gpu, compiled, monkeypatch):
    heard, matmul = [], triton.jit(grouped_matmul.fn)
    monkeypatch.setattr(triton.knobs.runtime, "jit_post_compile_hook", lambda **facts: heard.append(facts["fn"].name))
    for k in (40, 36, 34, 56):
        multiply(gpu, matmul, 70, k)
    assert heard == ["grouped_matmul"] * len(compiled) and len(compiled) == 3


def test_once_frozen_a_launch_takes_the_best_variant_that_is_right(gpu, compiled):
    matmul = triton.jit(grouped_matmul.fn)
    native, aligned = (multiply(gpu, matmul, 70, k) for k in (40, 34))
    anytile.freeze()
    compiled.clear()
    assert multiply(gpu, matmul, 131, 56) is native and uses_tma(native)
    assert multiply(gpu, matmul, 70, 36) is aligned
    assert not settings_of(multiply(gpu, matmul, 70, 35)).divisors
    assert not compiled


def test_once_frozen_a_new_kernel_compiles_once(gpu, compiled):
    anytile.freeze()
    compiled.clear()
    matmul = triton.jit(grouped_matmul.fn)
    for k in (40, 36, 35):
        multiply(gpu, matmul, 70, k)
    assert len(compiled) == 1


@triton.jit
def few_rows(x, weights, out, rows, depth):
    m, n, total = tl.arange(0, 128)[:, None], tl.arange(0, 32)[None, :], tl.zeros((128, 32), tl.float32)
    for first in range(0, depth, 32):
        k = first + tl.arange(0, 32)
        left = tl.load(x + m * depth + k[None, :], m < rows, 0.0)
        total = tl.dot(left, tl.load(weights + k[:, None] * 32 + n), total)
    tl.store(out + m * 32 + n, total, m < rows)


def test_changing_batch_sizes_compile_nothing_once_frozen(gpu, compiled):
    x, weights = gpu.whole_numbers(128, 64, dtype=torch.half), gpu.whole_numbers(64, 32, dtype=torch.half)
    expected, kernel = x.float() @ weights.float(), triton.jit(few_rows.fn)

    def serve(rows):
        out = gpu.floats(rows, 32)
        kernel[(1,)](x, weights, out, rows, 64)
        assert_same_numbers(out, expected[:rows])

    for rows in (1, 16, 17):  # Triton's own three kinds of integer.
        serve(rows)
    anytile.freeze()
    compiled.clear()
    for step in range(1000 if gpu.is_gpu else 20):
        serve(1 + step * 37 % 128)
    assert not compiled


@triton.jit
def add_one(x, length):
    at = tl.arange(0, 1024)
    row = x + tl.program_id(0) * length + at
    tl.store(row, tl.load(row, at < length) + 1, at < length)


def test_the_cpu_compiles_no_version_once_frozen(cpu, monkeypatch):
    x = np.zeros((64, 600), np.float32)
    add_one[(64,)](x, 599)
    anytile.freeze()
    monkeypatch.delattr(_native, "compile_cpu")
    x[:] = 0
    add_one[(64,)](x, 600)
    assert (x == 1).all()

"""What makes GPU-style kernels fast on the CPU must leave their values as they were."""

import math
import re

import anytile
import pytest
import torch
import triton
import triton.language as tl
from anytile.cpu import variants

from bench import suite
from examples import layers
from examples.padded import grouped_matmul, padded_softmax


@pytest.mark.costly
@pytest.mark.parametrize("title", [it for it in suite.CASES if "2048^3" not in it])
def test_each_kernel_of_the_benchmark_is_right(cpu, title):
    case = suite.CASES[title]()
    tolerance = 2e-2 if "bf16" in title else 1e-3
    torch.testing.assert_close(case.ours(*case.inputs), case.eager(*case.inputs), atol=tolerance, rtol=tolerance)


def lengths_compiled(kernel):
    return [known[1] for known in kernel.run.variants._executables]


def test_a_padded_softmax_keeps_its_infinite_rows(cpu):
    x = torch.randn(64, 200)
    x[1], x[2, 5], x[3, 7], x[4, :199] = -math.inf, math.inf, math.nan, -math.inf
    out = torch.empty_like(x)
    kernel = padded_softmax[(64,)](x, out, 200, 256)
    torch.testing.assert_close(out, x.softmax(1), equal_nan=True)
    assert "i64 256" not in anytile.compile(kernel.asm["source"], "cpu").asm["llir"].replace("i64 2560", "")


@pytest.mark.parametrize("other", [0.0, 3.0, math.inf])
@pytest.mark.parametrize("axis", [0, 1])
def test_padding_still_counts_in_a_sum(cpu, other, axis):
    @triton.jit
    def kernel(x, shifts, out, OTHER: tl.constexpr, AXIS: tl.constexpr):
        long, short = tl.arange(0, 32), tl.arange(0, 4)
        along, across = tl.expand_dims(long, 1 - AXIS), tl.expand_dims(short, AXIS)
        tile = tl.load(x + across * 20 + along, along < 20, OTHER) - tl.load(shifts + across)
        tl.store(out + short, tl.sum(tile * tile, AXIS))

    x, shifts, out = torch.randint(9, (4, 20)).float(), torch.tensor([0, 1, -2, math.inf]), torch.empty(4)
    kernel[(1,)](x, shifts, out, other, axis)
    padded = torch.nn.functional.pad(x, (0, 12), value=other) - shifts[:, None]
    torch.testing.assert_close(out, padded.square().sum(1), atol=0, rtol=0, equal_nan=True)


def test_run_time_lengths_are_compiled_up_to_a_cap(cpu):
    layers.layer_norm.device_caches.clear()
    widths = [1023, *range(3, 1000, 100)]
    for width in widths:
        x, weight, bias = torch.randn(16, width), torch.randn(width), torch.randn(width)
        out = torch.empty_like(x)
        kernel = layers.layer_norm[(16,)](x, weight, bias, out, width, 1024)
        torch.testing.assert_close(out, torch.layer_norm(x, [width], weight, bias), atol=1e-4, rtol=1e-4)
    assert lengths_compiled(kernel) == widths[: variants.MAX_VARIANTS]


def test_explain_shows_what_was_trimmed(cpu):
    x = torch.ones(256, 50)
    for kernel in (padded_softmax[(1,)](x, x, 50, 64), layers.cumsum[(256,)](x, x, 50, 64)):
        assert "an axis of 64 is trimmed to 50" in str(anytile.explain(kernel))


def test_scratch_memory_depends_only_on_the_tile(cpu):
    def scratch(size, tile):
        x = torch.ones(size, size)
        kernel = grouped_matmul.warmup(x, x, x, *[tl.constexpr(size)] * 3, *[size, 1] * 3, *[tile] * 3, grid=(1,))
        code = anytile.compile(kernel.asm["source"], "cpu").asm["llir"]
        assert not re.search(r"alloca .*, i\d+ %|@malloc", code)
        return int(re.search(r"@anytile_sizes = .* \[i64 (\d+),", code)[1])

    assert scratch(256, 64) == scratch(2560, 64) < scratch(256, 128)


def test_a_small_launch_is_not_worth_a_compilation(cpu):
    layers.cumsum.device_caches.clear()
    x, out = torch.ones(2, 50), torch.empty(2, 50)
    assert lengths_compiled(layers.cumsum[(2,)](x, out, 50, 64)) == []
    assert torch.equal(out, x.cumsum(1))


@pytest.mark.parametrize("start,count", [(0, 5_000_000), (0, 5_000_003), (1, 5_000_000), (4, 5_000_000)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_stores_that_go_around_the_cache_take_any_alignment(cpu, start, count, dtype):
    x, out = torch.rand(count, dtype=dtype), torch.zeros(count + 16, dtype=dtype)
    layers.add[(triton.cdiv(count, 1024),)](x, x, out[start:], count, 1024)
    assert torch.equal(out, torch.nn.functional.pad(x + x, (start, 16 - start)))


@pytest.mark.parametrize("pitch,apart", [(80, 40), (96, 40), (81, 40), (96, 48), (64, 40), (40, 40), (80, -40)])
@pytest.mark.parametrize("programs,in_place", [(1, False), (1, True), (9000, False)])
def test_two_stores_may_write_the_halves_of_each_row(cpu, pitch, apart, programs, in_place):
    @triton.jit
    def kernel(source, out, pitch, apart):
        at = 64 + tl.program_id(0) * 832 + tl.arange(0, 8)[:, None] * pitch + tl.arange(0, 40)[None, :]
        x, y = tl.load(source + at), tl.load(source + at + apart)
        tl.store(out + at, x - y)
        tl.store(out + at + apart, x + y)

    source = torch.randn(programs * 832 + 64)
    out = source if in_place else torch.zeros_like(source)
    expected = out.clone()
    x, y, left, right = (
        it.as_strided((programs, 8, 40), (832, pitch, 1), 64 + shift)
        for it in (source, expected)
        for shift in (0, apart)
    )
    left.copy_(x - y)
    right.copy_(x + y)
    kernel[(programs,)](source, out, pitch, apart)
    assert torch.equal(out, expected)


@pytest.mark.parametrize("rows", [7, 8, 13, 14, 20, 26, 128])
def test_a_dot_shares_out_any_number_of_rows(cpu, rows):
    a, b, out = torch.randint(9, (130, 70)).float(), torch.randint(9, (70, 100)).float(), torch.empty(130, 100)
    grid = (triton.cdiv(130, rows) * 2,)
    grouped_matmul[grid](a, b, out, 130, 100, 70, *a.stride(), *b.stride(), *out.stride(), rows, 72, 32)
    assert torch.equal(out, a @ b)

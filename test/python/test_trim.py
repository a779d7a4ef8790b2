"""Kernels that were padded by hand, and arguments that are better aligned than Triton notices."""

import math
import re

import anytile
import pytest
import torch
import triton
import triton.language as tl
from anytile.cuda import stock, variants
from gpu import assert_same_numbers, settings_of

from examples.padded import padded_attention, padded_attention_backward


def trims(kernel):
    return [note.partition("an axis of ")[2] for note in anytile.explain(kernel).notes if "is trimmed to" in note]


@pytest.mark.parametrize("head,trimmed", [(40, ["64 is trimmed to 40"]), (72, ["128 is trimmed to 72"]), (112, [])])
@pytest.mark.parametrize("causal", [False, True])
def test_attention_loses_its_padding_and_loads_16_bytes(gpu, head, trimmed, causal):
    q, k, v = (gpu.put(torch.randn(1, 128, head), torch.half) for _ in range(3))
    out, sums = gpu.floats(1, 128, head, dtype=torch.half), gpu.floats(1, 128)
    sizes = (head, triton.next_power_of_2(head), 64, 64)
    kernel = gpu.launch(padded_attention, (2, 1), q, k, v, out, sums, 128, head, head**-0.5, *sizes, causal)
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=causal)
    torch.testing.assert_close(out.float(), expected, atol=3e-3, rtol=1e-2)
    assert set(trims(kernel)) == set(trimmed)
    assert "ld.global.b16" not in kernel.asm["ptx"]


@triton.jit
def chained(q, k, v, out, K: tl.constexpr, V: tl.constexpr, WIDE_K: tl.constexpr, WIDE_V: tl.constexpr):
    """With no loop, each matrix takes the shared memory that an earlier one had."""
    t, i, j = tl.arange(0, 64), tl.arange(0, WIDE_K), tl.arange(0, WIDE_V)
    keys = tl.load(k + t[:, None] * K + i[None, :], i[None, :] < K, 0.0)
    scores = tl.dot(keys, tl.load(q + i[:, None] + t[None, :] * K, i[:, None] < K, 0.0))
    scores = tl.where(t[:, None] <= t[None, :], scores, 0).to(tl.float16)
    place, inside = t[:, None] * V + j[None, :], j[None, :] < V
    tl.store(out + place, tl.dot(scores, tl.load(v + place, inside, 0.0)), inside)


@pytest.mark.parametrize("depth,width", [(80, 80), (96, 80), (160, 48)])
def test_pieces_with_different_swizzles_may_share_an_address(gpu, depth, width):
    q, k, v = (gpu.put(torch.randint(-2, 3, (64, size)), torch.half) for size in (depth, depth, width))
    out = gpu.floats(64, width)
    sizes = (depth, width, triton.next_power_of_2(depth), triton.next_power_of_2(width))
    kernel = gpu.launch(chained, (1,), q, k, v, out, *sizes, anytile_policy="split")
    assert_same_numbers(out, (k.float() @ q.float().T).triu() @ v.float())
    for ptx in (kernel.asm["ptx"], anytile.compile(kernel.asm["ttir"], "cuda", arch=90).asm["ptx"]):
        assert "wgmma" in ptx
        assert not re.search(r"(add\.s|or\.b)64 .*, -?\d{18,};", ptx)


@pytest.mark.parametrize("size,is_trimmed", [(80, True), (96, False)])
def test_with_no_loop_a_quarter_is_not_worth_trimming(gpu, size, is_trimmed):
    x = gpu.whole_numbers(64, size, dtype=torch.half)
    assert bool(trims(gpu.launch(chained, (1,), x, x, x, gpu.floats(64, size), size, size, 128, 128))) == is_trimmed


@pytest.mark.parametrize("padded,is_trimmed", [(8, False), (16, True)])
def test_a_variant_that_spills_more_gives_way(gpu, monkeypatch, padded, is_trimmed):
    monkeypatch.setattr(stock, "spills_of", lambda kernel: 16 if settings_of(kernel).trim else padded)
    chained.device_caches.clear()
    x = gpu.whole_numbers(64, 72, dtype=torch.half)
    kernel = gpu.launch(chained, (1,), x, x, x, gpu.floats(64, 72), 72, 72, 128, 128)
    assert bool(trims(kernel)) == is_trimmed
    assert ("spills more" in str(anytile.explain(kernel))) != is_trimmed


def test_spills_are_read_from_the_cubin(gpu):
    x = gpu.whole_numbers(64, 256, dtype=torch.half)
    few, many = (
        gpu.launch(chained, (1,), x, x, x, gpu.floats(64, 256), 16, 256, 16, 256, num_warps=warps) for warps in (1, 8)
    )
    assert stock.spills_of(few) > stock.spills_of(many) == 0


def test_the_backward_pass_is_trimmed(gpu):
    tiles = [gpu.put(torch.randn(1, 64, 80), torch.half) for _ in range(4)]
    results = []
    for trim in (True, False):
        results.append([gpu.floats(1, 64, 80) for _ in range(2)])
        rows = gpu.put(torch.full((64,), 5.0)), gpu.put(torch.zeros(64))
        arguments = (*tiles, *rows, *results[-1], 64, 80, 0.1, 80, 128, 32, 64)
        kernel = gpu.launch(padded_attention_backward, (1, 1), *arguments, anytile_trim=trim)
        assert set(trims(kernel)) == ({"128 is trimmed to 80"} if trim else set())
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


@triton.jit
def product(a, b, out, depth, scale, CHANGE: tl.constexpr, DEPTH: tl.constexpr = None):
    """The rows, the columns and the depth all come from one range."""
    i = tl.arange(0, 64)
    bound = depth if DEPTH is None else DEPTH
    x = tl.load(a + i[:, None] * 64 + i[None, :], i[None, :] < bound, 1.0 if CHANGE == "other" else 0.0)
    y = tl.load(b + i[:, None] * 64 + i[None, :], (i[:, None] < bound) | (CHANGE == "one mask"), 0.0)
    if CHANGE == "scaled":
        x = (x * (scale * 2)).to(x.dtype)
    elif CHANGE == "shifted":
        x, y = x + 1, y + 1
    elif CHANGE == "centred":
        x = tl.where(i[None, :] < bound, x - tl.max(x, 1)[:, None], 0).to(x.dtype)
    elif CHANGE == "counted":
        x = tl.where(i[None, :] < bound, x * tl.sum(x * 0 + 1, 1)[:, None], 0).to(x.dtype)
    elif CHANGE == "reversed":
        x = tl.where(i[None, :] < bound, tl.cumsum(x + 1, 1, reverse=True), 0).to(x.dtype)
    elif CHANGE == "stored":
        tl.store(out + 4096 + i[:, None] * 64 + i[None, :], x)
    tl.store(out + i[:, None] * 64 + i[None, :], tl.dot(x, y))


def compare(gpu, depth, scale, change, constant=None):
    a, b = (gpu.whole_numbers(64, 64, dtype=torch.half) for _ in range(2))
    a[0] = -a[0].abs() - 1
    b[50, 3], b[2, 5] = math.inf, math.nan
    outs = [gpu.floats(2, 64, 64) for _ in range(2)]
    kernel = gpu.launch(product, (1,), a, b, outs[0], depth, scale, change, constant, anytile_policy="split")
    gpu.launch(product, (1,), a, b, outs[1], depth, scale, change, constant, anytile_trim=False)
    assert_same_numbers(*outs)
    return kernel


@pytest.mark.parametrize(
    "change,is_trimmed",
    [
        ("none", True),
        ("scaled", True),
        ("centred", True),
        ("other", False),
        ("one mask", False),
        ("shifted", False),
        ("counted", False),
        ("reversed", False),
        ("stored", False),
    ],
)
def test_only_lanes_that_cannot_matter_are_trimmed(gpu, change, is_trimmed):
    assert bool(trims(compare(gpu, 0, 0.5, change, 40))) == is_trimmed


@pytest.mark.parametrize("scale", [math.inf, math.nan, 3e38])
def test_a_scale_that_is_not_finite_gets_a_variant_that_gives_the_padding_s_nan(gpu, scale):
    finite, other = (compare(gpu, 0, number, "scaled", 40) for number in (0.5, scale))
    assert trims(finite) and settings_of(finite).bounded_floats
    assert trims(other) and not settings_of(other).bounded_floats


def test_a_run_time_bound_is_specialised_up_to_a_cap(gpu, monkeypatch):
    monkeypatch.setattr(variants, "MAX_SPECIALISATIONS", 2)
    product.device_caches.clear()
    found = [settings_of(compare(gpu, depth, 1.0, "none")).values for depth in (40, 56, -3, 24, 36, 40)]
    assert found == [((3, 40),), (), (), ((3, 24),), (), ((3, 40),)]
    assert "compiled for when depth is 40" in anytile.explain(compare(gpu, 40, 1.0, "none")).notes


@triton.jit
def copy(source, out, rows, pitch):
    i, j = tl.arange(0, 32)[:, None], tl.arange(0, 64)[None, :]
    tl.store(out + i * 64 + j, tl.load(source + (tl.program_id(0) * rows + i) * pitch + j, i < rows, 0))


@pytest.mark.parametrize(
    "pitch,start,divisors,load",
    [
        (72, 0, ((3, 8),), "v4.b32"),
        (68, 0, ((3, 4),), "v2.b32"),
        (72, 2, ((0, 4), (3, 2)), "b32"),
        (67, 0, (), "b16"),
        (72, 1, (), "b16"),
        (80, 0, (), "v4.b32"),
    ],
)
def test_alignment_is_specialised_only_where_it_widens_an_access(gpu, pitch, start, divisors, load):
    source, out = gpu.whole_numbers(32 * pitch + 2, dtype=torch.half)[start:], gpu.floats(32, 64, dtype=torch.half)
    kernel = gpu.launch(copy, (1,), source, out, 30, pitch)
    assert_same_numbers(out[:30], source.as_strided((30, 64), (pitch, 1)))
    assert settings_of(kernel).divisors == divisors
    assert f"ld.global.{load} " in kernel.asm["ptx"]


def test_a_kernel_that_anytile_cannot_read_runs_as_stock_compiles_it(gpu):
    @triton.jit
    def kernel(x):
        if tl.program_id(0) > 5:
            at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
            tile = tl.load(x + at)
            huge = tl.reshape(tl.dot(tile, tile), [1] * 24 + [256])
            tl.store(x, tl.sum(tl.reshape(huge, (256,)), 0))

    launched = gpu.launch(kernel, (1,), gpu.floats(256))
    assert "runs as stock Triton compiles it" in str(anytile.explain(launched))


def test_a_variant_that_does_not_fit_gives_way(gpu, monkeypatch):
    q = gpu.put(torch.randn(1, 128, 120), torch.half)
    arguments = (q, q, q, torch.empty_like(q), gpu.floats(128), 128, 120, 0.1, 120, 128, 64, 32, False)
    needed = gpu.launch(padded_attention, (2, 1), *arguments, num_stages=4).metadata.shared
    monkeypatch.setattr(stock, "shared_limit", lambda: needed - 1)
    kernel = gpu.launch(padded_attention, (2, 1), *arguments, num_stages=4, anytile_policy="auto")
    assert kernel.metadata.shared < needed
    assert "more shared memory" in anytile.explain(kernel).notes[-1]

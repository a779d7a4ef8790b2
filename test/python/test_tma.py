"""Loads through TMA. Each test checks the values, and whether TMA was used."""

import math
import random

import anytile
import pytest
import torch
import triton
import triton.language as tl
from gpu import assert_same_numbers, uses_tma

from examples.padded import grouped_matmul


def multiply(gpu, m, n, k, tile=(64, 64, 32), turned=False, **options):
    a, out = gpu.whole_numbers(m, k, dtype=torch.half), gpu.floats(m, n)
    b = gpu.whole_numbers(n, k, dtype=torch.half).T if turned else gpu.whole_numbers(k, n, dtype=torch.half)
    grid = (triton.cdiv(m, tile[0]) * triton.cdiv(n, tile[1]),)
    kernel = gpu.launch(
        grouped_matmul, grid, a, b, out, m, n, k, *a.stride(), *b.stride(), *out.stride(), *tile, **options
    )
    assert_same_numbers(out, a.float() @ b.float())
    return kernel


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(
    "m,n,k,tile", [(130, 80, 48, (64, 64, 32)), (700, 72, 40, (64, 96, 32)), (3, 8, 8, (64, 32, 16))]
)
def test_the_usual_matmul_wraps_only_dead_lanes(gpu, m, n, k, tile, turned):
    kernel = multiply(gpu, m, n, k, tile, turned)
    assert uses_tma(kernel)
    assert [it.lowering for it in anytile.explain(kernel).accesses] == ["tma", "tma", "vector"]


def test_tma_does_not_need_trimming(gpu):
    assert uses_tma(multiply(gpu, 70, 40, 40, anytile_trim=False))


def test_a_short_loop_does_not_repay_descriptors(gpu):
    a, b, out = (
        gpu.whole_numbers(64, 128, dtype=torch.half),
        gpu.whole_numbers(128, 64, dtype=torch.half),
        gpu.floats(64, 64),
    )
    for k, expected in ((64, False), (128, True)):
        kernel = gpu.launch(grouped_matmul, (1,), a, b, out, 64, 64, tl.constexpr(k), 128, 1, 64, 1, 64, 1, 64, 64, 32)
        assert uses_tma(kernel) == expected
        assert_same_numbers(out, a[:, :k].float() @ b[:k].float())


def test_arguments_that_break_a_rule_get_the_pointer_version(gpu):
    assert [uses_tma(multiply(gpu, 70, 40, k)) for k in (40, 36, 56, 33)] == [True, False, True, False]
    assert "a stride is not a multiple of 16 bytes" in anytile.explain(multiply(gpu, 70, 40, 36)).notes[-1]
    assert not uses_tma(multiply(gpu, 70, 40, 40, anytile_tma=False))


@triton.jit
def window(whole, source, out, pitch, top, left, rows, columns, HOW: tl.constexpr, SHAPE: tl.constexpr = (8, 16)):
    """Each program copies one tile, lower than the last."""
    i = top + tl.program_id(0) * SHAPE[0] + tl.arange(0, SHAPE[0])[:, None]
    j = left + tl.arange(0, SHAPE[1])[None, :]
    place = (i - top) * SHAPE[1] + j - left
    at, inside = source + i * pitch + j, (i < rows) & (j < columns)
    if HOW == "after a store":
        tl.store(source + top * pitch + left, 9)
        tl.debug_barrier()
    elif HOW == "after an atomic":
        tl.atomic_add(out, 0)
    if HOW == "no mask":
        x = tl.load(at)
    elif HOW == "causal":
        x = tl.load(at, i >= j, 0)
    elif HOW == "lower bound":
        x = tl.load(at, inside & (i >= 0) & (j >= 0), 0)
    elif HOW == "wrapped":
        x = tl.load(source + i % rows * pitch + j)
    elif HOW == "wrapped and summed":
        x = tl.load(source + i % rows * pitch + j)
        x = tl.where(i < rows, x + tl.sum(x, 0)[None, :], 0)
    elif HOW == "shifted rows":
        x = tl.load(at + i % 2 * 8)
    elif HOW == "moving column":
        x = tl.load(at + tl.program_id(0) * 2)
    elif HOW == "batched":
        x = tl.load(at + tl.program_id(0) * columns * pitch, inside, 0)
    elif HOW == "volatile":
        x = tl.load(at, inside, 0, volatile=True)
    elif HOW == "hinted":
        x = tl.load(at, inside, 0, eviction_policy="evict_last")
    elif HOW == "tile":
        x = tl.load(at, inside, place.to(tl.float32))
    else:
        x = tl.load(at, inside, HOW if HOW != "after a store" and HOW != "after an atomic" else 0)
    tl.store(out + place, x, (i < rows) | (HOW != "wrapped and summed"))


def copied_by_tma(gpu, how=0.0, pitch=32, top=0, left=0, rows=13, columns=12, shape=(8, 16), start=0, programs=2):
    whole = gpu.put(torch.arange(60_000.0) % 1009)  # It lets the reference read before the source.
    outs = [gpu.floats(programs * math.prod(shape)) for _ in range(2)]
    source, results = whole[20_000 + start :], []
    for out, tma in zip(outs, (True, False), strict=True):
        arguments = (whole, source, out, pitch, top, left, rows, columns, how, shape)
        results.append(gpu.launch(window, (programs,), *arguments, anytile_tma=tma))
    assert outs[0].view(torch.int32).tolist() == outs[1].view(torch.int32).tolist()
    assert "st.global" in results[0].asm["ptx"], "a store stays a store through pointers"
    return uses_tma(results[0])


@pytest.mark.parametrize(
    "case,is_used",
    [
        ({}, True),
        ({"start": 1}, False),
        ({"pitch": 25}, False),
        ({"left": 4}, True),
        ({"left": 2}, False),
        ({"how": "moving column"}, False),
        ({"columns": 6, "pitch": 8}, True),
        ({"shape": (8, 2)}, False),
        ({"shape": (512, 4)}, False),
        ({"how": 1.0}, True),
        ({"how": -math.inf}, True),
        ({"how": -0.0}, True),
        ({"how": "tile"}, True),
        ({"how": "no mask"}, True),
        ({"how": "causal"}, False),
        ({"how": "no mask", "left": -4}, True),
        ({"how": "no mask", "pitch": 8}, False),
        ({"how": "lower bound", "top": 2}, True),
        ({"how": "lower bound", "top": -3}, False),
        ({"rows": 0}, False),
        ({"columns": -5}, False),
        ({"pitch": 0}, False),
        ({"pitch": -32}, False),
        ({"top": 2**31 - 4, "rows": 0, "pitch": 0}, False),
        ({"how": "wrapped", "rows": 8}, True),
        ({"how": "wrapped", "rows": 13}, False),
        ({"how": "wrapped and summed", "rows": 13}, False),
        ({"how": "batched"}, True),
        ({"how": "after a store", "programs": 1}, False),
        ({"how": "after an atomic", "programs": 1}, False),
        ({"how": "volatile"}, False),
        ({"how": "hinted"}, False),
        ({"how": "shifted rows"}, False),
    ],
    ids=str,
)
def test_each_rule_of_tma(gpu, case, is_used):
    assert copied_by_tma(gpu, **case) == is_used


def test_a_block_of_96_is_two_boxes(gpu):
    assert anytile.explain(multiply(gpu, 64, 200, 32, (64, 96, 32))).accesses[1].transfers == 2


def test_random_windows_agree(gpu):
    rng, used = random.Random(0), 0
    for _ in range(150):
        how = rng.choice((0.0, "no mask", "lower bound", "wrapped", "batched"))
        numbers = {name: rng.choice((0, 4, 8, 12, 20, 36, -4, 6)) for name in ("top", "left", "columns")}
        used += copied_by_tma(
            gpu, how, rng.choice((24, 40, 72, 22)), rows=rng.choice((8, 11, 24)), programs=3, **numbers
        )
    assert used > 30

"""Padding is found by what it holds, however its mask is spelt and whatever its tile passes through."""

import anytile
import pytest
import torch
import triton
import triton.language as tl
from gpu import assert_same_numbers

HEAD, PADDED = 40, 64


@triton.jit
def load_head(base, first, scales, HOW: tl.constexpr):
    rows, d = first + tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    if HOW == "second axis of the grid":
        d += tl.program_id(1) * 64
    at, inside = base + rows * 40 + d, d < 40
    if HOW == "numbers":
        inside = tl.where(tl.arange(0, 64) < 40, 1, 0)[None, :].to(tl.int1)
    elif HOW == "floats":
        inside = tl.where(d >= 40, 0.0, 1.0) > 0.5
    elif HOW == "inverted":
        inside = ~((d >= 40) | (rows >= 1000))
    if HOW == "branch" and first > 64:
        tile = tl.load(at, inside & (rows < 1000), 0.0)
    else:
        tile = tl.load(at, inside, 1.0 if HOW == "ones" else 0.0)
    if HOW == "row scales":
        tile = (tile * tl.load(scales + rows)).to(tl.float16)
    elif HOW == "divided":
        tile = (tile / tl.load(scales + 1)).to(tl.float16)
    return tile


@triton.jit
def scores(q, k, scales, out, keys, HOW: tl.constexpr):
    query, ahead = load_head(q, 0, scales, HOW), load_head(k, 0, scales, HOW)
    total = tl.zeros((64, 64), tl.float32)
    for first in range(0, keys, 64):
        if HOW == "prefetched" or HOW == "spoilt":
            key, ahead = ahead, load_head(k, first + 64, scales, HOW)
        else:
            key = load_head(k, first, scales, HOW)
        if HOW == "spoilt":
            ahead = (ahead / ahead).to(tl.float16)
        total = tl.dot(query, key.T, total)
    tl.store(out + tl.arange(0, 4096).reshape(64, 64), total)


def run(gpu, how, scales, **options):
    torch.manual_seed(0)
    q, k = (gpu.put(torch.randint(1, 4, (256, HEAD)), torch.half) for _ in range(2))
    out = gpu.floats(64, 64)
    return out, anytile.explain(gpu.launch(scores, (1, 1), q, k, gpu.put(scales), out, 192, how, **options)).notes


def is_trimmed(notes):
    return any(f"an axis of {PADDED} is trimmed to {HEAD}" in note for note in notes)


@pytest.mark.parametrize(
    "how",
    ["numbers", "floats", "inverted", "second axis of the grid", "branch", "prefetched", "row scales", "divided"],
)
def test_it_is_trimmed(gpu, how):
    scales = torch.full((256,), 2.0)
    actual, notes = run(gpu, how, scales)
    assert is_trimmed(notes)
    assert_same_numbers(actual, run(gpu, how, scales, anytile_trim=False)[0])


@pytest.mark.parametrize(("how", "scale"), [("row scales", torch.inf), ("row scales", torch.nan), ("divided", 0.0)])
def test_a_scale_that_spoils_the_padding_spoils_the_result(gpu, how, scale):
    """Every true element is positive, so without the padding an infinite scale would give infinity, and not NaN."""
    scales = torch.ones(256)
    scales[1] = scale
    actual, notes = run(gpu, how, scales)
    assert is_trimmed(notes) and actual[1].isnan().all()
    assert_same_numbers(actual, run(gpu, how, scales, anytile_trim=False)[0])


@pytest.mark.parametrize("how", ["ones", "spoilt"])
def test_an_axis_that_stays_padded_has_its_reason(gpu, how):
    _, notes = run(gpu, how, torch.ones(256))
    assert not is_trimmed(notes)
    assert any(f"an axis of {PADDED} stays padded: the dot at {__file__}" in note for note in notes)


@triton.jit
def few_rows(q, k, out, ROWS: tl.constexpr):
    m, n, d = tl.arange(0, ROWS)[:, None], tl.arange(0, 32)[None, :], tl.arange(0, 80)
    tl.store(out + m * 32 + n, tl.dot(tl.load(q + m * 80 + d[None, :]), tl.load(k + n * 80 + d[:, None])))


@pytest.mark.parametrize(("rows", "sizes"), [(16, [128]), (32, [64, 16])])
def test_a_dot_of_few_rows_is_padded_and_not_split(gpu, rows, sizes):
    q, k = (gpu.whole_numbers(32, 80, dtype=torch.half) for _ in range(2))
    out = gpu.floats(rows, 32)
    [axis] = anytile.explain(gpu.launch(few_rows, (1,), q, k, out, rows)).axes
    assert [piece.size for piece in axis.pieces] == sizes
    assert_same_numbers(out, q[:rows].float() @ k.float().T)

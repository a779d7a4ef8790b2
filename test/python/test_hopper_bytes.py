"""Operands of fp8 and int8 on the native route, with their scales."""

import re

import anytile
import pytest
import torch
import triton
import triton.language as tl
from fuzz import native
from gpu import assert_same_numbers
from native import HAS_GPU, assert_attention, attend, launch

TYPES = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2, "s8": torch.int8}


def operand(gpu, kind, *shape):
    """Sums of fp8 are exact on a GPU only while they are small."""
    most = 127 if kind == "s8" else 3
    return gpu.put(torch.randint(-most - 1, most + 1, shape).to(TYPES[kind]))


def scales(gpu, *shape):
    return gpu.put(torch.randint(-2, 3, shape).float().exp2())


def wide(tensor):
    return tensor.cpu().float().double()


@triton.jit
def scaled(
    a, b, a_scales, b_scales, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, HOW: tl.constexpr = ""
):
    """A scale for each row and for each column. `b` has a row for each column of the result."""
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    n = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for first in range(0, K, BK):
        k = first + tl.arange(0, BK)
        left = tl.load(a + m[:, None] * K + k[None, :], (m[:, None] < M) & (k[None, :] < K), 0.0)
        at = k[:, None] * N + n[None, :] if HOW == "by columns" else n[None, :] * K + k[:, None]
        right = tl.load(b + at, (n[None, :] < N) & (k[:, None] < K), 0.0)
        if HOW == "computed":
            left = -left
        total = tl.dot(
            left, right, total, max_num_imprecise_acc=32 if HOW == "precise" else None, out_dtype=total.dtype
        )
    result = total.to(tl.float32) * tl.load(a_scales + m, m < M)[:, None] * tl.load(b_scales + n, n < N)[None, :]
    tl.store(out + m[:, None] * N + n[None, :], result, (m[:, None] < M) & (n[None, :] < N))


def multiply(gpu, kind, tile, how="", run=launch, **options):
    m, n, k = tile[0] + 9, 80, 272
    a, b, out = operand(gpu, kind, m, k), operand(gpu, kind, n, k), gpu.floats(m, n)
    a_scales, b_scales = scales(gpu, m), scales(gpu, n)
    grid = 2, triton.cdiv(n, tile[1])
    kernel = run(gpu, scaled, grid, a, b, a_scales, b_scales, out, m, n, k, *tile, how, **options)
    assert_same_numbers(out, wide(a) @ wide(b).T * wide(a_scales)[:, None] * wide(b_scales))
    return kernel


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("tile", [(64, 64, 128), (128, 48, 48), (64, 80, 160)], ids=str)
def test_a_matmul_with_scales(gpu, kind, tile):
    assert f".{kind}.{kind} " in multiply(gpu, kind, tile).asm["ptx"]


def on_either_route(gpu, *args, **options):
    return gpu.launch(*args, anytile_native=None, **options)


@pytest.mark.parametrize("kind", TYPES)
def test_with_another_tile_triton_compiles_it_to_the_same_instruction(gpu, kind):
    def instructions(kernel):
        return set(re.findall(r"wgmma\.mma_async\S*", kernel.asm["ptx"]))

    kernel = multiply(gpu, kind, (64, 128, 64), run=on_either_route)
    report = anytile.explain(kernel)
    assert report.route == "triton" and "with operands of 8 bits, such a loop is not known" in str(report.notes)
    assert instructions(kernel) == instructions(multiply(gpu, kind, (64, 128, 64)))


@pytest.mark.parametrize(
    ("kind", "depth", "how", "reason"),
    [
        ("s8", 64, "computed", "operands of 8 bits must come straight from loads"),
        ("s8", 40, "", "with a depth that is a multiple of 16"),
        ("e4m3", 64, "by columns", "an operand of 8 bits must be contiguous along the dot's depth"),
        ("e4m3", 64, "precise", "an fp8 dot must not limit max_num_imprecise_acc"),
    ],
)
def test_what_is_refused(gpu, kind, depth, how, reason):
    with pytest.raises(anytile.CompileError, match=rf"test_hopper_bytes.py:\d+:\d+: error: .*{reason}"):
        multiply(gpu, kind, (64, 64, depth), how)


@triton.jit
def experts(x, weights, x_scales, weight_scales, tokens, owners, depths, out, count, K: tl.constexpr):
    """Gathered rows, a loaded matrix and a loaded depth, with a scale for each block of 128 along K."""
    token, n = tl.load(tokens + tl.program_id(0) * 64 + tl.arange(0, 64)), tl.arange(0, 32)
    expert, is_token = tl.load(owners + tl.program_id(0)), token < count
    total, depth = tl.zeros((64, 32), tl.float32), tl.load(depths + expert)
    for block in range(K // 128):
        k = block * 128 + tl.arange(0, 128)
        left = tl.load(x + token[:, None] * K + k[None, :], is_token[:, None], 0.0)
        right = tl.load(weights + (expert * 32 + n[None, :]) * K + k[:, None], k[:, None] < depth, 0.0)
        row_scales = tl.load(x_scales + token * (K // 128) + block, is_token, 0.0)
        total += tl.dot(left, right) * row_scales[:, None] * tl.load(weight_scales + expert * (K // 128) + block)
    tl.store(out + token[:, None] * 32 + n[None, :], total, is_token[:, None])


@pytest.mark.parametrize("kind", ["e4m3", "s8"])
def test_experts_with_a_scale_for_each_block(gpu, kind):
    count, k, owners, depths = 100, 384, [2, 0], [301, 0, 384]
    x, weights, out = operand(gpu, kind, count, k), operand(gpu, kind, 3, 32, k), gpu.floats(count, 32)
    x_scales, weight_scales = scales(gpu, count, 3), scales(gpu, 3, 3)
    tokens = torch.cat([torch.randperm(count), torch.full((28,), count)])
    tables = map(gpu.put, (tokens, owners, depths))
    launch(gpu, experts, (2,), x, weights, x_scales, weight_scales, *tables, out, count, k)
    left = wide(x) * wide(x_scales).repeat_interleave(128, 1)
    right = wide(weights) * wide(weight_scales).repeat_interleave(128, 1)[:, None]
    for own, expert in zip((tokens[:64], tokens[64:count]), owners, strict=True):
        expected = left[own, : depths[expert]] @ right[expert, :, : depths[expert]].T
        torch.testing.assert_close(wide(out)[own], expected, rtol=1e-6, atol=0.5 if kind == "s8" else 0)


@triton.jit
def scaled_by_blocks(a, b, b_scales, out, N, shift, K: tl.constexpr):
    """Each 64 columns have one scale in each round, and columns past the last wrap round."""
    m, place = tl.arange(0, 64)[:, None], tl.program_id(0) * 64 + tl.arange(0, 64)
    at = b_scales + 4 * K // 64 + (((tl.program_id(0) + shift) * 64 + tl.arange(0, 64)) % N // 64) * (K // 64)
    total = tl.zeros((64, 64), tl.float32)
    for block in range(K // 64):
        k = block * 64 + tl.arange(0, 64)
        right = tl.load(b + place[None, :] * K + k[:, None])
        total += tl.dot(tl.load(a + m * K + k[None, :]), right) * tl.load(at + block)[None, :]
    tl.store(out + m * 192 + place[None, :], total)


@pytest.mark.parametrize(("n", "shift"), [(128, 0), (144, 0), (128, -2)], ids=["equal", "wraps", "negative"])
def test_a_tile_s_scales_are_loaded_once_only_where_they_are_equal(gpu, n, shift):
    a, b = (gpu.whole_numbers(rows, 128, dtype=torch.int8) for rows in (64, 192))
    b_scales, out = gpu.put(torch.arange(16.0).view(8, 2)), gpu.floats(64, 192)
    launch(gpu, scaled_by_blocks, (3,), a, b, b_scales, out, n, shift, 128)
    blocks = 4 + torch.div(torch.fmod(torch.arange(192) + 64 * shift, n), 64, rounding_mode="trunc")
    assert_same_numbers(out, wide(a) @ (wide(b) * wide(b_scales)[blocks].repeat_interleave(64, 1)).T)


@triton.jit
def block_matmul(a, b, b_scales, out, N, K, group):
    m, n = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None], tl.program_id(1) * 128 + tl.arange(0, 128)
    at, total = b_scales + n // group * (K // 128), tl.zeros((64, 128), tl.float32)
    for block in range(K // 128):
        k = block * 128 + tl.arange(0, 128)
        product = tl.dot(tl.load(a + m * K + k[None, :]), tl.load(b + n[None, :] * K + k[:, None]))
        total += product * tl.load(at + block)[None, :]
    tl.store(out + m * N + n[None, :], total)


@pytest.mark.parametrize(
    ("kind", "rows", "group", "doubt"),
    [
        ("e4m3", 1024, 128, ""),
        ("e4m3", 64, 128, "so few programs"),
        ("e4m3", 1024, 64, "may not share one scale"),
        ("s8", 1024, 128, "such a loop is not known to gain"),
    ],
)
def test_a_matmul_with_scales_for_blocks_by_default(idle_gpu, kind, rows, group, doubt):
    a, b, out = operand(idle_gpu, kind, rows, 256), operand(idle_gpu, kind, 1024, 256), idle_gpu.floats(rows, 1024)
    kernel = on_either_route(idle_gpu, block_matmul, (rows // 64, 8), a, b, scales(idle_gpu, 32), out, 1024, 256, group)
    report = anytile.explain(kernel)
    assert report.route == ("triton" if doubt else "native") and doubt in str(report.notes)


@triton.jit
def quantised_scores(q, k, v, key_scales, out, tokens):
    m, d = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None], tl.arange(0, 64)[None, :]
    query, total = tl.load(q + m * 64 + d), tl.zeros((128, 64), tl.float32)
    top, weight = tl.full((128,), -float("inf"), tl.float32), tl.zeros((128,), tl.float32)
    for first in range(0, tokens, 64):
        n = first + tl.arange(0, 64)
        score = tl.dot(query, tl.load(k + n[:, None] * 64 + d).T) * tl.load(key_scales + n)[None, :]
        new_top = tl.maximum(top, tl.max(score, 1))
        share, fade = tl.exp(score - new_top[:, None]), tl.exp(top - new_top)
        top, weight = new_top, weight * fade + tl.sum(share, 1)
        total = tl.dot(share.to(tl.float16), tl.load(v + n[:, None] * 64 + d), total * fade[:, None])
    tl.store(out + m * 64 + d, total / weight[:, None])


@pytest.mark.parametrize("kind", ["e4m3", "s8"])
def test_attention_with_quantised_queries_and_keys(gpu, kind):
    q, k, v = operand(gpu, kind, 128, 64), operand(gpu, kind, 192, 64), gpu.put(torch.randn(192, 64), torch.half)
    key_scales = gpu.put(scales(gpu, 192) / (2**15 if kind == "s8" else 2**5))
    out = gpu.floats(128, 64, dtype=torch.half)
    kernel = launch(gpu, quantised_scores, (1,), q, k, v, key_scales, out, 192, schedule="blocks=1,rotate=1")
    assert "a rotated loop" in anytile.explain(kernel).notes[0]
    assert_attention(out, attend(wide(q), wide(k) * wide(key_scales)[:, None], v, 1))


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 40), marks=pytest.mark.slow)], ids=str)
def test_random_kernels_agree(seeds, monkeypatch):
    monkeypatch.setenv("ANYTILE_BOUND_WAITS", "1")
    try:
        verdicts = [native.check(seed, on_gpu=HAS_GPU, assembles=True, has_bytes=True) for seed in seeds]
    finally:
        anytile.disable()
    assert all(verdict == native.AGREES or verdict.startswith(native.REFUSED) for verdict in verdicts), verdicts
    assert verdicts.count(native.AGREES) > 0.6 * len(seeds), verdicts

"""Each family of the CPU's dot instructions against NumPy. All but this machine's own are emulated."""

import functools
import platform

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from fuzz import foreign
from tiles import assert_same

from examples import inference

pytestmark = [
    pytest.mark.costly,
    pytest.mark.one_release,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the stand-ins are built for an x86-64 host"),
]

INSTRUCTIONS = {
    ("Amx", torch.bfloat16): "tdpbf16ps",
    ("Zen4", torch.bfloat16): "vdpbf16ps",
    ("ArmMatrix", torch.bfloat16): "bfmmla",
    ("Amx", torch.int8): "tdpbssd",
    ("Zen4", torch.int8): "vpdpbusd",
    ("AvxVnni", torch.int8): "vpdpbusd",
    ("Avx512", torch.int8): "vpmaddwd",
    ("Avx2", torch.int8): "vpmaddwd",
    ("Sse", torch.int8): "pmaddwd",
    ("Neon", torch.int8): "sdot",
    ("ArmMatrix", torch.int8): "smmla",
    ("Avx512", torch.float32): "vfmadd231ps",
    ("Avx2", torch.float32): "vfmadd231ps",
    ("Neon", torch.float32): "fmla",
}
FAMILIES = [*INSTRUCTIONS, *(("host", dtype) for dtype in (torch.float32, torch.bfloat16, torch.int8, torch.half))]


def name_of(family):
    return f"{family[0]}-{str(family[1]).removeprefix('torch.')}"


def launch(processor, function, grid, *args):
    if processor == "host":
        function[grid](*args)
    else:
        foreign.launch(getattr(foreign, processor), function, grid, *args)


@triton.jit
def matmul(
    a, b, total, M, N, K, b_row, b_column,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr, IS_WATCHED: tl.constexpr,
):  # fmt: skip
    """Adds the product to `total`. If the sums are watched in each round, the dot cannot be deferred."""
    m = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    n = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    inside = (m < M) & (n < N)
    sums = tl.load(total + m * N + n, inside, 0)
    for first in range(0, K, DEPTH):
        k = first + tl.arange(0, DEPTH)
        left = tl.load(a + m * K + k[None, :], (m < M) & (k[None, :] < K), 0)
        right = tl.load(b + k[:, None] * b_row + n * b_column, (k[:, None] < K) & (n < N), 0)
        sums = tl.dot(left, right, sums, out_dtype=sums.dtype)
        if IS_WATCHED:
            tl.store(total + m * N + n, sums, inside)
    tl.store(total + m * N + n, sums, inside)


def multiply(processor, a, b, total, tile, is_turned, is_watched=False):
    (M, K), N, out = a.shape, b.shape[1], total.clone()
    b = b.T.contiguous().T if is_turned else b
    grid = (triton.cdiv(M, tile[0]), triton.cdiv(N, tile[1]))
    launch(processor, matmul, grid, a, b, out, M, N, K, *b.stride(), *tile, is_watched)
    return out


def operands(dtype, M, N, K):
    """Floats are small whole numbers, whose sums are exact in any order."""
    if dtype == torch.int8:
        a, b = (torch.randint(-128, 128, shape, dtype=dtype) for shape in ((M, K), (K, N)))
        return a, b, torch.randint(-(2**31), 2**31, (M, N), dtype=torch.int32)
    a, b, total = (torch.randint(-9, 10, shape).float() for shape in ((M, K), (K, N), (M, N)))
    return a.to(dtype), b.to(dtype), total


def by_numpy(a, b, total):
    wide = np.float64 if a.is_floating_point() else np.int64
    a, b, addend = (tensor.double().numpy().astype(wide) for tensor in (a, b, total))
    with np.errstate(invalid="ignore"):
        return torch.from_numpy((np.einsum("mk,kn->mn", a, b) + addend).astype(total.numpy().dtype))


@pytest.mark.parametrize("family", FAMILIES, ids=name_of)
@pytest.mark.parametrize(
    "sizes,tile,is_turned,is_watched",
    [
        ((75, 83, 2203), (37, 41, 67), True, False),
        ((130, 70, 2309), (64, 64, 64), False, False),
        ((21, 50, 77), (19, 35, 33), False, True),
        ((1, 131, 1111), (16, 64, 128), True, False),
        ((7, 29, 301), (5, 23, 150), True, True),
        ((3, 150, 99), (3, 100, 31), False, False),
    ],
    ids=["odd-turned", "straight", "watched", "one-row", "few-rows-watched", "few-rows-straight"],
)
def test_odd_sizes_with_masks(cpu, family, sizes, tile, is_turned, is_watched):
    processor, dtype = family
    a, b, total = operands(dtype, *sizes)
    assert torch.equal(multiply(processor, a, b, total, tile, is_turned, is_watched), by_numpy(a, b, total))


@pytest.mark.parametrize("family", FAMILIES, ids=name_of)
@pytest.mark.parametrize("rows", [3, 33])
def test_extreme_values(cpu, family, rows):
    processor, dtype = family
    a, b, total = operands(dtype, rows, 21, 333)
    if dtype == torch.int8:
        a[0], a[1], b[:, 0], b[:, 1], total[0], total[1] = -128, 127, -128, 127, 2**31 - 1, -(2**31)
    else:
        a[0, 332], a[1, 0], b[100, 20], b[7, 3], total[2, 5] = np.inf, np.nan, -np.inf, np.nan, np.inf
    assert_same(multiply(processor, a, b, total, (rows, 21, 111), True), by_numpy(a, b, total))


@pytest.mark.parametrize("family", INSTRUCTIONS, ids=name_of)
def test_the_object_file_has_the_instruction(cpu, tmp_path, family):
    processor, dtype = family
    a, b, total = operands(dtype, 32, 32, 64)
    source = matmul.warmup(a, b, total, 32, 32, 64, 32, 1, 32, 32, 64, False, grid=(1,)).asm["source"]
    path = tmp_path / "kernel.o"
    path.write_bytes(anytile.compile(source, "cpu", arch=getattr(foreign, processor).ARCH).asm["o"])
    assert f"{INSTRUCTIONS[family]}\t" in foreign.tool("llvm-objdump", "-d", path)


@pytest.mark.parametrize("processor", ["host", "Amx", "Avx2", "ArmMatrix"])
@pytest.mark.parametrize("rows,tile_rows", [(1, 16), (5, 16), (40, 32)])
def test_weights_of_four_bits(cpu, processor, rows, tile_rows):
    x, digits = torch.randint(-3, 4, (rows, 192)).bfloat16(), torch.randint(16, (37, 192))
    scales = torch.randint(1, 200, (3, 37)).bfloat16()
    weights = ((digits - 8) * scales.T.float().repeat_interleave(64, 1)).bfloat16()
    packed, out = (digits[:, ::2] | digits[:, 1::2] << 4).byte(), torch.empty(rows, 37)
    grid = (triton.cdiv(rows, tile_rows) * 2,)
    run = functools.partial(launch, processor, inference.linear_int4, grid)
    run(x, packed, scales, out, rows, 37, 192, tile_rows, 32, 64)
    assert torch.equal(out, by_numpy(x, weights.T, torch.zeros(rows, 37)))

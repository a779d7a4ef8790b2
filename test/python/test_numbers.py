"""Arithmetic, conversions, library functions and random numbers."""

import math

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from tiles import assert_same, get, put
from triton.language.extra import libdevice

SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan, 1e-40, -1e-40, 1e38, -1e38, 88.7, -87.4, -103.0, 127.9, -149.0]
SMALL_FLOATS = [torch.half, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2]
AMD_FLOATS = [torch.float8_e4m3fnuz, torch.float8_e5m2fnuz]


@triton.jit
def apply(source, out, N: tl.constexpr, NAME: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(out + at, getattr(libdevice, NAME)(tl.load(source + at)))


@triton.jit
def convert(source, out, N: tl.constexpr, ROUNDING: tl.constexpr = None):
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(out + at, tl.load(source + at).to(out.dtype.element_ty, fp_downcast_rounding=ROUNDING))


@pytest.mark.parametrize("name", ["exp", "exp2", "log", "log2", "sin", "cos", "tanh", "erf", "rsqrt"])
def test_vector_math_is_within_two_units_in_the_last_place(cpu, name):
    every = torch.randint(-(2**31), 2**31, (100_000,)).int().view(torch.float32)
    x = torch.cat([torch.tensor(SPECIAL), torch.randn(100_000) * 3, torch.randn(100_000) * 100, every])[:300_000]
    out = cpu.floats(len(x))
    apply[(len(x) // 75,)](x, out, 75, name)
    exact = getattr(torch, name)(x.double())
    finite = exact.float().isfinite() & (exact != 0)
    assert_same(out[~finite], exact.float()[~finite])
    unit = torch.from_numpy(np.spacing(exact[finite].float().abs().numpy()))
    assert ((out[finite] - exact[finite]).abs() / unit).max() < 2


@pytest.mark.parametrize("name", ["asinh", "erfinv", "log1p", "lgamma", "exp"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_libdevice(mem, name, dtype):
    x, out = mem.put(torch.linspace(0.05, 0.95, 11), dtype), mem.floats(11, dtype=dtype)
    if mem.is_xe and name == "erfinv":
        with pytest.raises(anytile.CompileError, match=r"__nv_erfinvf? is not supported on Xe"):
            apply[(1,)](x, out, 11, name)
        return
    if mem.way == "linalg" and name in ("erfinv", "lgamma"):
        exported = anytile.compile(apply.warmup(x, out, 11, name, grid=(1,)).asm["source"], "linalg").asm["mlir"]
        assert f"func.func private @__nv_{name}" in exported and f"call @__nv_{name}" in exported
        return
    apply[(1,)](x, out, 11, name)
    torch.testing.assert_close(out, getattr(torch, name)(x))


@pytest.mark.parametrize("dtype", SMALL_FLOATS + AMD_FLOATS)
def test_every_small_float_widens_exactly(exact, dtype):
    bits = 8 * dtype.itemsize
    x = torch.arange(2**bits).to(torch.int16 if bits == 16 else torch.uint8).view(dtype)
    x = torch.cat([x, x[: -len(x) % 37]])
    out = exact.floats(len(x))
    convert[(len(x) // 37,)](x, out, 37)
    assert_same(out, x.float())


def check_narrowing(mem, dtype):
    largest = torch.finfo(dtype).max
    x = torch.randint(-(2**12), 2**12, (3700,)) * 2.0 ** torch.randint(-36, 8, (3700,))
    x[: len(SPECIAL)] = torch.tensor(SPECIAL)
    out = mem.floats(len(x), dtype=dtype)
    convert[(100,)](mem.put(x), out, 37)
    assert_same(out, (x.clamp(-largest, largest) if dtype.itemsize == 1 else x).to(dtype))


@pytest.mark.parametrize("dtype", SMALL_FLOATS)
def test_narrowing_rounds_to_nearest_even(mem, dtype):
    check_narrowing(mem, dtype)


@pytest.mark.parametrize("dtype", AMD_FLOATS)
def test_narrowing_to_amd_s_floats(exact, dtype):
    check_narrowing(exact, dtype)


@triton.jit
def absolute(source, out):
    tl.store(out + tl.arange(0, 256), tl.abs(tl.load(source + tl.arange(0, 256))))


@pytest.mark.parametrize("dtype", AMD_FLOATS)
def test_amd_s_zero_and_nan_have_no_sign(exact, dtype):
    x, out = exact.put(torch.arange(256), torch.uint8).view(dtype), exact.floats(256, dtype=dtype)
    source = absolute[(1,)](x, out).asm["source"]
    assert_same(out, x.float().abs().to(dtype))
    exact.compile(source.replace("math.absf", "arith.negf"))[(1,)](x, out)
    assert_same(out, (-x.float()).to(dtype))
    with pytest.raises(anytile.CompileError, match=r"test_numbers.py:\d+:\d+: error: .* is AMD's"):
        anytile.compile(source, "cuda")


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_narrowing_toward_zero(mem, dtype):
    x, out = mem.put(torch.randn(370) * 10.0 ** torch.randint(-7, 4, (370,))), mem.floats(370, dtype=dtype)
    convert[(10,)](x, out, 37, "rtz")
    beyond = (out.view(torch.int16) + 1).view(dtype)
    assert (out.float().abs() <= x.abs()).all() and (beyond.float().abs() > x.abs()).all()


def test_a_double_is_rounded_only_once(exact):
    out = exact.floats(3, dtype=torch.half)
    convert[(1,)](exact.put([1 + 2**-11 + 2**-40, 1 + 2**-11, -1e300], torch.float64), out, 3)
    assert out.tolist() == [1 + 2**-10, 1, -math.inf]


def test_floats_saturate_as_integers(host):
    out = host.ints(6)
    convert[(1,)](host.put([1e20, -1e20, math.nan, 2.9, -2.9, 2147483648.0]), out, 6)
    assert out.tolist() == [2**31 - 1, -(2**31), 0, 2, -2, 2**31 - 1]


def test_integer_division_never_traps(cpu):
    @triton.jit
    def kernel(a, b, out):
        x, y = get(a, (3,)), get(b, (3,))
        put(out, tl.where(y != 0, x // y + x % y, 5))

    for dtype in (torch.int32, torch.int64):
        lowest, out = torch.iinfo(dtype).min, cpu.put([0] * 3, dtype)
        kernel[(1,)](cpu.put([lowest, 7, -7], dtype), cpu.put([-1, 0, 2], dtype), out)
        assert out.tolist() == [lowest, 5, -4]


def test_random_numbers_depend_only_on_their_counter(mem):
    @triton.jit
    def kernel(out, N: tl.constexpr):
        at = tl.program_id(0) * N + tl.arange(0, N)
        tl.store(out + at, tl.rand(7, at) + tl.randint(7, at) % 16)

    odd, even = mem.floats(96), mem.floats(96)
    kernel[(1,)](odd, 96)
    kernel[(3,)](even, 32)
    assert torch.equal(odd, even) and len(odd.unique()) == 96


def test_philox_matches_its_published_vector(mem):
    @triton.jit
    def kernel(out):
        zero = tl.zeros((3,), tl.uint32)
        put(out, tl.philox(0, zero, zero, zero, zero)[0].to(tl.int32, bitcast=True))

    out = mem.ints(3)
    kernel[(1,)](out)
    assert out.tolist() == [0x6627E8D5] * 3  # Random123's known answer for philox4x32-10.


def test_an_unknown_library_function_is_an_error(cpu):
    text = """
    tt.func public @kernel(%out: !tt.ptr<f32>, %x: f32) {
      %y = tt.extern_elementwise %x {libname = "", libpath = "", symbol = "mystery", pure = true} : (f32) -> f32
      tt.store %out, %y : !tt.ptr<f32>
      tt.return
    }"""
    with pytest.raises(anytile.CompileError, match=r'<text>:3:\d+: error: the CPU has no function "mystery"'):
        anytile.compile(text)


@pytest.mark.parametrize("dtype", [torch.half, torch.float, torch.double])
def test_negative_zero_is_the_smaller_zero(exact, dtype):
    @triton.jit
    def kernel(source, out):
        x = get(source, (2,))
        put(out, tl.cat([tl.maximum(x, 0.0), tl.maximum(x, x[::-1]), tl.minimum(x, x[::-1])]))

    if exact.way == "linalg":
        pytest.skip("upstream MLIR may take either zero")
    kernel[(1,)](exact.put([0.0, -0.0], dtype), out := exact.floats(6, dtype=dtype))
    assert out.signbit().tolist() == [False] * 4 + [True] * 2

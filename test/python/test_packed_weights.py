"""Weights of 4 and 8 bits, as the CPU loads and widens them."""

import pytest
import torch
import triton
import triton.language as tl
from test_deferred_dots import put, whole_numbers
from tiles import assert_same

pytestmark = pytest.mark.one_release
F32, BF16 = torch.float32, torch.bfloat16


@triton.jit
def unpacking(x, w, scales, out, K, FORM: tl.constexpr, ROWS: tl.constexpr, GROUP: tl.constexpr):
    """Each form has weights of 4 bits, for 32 columns, with a scale for each `GROUP` along K."""
    m, n, total = tl.arange(0, ROWS)[:, None], tl.arange(0, 32), tl.zeros((ROWS, 32), tl.float32)
    for first in range(0, K, 64):
        k = first + tl.arange(0, 64)
        scale = tl.load(scales + n[:, None] * (K // GROUP) + k[None, :] // GROUP)
        if FORM == "bytes":
            digits = (tl.load(w + n[:, None] * (K // 2) + k[None, :] // 2) >> k[None, :] % 2 * 4) & 15
        elif FORM == "single":
            digits = tl.load(w + n[:, None] * K + k[None, :]) & 15
        elif FORM == "words":
            digits = (tl.load(w + n[:, None] + k[None, :] // 8 * 32) >> k[None, :] % 8 * 4) & 15
        else:
            pairs = tl.load(w + n[:, None] * (K // 2) + first // 2 + tl.arange(0, 32)[None, :])
            low = (pairs << 4).to(tl.int8) >> 4 if FORM == "signed" else pairs & 15
            digits = tl.interleave(low, pairs >> 4)
        total += tl.dot(tl.load(x + m * K + k[None, :]), (digits.to(tl.float32) * scale).to(x.dtype.element_ty).T)
    put(out, total)


@pytest.mark.costly
@pytest.mark.parametrize("form", ["bytes", "single", "words", "interleaved", "signed"])
@pytest.mark.parametrize("rows,group,dtype", [(2, 32, F32), (32, 32, F32), (1, 64, BF16), (7, 64, BF16), (2, 64, F32)])
def test_ways_to_unpack_weights(cpu, form, rows, group, dtype):
    x, digits = whole_numbers(rows, 640).to(dtype), torch.randint(16, (32, 640))
    scales = torch.randint(-99, 99, (32, 640 // group)).to(dtype)
    scales[3, 1], scales[4, 2] = torch.inf, torch.nan
    packed = (digits + 32 if form == "single" else digits[:, ::2] | digits[:, 1::2] << 4).byte()
    if form == "words":
        packed = packed.view(torch.int32).T.contiguous()
    if form == "signed":
        packed, digits = packed.view(torch.int8), digits - 16 * (digits > 7)
    unpacking[(1,)](x, packed, scales, out := torch.empty(rows, 32), 640, form, rows, group)
    weights = digits * scales.repeat_interleave(group, 1)
    assert_same(out, (x.float()[:, None] * weights.float()).sum(-1))


@pytest.mark.parametrize("start,limit", [(0, 64), (16, 47), (3, 64), (-32, 64), (-7, 20)])
@pytest.mark.parametrize("divisor", [2, 6, 32])
def test_a_load_that_repeats_its_elements(cpu, start, limit, divisor):
    @triton.jit
    def row(source, out, first, limit, DIVISOR: tl.constexpr):
        k = first + tl.arange(0, 32)
        tl.store(out + tl.arange(0, 32), tl.load(source + 50 + k // DIVISOR, k < limit, -1))

    @triton.jit
    def kernel(source, out, start, limit, START: tl.constexpr, DIVISOR: tl.constexpr):
        row(source, out, start, limit, DIVISOR)
        row(source, out + 32, START, limit, DIVISOR)

    source, out, k = torch.arange(100.0), torch.empty(2, 32), start + torch.arange(32)
    kernel[(1,)](source, out, start, limit, start, divisor)
    assert torch.equal(out, torch.where(k < limit, 50.0 + k.div(divisor, rounding_mode="trunc"), -1).expand(2, 32))


@pytest.mark.parametrize("tile", [0, 1, -1, -3])
def test_repeats_from_a_start_that_may_be_negative(cpu, tile):
    @triton.jit
    def kernel(source, out, tile):
        n = tl.load(tile) * 32 + tl.arange(0, 32)
        tl.store(out + tl.arange(0, 32), tl.load(source + 50 + n // 8))

    kernel[(1,)](torch.arange(100.0), out := torch.empty(32), torch.tensor([tile]).int())
    assert torch.equal(out, 50.0 + (tile * 32 + torch.arange(32)).div(8, rounding_mode="trunc"))


@pytest.mark.parametrize("mask", [15, 127, 255, 511, 2**17 - 1, 2**26 - 1])
def test_the_digits_of_a_wide_integer_round_once(cpu, mask):
    @triton.jit
    def kernel(x, y, differences, digits, MASK: tl.constexpr):
        at = tl.arange(0, 4096)
        low = tl.load(x + at) & MASK
        tl.store(differences + at, (low - (tl.load(y + at) & MASK)).to(tl.bfloat16))
        tl.store(digits + at, low.to(tl.uint32).to(tl.bfloat16))

    x, y = torch.randint(2**31, (2, 4096)).int()
    x[0], y[0] = 2**25 + 2**17 + 1, 0  # As an f32, this would be a tie.
    out = torch.empty(2, 4096, dtype=BF16)
    kernel[(1,)](x, y, out[0], out[1], mask)
    fractions, exponents = torch.stack([(x & mask) - (y & mask), x & mask]).double().frexp()
    assert torch.equal(out.double(), (fractions * 256).round() * 2.0 ** (exponents - 8))


@pytest.mark.parametrize("mask", [15, 255, 511, 2047, 4095])
@pytest.mark.parametrize("dtype", [BF16, torch.half])
def test_an_integer_is_rounded_before_it_is_scaled(cpu, mask, dtype):
    @triton.jit
    def kernel(x, out, MASK: tl.constexpr):
        at = tl.arange(0, 4096)
        narrow = (at & MASK).to(x.dtype.element_ty)
        tl.store(out + at, narrow * tl.load(x + at))
        tl.store(out + 4096 + at, narrow.to(tl.int16, bitcast=True).to(tl.bfloat16, bitcast=True).to(tl.float32))

    x, narrow = torch.randn(4096).to(dtype), (torch.arange(4096) & mask).float().to(dtype)
    kernel[(1,)](x, out := torch.empty(2, 4096), mask)
    assert torch.equal(out, torch.stack([(narrow * x).float(), narrow.view(BF16).float()]))


def test_every_bf16_keeps_its_nan_through_a_product(cpu):
    @triton.jit
    def kernel(x, factor, out):
        at = tl.program_id(0) * 256 + tl.arange(0, 256)
        tl.store(out + at, tl.load(x + at) * tl.load(factor))
        tl.store(out + 2**16 + at, (tl.load(x + at).to(tl.float32) * 3.0).to(tl.bfloat16))

    x, out = torch.arange(2**16).short().view(BF16), torch.empty(2, 2**16, dtype=BF16)
    for factor in (0.0, 1.5, torch.inf, torch.nan):
        kernel[(256,)](x, torch.tensor([factor], dtype=BF16), out)
        assert_same(out, torch.stack([x * factor, x * 3]))


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
@pytest.mark.parametrize("through", [BF16, torch.half])
def test_every_8_bit_float_as_a_weight(cpu, dtype, through):
    @triton.jit
    def kernel(x, w, out):
        weights = tl.load(w + tl.arange(0, 256))[None, :].to(x.dtype.element_ty)
        tl.store(out + tl.arange(0, 256)[None, :], tl.dot(tl.load(x + tl.arange(0, 1))[:, None], weights))

    w = torch.arange(256).byte().view(dtype)
    kernel[(1,)](torch.ones(1, dtype=through), w, out := torch.empty(256))
    assert_same(out, w.float() + 0)


def test_a_counter_may_have_many_digits(cpu):
    @triton.jit
    def kernel(out, count):
        tl.store(out + tl.arange(0, 1024), tl.arange(0, 1024).to(tl.bfloat16))
        for step in range(count):
            tl.store(out + 1024 + step, step.to(tl.bfloat16))

    kernel[(1,)](out := torch.empty(2, 1024, dtype=BF16), 1024)
    assert torch.equal(out, torch.arange(1024.0).bfloat16().expand(2, -1))


@pytest.mark.parametrize("group", [16, 32, 64])
def test_digits_may_come_from_groups_of_two_sizes(cpu, group):
    @triton.jit
    def kernel(x, w, zeros, out, K, GROUP: tl.constexpr):
        n, total = tl.arange(0, 32)[:, None], tl.zeros((1, 32), tl.float32)
        for first in range(0, K, 64):
            k = first + tl.arange(0, 64)[None, :]
            nibbles = tl.load(w + n * (K // 2) + k // 2) >> k % 2 * 4
            digits = (nibbles - tl.load(zeros + n * (K // GROUP) + k // GROUP)) & 15
            total += tl.dot(tl.load(x + k), (digits.to(tl.float32) * 3.0).to(tl.bfloat16).T)
        put(out, total)

    x, digits, zeros = whole_numbers(1, 256), torch.randint(16, (32, 256)), torch.randint(16, (32, 256 // group))
    packed = (digits[:, ::2] | digits[:, 1::2] << 4).byte()
    kernel[(1,)](x.bfloat16(), packed, zeros.byte(), out := torch.empty(1, 32), 256, group)
    assert torch.equal(out, x @ (3.0 * ((digits - zeros.repeat_interleave(group, 1)) & 15)).T)

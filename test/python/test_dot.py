"""Dots of any shape and type."""

import pytest
import torch
import triton
import triton.language as tl
from tiles import assert_same, get, put

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


@triton.jit
def product(a, b, out, left: tl.constexpr, right: tl.constexpr):
    put(out, tl.dot(get(a, left), get(b, right)))


@pytest.mark.parametrize(
    "left,right,types",
    [
        ((5, 6), (6, 3), (torch.half,) * 2),
        ((1, 1), (1, 1), (torch.float32,) * 2),
        ((16, 8), (8, 16), (torch.half,) * 2),
        ((96, 72), (72, 8), (torch.bfloat16,) * 2),
        ((33, 12), (12, 17), (torch.int8,) * 2),
        ((64, 80), (80, 48), (torch.int8,) * 2),
        ((16, 48), (48, 24), (E4M3, E5M2)),
        ((13, 20), (20, 41), (torch.float64,) * 2),
        ((3, 5, 24), (3, 24, 7), (torch.half,) * 2),
    ],
)
def test_any_shape_and_type(mem, left, right, types):
    a, b = mem.whole_numbers(*left, dtype=types[0]), mem.whole_numbers(*right, dtype=types[1])
    out = mem.floats(*left[:-1], right[-1], dtype=torch.float64)
    product[(1,)](a, b, out, left, right)
    assert torch.equal(out, a.double() @ b.double())


def test_a_legal_dot_feeds_an_odd_one_in_a_loop(mem):
    @triton.jit
    def kernel(a, b, out, count):
        x, y = get(a, (16, 24)), get(b, (24, 16))
        square, total = tl.zeros((16, 16), tl.float32), tl.zeros((16, 24), tl.float32) + 1
        for _ in range(count):
            square = tl.dot(x, y, square)
            total = tl.dot(square.to(tl.float16), x, total)
        put(out, total)

    a, b, out = (
        mem.whole_numbers(16, 24, dtype=torch.half),
        mem.whole_numbers(24, 16, dtype=torch.half),
        mem.floats(16, 24),
    )
    kernel[(1,)](a, b, out, 2)
    assert torch.equal(out, 1 + 3 * a.float() @ b.float() @ a.float())


@triton.jit
def exponential(x):
    return tl.exp2(x)


@triton.jit
def reciprocal(x):
    return 1 / x


@triton.jit
def ratio(x):
    return x / x


@triton.jit
def after_a_loop(x):
    for _ in range(tl.num_programs(0) + 1):
        x += 1
    return x


@triton.jit
def stretched(x):
    return tl.broadcast_to(tl.max(x, 1)[:, None], x.shape)


@pytest.mark.parametrize(
    "change,lane", [(exponential, 2), (reciprocal, 1), (ratio, 1), (after_a_loop, 3), (stretched, 1)]
)
def test_zero_padding_is_not_trusted_after_arithmetic(mem, change, lane):
    @triton.jit
    def kernel(source, out, change: tl.constexpr):
        x = get(source, (16, 20))
        put(out, tl.dot(change(x), tl.trans(x)) + tl.dot(x, tl.trans(change(x))) + tl.sum(change(x), 1)[:, None])

    out = mem.floats(16, 16)
    kernel[(1,)](mem.put(torch.ones(16, 20)), out, change)
    assert (out == 60 * lane).all()


def test_a_load_with_another_other_is_filled_again(mem):
    @triton.jit
    def kernel(source, out, count):
        k = tl.arange(0, 20)[None, :]
        x = tl.load(source + tl.zeros((16, 1), tl.int32) + k, k < count, 2.0)
        put(out, tl.dot(x, tl.trans(x)))

    out = mem.floats(16, 16)
    kernel[(1,)](mem.put(torch.ones(18)), out, 18)
    assert (out == 18 + 2 * 4).all()


@pytest.mark.parametrize("format", ["e4m3", "e2m1"])
@pytest.mark.parametrize("rows,depth,columns", [(5, 96, 24), (32, 64, 32)])
def test_scaled_dot(mem, format, rows, depth, columns):
    @triton.jit
    def kernel(
        a, scales, b, out, M: tl.constexpr, K: tl.constexpr, N: tl.constexpr, BYTES: tl.constexpr, FORMAT: tl.constexpr
    ):
        put(out, tl.dot_scaled(get(a, (M, BYTES)), get(scales, (M, K // 32)), FORMAT, get(b, (K, N)), None, "bf16"))

    codes = torch.randint(0, 16, (rows, depth))
    values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])[codes & 7] * (1 - codes // 8 * 2)
    a = mem.put(values, E4M3) if format == "e4m3" else mem.put(codes[:, ::2] | codes[:, 1::2] << 4, torch.uint8)
    scales = torch.randint(125, 130, (rows, depth // 32))
    scales[1, 0] = 255
    factors = torch.where(scales == 255, torch.nan, 2.0 ** (scales - 127)).repeat_interleave(32, 1)
    b, out = mem.whole_numbers(depth, columns, dtype=torch.bfloat16), mem.floats(rows, columns)
    kernel[(1,)](a, mem.put(scales, torch.uint8), b, out, rows, depth, columns, a.shape[1], format)
    assert_same(out + 0, (values * factors) @ b.float().cpu() + 0)


@pytest.mark.parametrize("depth", [1, 2])
def test_a_shallow_depth_on_many_axes_is_not_padded_on_all(mem, depth):
    @triton.jit
    def kernel(x, out, K: tl.constexpr):
        square = get(x, (100, K, K))
        product = tl.dot(square, square)
        put(out, product[:, :, :, None] + tl.trans(product, 0, 2, 1)[:, None, :, :] + product[:, None, :, :])

    x, out = mem.whole_numbers(100, depth, depth, dtype=torch.int8), mem.ints(100, depth, depth, depth)
    kernel[(1,)](x, out, depth)
    product = x.cpu().int() @ x.cpu().int()
    assert torch.equal(out.cpu(), product[..., None] + (product + product.mT)[:, None])

"""Reductions, scans, sorts and histograms, into which no padding may leak."""

import math

import pytest
import torch
import triton
import triton.language as tl
from tiles import assert_same, get, put

NAN, INF = math.nan, math.inf


@triton.jit
def reduce_with(source, out, shape: tl.constexpr, function: tl.constexpr, axis: tl.constexpr):
    put(out, function(get(source, shape), axis))


@triton.jit
def then(gain, bias, next_gain, next_bias):
    return gain * next_gain, bias * next_gain + next_bias


@triton.jit
def gcd(a, b):
    while b != 0:
        a, b = b, a % b
    return a


@triton.jit
def both(a, b):
    return a & b


@triton.jit
def welford(mean, spread, count, other_mean, other_spread, other_count):
    gap, total = other_mean - mean, count + other_count
    return mean + gap * other_count / total, spread + other_spread + gap * gap * count * other_count / total, total


@pytest.mark.parametrize(
    "function,values,dtype,expected",
    [
        (tl.max, [NAN] * 3, torch.float32, NAN),
        (tl.min, [NAN] * 3, torch.float32, NAN),
        (tl.max, [NAN, -INF, NAN], torch.float32, -INF),
        (tl.sum, [-0.0] * 3, torch.float32, -0.0),
        (tl.min, [200, 255, 129], torch.uint8, 129),
        (tl.min, [2**32 - 1] * 5, torch.uint32, 2**32 - 1),
        (tl.max, [-128, -127, -128], torch.int8, -127),
        (tl.max, [-(2**62)] * 7, torch.int64, -(2**62)),
        (tl.xor_sum, [1, 2, 4, 8, 3], torch.int16, 12),
    ],
)
def test_a_reduction_sees_only_real_lanes(mem, function, values, dtype, expected):
    out = mem.put([0], dtype)
    reduce_with[(1,)](mem.put(values, dtype), out, (len(values),), function, 0)
    assert_same(out, [expected])


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_reducing_each_axis_of_three_odd_ones(mem, axis):
    x = mem.whole_numbers(7, 7, 7)
    out = mem.floats(7, 7)
    reduce_with[(1,)](x, out, (7, 7, 7), tl.sum, axis)
    assert torch.equal(out, x.sum(axis))


@pytest.mark.parametrize(
    "values,largest,smallest", [([-INF] * 6, 0, 0), ([1, 5, 5, 0, 0, 5, 1.0], 1, 3), ([-3.0] * 96 + [-1.0], 96, 0)]
)
def test_argmax_and_argmin_break_ties_to_the_left(mem, values, largest, smallest):
    out = mem.ints(2)
    reduce_with[(1,)](mem.put(values), out, (len(values),), tl.argmax, 0)
    reduce_with[(1,)](mem.put(values), out[1:], (len(values),), tl.argmin, 0)
    assert out.tolist() == [largest, smallest]


def test_a_fast_tie_break_stays_in_range(mem):
    @triton.jit
    def kernel(source, out):
        put(out, tl.argmax(get(source, (5,)), 0, tie_break_left=False))

    out = mem.ints(1)
    kernel[(1,)](mem.put([-INF] * 5), out)
    assert 0 <= out.item() < 5


def test_welford_never_divides_zero_by_zero(mem):
    @triton.jit
    def kernel(source, out):
        x = get(source, (3, 70))
        _, spread, count = tl.reduce((x, tl.zeros_like(x), tl.zeros_like(x) + 1), 1, welford)
        put(out, spread / count)

    x, out = mem.put(torch.randn(3, 70)), mem.floats(3)
    kernel[(1,)](x, out)
    torch.testing.assert_close(out, x.var(1, correction=0))


def test_booleans_and_fp8(mem):
    @triton.jit
    def kernel(source, out):
        x = get(source, (3,))
        put(out, tl.reduce(x.to(tl.float16) < 0, 0, both))
        put(out + 1, tl.max(x.to(tl.float32), 0))

    out = mem.floats(2)
    kernel[(1,)](mem.put([-448.0, -416.0, -448.0], torch.float8_e4m3fn), out)
    assert out.tolist() == [1, -416]


def test_masked_lanes_join_a_reduction_as_other(mem):
    @triton.jit
    def kernel(source, out, count):
        i = tl.arange(0, 6)
        put(out, tl.sum(tl.load(source + i, i < count, 10), 0))
        put(out + 1, tl.sum(tl.load(source + i, i < count), 0))

    out = mem.ints(2)
    kernel[(1,)](mem.put([1, 2]), out, 2)
    assert out.tolist() == [43, 3]


@pytest.mark.parametrize("length", [6, 37, 100])
@pytest.mark.parametrize("reverse", [False, True])
def test_scans_and_reductions_keep_their_order(mem, length, reverse):
    @triton.jit
    def kernel(gains, biases, out, last, N: tl.constexpr, REVERSE: tl.constexpr):
        pair = get(gains, (3, N)), get(biases, (3, N))
        put(out, tl.associative_scan(pair, 1, then, REVERSE)[1])
        put(last, tl.reduce(pair, 1, then)[1])

    gains, biases = torch.randint(0, 2, (3, length)) * 2 - 1, torch.randint(-9, 9, (3, length))

    def states(order):
        state, found = torch.zeros(3, dtype=torch.long), torch.zeros_like(biases)
        for at in order:
            found[:, at] = state = state * gains[:, at] + biases[:, at]
        return found

    out, last = mem.ints(3, length), mem.ints(3)
    kernel[(1,)](mem.put(gains), mem.put(biases), out, last, length, reverse)
    assert_same(out, states(reversed(range(length)) if reverse else range(length)))
    assert_same(last, states(range(length))[:, -1])


@pytest.mark.parametrize("reverse", [False, True])
def test_a_running_sum_keeps_negative_zero(mem, reverse):
    @triton.jit
    def kernel(source, out, REVERSE: tl.constexpr):
        put(out, tl.cumsum(get(source, (7,)), 0, REVERSE))

    out = mem.floats(7)
    kernel[(1,)](mem.put([-0.0] * 7), out, reverse)
    assert_same(out, [-0.0] * 7)


def test_a_combiner_that_loops_and_divides_never_meets_junk(mem):
    @triton.jit
    def kernel(source, out, running):
        x = get(source, (3, 6))
        put(out, tl.reduce(x, 1, gcd))
        put(running, tl.associative_scan(x, 1, gcd))

    x = torch.tensor([[120, 60, 90, 45, 75, 35], [8] * 6, [64, 32, 48, 24, 12, 18]])
    out, running = mem.ints(3), mem.ints(3, 6)
    kernel[(1,)](mem.put(x), out, running)
    assert out.tolist() == [5, 8, 2]
    assert running.tolist() == [[math.gcd(*row[: at + 1]) for at in range(6)] for row in x.tolist()]


def test_a_combiner_may_return_a_value_from_outside(mem):
    text = """
    tt.func public @kernel(%out: !tt.ptr<i32>, %outside: i32) {
      %lanes = tt.make_range {start = 0 : i32, end = 6 : i32} : tensor<6xi32>
      %result = "tt.reduce"(%lanes) <{axis = 0 : i32}> ({
      ^bb0(%a: i32, %b: i32):
        tt.reduce.return %outside : i32
      }) : (tensor<6xi32>) -> i32
      tt.store %out, %result : !tt.ptr<i32>
      tt.return
    }"""
    out = mem.ints(1)
    mem.compile(text)[(1,)](out, 42)
    assert out.item() == 42


def test_histogram_counts_only_lanes_that_are_on_and_in_range(mem):
    @triton.jit
    def kernel(source, out, N: tl.constexpr):
        put(out, tl.histogram(get(source, (N,)), 6, tl.arange(0, N) != 1))

    for values in ([0, 0, 5, 5, 3, 6, 7, 1], [0, 0, 5, 5, 3, -1, 8, 1, 100, 6, 6]):
        out = mem.ints(6)
        kernel[(1,)](mem.put(values), out, len(values))
        assert out.tolist() == [1, 1, 0, 1, 0, 2]


@pytest.mark.parametrize(
    "values,dtype",
    [
        ([3.0, NAN, INF, -NAN, -INF, 0.5, INF], torch.float32),
        ([2.0, -1.5, 7.0, -8.0, 0.25, 0.25], torch.bfloat16),
        ([2**63 - 1, -(2**63), 5, 2**63 - 1, 0], torch.int64),
        ([255, 0, 128, 127, 3], torch.uint8),
    ],
)
def test_sort_and_topk_take_any_values(mem, values, dtype):
    @triton.jit
    def kernel(source, up, down, top, N: tl.constexpr):
        x = get(source, (N,))
        put(up, tl.sort(x))
        put(down, tl.sort(x, descending=True))
        put(top, tl.topk(x, 3))

    x = mem.put(values, dtype)
    up, down, top = (mem.put([0] * count, dtype) for count in (len(x), len(x), 3))
    kernel[(1,)](x, up, down, top, len(x))
    expected = x.cpu().sort().values
    assert_same(up, expected)
    assert_same(down, expected.flip(0))
    assert_same(top, expected.flip(0)[:3])


@pytest.mark.parametrize("shape", [(3, 8), (4, 5), (4, 8)])
@pytest.mark.parametrize("axis", [0, 1])
def test_sort_topk_and_flip_along_either_axis(mem, shape, axis):
    @triton.jit
    def kernel(source, ordered, top, flipped, shape: tl.constexpr, axis: tl.constexpr):
        x = get(source, shape)
        put(ordered, tl.sort(x, axis))
        put(top, tl.topk(x, 3, axis))
        put(flipped, x.flip(axis))

    x = mem.put(torch.randn(shape))
    expected = x.topk(3, axis).values
    ordered, top, flipped = mem.floats(*shape), mem.floats(*expected.shape), mem.floats(*shape)
    kernel[(1,)](x, ordered, top, flipped, shape, axis)
    assert (
        torch.equal(ordered, x.sort(axis).values) and torch.equal(top, expected) and torch.equal(flipped, x.flip(axis))
    )


@pytest.mark.parametrize("rows,columns", [(4, 4), (12, 1), (1, 1)])
def test_a_histogram_of_a_narrow_dot_counts_each_lane_once(mem, rows, columns):
    @triton.jit
    def kernel(x, out, M: tl.constexpr, N: tl.constexpr):
        sums = tl.dot(get(x, (M, 3)), get(x, (3, N))).to(tl.int32)
        put(out, tl.histogram(tl.reshape(sums, (M * N,)), 5))

    out = mem.ints(5)
    kernel[(1,)](mem.put(torch.ones(64), torch.half), out, rows, columns)
    assert out.tolist() == [0, 0, 0, rows * columns, 0]

"""Odd tiles through loops, branches and calls."""

import pytest
import triton
import triton.language as tl
from tiles import get, put


@triton.jit
def unless_negative(x, sign):
    if sign < 0:
        return -x
    if sign == 0:
        return x * 0
    return x + 1


@triton.jit(noinline=True)
def total_of(source, scale):
    return tl.sum(get(source, (6,)), 0) * scale


@triton.jit(noinline=True)
def lanes_from(start):
    return start + tl.arange(0, 6)


@triton.jit
def steps_to_one(number):
    steps = 0
    while number != 1:
        number = number // 2 if number % 2 == 0 else 3 * number + 1
        steps += 1
    return steps


@triton.jit
def doubled_pair(a, b):
    return 2 * a, 2 * b


@pytest.mark.parametrize("sign,expected", [(-5, [0, -1, -2]), (0, [0, 0, 0]), (5, [1, 2, 3]), (9, [-7] * 3)])
def test_early_returns(mem, sign, expected):
    @triton.jit
    def kernel(out, sign):
        x = tl.arange(0, 3)
        if sign > 7:
            return
        for _ in range(2):
            put(out, unless_negative(x, sign))

    out = mem.ints(3)
    kernel[(1,)](out, sign)
    assert out.tolist() == expected


def test_noinline_calls(mem):
    @triton.jit
    def kernel(source, out, scale):
        put(out, lanes_from(total_of(source, scale)))

    out = mem.ints(6)
    kernel[(1,)](mem.put(range(6)), out, 2)
    assert out.tolist() == list(range(30, 36))


def test_a_while_loop_with_only_scalar_results(mem):
    @triton.jit
    def kernel(out, limit):
        x, rounds = tl.arange(1, 7), 0
        while tl.sum(x, 0) < limit:
            x, rounds = x * 2, rounds + 1
        put(out, rounds)

    out = mem.ints(1)
    kernel[(1,)](out, 22 * 8)
    assert out.item() == 4


@pytest.mark.parametrize("count", [0, 3, 4])
def test_a_loop_that_rotates_its_tiles(mem, count):
    @triton.jit
    def kernel(out, count):
        a = tl.arange(0, 21).to(tl.float32)
        b, c = a * 2, a * 3
        for _ in range(count):
            a, b, c = b, c + a, a
        put(out, a + 100 * b + 10000 * c)

    a, b, c = 1, 2, 3
    for _ in range(count):
        a, b, c = b, c + a, a
    out = mem.floats(21)
    kernel[(1,)](out, count)
    assert out.tolist() == [(a + 100 * b + 10000 * c) * i for i in range(21)]


def test_a_loop_whose_last_step_would_overflow(host):
    @triton.jit
    def kernel(out, start, end):
        count = tl.zeros((3,), tl.int32)
        for _ in range(start, end, 1000):
            count += 1
        put(out, count)

    out = host.ints(3)
    kernel[(1,)](out, 2**31 - 2500, 2**31 - 1)
    assert out.tolist() == [3] * 3


def test_a_map_with_a_loop_never_meets_junk(mem):
    @triton.jit
    def kernel(out):
        put(out, tl.map_elementwise(steps_to_one, 6 - tl.arange(0, 6)))

    out = mem.ints(6)
    kernel[(1,)](out)
    assert out.tolist() == [8, 5, 2, 7, 1, 0]


def test_a_map_in_packs(mem):
    @triton.jit
    def kernel(out):
        put(out, tl.sum(tl.map_elementwise(doubled_pair, tl.arange(0, 300), pack=2)[0], 0))

    out = mem.ints(1)
    kernel[(1,)](out)
    assert out.item() == 299 * 300


def test_branches_between_blocks_carry_tiles(mem):
    text = """
    tt.func public @kernel(%out: !tt.ptr<i32>, %count: i32) {
      %i = tt.make_range {start = 0 : i32, end = 6 : i32} : tensor<6xi32>
      %junk = ub.poison : tensor<6xi32>
      %one = arith.constant 1 : i32
      cf.br ^test(%i, %junk, %count : tensor<6xi32>, tensor<6xi32>, i32)
    ^test(%x: tensor<6xi32>, %unused: tensor<6xi32>, %left: i32):
      %done = arith.cmpi slt, %left, %one : i32
      cf.cond_br %done, ^finish(%x : tensor<6xi32>), ^again
    ^again:
      %twice = arith.addi %x, %x : tensor<6xi32>
      %fewer = arith.subi %left, %one : i32
      cf.br ^test(%twice, %x, %fewer : tensor<6xi32>, tensor<6xi32>, i32)
    ^finish(%result: tensor<6xi32>):
      %base = tt.splat %out : !tt.ptr<i32> -> tensor<6x!tt.ptr<i32>>
      %p = tt.addptr %base, %i : tensor<6x!tt.ptr<i32>>, tensor<6xi32>
      tt.store %p, %result : tensor<6x!tt.ptr<i32>>
      tt.return
    }"""
    out = mem.ints(6)
    mem.compile(text)[(1,)](out, 3)
    assert out.tolist() == [8 * i for i in range(6)]

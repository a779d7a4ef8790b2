"""Address patterns that an analysis is tempted to get wrong. Each load reads its own offset from a table."""

import anytile
import pytest
import torch
import triton
import triton.language as tl
from tiles import assert_same, get, put

REACH, INT_MAX = 700, 2**31 - 1


def table(mem):
    """A pointer `p` with `p[i] == i`, for negative `i` too, and the argument that lets the reference read there."""
    whole = mem.put(torch.arange(-REACH, REACH))
    return whole, whole[REACH:]


def remainder(x, modulus):
    return abs(x) % abs(modulus) * (1 if x >= 0 else -1)


def wrap32(x):
    return (x + 2**31) % 2**32 - 2**31


@triton.jit(do_not_specialize=["a", "b"])
def read(whole, source, out, a, b, pattern: tl.constexpr, N: tl.constexpr):
    put(out, tl.load(source + pattern(tl.arange(0, N), a, b)))


@triton.jit
def wrapped(i, start, modulus):
    return (start + i) % modulus


@triton.jit
def moved_after_wrapping(i, step, modulus):
    return i % modulus + step


@triton.jit
def stepping(i, step, modulus):
    return step * i % modulus


@triton.jit
def twice_wrapped(i, inner, outer):
    return i % inner % outer


@triton.jit
def own_modulus(i, start, extra):
    return (start + i) % (i + extra)


@triton.jit
def strided(i, start, stride):
    return start + i * stride


@triton.jit
def unfolded(i, start, width):
    return (start + i) // width * 50 + (start + i) % width


@triton.jit
def clamped(i, start, limit):
    return tl.where(start + i < limit, start + i, 0)


@triton.jit
def swizzled(i, bits, divisor):
    return (i ^ bits) // divisor


@triton.jit
def through_a_byte(i, start, _):
    return (start + i).to(tl.int8).to(tl.int32)


@triton.jit
def overflowing(i, row, pitch):
    return (row + i * 0) * pitch * 2 + i


CASES = [
    (wrapped, -2, 4, "wrapped", lambda i: remainder(i - 2, 4)),
    (wrapped, 3, -16, "wrapped", lambda i: (i + 3) % 16),
    (wrapped, 1, 2, "wrapped", lambda i: (i + 1) % 2),
    (wrapped, 5, 1, "wrapped", lambda i: 0),
    (wrapped, 100, 17, "wrapped", lambda i: (i + 100) % 17),
    (wrapped, -16, 16, "wrapped", lambda i: remainder(i - 16, 16)),
    (wrapped, INT_MAX - 1, 10, "wrapped", lambda i: remainder(wrap32(INT_MAX - 1 + i), 10)),
    (moved_after_wrapping, 1, 4, "wrapped", lambda i: i % 4 + 1),
    (stepping, 2, 5, "wrapped", lambda i: 2 * i % 5),
    (twice_wrapped, 6, 4, "gather", lambda i: i % 6 % 4),
    (own_modulus, 30, 3, "gather", lambda i: (30 + i) % (i + 3)),
    (strided, 9, 0, "block", lambda i: 9),
    (strided, 9, -1, "block", lambda i: 9 - i),
    (strided, 9, 1, "block", lambda i: 9 + i),
    (unfolded, 7, 12, "block", lambda i: (7 + i) // 12 * 50 + (7 + i) % 12),
    (unfolded, -15, 12, "block", lambda i: int((i - 15) / 12) * 50 + remainder(i - 15, 12)),
    (clamped, 3, 500, "block", lambda i: 3 + i),
    (clamped, 3, 9, "block", lambda i: 3 + i if i < 6 else 0),
    (swizzled, 5, 2, "gather", lambda i: (i ^ 5) // 2),
    (through_a_byte, 110, 0, "block", lambda i: (110 + i + 128) % 256 - 128),
    (overflowing, 65536, 32768, "block", lambda i: i),
]


@pytest.mark.parametrize("pattern,a,b,kind,expected", CASES, ids=[f"{it[0].__name__}{it[1:3]}" for it in CASES])
def test_one_axis(mem, pattern, a, b, kind, expected):
    out = mem.ints(40)
    kernel = read[(1,)](*table(mem), out, a, b, pattern, 40)
    assert out.tolist() == [expected(i) for i in range(40)]
    assert anytile.explain(kernel).accesses[0].kind == kind


def test_a_negative_dividend_that_is_a_multiple_of_16(mem):
    """Stock Triton takes the remainders for aligned runs, whatever their sign."""

    @triton.jit
    def kernel(whole, source, out, start, modulus):
        put(out, tl.load(source + (start + tl.arange(0, 768)) % modulus))

    out = mem.ints(768)
    kernel[(1,)](*table(mem), out, -32, 16)
    assert out.tolist() == [remainder(i - 32, 16) for i in range(768)]


@pytest.mark.parametrize("start,modulus", [(3, 5), (5, 4), (0, 3), (14, 17)])
def test_three_axes_wrap_apart_from_pitch_and_base(mem, start, modulus):
    @triton.jit(do_not_specialize=["start", "modulus"])
    def kernel(whole, source, out, start, modulus):
        i, j, k = tl.arange(0, 2)[:, None, None], tl.arange(0, 4)[None, :, None], tl.arange(0, 12)[None, None, :]
        put(out, tl.load(source + 1 + (start + i) % 3 * 200 + (start + j) % modulus * 8 + (start + k) % modulus))

    out = mem.ints(2, 4, 12)
    access = anytile.explain(kernel[(1,)](*table(mem), out, start, modulus)).accesses[0]
    i, j, k = (start + it for it in torch.meshgrid(*map(torch.arange, out.shape), indexing="ij"))
    assert out.tolist() == (1 + i % 3 * 200 + j % modulus * 8 + k % modulus).tolist()
    assert (access.kind, access.transfers) == ("wrapped", 2 if mem.is_xe else 8)


def test_a_sum_of_two_axes_wraps(mem):
    @triton.jit
    def kernel(whole, source, out, modulus):
        put(out, tl.load(source + (tl.arange(0, 3)[:, None] + tl.arange(0, 9)[None, :]) % modulus))

    out = mem.ints(3, 9)
    kernel[(1,)](*table(mem), out, 7)
    assert out.tolist() == [[(i + j) % 7 for j in range(9)] for i in range(3)]


@pytest.mark.parametrize("count", [0, 3])
def test_pointers_and_indices_carried_by_loops(mem, count):
    @triton.jit
    def kernel(whole, source, out, count, modulus):
        i = tl.arange(0, 12)
        moving, index, spreading, doubling = source + i % modulus, i - 5, source + i, i
        first, second = source + i, source + 100 + 2 * i
        for _ in range(count):
            moving, index, spreading, doubling = moving + 2, (index + 3) % modulus, spreading + i, doubling * 2
            first, second = second, first
        put(out, tl.load(moving))
        put(out + 12, tl.load(source + index))
        put(out + 24, tl.load(spreading))
        put(out + 36, tl.load(source + doubling))
        put(out + 48, tl.load(first))

    out = mem.ints(5, 12)
    report = anytile.explain(kernel[(1,)](*table(mem), out, count, 9))
    indices = [i - 5 for i in range(12)]
    for _ in range(count):
        indices = [remainder(index + 3, 9) for index in indices]
    lanes = torch.arange(12)
    expected = (
        lanes % 9 + 2 * count,
        torch.tensor(indices),
        lanes * (1 + count),
        lanes << count,
        100 + 2 * lanes if count % 2 else lanes,
    )
    assert out.tolist() == torch.stack(expected).tolist()
    assert report.accesses[0].kind == "wrapped"


def test_a_modulus_of_zero_that_is_never_used(host):
    @triton.jit(do_not_specialize=["modulus"])
    def kernel(whole, source, out, modulus):
        i = tl.arange(0, 12)
        total = tl.zeros((12,), tl.int32)
        for step in range(modulus):
            total += tl.load(source + (step + i) % modulus)
        put(out, total + tl.load(source + i % modulus, i < modulus, 3))

    out = host.ints(12)
    kernel[(1,)](*table(host), out, 0)
    assert out.tolist() == [3] * 12


def test_steps_add_up_in_64_bits(mem):
    @triton.jit
    def kernel(source, out, count, step, back):
        p = source - back + tl.arange(0, 6)
        for _ in range(count):
            p += step
        put(out, tl.load(p))
        put(out + 6, tl.load(source - (back - 2**30) + (tl.arange(0, 6).to(tl.uint32) + 2**31)))

    out = mem.ints(12)
    kernel[(1,)](mem.put(range(6)), out, 3, 2**30, 3 * 2**30)
    assert out.tolist() == [*range(6)] * 2


@triton.jit
def from_two(i, n):
    return (i >= 2) & (i <= n)


@triton.jit
def holes(i, n):
    return (i % 2 == 0) & (i < n)


@triton.jit
def either_end(i, n):
    return (i < 2) | (i > n)


@triton.jit
def unsigned(i, n):
    return (i - 3).to(tl.uint32) < n.to(tl.uint32)


@triton.jit
def scalar_and_offset(i, n):
    return (n != 7) & (30 - i > n)


@triton.jit
def on_the_wrapped_index(i, n):
    return (i + 5) % 11 < n


MASKS = [
    (from_two, lambda i, n: 2 <= i <= n),
    (holes, lambda i, n: i % 2 == 0 and i < n),
    (either_end, lambda i, n: i < 2 or i > n),
    (unsigned, lambda i, n: (i - 3) % 2**32 < n % 2**32),
    (scalar_and_offset, lambda i, n: n != 7 and 30 - i > n),
    (on_the_wrapped_index, lambda i, n: (i + 5) % 11 < n),
]


@pytest.mark.parametrize("mask,is_on", MASKS, ids=[it[0].__name__ for it in MASKS])
def test_masks_on_a_wrapped_load_and_on_a_store(mem, mask, is_on):
    @triton.jit(do_not_specialize=["n"])
    def kernel(whole, source, loaded, stored, n, modulus, mask: tl.constexpr):
        i = tl.arange(0, 21)
        put(loaded, tl.load(source + (i + 5) % modulus, mask(i, n), -1))
        tl.store(stored + i, i, mask(i, n))

    for n in (-3, 0, 7, 12, 100, INT_MAX):
        loaded, stored = mem.ints(21), mem.ints(21)
        kernel[(1,)](*table(mem), loaded, stored, n, 11, mask)
        assert loaded.tolist() == [(i + 5) % 11 if is_on(i, n) else -1 for i in range(21)]
        assert stored.tolist() == [i if is_on(i, n) else -7 for i in range(21)]


def test_a_triangle_and_a_loaded_mask(mem):
    @triton.jit
    def kernel(whole, source, flags, out):
        i, j = tl.arange(0, 5)[:, None], tl.arange(0, 19)[None, :]
        put(out, tl.load(source + i * 19 + j, (i * 4 >= j) & get(flags, (5, 1)), -1))

    flags, out = torch.tensor([True, True, False, True, True]), mem.ints(5, 19)
    access = anytile.explain(kernel[(1,)](*table(mem), mem.put(flags), out)).accesses[1]
    assert out.tolist() == [[i * 19 + j if i * 4 >= j and flags[i] else -1 for j in range(19)] for i in range(5)]
    assert access.kind == "block" and ("no 2D block" if mem.is_opencl else "mask") in access.reason


def test_lanes_that_share_an_address(mem):
    @triton.jit
    def kernel(stored, added):
        at = tl.arange(0, 3)[:, None] * 4 + tl.arange(0, 10)[None, :]
        tl.store(stored + at, at)
        tl.atomic_add(added + at, 1)

    stored, added = mem.ints(18), mem.put([0] * 18)
    kernel[(1,)](stored, added)
    assert stored.tolist() == list(range(18))
    assert added.tolist() == [sum(0 <= at - 4 * row < 10 for row in range(3)) for at in range(18)]


@pytest.mark.parametrize("distance", [1, -1, 0, 37, 200])
def test_a_load_ends_before_a_store_begins(exact, distance):
    @triton.jit
    def kernel(source, target, out, count):
        x = get(source, (5, 20))
        for _ in range(count):
            put(target, x + 1)
        put(out, x)

    memory, out = exact.put(torch.arange(400)), exact.ints(100)
    expected = memory.clone()
    expected[50 + distance : 150 + distance] = memory[50:150] + 1
    kernel[(1,)](memory[50:], memory[50 + distance :], out, 2)
    assert torch.equal(memory, expected) and out.tolist() == list(range(50, 150))


@pytest.mark.parametrize("flag", [0, 5])
def test_choosing_between_pointers(mem, flag):
    @triton.jit(do_not_specialize=["flag"])
    def kernel(whole, source, out, flag):
        i = tl.arange(0, 12)
        if flag > 0:
            p = source + 100 + 2 * i
        else:
            p = source - 50 + i
        put(out, tl.load(p))
        put(out + 12, tl.load(tl.where(i < flag, source + i, source - i)))

    out = mem.ints(2, 12)
    report = anytile.explain(kernel[(1,)](*table(mem), out, flag))
    assert out.tolist() == [
        [100 + 2 * i if flag else i - 50 for i in range(12)],
        [i if i < flag else -i for i in range(12)],
    ]
    assert [access.kind for access in report.accesses if access.op == "load"] == ["block", "gather"]


def test_pointer_casts_count_in_bytes(mem):
    @triton.jit
    def kernel(source, flags, out):
        i = tl.arange(0, 12)
        put(out, tl.load((source + i).to(tl.pointer_type(tl.int8)) + 1))
        put(out + 12, tl.load(((source + i).to(tl.int64) + 8).to(tl.pointer_type(tl.int32))))
        tl.store(flags + i, ~tl.load(flags + i))

    flags, out = mem.put(torch.arange(12) % 3 == 0), mem.ints(2, 12)
    kernel[(1,)](mem.put(torch.arange(14) * 256), flags, out)
    assert out.tolist() == [list(range(12)), [256 * i for i in range(2, 14)]]
    assert flags.tolist() == [i % 3 != 0 for i in range(12)]


def test_hints_that_hold_only_for_the_whole_axis(mem):
    @triton.jit
    def kernel(whole, source, out, start):
        at = tl.max_contiguous(
            tl.multiple_of((start + tl.arange(0, 576)) // 96 * 192 % 384 + tl.arange(0, 576) % 96, 96), 96
        )
        put(out, tl.load(source + at))

    out = mem.ints(576)
    kernel[(1,)](*table(mem), out, 96)
    assert out.tolist() == [(96 + i) // 96 * 192 % 384 + i % 96 for i in range(576)]


def test_columns_that_are_contiguous_in_memory(mem):
    @triton.jit
    def kernel(source, out, pitch):
        i, j = tl.arange(0, 37)[:, None], tl.arange(0, 19)[None, :]
        put(out, tl.load(source + i + j * pitch, (i < 35) & (j > 0), -1.0))

    x, out = mem.put(torch.rand(19, 40)), mem.floats(37, 19)
    access = anytile.explain(kernel[(1,)](x, out, 40)).accesses[0]
    expected = x.T[:37].clone()
    expected[35:], expected[:, 0] = -1, -1
    on_xe = "gather" if mem.is_opencl else "block_2d"
    assert torch.equal(out, expected) and access.lowering == (on_xe if mem.is_xe else "vector")


@pytest.mark.parametrize("height,width", [(3, 10), (-2, -9), (65537, 65537)])
def test_three_axes_unfold_with_run_time_sizes(mem, height, width):
    @triton.jit
    def kernel(x, out, height, width):
        at, area = tl.arange(0, 70) + 4, height * width
        tl.store(out + at - 4, tl.load(x + 100 + at // area * 100 + at % area // width * 16 + at % area % width))

    out, at, area = mem.ints(70), torch.arange(4, 74), torch.tensor(height * width).int()
    launched = kernel[(1,)](mem.put(torch.arange(-100, 500)), out, height, width)
    rest = at.fmod(area)
    assert_same(out, at // area * 100 + rest.div(width, rounding_mode="trunc") * 16 + rest.fmod(width))
    assert anytile.explain(launched).accesses[0].kind == "block"

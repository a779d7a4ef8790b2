"""Checked mode follows quotients and pointers through every op, with no false alarm and no miss."""

import anytile
import anytile.language as al
import numpy as np
import pytest
import torch
import triton
import triton.language as tl


@pytest.fixture
def checked():
    anytile.enable(checked=True)
    yield
    anytile.disable()


@triton.jit
def double(x):
    return 2 * x


@triton.jit
def in_a_for_loop(q, i, n):
    total = tl.zeros_like(q)
    for _ in range(n):
        total += q
    return total


@triton.jit
def in_a_while_loop(q, i, n):
    x, y = tl.zeros_like(q), tl.zeros_like(q)
    while n > 0:
        x, y, n = y, q, n - 1
    return x


@triton.jit
def in_a_branch(q, i, n):
    if n > 2:
        q += 1
    else:
        q = i
    return q


@triton.jit
def in_a_scan(q, i, n):
    return tl.cumsum(q, 0)


@triton.jit
def in_a_row_sum(q, i, n):
    return tl.sum(q[:, None] + tl.arange(0, 3)[None, :], 1)


@triton.jit
def in_sorted_rows(q, i, n):
    return tl.sort(q[:, None] - tl.arange(0, 3)[None, :])[:, 0]


@triton.jit
def in_a_dot(q, i, n):
    rows = (q[:, None] + tl.zeros((8, 4), tl.int32)).to(tl.float32)
    ones = tl.full((4, 4), 1, tl.float32)
    return (tl.dot(rows, ones)[:, 0] + tl.dot(ones, rows.T)[0]).to(tl.int32)


@triton.jit
def in_moves(q, i, n):
    first, _ = tl.split(tl.join(tl.flip(tl.cat(q[3:], q[:3]), 0), i))
    return tl.gather(first, (10 - i) % 8, 0)


@triton.jit
def in_a_map(q, i, n):
    return tl.map_elementwise(double, q)


@triton.jit
def in_a_compound_condition(q, i, n):
    return tl.where((i >= n) | (q > 3), 1, 0) + tl.where((q > 3) & (i < n), 1, 0)


ROUTES = [
    (in_a_for_loop, lambda q: 5 * q),
    (in_a_while_loop, lambda q: q),
    (in_a_branch, lambda q: q + 1),
    (in_a_scan, np.cumsum),
    (in_a_row_sum, lambda q: 3 * q + 3),
    (in_sorted_rows, lambda q: q - 2),
    (in_a_dot, lambda q: 8 * q),
    (in_moves, lambda q: q),
    (in_a_map, lambda q: 2 * q),
    (in_a_compound_condition, lambda q: 2 * (q > 3)),
]


@triton.jit
def divide(a, b, out, n, ROUTE: tl.constexpr):
    i = tl.arange(0, 8)
    q = tl.load(a + i, i < n, 0) // tl.load(b + i, i < n, 0)
    tl.store(out + i, ROUTE(q, i, n), i < n)


@pytest.mark.usefixtures("checked")
@pytest.mark.parametrize(("route", "expected"), ROUTES, ids=[route.__name__ for route, _ in ROUTES])
def test_a_quotient_by_zero_is_a_fault_only_if_it_is_stored(route, expected):
    a, b, out = np.full(5, 12, "i4"), np.arange(1, 6, dtype="i4"), np.zeros(5, "i4")
    divide[(1,)](a, b, out, 5, route)
    assert out.tolist() == expected(a // b).tolist()
    b[3] = 0
    with pytest.raises(anytile.KernelError, match=r"division by zero in \w+ \[3\].*\n.* // "):
        divide[(1,)](a, b, out, 5, route)


@triton.jit
def count_large(a, b, out, n):
    i = tl.arange(0, 8)
    q = tl.load(a + i, i < n, 0) // tl.load(b + i, i < n, 0)
    tl.store(out + i, tl.load(a + i, (q > 3) & (i < n), q), (i < n) & (q > 2))


@pytest.mark.parametrize("options", [{"checked": True}, {"device": "reference"}], ids=["checked", "reference"])
def test_a_compound_mask_drops_a_quotient_by_zero(options):
    a, b, out = np.full(5, 12, "i4"), np.arange(1, 6, dtype="i4"), np.zeros(5, "i4")
    anytile.enable(**options)
    try:
        count_large[(1,)](a, b, out, 5)
        assert out.tolist() == [12, 12, 12, 3, 0]
        b[1] = 0
        with pytest.raises(anytile.KernelError, match="division by zero"):
            count_large[(1,)](a, b, out, 5)
    finally:
        anytile.disable()


@pytest.mark.usefixtures("checked")
def test_two_wrong_quotients_do_not_mask_each_other():
    @triton.jit
    def kernel(out, x, y):
        i = tl.arange(0, 4)
        left = (i * 0) // x > 0
        right = (i * 0) // y > 0
        tl.store(out + i, 1, left & right)

    with pytest.raises(anytile.KernelError, match="division by zero"):
        kernel[(1,)](np.zeros(4, "i4"), 0, 0)


@pytest.mark.usefixtures("checked")
def test_the_division_at_fault_is_named():
    @triton.jit
    def kernel(out, x, y):
        rounds = 100 // x
        rounds = 100 % (rounds * y)
        for _ in range(rounds):
            tl.store(out, 1)

    for x, y, line in [(0, 2, "100 // x"), (2, 0, "100 %")]:
        with pytest.raises(anytile.KernelError, match=f"division by zero.*\n.*{line}"):
            kernel[(1,)](np.zeros(1, "i4"), x, y)


@pytest.mark.usefixtures("checked")
def test_triton_s_overflow_checks_are_no_use_of_a_quotient():
    out = np.zeros(5, "i4")
    divide[(1,)](np.full(5, 12, "i4"), np.full(5, 4, "i4"), out, 5, in_a_for_loop, debug=True)
    assert out.tolist() == [15] * 5


@triton.jit
def look_up(table, codes, out, N: tl.constexpr):
    i = tl.arange(0, 4)
    tl.store(out + i, tl.gather(tl.load(table + tl.arange(0, N)), tl.load(codes + i), 0))


@pytest.mark.parametrize("size", [256, 200])
def test_bytes_index_a_gather_on_every_target(mem, size):
    codes, out = [1, 127, 128, size - 1], mem.ints(4)
    look_up[(1,)](mem.put(torch.arange(size)), mem.put(codes, torch.uint8), out, size)
    assert out.tolist() == codes


def test_16_bit_indices_are_unsigned(host):
    codes, out = [1, 32767, 32768, 39999], host.ints(4)
    look_up[(1,)](host.put(torch.arange(40000)), host.put(codes, torch.uint16), out, 40000)
    assert out.tolist() == codes


@pytest.mark.usefixtures("checked")
@pytest.mark.parametrize(("size", "unsigned", "signed"), [(200, "u1", "i1"), (40000, "u2", "i2")])
def test_narrow_indices_are_checked_with_their_sign(size, unsigned, signed):
    table, out = np.arange(size, dtype="i4"), np.zeros(4, "i4")
    codes = np.array([0, 1, size - 2, size - 1], unsigned)
    look_up[(1,)](table, codes, out, size)
    assert out.tolist() == codes.tolist()
    for wrong in (codes + 1, codes.view(signed)):
        with pytest.raises(anytile.KernelError, match="index is out of range"):
            look_up[(1,)](table, wrong, out, size)


@triton.jit
def later(p, q):
    return q


@triton.jit
def next_one(p):
    return p + 1


@triton.jit
def store_through(out, HOW: tl.constexpr):
    """Each way reaches out[5], and nothing further."""
    i = tl.arange(0, 6)
    p = out + i
    if HOW == "cat":
        p = tl.cat(p[:2], p[2:])
    elif HOW == "reordering cat":
        p = tl.cat(out + tl.arange(0, 4), out + tl.arange(2, 6), can_reorder=True)
    elif HOW == "assignment":
        blank = tl.zeros((6,), tl.int64).to(out.dtype)
        p = al.insert_slice(al.insert_slice(blank, p[:3], (0,)), p[3:], (3,))
    elif HOW == "shuffles":
        p, _ = tl.split(tl.join(tl.gather(tl.flip(p, 0), i, 0), p))
    elif HOW == "reduce":
        p = tl.reduce(p, 0, later)
    elif HOW == "scan":
        p = tl.associative_scan(p, 0, later)
    else:
        p = tl.map_elementwise(next_one, p - 1)
    tl.store(p, 1)


@pytest.mark.usefixtures("checked")
@pytest.mark.parametrize("how", ["cat", "reordering cat", "assignment", "shuffles", "reduce", "scan", "map"])
def test_pointers_are_followed_through_every_op_that_moves_them(how):
    whole = np.zeros(16, "i4")
    with pytest.raises(anytile.KernelError, match="out of the bounds of out"):
        store_through[(1,)](whole[:5], how)
    assert not whole.any()
    store_through[(1,)](whole[:6], how)
    assert whole[5] == 1


@triton.jit
def take_all(out, offset, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, al.extract_slice(i + 1, (offset,), (N,)))


@pytest.mark.usefixtures("checked")
def test_the_offset_of_a_slice_that_takes_everything_is_checked():
    out = np.zeros(7, "i4")
    take_all[(1,)](out, 0, 7)
    assert out.tolist() == list(range(1, 8))
    with pytest.raises(anytile.KernelError, match="clamped"):
        take_all[(1,)](out, 5, 7)


@pytest.mark.parametrize("size", [7, 8])
def test_unchecked_that_offset_is_clamped(mem, size):
    out = mem.ints(size)
    take_all[(1,)](out, 5, size)
    assert out.tolist() == list(range(1, size + 1))

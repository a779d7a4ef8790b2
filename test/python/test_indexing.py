"""Constants with plain names, windows, empty slices, and tiles and masks as indices. NumPy gives the values."""

import time

import anytile
import anytile.language as al
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from as_numpy import check, whole
from fuzz import indexing
from tiles import get, positions, put


@triton.jit
def swap_at(x, cut):
    return tl.cat([x[:, cut:], x[:, :cut]], 1)


@triton.jit
def half_of(x):
    return x.shape[1] // 2


@triton.jit
def plain_names(x):
    half = x.shape[1] // 2
    step, third = half - 3, tl.cdiv(half, 2)
    widths = [half, 2**step, min(half, 3)]
    start, parts = 0, []
    for i in tl.static_range(step + 1):
        stop = start + i + 1
        parts.append(tl.sum(x[:, start:stop], 1))
        start = stop
        if start > 2:
            start = 1
    chosen = half if third > 2 else 1
    return (
        x[:, half::step],
        swap_at(x, third),
        x[:, : half_of(x)],
        tl.arange(step, half) + tl.zeros((widths[1], 1), tl.int32),
        tl.reshape(x, (-1, half))[: widths[2], -chosen:],
        tl.stack(parts),
    )


def test_a_constant_with_a_plain_name_gives_a_shape(mem):
    check(mem, plain_names, whole(3, 10))


def test_a_plain_name_keeps_triton_s_arithmetic(host):
    @triton.jit
    def kernel(out, D: tl.constexpr):
        d, big = -D, 2**31 - 1
        toward_zero, wrapped = d // 2, big + big
        put(out, tl.arange(0, 9)[toward_zero:wrapped] + d % 2)
        tl.static_assert((tl.zeros((2,), tl.int8) + d).dtype == tl.int32)

    kernel[(1,)](out := host.ints(2), 9)
    assert out.tolist() == [4, 5]


@triton.jit
def windows(x, i, j):
    y = -x
    read = y[i * 3 : (i + 1) * 3, j : j + 4], y[(j // 2) * 2 + 1 : (j // 2 + 2) * 2 : 2], y[:, j + 3 : j : -1]
    start = 0
    for block in range(4):
        x[start : start + 3, -j - 2 : -j] *= block
        start += 3
    return read[0], read[1], read[2], x


def test_a_window_has_a_run_time_start(mem):
    check(mem, windows, whole(12, 7), 2, 3)


def test_a_window_that_does_not_fit_is_clamped(mem):
    @triton.jit
    def kernel(out, start):
        put(out, tl.arange(0, 7)[start : start + 3])

    for start, expected in ((6, [4, 5, 6]), (-4, [3, 4, 5]), (-99, [0, 1, 2])):
        kernel[(1,)](out := mem.ints(3), start)
        assert out.tolist() == expected


def test_a_window_that_looks_empty_in_the_first_round_is_still_carried(reference):
    @triton.jit
    def kernel(out):
        x, start = tl.zeros((6,), tl.int32), -2
        for _ in range(2):
            x[start : start + 2] = 5
            start += 4
        put(out, x)

    kernel[(1,)](out := reference.ints(6))
    assert out.tolist() == [0, 0, 5, 5, 5, 5]


@triton.jit
def doubled(x):
    return x + x


@triton.jit
def empty_slices(x):
    none = x[2:2]
    x[3:1] = 9
    x[:, :0] += x[:, 5:]
    return (
        none,
        tl.sum(-doubled(none) * x[0] + 1, 0),
        tl.sum(tl.exp(none[:, 1:]), 1),
        tl.sum(tl.where(none > 0, none, 0).T ** 2),
        tl.cat([none, x, x[:0]]),
        tl.cat([none, none], 1),
        x[:, :0] @ x[:0],
        tl.dot(x[0, :0], x[:0], x[1]),
        none.reshape(5, 0)[1:3],
        x[[]],
        tl.sum(tl.arange(0, 0)[:, None] * tl.zeros((0, 2), tl.int32), 0),
        tl.all(none > 0),
        none.any(0),
        tl.mean(none),
    )


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
def test_an_empty_slice_is_computed_with_summed_and_joined(mem):
    check(mem, empty_slices, whole(3, 5, dtype=np.float32))


def test_an_empty_tile_of_pointers_is_not_accessed(reference):
    @triton.jit
    def kernel(out):
        nowhere = (out + 1000 + tl.arange(0, 4))[:0]
        tl.store(nowhere, tl.load(nowhere).to(tl.int8))
        tl.store(out, tl.sum(tl.load(nowhere)))

    kernel[(1,)](out := reference.ints(1))
    assert out.item() == 0


@triton.jit
def read_by_tiles(x, rows, columns):
    return x[rows], x[:, columns, 1:], x[rows[:, None], columns], x[rows, :, -1], (x > 0)[..., rows], x[0, 0][rows]


@triton.jit
def write_by_tiles(x, rows, columns):
    x[rows] = tl.arange(0, 4)[:, None, None]
    x[1:, columns] += 100
    x[rows[:, None], ::2, columns] = tl.reshape(tl.arange(0, 8), (4, 2, 1))
    x[0, 0, rows] = -1
    return (x,)


@pytest.mark.parametrize("shape", [(5, 3, 6), (4, 4, 4)], ids=str)
@pytest.mark.parametrize("function", [read_by_tiles, write_by_tiles], ids=["read", "write"])
def test_tiles_of_indices(mem, function, shape):
    check(mem, function, whole(*shape), np.array([3, -1, 0, 3], np.int32), np.array([2, 0], np.uint8))


@triton.jit
def scatter(x, places):
    x[places] = tl.arange(0, places.shape[0])
    return (x,)


def test_the_last_of_many_repeated_indices_wins(mem):
    check(mem, scatter, whole(100), whole(90, below=100))


@triton.jit
def pick_rows(x, rows):
    return (x[rows],)


def test_long_rows_are_picked(cpu):
    check(cpu, pick_rows, whole(5, 37), np.array([4, 0, 4], np.int64))


def test_pointers_are_picked_and_replaced(mem):
    @triton.jit
    def kernel(source, order, out):
        pointers, picks = source + tl.arange(0, 4), get(order, (2,))
        pointers[picks] = source + 5
        pointers[tl.arange(0, 4) == 2] = source + 4
        put(out, tl.load(pointers[picks - 1]))

    kernel[(1,)](mem.put([10, 11, 12, 13, 14, 15]), mem.put([3, 0]), out := mem.ints(2))
    assert out.tolist() == [14, 15]


@triton.jit
def masks(x):
    rows = x[:, 0] > 0
    x[x < -5] = 0
    x[x > 5] *= 2
    x[rows, 1:] = tl.arange(0, 5)
    x[1::2, x[2] > 0] -= x[1::2, :1]
    x[0][x[0] != 0] = 77
    return x, x[[True, False, False, True, False]]


def test_masks(mem):
    check(mem, masks, whole(5, 6))


@triton.jit
def stray(out, places, WHAT: tl.constexpr):
    x, at = tl.arange(0, 5) * 10, get(places, (3,))
    if WHAT == "read":
        x[:3] = x[at]  # read
    elif WHAT == "write":
        x[at] = tl.arange(1, 4)  # write
    else:
        x[:3] = (0, 10, 20, 30, 40)[at]  # table
    put(out, x)


@pytest.mark.parametrize("what,expected", [("read", [40, 0, 30, 30, 40]), ("write", [2, 10, 20, 3, 1])])
def test_an_index_out_of_range_is_clamped(mem, what, expected):
    stray[(1,)](out := mem.ints(5), mem.put(np.array([2**40, -6, -2]), torch.int64), what)
    assert out.tolist() == expected


@pytest.mark.parametrize("what", ["read", "write", "table"])
def test_checked_mode_reports_an_index_out_of_range(cpu, what):
    kernel = stray[(1,)](cpu.ints(5), cpu.put([4, -5, 0]), what, anytile_checked=True)
    words = rf"(?s)index is out of range: it is not from -5 to 4 in element \[1\].*# {what}"
    for wrong in (5, -6):
        with pytest.raises(anytile.KernelError, match=words):
            stray[(1,)](cpu.ints(5), cpu.put([4, wrong, 0]), what, anytile_checked=True)
    with pytest.raises(anytile.KernelError, match=words):
        anytile.compile(kernel.asm["source"], checked=True)[(1,)](cpu.ints(5), cpu.put([4, 5, 0]))


def test_explain_says_which_indices_move_data(reference):
    @triton.jit
    def kernel(out, order):
        x = positions((4, 8))
        x[x > 20] = 0
        x = x[:, get(order, (8,))]
        x[get(order, (2,))] = positions((2, 8))
        put(out, x)

    source = kernel[(1,)](reference.ints(4, 8), reference.put([0] * 8)).asm["source"]
    first_line = kernel.fn.__code__.co_firstlineno
    slices = anytile.explain(anytile.compile(source, "cuda")).slices
    assert {int(it.location.split(":")[-1]) - first_line for it in slices if it.moves_data} == {4, 5}


def test_slices_take_sizes_and_strides_as_on_ascend(mem):
    @triton.jit
    def kernel(out, row):
        x = positions((5, 7))
        part = al.extract_slice(x, [row, 1], [2, 3], [2, 2])
        x = al.insert_slice(x, -part, offsets=[0, 6], sizes=[2, 3], strides=[1, -3])
        put(out, al.insert_slice(x, 99, (3, 0), (2, 2), (1, 4)))

    x = np.arange(35).reshape(5, 7)
    x[:2, ::-3] = -x[2::2, 1::2]
    x[3:, 0:5:4] = 99
    kernel[(1,)](out := mem.ints(5, 7), 2)
    assert out.tolist() == x.tolist()


def check_random_keys(first, count):
    verdicts = indexing.run(range(first, first + count))
    assert indexing.failures(verdicts) == []
    assert list(verdicts.values()).count("agrees") > 0.7 * count


def test_random_keys_agree_with_numpy(host):
    check_random_keys(1000 * len(host.way), 24 if host.way == "cpu" else 40)


@pytest.mark.slow
def test_many_random_keys_agree_with_numpy(mem):
    check_random_keys(50_000, 100)


@triton.jit
def update_rows(data, rounds, ROWS: tl.constexpr, FORM: tl.constexpr):
    x = get(data, (ROWS, 64))
    for turn in range(rounds):
        i = turn % 7 + 1
        if FORM == "plain":
            x[i] += x[i - 1]
        elif FORM == "if":
            if turn % 3 == 0:
                x[i], x[i - 1] = x[i - 1], x[i]
            elif turn % 3 == 1:
                x[i : i + 2, 8:] *= 3
        elif FORM == "indices":
            x[tl.arange(0, 2) * 3 + i] += 1
        else:
            if x[i, 0] == 12345:
                break
            x[i] += x[i - 1] % 3
    put(data, x)


@pytest.mark.one_release
@pytest.mark.parametrize("form", ["plain", "if", "indices", "break"])
def test_updating_a_row_costs_the_cpu_only_that_row(cpu, form):
    def seconds(rows):
        data, times = cpu.put(torch.zeros(rows, 64).int()), []
        for _ in range(4):
            start = time.thread_time()
            update_rows[(1,)](data, 20_000, rows, form)
            times.append(time.thread_time() - start)
        return min(times)

    # Copying the tile in each round would make this 100 times as long.
    assert seconds(1600) < 8 * seconds(16)

"""Tiles from many parts, and lists and tuples. NumPy and Python give the values."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from as_numpy import check, whole
from tiles import get, put


@triton.jit
def many_parts(x, n):
    red, green, blue = tl.split(x)
    first, *others = x
    (a, b, _), c = x[0, 0], n
    p = q = x[1]
    return (
        tl.cat([x[:, 1:], x, x[:, :1]], axis=1),
        tl.cat((red[0], [7, n], green[1])),
        tl.stack([red, green - blue], -1),
        tl.stack([a, b, c, 5]),
        tl.stack([*others, first, *x[:2]]),
        x.reshape((*x.shape[1:], -1)),
        tl.stack(others)[1] + first + p * q,
        x.reshape(2, -1, 3),
        x.T * [1, 2, 3, 4],
    )


def test_a_tile_is_joined_from_many_parts_and_split_into_them(mem):
    check(mem, many_parts, whole(4, 5, 3), 6)


@triton.jit
def tables(codes, x, n):
    levels, pairs, tiles = (0.5, -1, 2.0, 8), ((1, 2), (3, 4), (5, n)), (x, -x, x * 2)
    x[1:4] = [7, 8.0, n]
    return (
        levels[1:][n] + tl.zeros((1,), tl.float32),
        tl.stack(levels)[codes],
        pairs[n][1] + codes,
        tiles[n],
        tiles[-n],
        x,
    )


def test_a_tuple_is_indexed_at_run_time(mem):
    check(mem, tables, np.array([[3, 0], [-1, 2]], np.int32), whole(5, dtype=np.float32), 2)


TABLE = tl.constexpr((3, 1, 4, 1, 2**40))


def test_a_tuple_of_pointers_is_indexed_at_run_time(mem):
    @triton.jit
    def kernel(sources, out, codes):
        source = sources[tl.program_id(0)]
        put(out + 3 * tl.program_id(0), get(source, (3,)) + TABLE[get(codes, (3,))])

    sources = tuple(mem.put([first, first + 1, first + 2]) for first in (10, 20, 30))
    kernel[(3,)](sources, out := mem.put([0] * 9, torch.int64), mem.put([2, 4, 0]))
    assert out.tolist() == [it + code for first in (10, 20, 30) for it, code in enumerate((4, 2**40, 3), first)]


def test_a_tile_of_indices_picks_from_a_tuple_of_pointers(host):
    @triton.jit
    def kernel(sources, out):
        put(out, tl.load(sources[tl.arange(0, 5) % 3]))

    kernel[(1,)](tuple(host.put([it]) for it in (7, 8, 9)), out := host.ints(5))
    assert out.tolist() == [7, 8, 9, 7, 8]


@triton.jit
def kept_tiles(x, n):
    kept, sums = [], [tl.zeros((5,), tl.int32) for _ in range(3)]
    for i in tl.static_range(4):
        kept.append(x[i] * i)
    kept.extend([row + 1 for at, row in enumerate(x) if at % 2])
    kept.insert(0, kept.pop())
    for turn in range(n):
        for i in tl.static_range(2):
            sums[i] += kept[i + 2] * turn
        if turn > 1:
            sums[2][turn] = 9
        sums[turn % 3] = sums[turn % 3] * 2
    total, slots = 0, [None] * 2
    for i in tl.static_range(2):
        slots[i] = x[i] - n
    for weight, tile in zip((1, 10, 100), reversed(sums)):  # noqa: B905
        total += weight * tile
    return tl.stack(kept + slots), total, tl.stack(list(x)[1 : len(x) - 1])


def test_a_list_of_tiles_grows_changes_and_goes_round_a_loop(mem):
    check(mem, kept_tiles, whole(4, 5), 4)


@triton.jit
def pick(x, key):
    return x[key]


@triton.jit
def list_and_tuple(x):
    return pick(x, [2, 1]), pick(x, (2, 1))


def test_one_function_tells_a_list_from_a_tuple(reference):
    check(reference, list_and_tuple, whole(3, 4))


@pytest.mark.parametrize("extent", [1, 2, 3, 4])
def test_split_takes_any_last_extent(mem, extent):
    @triton.jit
    def kernel(source, out, N: tl.constexpr):
        put(out, tl.stack(get(source, (6, N)).split()))

    x = mem.whole_numbers(6, extent)
    kernel[(1,)](x, out := mem.floats(extent, 6), extent)
    assert torch.equal(out, x.T)

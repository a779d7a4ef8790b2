"""A combiner works on scalars, but may build tiles that its result does not depend on, as PyTorch's do."""

import anytile
import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def as_tile(x):
    return x + tl.zeros((1,), tl.int1)


@triton.jit
def larger(a, b):
    wins = a > b
    if as_tile(a).dtype.is_floating():
        wins |= a != a
    return tl.where(wins, a, b)


@triton.jit
def larger_by_branch(a, b):
    unused = tl.arange(0, 3)
    if a > b:
        unused += 1
        b = a
    for _ in range(2):
        unused *= 2
    return b


@triton.jit
def larger_of_tiles(a, b):
    return tl.max(tl.arange(0, 2) * (a - b)) + b


def combining(combiner):
    @triton.jit
    def kernel(source, out, N: tl.constexpr, MAPS: tl.constexpr):
        at = tl.arange(0, N)
        x = tl.load(source + at)
        tl.store(out + at, tl.associative_scan(x, 0, combiner))
        tl.store(out + N, tl.reduce(x, 0, combiner))
        tl.store(out + N + 1 + at, tl.map_elementwise(combiner, x, -x) if MAPS else tl.abs(x))

    return kernel


@pytest.mark.parametrize(("combiner", "debug"), [(larger, False), (larger, True), (larger_by_branch, False)])
def test_unused_tiles_are_dropped(mem, combiner, debug):
    """With `debug`, a check for overflow reads the tile. Stock Triton allows no check in a map."""
    x = torch.tensor([-4, 1, -8, 3, 9, 2], dtype=torch.int32)
    out = mem.ints(13)
    combining(combiner)[(1,)](mem.put(x), out, 6, not debug, debug=debug)
    assert out.tolist() == [*x.cummax(0).values.tolist(), 9, *x.abs().tolist()]


def test_a_tile_that_is_used_is_refused(cpu):
    with pytest.raises(anytile.CompileError, match=r"test_combiner_tiles.py:\d+:\d+: .* can use only scalars"):
        combining(larger_of_tiles)[(1,)](cpu.ints(6), cpu.ints(13), 6, False)

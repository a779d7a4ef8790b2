"""The most that this machine can do: bytes moved by a plain copy, and multiply-adds in registers."""

import dataclasses
import functools

import anytile
import torch
import triton
import triton.language as tl

from bench.timing import race

ROUNDS, DEPTH = 100, 4096


@dataclasses.dataclass(frozen=True)
class Ceilings:
    """Each is per second. A copied byte counts twice: read, and written."""

    copy: float
    flops: float


@triton.jit
def _spin(x: tl.tensor, rounds: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr) -> None:
    """A dot whose right operand is one repeated row, so that its sums and its factors stay in registers."""
    rows, columns = tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    left = tl.load(x + rows * DEPTH + tl.arange(0, DEPTH)[None, :])
    right = tl.broadcast_to(tl.load(x + columns), (DEPTH, COLUMNS))
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for _ in range(rounds):
        total = tl.dot(left, right, total)
    tl.store(x + (tl.program_id(0) + 1) * ROWS * DEPTH + rows * COLUMNS + columns, total)


@triton.jit
def _copy(source: tl.tensor, out: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(source + at))


def measure(threads: int) -> Ceilings:
    anytile.enable("cpu")
    source, out, x = torch.ones(2**23), torch.ones(2**23), torch.ones((threads + 1) * 6 * DEPTH)
    # One of these is the block of registers, at each width of vector.
    spins = {columns: functools.partial(_spin[(threads,)], x, ROUNDS, 6, columns, DEPTH) for columns in (16, 64)}
    copies = {"torch": lambda: out.copy_(source), "anytile": lambda: _copy[(len(out) // 4096,)](source, out, 4096)}
    # On a shared core, even the median spin can be slower than a later matmul.
    times = race(copies) | race(spins, summarise=min)
    flops = max(2 * threads * ROUNDS * 6 * columns * DEPTH / times[columns] for columns in spins)
    return Ceilings(2 * source.nbytes / min(times[name] for name in copies), flops)

"""`anytile doctor --try`: checks and times one kernel for each thing that anytile does, for a bug report."""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import triton
import triton.language as tl

import anytile

_EMULATED = ("reference", "xe")
_TIMED_LAUNCHES = 5
_TOLERANCE = 1e-2
"""Of the largest error, over the largest value. Some of the kernels round to f16."""


@triton.jit
def _softmax(out: tl.tensor, source: tl.tensor, WIDTH: tl.constexpr) -> None:
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    x = tl.load(source + at)
    powers = tl.exp(x - tl.max(x, 0))
    tl.store(out + at, powers / tl.sum(powers, 0))


@triton.jit
def _swap_halves(out: tl.tensor, source: tl.tensor) -> None:
    at = (tl.program_id(0) * 6 + tl.arange(0, 6))[:, None] * 80 + tl.arange(0, 80)[None, :]
    x = tl.load(source + at)
    tl.store(out + at, tl.cat(x[:, 40:], x[:, :40], dim=1))


@triton.jit
def _sum_windows(out: tl.tensor, source: tl.tensor, starts: tl.tensor) -> None:
    rows = tl.program_id(0) * 6 + tl.arange(0, 6)
    x = tl.load(source + tl.load(starts + rows)[:, None] + tl.arange(0, 80)[None, :])
    tl.store(out + rows, tl.sum(x, 1))


@triton.jit
def _matmul(out: tl.tensor, a: tl.tensor, b: tl.tensor, size: tl.tensor) -> None:
    rows = tl.program_id(0) * 96 + tl.arange(0, 96)[:, None]
    columns = tl.program_id(1) * 96 + tl.arange(0, 96)[None, :]
    total = tl.zeros((96, 96), tl.float32)
    for first in range(0, size, 48):
        depths = first + tl.arange(0, 48)
        total = tl.dot(tl.load(a + rows * size + depths[None, :]), tl.load(b + depths[:, None] * size + columns), total)
    tl.store(out + rows * size + columns, total)


@triton.jit
def _attention(
    out: tl.tensor, q: tl.tensor, k: tl.tensor, v: tl.tensor, tokens: tl.tensor, BLOCK: tl.constexpr
) -> None:
    """With a head of 80. The scores are small, so it needs no running maximum."""
    features = tl.arange(0, BLOCK)[None, :]
    mine = (tl.program_id(0) * 64 + tl.arange(0, 64))[:, None] * 80 + features
    query = tl.load(q + mine, features < 80, 0.0)
    weight, total = tl.zeros((64,), tl.float32), tl.zeros((64, BLOCK), tl.float32)
    for first in range(0, tokens, 64):
        theirs = (first + tl.arange(0, 64))[:, None] * 80 + features
        share = tl.exp(tl.dot(query, tl.trans(tl.load(k + theirs, features < 80, 0.0))) / 8)
        weight += tl.sum(share, 1)
        total = tl.dot(share.to(tl.float16), tl.load(v + theirs, features < 80, 0.0), total)
    tl.store(out + mine, total / weight[:, None], features < 80)


class _Case(NamedTuple):
    title: str
    launch: Callable[..., Any]
    """Takes the output, and then the inputs."""
    inputs: list[Any]
    expected: Any


def _cases(scale: int) -> Iterator[_Case]:
    """Their sizes grow with `scale`."""
    random = np.random.default_rng(0)
    rows, size, tokens = 6 * scale**3, 96 * scale, 128 * scale
    x = random.standard_normal((rows, 80), np.float32)
    powers = np.exp(x)
    softmax = powers / powers.sum(1, keepdims=True)
    yield _Case("softmax of 80", lambda *arrays: _softmax[(rows,)](*arrays, 80), [x], softmax)
    yield _Case("slices", _swap_halves[(rows // 6,)], [x], np.roll(x, 40, 1))
    starts = random.integers(0, x.size - 80, rows, np.int32)
    sums = x.ravel()[starts[:, None] + np.arange(80)].sum(1)
    yield _Case("row offsets", _sum_windows[(rows // 6,)], [x, starts], sums)

    a, b = random.standard_normal((2, size, size)).astype(np.float16)
    product = a.astype(np.float32) @ b.astype(np.float32)
    yield _Case("matmul in 96x96x48", lambda *arrays: _matmul[(scale, scale)](*arrays, size), [a, b], product)

    queries = tokens * scale
    q, k, v = (random.standard_normal((count, 80)).astype(np.float16) for count in (queries, tokens, tokens))
    shares = np.exp(q.astype(np.float32) @ k.astype(np.float32).T / 8)
    attended = shares @ v.astype(np.float32) / shares.sum(1, keepdims=True)
    for title, block, trim in (("of 80", 80, True), ("padded, trimmed", 128, True), ("padded", 128, False)):

        def attend(*arrays: Any, block: int = block, trim: bool = trim) -> Any:
            return _attention[(queries // 64,)](*arrays, tokens, block, anytile_trim=trim)

        yield _Case(f"attention {title}", attend, [q, k, v], attended)


def _run_on_gpu(case: _Case, out: Any) -> tuple[Any, float]:
    import torch

    tensors = [torch.from_numpy(array).cuda() for array in (out, *case.inputs)]
    milliseconds = triton.testing.do_bench(lambda: case.launch(*tensors), return_mode="median")
    return tensors[0].cpu().numpy(), milliseconds / 1e3


def _run_from_host(case: _Case, out: Any, launches: int) -> tuple[Any, float]:
    case.launch(out, *case.inputs)
    times = []
    for _ in range(launches):
        start = time.perf_counter()
        case.launch(out, *case.inputs)
        times.append(time.perf_counter() - start)
    return out, statistics.median(times)


def _try(case: _Case, device: str) -> str:
    out = np.full(case.expected.shape, np.nan, np.float32)
    if device in ("cuda", "hip"):
        result, seconds = _run_on_gpu(case, out)
    else:
        result, seconds = _run_from_host(case, out, 1 if device in _EMULATED else _TIMED_LAUNCHES)
    error = np.abs(result - case.expected).max() / np.abs(case.expected).max()
    if not error < _TOLERANCE:
        raise anytile.Error(f"its values differ from NumPy's by {error:.1e} of the largest")
    return f"right to {error:.0e}, {seconds * 1e6:,.0f} us" + (" (emulated)" if device in _EMULATED else "")


def checks_on(device: str) -> dict[str, Callable[[], str]]:
    """By title. Each returns what it found, or raises."""

    def check(case: _Case) -> Callable[[], str]:
        def run() -> str:
            anytile.enable(device, checked=False, as_cuda=False)
            try:
                return _try(case, device)
            finally:
                anytile.disable()

        return run

    scale = 1 if device in _EMULATED else 16
    return {f"{device}: {case.title}": check(case) for case in _cases(scale)}

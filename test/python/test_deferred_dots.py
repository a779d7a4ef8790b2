"""A CPU dot may be multiplied many rounds late, from weights that an earlier program packed, on other threads."""

import functools
import re
import subprocess
import sys
from pathlib import Path

import anytile
import pytest
import torch
import triton
import triton.language as tl

from bench import inference_cases
from examples import inference

pytestmark = pytest.mark.one_release


def whole_numbers(*shape):
    return torch.randint(-3, 4, shape).float()


@pytest.fixture
def one_thread(cpu):
    """Programs then run in order, so that each may depend on those before it."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def plans(tmp_path, monkeypatch):
    """Runs a launch, and gives the plan of each dot in the last version that it compiled."""

    def run(launch):
        monkeypatch.setenv("ANYTILE_DUMP", str(tmp_path))
        monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
        launch()
        last = max(tmp_path.glob("*/*-cpu-emit.mlir"), key=lambda path: path.stat().st_mtime_ns)
        opt = Path(sys.executable).with_name("anytile-opt")
        planned = subprocess.check_output([opt, last, "--anytile-cpu-plan=device=icelake-server"], text=True)
        return re.findall(r", by (.*?)\"", planned)

    return run


@triton.jit
def product(x, w, K, ROWS: tl.constexpr):
    """Of [ROWS, K] and [K, 32]."""
    m, n, k = tl.arange(0, ROWS)[:, None], tl.arange(0, 32)[None, :], tl.arange(0, 16)
    total = tl.zeros((ROWS, 32), tl.float32)
    for first in range(0, K, 16):
        total += tl.dot(tl.load(x + m * K + first + k[None, :]), tl.load(w + (first + k[:, None]) * 32 + n))
    return total


@triton.jit
def put(out, tile):
    tl.store(out + tl.arange(0, tile.shape[0])[:, None] * 32 + tl.arange(0, 32)[None, :], tile)


@pytest.mark.parametrize("write", ["block", "scalar", "scatter", "atomic"])
@pytest.mark.parametrize("programs,repeats", [(4, 1), (1, 4)])
def test_a_write_to_the_weights_is_seen_by_the_next_product(one_thread, write, programs, repeats):
    @triton.jit
    def kernel(x, w, out, K, repeats, WRITE: tl.constexpr):
        for repeat in range(repeats):
            put(out + (tl.program_id(0) + repeat) * 1024, product(x, w, K, 32))
            at = w + (K - 1) * 32 + tl.arange(0, 4)
            if WRITE == "block":
                tl.store(at, tl.load(at) + 1)
            elif WRITE == "scalar":
                for place in range(4):
                    tl.store(w + (K - 1) * 32 + place, tl.load(w + (K - 1) * 32 + place) + 1)
            elif WRITE == "scatter":
                at = w + (K - 1) * 32 + (tl.arange(0, 4) ^ 1)
                tl.store(at, tl.load(at) + 1)
            else:
                tl.atomic_add(at, 1.0)

    x, w, out = whole_numbers(32, 1200) + 4, whole_numbers(1200, 32), torch.empty(4, 32, 32)
    expected, later = [], w.clone()
    for _ in range(4):
        expected.append(x @ later)
        later[-1, :4] += 1
    kernel[(programs,)](x, w, out, 1200, repeats, write)
    assert torch.equal(out, torch.stack(expected))


@triton.jit
def by_bands(x, w, out, K):
    put(out + tl.program_id(0) * 1024, product(x + tl.program_id(0) * 32 * K, w, K, 32))


def test_the_result_may_be_the_weights(one_thread):
    x, w = torch.randint(2, (3, 32, 96)).float(), torch.randint(2, (96, 32)).float()
    expected = w.clone()
    for band in range(3):
        expected[32 * band : 32 * band + 32] = x[band] @ expected
    by_bands[(3,)](x, w, w, 96)
    assert torch.equal(w, expected)


def test_the_result_may_be_the_left_operand(cpu):
    x, w = whole_numbers(320, 32), whole_numbers(32, 32)
    expected = x @ w
    by_bands[(10,)](x, w, x, 32)
    assert torch.equal(x, expected)


def test_nothing_is_kept_between_launches(cpu):
    x, w, out = whole_numbers(128, 640), whole_numbers(640, 32), torch.empty(128, 32)
    for _ in range(3):
        w += 1
        by_bands[(4,)](x, w, out, 640)
        assert torch.equal(out, x @ w)


def test_the_same_weights_may_be_scaled_by_each_program(one_thread):
    @triton.jit
    def kernel(x, w, scales, out, K):
        m, k = tl.arange(0, 32), tl.arange(0, 16)
        scalar, row = tl.load(scales + tl.program_id(0)), tl.load(scales + tl.program_id(0) + m[None, :]) + 1
        first_sum, second_sum = tl.zeros((32, 32), tl.float32), tl.zeros((32, 32), tl.float32)
        for first in range(0, K, 16):
            left = tl.load(x + m[:, None] * K + first + k[None, :])
            right = tl.load(w + (first + k[:, None]) * 32 + m[None, :])
            first_sum += tl.dot(left, right * scalar)
            second_sum += tl.dot(left * (first % 3), right * row)
        put(out + tl.program_id(0) * 1024, first_sum + second_sum)

    x, w, scales, out = whole_numbers(32, 640), whole_numbers(640, 32), torch.arange(40.0), torch.empty(3, 32, 32)
    kernel[(3,)](x, w, scales, out, 640)
    weighted = x * (torch.arange(640) // 16 * 16 % 3)
    for program in range(3):
        assert torch.equal(out[program], x @ w * scales[program] + weighted @ w * (scales[program:][:32] + 1))


def test_a_loop_may_overwrite_what_it_has_multiplied(cpu):
    @triton.jit
    def kernel(x, w, out, rounds):
        m = tl.arange(0, 32)
        at, total = m[:, None] * 32 + m[None, :], tl.zeros((32, 32), tl.float32)
        for _ in range(rounds):
            right = tl.load(w + at)
            total += tl.dot(tl.load(x + at), right)
            tl.store(w + at, right + 1)
        put(out, total)

    x, w, out = whole_numbers(32, 32), whole_numbers(32, 32), torch.empty(32, 32)
    expected = sum(x @ (w + step) for step in range(5))
    kernel[(1,)](x, w, out, 5)
    assert torch.equal(out, expected)


@pytest.mark.parametrize("rows,tile_rows", [(1, 16), (200, 256)])
@pytest.mark.parametrize("programs", [1, 3])
def test_idle_threads_help_with_a_small_grid(cpu, rows, tile_rows, programs):
    N = 256 * programs - 9
    x, w, out = whole_numbers(rows, 3000), whole_numbers(N, 3000), torch.empty(rows, N)
    expected = x @ w.T
    for _ in range(20):
        inference.linear[(programs,)](x, w, None, out.zero_(), rows, N, 3000, tile_rows, 256, 64)
        assert torch.equal(out, expected)


def test_an_empty_loop_adds_nothing(cpu):
    out = torch.ones(32, 32)
    by_bands[(1,)](out, out, out, 0)
    assert not out.any()


@pytest.mark.parametrize("rows", [1, 2, 7, 15, 17])
def test_only_live_rows_are_multiplied_under_a_grouped_order(cpu, plans, rows):
    inference.linear.device_caches.clear()
    x, w, out = whole_numbers(rows, 200), whole_numbers(100, 200), torch.empty(rows, 100)
    grid = (triton.cdiv(rows, 16) * 2,)
    launch = functools.partial(inference.linear[grid], x, w, None, out, rows, 100, 200, 16, 64, 64)
    found = plans(launch)
    assert torch.equal(out, x @ w.T)
    assert f"inner products of {min(rows, 8)}x" in found[0]
    assert (f"an axis of 16 is trimmed to {rows}" in str(anytile.explain(launch()))) == (rows < 16)


def test_a_program_whose_rows_are_not_few_takes_the_general_version(cpu):
    @triton.jit
    def kernel(x, w, out, starts, K):
        rows = tl.arange(0, 16)[:, None]
        at = out + tl.program_id(0) * 512 + rows * 32 + tl.arange(0, 32)[None, :]
        tl.store(at, product(x, w, K, 16), tl.load(starts + tl.program_id(0)) + rows < 2)

    x, w, starts = whole_numbers(16, 64), whole_numbers(64, 32), torch.tensor([0, 1, 5, -3, -100], dtype=torch.int32)
    expected = torch.where((starts[:, None] + torch.arange(16) < 2)[:, :, None], x @ w, 0)
    kernel[(5,)](x, w, out := torch.zeros(5, 16, 32), starts, 64)
    assert torch.equal(out, expected)


@triton.jit
def unpacking(x, w, scales, out, K, FORM: tl.constexpr, ROWS: tl.constexpr):
    """Each form has weights of 4 bits, for 32 columns, with a scale for each 32 along K."""
    m, n, total = tl.arange(0, ROWS)[:, None], tl.arange(0, 32), tl.zeros((ROWS, 32), tl.float32)
    for first in range(0, K, 64):
        k = first + tl.arange(0, 64)
        scale = tl.load(scales + n[:, None] * (K // 32) + k[None, :] // 32)
        if FORM == "bytes":
            digits = (tl.load(w + n[:, None] * (K // 2) + k[None, :] // 2) >> k[None, :] % 2 * 4) & 15
        elif FORM == "words":
            digits = (tl.load(w + n[:, None] + k[None, :] // 8 * 32) >> k[None, :] % 8 * 4) & 15
        else:
            pairs = tl.load(w + n[:, None] * (K // 2) + first // 2 + tl.arange(0, 32)[None, :])
            low = (pairs << 4).to(tl.int8) >> 4 if FORM == "signed" else pairs & 15
            digits = tl.interleave(low, pairs >> 4)
        total += tl.dot(tl.load(x + m * K + k[None, :]), (digits.to(tl.float32) * scale).T)
    put(out, total)


@pytest.mark.costly
@pytest.mark.parametrize("form", ["bytes", "words", "interleaved", "signed"])
@pytest.mark.parametrize("rows", [2, 32])
def test_ways_to_unpack_weights(cpu, form, rows):
    x, digits, scales = whole_numbers(rows, 640), torch.randint(16, (32, 640)), whole_numbers(32, 20)
    packed = (digits[:, ::2] | digits[:, 1::2] << 4).byte()
    if form == "words":
        packed = packed.view(torch.int32).T.contiguous()
    if form == "signed":
        packed, digits = packed.view(torch.int8), digits - 16 * (digits > 7)
    unpacking[(1,)](x, packed, scales, out := torch.empty(rows, 32), 640, form, rows)
    assert torch.equal(out, x @ (digits * scales.repeat_interleave(32, 1)).T)


@pytest.mark.parametrize("start,limit", [(0, 64), (16, 47), (3, 64), (-32, 64), (-7, 20)])
@pytest.mark.parametrize("divisor", [2, 6, 32])
def test_a_load_that_repeats_its_elements(cpu, start, limit, divisor):
    @triton.jit
    def row(source, out, first, limit, DIVISOR: tl.constexpr):
        k = first + tl.arange(0, 32)
        tl.store(out + tl.arange(0, 32), tl.load(source + 50 + k // DIVISOR, k < limit, -1))

    @triton.jit
    def kernel(source, out, start, limit, START: tl.constexpr, DIVISOR: tl.constexpr):
        row(source, out, start, limit, DIVISOR)
        row(source, out + 32, START, limit, DIVISOR)

    source, out, k = torch.arange(100.0), torch.empty(2, 32), start + torch.arange(32)
    kernel[(1,)](source, out, start, limit, start, divisor)
    assert torch.equal(out, torch.where(k < limit, 50.0 + k.div(divisor, rounding_mode="trunc"), -1).expand(2, 32))


@pytest.mark.costly
@pytest.mark.parametrize("types", inference_cases.LINEAR)
@pytest.mark.parametrize("rows", [1, 8, 200])
def test_each_linear_layer_of_the_benchmark_is_right(cpu, types, rows):
    inference_cases.check(inference_cases.LINEAR[types](rows, width=512))


@pytest.mark.parametrize("make", [inference_cases.prefill, inference_cases.decode])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_each_attention_of_the_benchmark_is_right(cpu, make, dtype):
    inference_cases.check(make(dtype, tokens=150))

"""A CPU dot may be multiplied many rounds late, from weights that an earlier program packed, on other threads."""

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


@pytest.mark.costly
@pytest.mark.parametrize("types", inference_cases.LINEAR)
@pytest.mark.parametrize("rows", [1, 8, 200])
def test_each_linear_layer_of_the_benchmark_is_right(cpu, types, rows):
    inference_cases.check(inference_cases.LINEAR[types](rows, width=512))


@pytest.mark.parametrize("make", [inference_cases.prefill, inference_cases.decode])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_each_attention_of_the_benchmark_is_right(cpu, make, dtype):
    inference_cases.check(make(dtype, tokens=150))

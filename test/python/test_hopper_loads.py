"""The ways in which a native kernel's tiles may be found: by tables, by descriptors, and after its own stores."""

import anytile
import pytest
import torch
import triton
import triton.language as tl
from gpu import assert_same_numbers
from native import HAS_GPU, assert_attention, attend, launch, peaked
from triton.tools.tensor_descriptor import TensorDescriptor

from examples.models import described_attention, packed_attention


@pytest.mark.parametrize(("head", "causal", "schedule"), [(72, False, ""), (64, True, ""), (96, True, "persist=1")])
def test_sequences_whose_starts_and_lengths_are_loaded(gpu, head, causal, schedule):
    """What lies between the sequences is NaN, and is neither read nor written."""
    starts, lengths, heads = [3, 140, 141, 420], [130, 0, 256, 1], 2
    q, k, v = peaked(gpu, *[(422, heads, head)] * 3)
    is_used = torch.zeros(422, dtype=torch.bool)
    for start, length in zip(starts, lengths, strict=True):
        is_used[start : start + length] = True
    for tensor in (q, k, v):
        tensor[~is_used] = torch.nan
    out = gpu.floats(*q.shape, dtype=torch.half)
    arguments = q, k, v, out, gpu.put(starts), gpu.put(lengths), *q.stride()[:2], 0.1, head, 128, causal, 128, 64
    kernel = launch(gpu, packed_attention, (2, heads, 4), *arguments, schedule=schedule)
    assert [access.lowering for access in anytile.explain(kernel).accesses].count("tma") == 3
    for start, length in zip(starts, lengths, strict=True):
        *inputs, actual = (tensor[start : start + length].transpose(0, 1) for tensor in (q, k, v, out))
        assert_attention(actual, attend(*inputs, 0.1, causal))
    assert (out[~is_used] == -7).all()


@triton.jit
def windowed_product(a, b, out, window, K, WIDTH: tl.constexpr):
    """Only the rows of `b` within a window count, and the window's offset may make its indices wrap."""
    first, end, offset = tl.load(window), tl.load(window + 1), tl.load(window + 2)
    m, n = tl.arange(0, 64)[:, None], tl.arange(0, WIDTH)[None, :]
    total = tl.zeros((64, WIDTH), tl.float32)
    for start in range(0, K, 32):
        k = start + tl.arange(0, 32)
        row = k[:, None] + offset
        right = tl.load(b + k[:, None] * WIDTH + n, (row >= first) & (row < end), 0.0)
        total = tl.dot(tl.load(a + m * K + k[None, :]), right, total)
    tl.store(out + m * WIDTH + n, total)


@pytest.mark.parametrize("width", [40, 144])
@pytest.mark.parametrize(
    "window", [(0, 128, 0), (37, 90, 0), (40, 50, 0), (90, 20, 0), (-(2**31), -(2**31) + 50, 2**31 - 40)], ids=str
)
def test_a_mask_that_tma_cannot_follow_is_copied_by_element(gpu, window, width):
    a, b = gpu.whole_numbers(64, 128, dtype=torch.half), gpu.whole_numbers(128, width, dtype=torch.half)
    out, rows = gpu.floats(64, width), (torch.arange(128) + window[2]).int()
    is_inside = (rows >= window[0]) & (rows < window[1])
    b[~is_inside] = torch.nan
    launch(gpu, windowed_product, (1,), a, b, out, gpu.put(list(window)), 128, width)
    assert_same_numbers(out, a.cpu().float()[:, is_inside] @ b.cpu().float()[is_inside])


def describe(tensors, block_width, **options):
    blocks = ([1, rows, block_width] for rows in (128, 64, 64, 128))
    return [TensorDescriptor(x, x.shape, x.stride(), next(blocks), **options) for x in tensors]


@pytest.mark.parametrize(("head", "block_width"), [(64, 64), (80, 80), (48, 64)])
def test_descriptors_from_the_host(gpu, head, block_width):
    tensors = [*peaked(gpu, *[(3, 192, head)] * 3), gpu.floats(3, 192, head, dtype=torch.half)]
    launch(gpu, described_attention, (2, 3), *describe(tensors, block_width), 192, 0.125, block_width, 128, 64)
    assert_attention(tensors[3], attend(*tensors[:3], 0.125))


def test_a_descriptor_that_pads_with_nan_is_refused(gpu):
    tensors = peaked(gpu, *[(1, 128, 64)] * 4)
    launch(gpu, described_attention, (1, 1), *describe(tensors, 64), 128, 0.125, 64, 128, 64)
    with pytest.raises(anytile.Error, match="a descriptor changes what it loads"):
        launch(gpu, described_attention, (1, 1), *describe(tensors, 64, padding="nan"), 128, 0.125, 64, 128, 64)


@triton.jit
def looping_matmul(a, b, out, M, N, K):
    """Each program makes many tiles, so its later loads follow its stores."""
    across = tl.cdiv(N, 64)
    for tile in range(tl.program_id(0), tl.cdiv(M, 128) * across, tl.num_programs(0)):
        m, n = tile // across * 128 + tl.arange(0, 128)[:, None], tile % across * 64 + tl.arange(0, 64)[None, :]
        total = tl.zeros((128, 64), tl.float32)
        for first in range(0, K, 32):
            k = first + tl.arange(0, 32)
            left = tl.load(a + m * K + k[None, :], (m < M) & (k[None, :] < K), 0.0)
            total = tl.dot(left, tl.load(b + k[:, None] * N + n, (k[:, None] < K) & (n < N), 0.0), total)
        tl.store(out + m * N + n, total, (m < M) & (n < N))


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_loads_may_follow_stores_to_the_very_next_array(gpu, order):
    m = n = k = 1000 if HAS_GPU else 136
    arrays = gpu.whole_numbers(3, m, m, dtype=torch.half)
    a, b, out = (arrays[at] for at in order)
    launch(gpu, looping_matmul, (2,), a, b, out, m, n, k)
    assert_same_numbers(out, (a.cpu().float() @ b.cpu().float()).half())


@pytest.mark.parametrize("shift", [-1, 1])
def test_loads_may_not_follow_stores_to_their_own_array(gpu, shift):
    size = 136 * 136
    memory, b = gpu.whole_numbers(3 * size, dtype=torch.half), gpu.whole_numbers(136, 136, dtype=torch.half)
    out = memory[size + shift * (size - 8) :]
    with pytest.raises(anytile.Error, match="it may write what it later loads"):
        launch(gpu, looping_matmul, (2,), memory[size:], b, out, 136, 136, 136)


@triton.jit
def expert_matmul(x, weights, out, tokens, experts, count, N, K, TILE: tl.constexpr):
    """Each block of rows has a table of tokens, and one expert or none."""
    ROWS: tl.constexpr = TILE[0]
    COLUMNS: tl.constexpr = TILE[1]
    DEPTH: tl.constexpr = TILE[2]
    token = tl.load(tokens + tl.program_id(0) * ROWS + tl.arange(0, ROWS)).to(tl.int64)[:, None]
    expert, n = tl.load(experts + tl.program_id(0)), tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    if expert < 0:
        tl.store(out + token * N + n, 0.0, token < count)
        return
    k, total = tl.arange(0, DEPTH), tl.zeros((ROWS, COLUMNS), tl.float32)
    left, right = x + token // 2 * K + k[None, :], weights + expert * N * K + n % N * K + k[:, None]
    for first in range(0, K, DEPTH):
        rows = tl.load(left, (token < count) & (k[None, :] < K - first), 0.0)
        total += tl.dot(rows, tl.load(right, k[:, None] < K - first, 0.0))
        left, right = left + DEPTH, right + DEPTH
    tl.store(out + token * N + n, total, (token < count) & (n < N))


@pytest.mark.parametrize(("rows", "depth"), [(64, 16), (128, 80), (192, 48)])
def test_rows_that_a_table_gathers(gpu, rows, depth):
    n, k, count = 128, 200, 3 * rows - 10
    x, weights = gpu.whole_numbers(count // 2, k, dtype=torch.half), gpu.whole_numbers(2, n, k, dtype=torch.half)
    tokens, experts, out = torch.randperm(3 * rows), [1, -1, 0], gpu.floats(count, n, dtype=torch.half)
    arguments = x, weights, out, gpu.put(tokens), gpu.put(experts), count, n, k, (rows, 64, depth)
    ptx = launch(gpu, expert_matmul, (3, 2), *arguments).asm["ptx"]
    assert "cp.async.cg" in ptx and "cp.async.bulk" in ptx and "st.global.b16" not in ptx
    for expert, own in zip(experts, tokens.view(3, rows), strict=True):
        own = own[own < count]
        assert_same_numbers(out[own], x.cpu()[own // 2].float() @ weights[expert].cpu().float().T * (expert >= 0))


@pytest.mark.parametrize(("blocks", "route"), [(400, "triton"), (600, "native")])
def test_a_small_tile_of_gathered_rows_is_native_by_default_only_in_a_large_grid(idle_gpu, blocks, route):
    n, k, count = 256, 128, 64 * blocks
    x, weights, out = (idle_gpu.floats(*shape, dtype=torch.half) for shape in ((count, k), (2, n, k), (count, n)))
    tokens, experts = idle_gpu.put(torch.arange(count)), idle_gpu.put([0] * blocks)
    arguments = x, weights, out, tokens, experts, count, n, k, (64, 128, 64)
    kernel = idle_gpu.launch(expert_matmul, (blocks, 2), *arguments, anytile_native=None)
    assert anytile.explain(kernel).route == route


@triton.jit
def paged_attention(q, keys, values, out, pages, length, HEAD: tl.constexpr, PAGE: tl.constexpr):
    """A page has its keys by tokens, and its values by features. A mask is skipped by hand."""
    rows, d = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None], tl.arange(0, HEAD)
    query, tokens = tl.load(q + rows * HEAD + d[None, :]), tl.load(length)
    top, weight = tl.full((128,), float("-inf"), tl.float32), tl.zeros((128,), tl.float32)
    total = tl.zeros((128, HEAD), tl.float32)
    for first in range(0, tokens, 32):
        token = first + tl.arange(0, 32)
        page = tl.load(pages + token // PAGE) * (PAGE * HEAD)
        key_at = keys + (page + token % PAGE * HEAD)[None, :] + d[:, None]
        if first + 32 > tokens:
            key = tl.load(key_at, token[None, :] < tokens, 0.0)
        else:
            key = tl.load(key_at)
        score = tl.where(token[None, :] < tokens, tl.dot(query, key) * 0.1, float("-inf"))
        new_top = tl.maximum(top, tl.max(score, 1))
        share, fade = tl.exp(score - new_top[:, None]), tl.exp(top - new_top)
        weight, top = weight * fade + tl.sum(share, 1), new_top
        value = tl.load(values + (page + token % PAGE)[:, None] + d[None, :] * PAGE, token[:, None] < tokens, 0.0)
        total = tl.dot(share.to(tl.float16), value, total * fade[:, None])
    tl.store(out + rows * HEAD + d[None, :], total / weight[:, None])


@pytest.mark.parametrize(("head", "tokens", "schedule"), [(128, 150, ""), (80, 163, "rotate=0"), (24, 5, "")])
def test_keys_and_values_in_pages(gpu, head, tokens, schedule):
    q, k, v = peaked(gpu, (256, head), (192, head), (192, head))
    k[tokens:], v[tokens:] = torch.nan, torch.nan
    pages, out = torch.randperm(12), gpu.floats(256, head, dtype=torch.half)
    keys, values = (gpu.put(x[pages.argsort()].contiguous()) for x in (k.view(12, 16, -1), v.view(12, 16, -1).mT))
    arguments = q, keys, values, out, gpu.put(pages), gpu.put([tokens]), head, 16
    launch(gpu, paged_attention, (2,), *arguments, schedule=schedule)
    assert_attention(out, attend(q, k[:tokens], v[:tokens], 0.1))


@triton.jit
def square_the_previous_tile(a, out, rows):
    if tl.program_id(0) > 0:
        row, column = (tl.program_id(0) - 1) * 64 + tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
        tile = tl.load(a + row * 64 + column, row < rows, 0.0)
        tl.store(out + row * 64 + column, tl.dot(tile, tile))


def test_no_tensor_map_starts_before_its_array(gpu):
    """A GPU touches a map's base for a box that is wholly masked, as the last one is here."""
    a, out = gpu.whole_numbers(64, 64, dtype=torch.half), gpu.floats(128, 64)
    with pytest.raises(anytile.Error, match="may start before its array"):
        launch(gpu, square_the_previous_tile, (3,), a, out, 64)


@triton.jit
def some_batches(a, b, out, batches, depth):
    """Programs past the last batch load nothing, and store zeros."""
    m, is_real = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None], tl.program_id(0) < batches
    n, total = tl.arange(0, 64)[None, :], tl.zeros((64, 64), tl.float32)
    for first in range(0, depth, 32):
        k = first + tl.arange(0, 32)
        total = tl.dot(tl.load(a + m * depth + k[None, :], is_real, 0.0), tl.load(b + k[:, None] * 64 + n), total)
    tl.store(out + m * 64 + n, total)


@pytest.mark.parametrize("native", [True, False])
def test_a_mask_that_hides_a_whole_tile(gpu, native):
    a, b = gpu.whole_numbers(128, 128, dtype=torch.half), gpu.whole_numbers(128, 64, dtype=torch.half)
    out = gpu.floats(256, 64)
    kernel = gpu.launch(some_batches, (4,), a, b, out, 2, 128, anytile_native=native, anytile_tma=True)
    assert "cp.async.bulk.tensor.2d" in kernel.asm["ptx"] and "ld.global" not in kernel.asm["ptx"]
    assert_same_numbers(out, torch.cat([a.cpu().float() @ b.cpu().float(), torch.zeros(128, 64)]))


@triton.jit
def two_parts(a, b, out, first_part, depth):
    """As in a backward pass, the grid's later programs do other work."""
    m, n, total = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :], tl.zeros((64, 64), tl.float32)
    if tl.program_id(0) >= first_part:
        rows = (tl.program_id(0) - first_part) * 64 + m
        for first in range(0, depth, 64):
            total -= tl.dot(tl.load(a + rows * depth + first + n), tl.load(b + (first + m) * 64 + n))
    else:
        rows = tl.program_id(0) * 64 + m
        for first in range(0, (tl.program_id(0) + 1) * 64, 64):
            total += tl.dot(tl.load(a + rows * depth + first + n), tl.load(b + (first + m) * 64 + n))
    tl.store(out + (tl.program_id(0) * 64 + m) * 64 + n, total)


@pytest.mark.parametrize("schedule", ["", "persist=0"])
def test_a_grid_with_two_parts(gpu, schedule):
    a, b = gpu.whole_numbers(192, 192, dtype=torch.half), gpu.whole_numbers(192, 64, dtype=torch.half)
    out, left, right = gpu.floats(320, 64), a.cpu().float(), b.cpu().float()
    launch(gpu, two_parts, (5,), a, b, out, 3, 192, schedule=schedule)
    is_summed = torch.arange(192) // 64 <= torch.arange(192)[:, None] // 64
    assert_same_numbers(out, torch.cat([(left * is_summed) @ right, -left[:128] @ right]))


@triton.jit
def one_left_tile(a, b, out, rounds, ROWS: tl.constexpr):
    m, n = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, 64)[None, :]
    left, total = tl.load(a + m * 64 + n), tl.zeros((ROWS, 64), tl.float32)
    for number in range(rounds):
        total = tl.dot(left, tl.load(b + (number * 64 + tl.arange(0, 64)[:, None]) * 64 + n), total)
    tl.store(out + m * 64 + n, total)


@pytest.mark.parametrize("rows", [16, 128])
def test_a_tile_that_every_round_reads_is_kept_until_the_last_product_ends(gpu, rows):
    programs = 2000 if HAS_GPU else 24
    a, b = (gpu.whole_numbers(count, 64, dtype=torch.half) for count in (programs * rows, 192))
    out = gpu.floats(programs * rows, 64)
    launch(gpu, one_left_tile, (programs,), a, b, out, 3, rows, schedule="persist=1")
    assert_same_numbers(out, a.cpu().float() @ b.cpu().float().view(3, 64, 64).sum(0))

"""Kernels whose programs have few rows, for the tests of merging."""

import triton
import triton.language as tl


@triton.jit
def attend_to(query, key, value, visible, top, weight, total):
    score = tl.where(visible, tl.dot(query, key.T) * 0.25, -1.0e30)
    new_top = tl.maximum(top, tl.max(score, 1))
    share, fade = tl.where(visible, tl.exp(score - new_top[:, None]), 0.0), tl.exp(top - new_top)
    return new_top, weight * fade + tl.sum(share, 1), tl.dot(share.to(value.dtype), value, total * fade[:, None])


@triton.jit
def paged(q, k, v, out, first_programs, starts, lengths, pages, sequences, HEAD: tl.constexpr, WINDOW: tl.constexpr):
    """Causal attention over sequences that lie end to end, whose keys are in pages of 16. Each has 256 pages."""
    low, high = 0, sequences
    while high - 1 > low:
        middle = (low + high) // 2
        is_past = tl.load(first_programs + middle) > tl.program_id(0)
        low, high = tl.where(is_past, low, middle), tl.where(is_past, middle, high)
    start = tl.load(starts + low)
    new, first = tl.load(starts + low + 1) - start, (tl.program_id(0) - tl.load(first_programs + low)) * 16
    if first >= new:
        return
    old, m, d = tl.load(lengths + low) - new, first + tl.arange(0, 16), tl.arange(0, triton.next_power_of_2(HEAD))
    column = tl.program_id(1) * HEAD + d[None, :]
    pitch, is_real = tl.num_programs(1) * HEAD, d[None, :] < HEAD
    query = tl.load(q + (start + m[:, None]) * pitch + column, (m[:, None] < new) & is_real, 0.0)
    top, weight = tl.full((16,), -1.0e30, tl.float32), tl.zeros((16,), tl.float32)
    total, end = tl.zeros(query.shape, tl.float32), old + tl.minimum(first + 16, new)
    oldest = tl.maximum(old + first - WINDOW + 1, 0) if WINDOW else 0
    for tile in range(oldest // 32, tl.cdiv(end, 32)):
        n = tile * 32 + tl.arange(0, 32)
        slot = tl.load(pages + low * 256 + n // 16) * 16 + n % 16
        at, is_loaded = slot[:, None] * pitch + column, (n[:, None] < end) & is_real
        visible = n[None, :] <= old + m[:, None]
        if WINDOW:
            is_loaded &= n[:, None] >= oldest
            visible &= n[None, :] > old + m[:, None] - WINDOW
        key, value = tl.load(k + at, is_loaded, 0.0), tl.load(v + at, is_loaded, 0.0)
        top, weight, total = attend_to(query, key, value, visible, top, weight, total)
    tl.store(out + (start + m[:, None]) * pitch + column, total / weight[:, None], (m[:, None] < new) & is_real)


@triton.jit
def two_stages(q, k, v, out, sums, tokens, ROWS: tl.constexpr):
    """Causal attention with a head of 32, whose last rows come first. A second loop has the diagonal."""
    base = tl.program_id(0) * tokens
    first = (tl.num_programs(1) - 1 - tl.program_id(1)) * ROWS
    m, n, d = first + tl.arange(0, ROWS), tl.arange(0, 16), tl.arange(0, 32)[None, :]
    query = tl.load(q + (base + m[:, None]) * 32 + d, m[:, None] < tokens, 0.0)
    top, weight = tl.full((ROWS,), -1.0e30, tl.float32), tl.zeros((ROWS,), tl.float32)
    total, at = tl.zeros((ROWS, 32), tl.float32), (base + n[:, None]) * 32 + d
    for _ in range(0, first, 16):
        top, weight, total = attend_to(query, tl.load(k + at), tl.load(v + at), True, top, weight, total)
        at += 16 * 32
    for start in range(first, tl.minimum(first + ROWS, tokens), 16):
        is_loaded, visible = start + n[:, None] < tokens, start + n[None, :] <= m[:, None]
        key, value = tl.load(k + at, is_loaded, 0.0), tl.load(v + at, is_loaded, 0.0)
        top, weight, total = attend_to(query, key, value, visible, top, weight, total)
        at += 16 * 32
    tl.store(out + (base + m[:, None]) * 32 + d, total / weight[:, None], m[:, None] < tokens)
    tl.store(sums + base + m, top + tl.log(weight), m < tokens)


@triton.jit
def add_product(a, b, out, rows, depth, HOW: tl.constexpr = ""):
    """`out += a @ b`, with 32 columns. Only the first programs along axis 1 work."""
    if tl.program_id(1) > 0:
        return
    m, n = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None], tl.arange(0, 32)[None, :]
    polls = 0
    if HOW == "waits":
        while tl.load(out + tl.maximum(tl.program_id(0) - 1, 0) * 512, cache_modifier=".cv") == 12345:
            polls += 1
    total = tl.full((16, 32), polls, tl.float32)
    for first in range(0, depth, 16):
        k = first + tl.arange(0, 16)
        left = tl.load(a + m * depth + k[None, :], m < rows, 0.0, volatile=HOW == "volatile")
        total = tl.dot(left, tl.load(b + k[:, None] * 32 + n), total)
    if HOW == "atomic":
        tl.atomic_add(out + m * 32 + n, total, m < rows)
    else:
        tl.store(out + m * 32 + n, tl.load(out + m * 32 + n, m < rows) + total, m < rows)

"""Kernels as they are written for stock Triton, with padding, masks and run-time strides."""

import triton
import triton.language as tl

LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def padded_softmax(source: tl.tensor, out: tl.tensor, WIDTH: tl.constexpr, PADDED: tl.constexpr) -> None:
    columns = tl.arange(0, PADDED)
    row = tl.program_id(0).to(tl.int64) * WIDTH
    x = tl.load(source + row + columns, columns < WIDTH, float("-inf")).to(tl.float32)
    e = tl.exp(x - tl.max(x, 0))
    tl.store(out + row + columns, e * (1 / tl.sum(e, 0)), columns < WIDTH)


@triton.jit
def padded_attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, log_sums: tl.tensor,
    tokens: tl.tensor, pitch: tl.tensor, scale: tl.tensor,
    HEAD: tl.constexpr, PADDED: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr, CAUSAL: tl.constexpr,
) -> None:  # fmt: skip
    """Flash attention on [heads, tokens, HEAD]. Pass `pitch` as a `tl.constexpr` to make it a constant."""
    head = tl.program_id(1).to(tl.int64) * tokens
    features = tl.arange(0, PADDED)[None, :]
    rows = tl.program_id(0) * QUERIES + tl.arange(0, QUERIES)
    mine = head * pitch + rows[:, None] * pitch + features
    query = tl.load(q + mine, features < HEAD, 0.0)
    scale *= LOG2_E
    top = tl.full((QUERIES,), float("-inf"), tl.float32)
    weight = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, PADDED), tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * QUERIES if CAUSAL else tokens, KEYS):
        keys = first + tl.arange(0, KEYS)
        theirs = head * pitch + keys[:, None] * pitch + features
        score = tl.dot(query, tl.trans(tl.load(k + theirs, features < HEAD, 0.0)))
        if CAUSAL:
            score = tl.where(rows[:, None] >= keys[None, :], score, float("-inf"))
        new_top = tl.maximum(top, tl.max(score, 1) * scale)
        share = tl.exp2(score * scale - new_top[:, None])
        fade = tl.exp2(top - new_top)
        weight = weight * fade + tl.sum(share, 1)
        total = tl.dot(share.to(query.dtype), tl.load(v + theirs, features < HEAD, 0.0), total * fade[:, None])
        top = new_top
    tl.store(out + mine, total / weight[:, None], features < HEAD)
    if log_sums is not None:
        tl.store(log_sums + head + rows, top + tl.log2(weight))


@triton.jit
def padded_attention_backward(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, d_out: tl.tensor, log_sums: tl.tensor, deltas: tl.tensor,
    d_k: tl.tensor, d_v: tl.tensor, tokens: tl.tensor, pitch: tl.tensor, scale: tl.tensor,
    HEAD: tl.constexpr, PADDED: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    """The gradients of the keys and the values. `deltas` has the sum of `out * d_out` for each query."""
    head = tl.program_id(1).to(tl.int64) * tokens
    features = tl.arange(0, PADDED)[None, :]
    mine = head * pitch + (tl.program_id(0) * KEYS + tl.arange(0, KEYS))[:, None] * pitch + features
    key, value = tl.load(k + mine, features < HEAD, 0.0), tl.load(v + mine, features < HEAD, 0.0)
    d_key, d_value = tl.zeros((KEYS, PADDED), tl.float32), tl.zeros((KEYS, PADDED), tl.float32)
    for first in range(0, tokens, QUERIES):
        rows = first + tl.arange(0, QUERIES)
        theirs = head * pitch + rows[:, None] * pitch + features
        query, d_row = tl.load(q + theirs, features < HEAD, 0.0), tl.load(d_out + theirs, features < HEAD, 0.0)
        share = tl.exp2(tl.dot(key, tl.trans(query)) * (scale * LOG2_E) - tl.load(log_sums + head + rows)[None, :])
        d_value = tl.dot(share.to(key.dtype), d_row, d_value)
        d_score = share * (tl.dot(value, tl.trans(d_row)) - tl.load(deltas + head + rows)[None, :])
        d_key = tl.dot(d_score.to(key.dtype), query, d_key)
    tl.store(d_k + mine, d_key * scale, features < HEAD)
    tl.store(d_v + mine, d_value, features < HEAD)


@triton.jit
def _place_tile(M: tl.tensor, N: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """Programs go down eight rows of tiles before they go across, which keeps B in the cache."""
    in_band = 8 * tl.cdiv(N, COLUMNS)
    band, place = tl.program_id(0) // in_band * 8, tl.program_id(0) % in_band
    height = min(tl.cdiv(M, ROWS) - band, 8)
    return (band + place % height) * ROWS + tl.arange(0, ROWS), place // height * COLUMNS + tl.arange(0, COLUMNS)


@triton.jit
def dense_matmul(
    a: tl.tensor, b: tl.tensor, out: tl.tensor, M: tl.tensor, N: tl.tensor, K: tl.tensor,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:  # fmt: skip
    """Row-major matrices, with the addresses worked out at each step."""
    m, n = _place_tile(M, N, ROWS, COLUMNS)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, K, DEPTH):
        k = first + tl.arange(0, DEPTH)
        left = tl.load(a + (m % M)[:, None] * K + k[None, :], k[None, :] < K, 0.0)
        total = tl.dot(left, tl.load(b + k[:, None] * N + (n % N)[None, :], k[:, None] < K, 0.0), total)
    tl.store(out + m[:, None] * N + n[None, :], total, (m[:, None] < M) & (n[None, :] < N))


@triton.jit
def grouped_matmul(
    a: tl.tensor, b: tl.tensor, out: tl.tensor, M: tl.tensor, N: tl.tensor, K: tl.tensor,
    a_row: tl.tensor, a_column: tl.tensor, b_row: tl.tensor, b_column: tl.tensor,
    out_row: tl.tensor, out_column: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:  # fmt: skip
    """Any strides, with pointers that advance, as in Triton's tutorial."""
    m, n = _place_tile(M, N, ROWS, COLUMNS)
    k = tl.arange(0, DEPTH)
    left = a + ((m % M)[:, None] * a_row + k[None, :] * a_column)
    right = b + (k[:, None] * b_row + (n % N)[None, :] * b_column)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for step in range(0, tl.cdiv(K, DEPTH)):
        rest = K - step * DEPTH
        total = tl.dot(tl.load(left, k[None, :] < rest, 0.0), tl.load(right, k[:, None] < rest, 0.0), total)
        left += DEPTH * a_column
        right += DEPTH * b_row
    tl.store(out + m[:, None] * out_row + n[None, :] * out_column, total, (m[:, None] < M) & (n[None, :] < N))

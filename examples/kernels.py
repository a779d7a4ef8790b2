"""Everyday kernels, each written once at its true size. None has a mask for padding."""

import triton
import triton.language as tl

LOG2_E = 1.4426950408889634


@triton.jit
def softmax(source: tl.tensor, out: tl.tensor, WIDTH: tl.constexpr) -> None:
    at = tl.program_id(0).to(tl.int64) * WIDTH + tl.arange(0, WIDTH)
    x = tl.load(source + at).to(tl.float32)
    e = tl.exp(x - tl.max(x, 0))
    tl.store(out + at, e * (1 / tl.sum(e, 0)))


@triton.jit
def rms_norm(source: tl.tensor, weight: tl.tensor, out: tl.tensor, epsilon: tl.tensor, WIDTH: tl.constexpr) -> None:
    columns = tl.arange(0, WIDTH)
    at = tl.program_id(0).to(tl.int64) * WIDTH + columns
    x = tl.load(source + at).to(tl.float32)
    tl.store(out + at, x * tl.rsqrt(tl.sum(x * x, 0) / WIDTH + epsilon) * tl.load(weight + columns))


@triton.jit
def matmul(
    a: tl.tensor, b: tl.tensor, out: tl.tensor, M: tl.tensor, N: tl.tensor, K: tl.tensor,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:  # fmt: skip
    m = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    n = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    k = tl.arange(0, DEPTH)
    left = a + (m % M)[:, None] * K + k[None, :]
    right = b + k[:, None] * N + (n % N)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for done in range(0, K, DEPTH):
        total += tl.dot(tl.load(left, k[None, :] < K - done, 0.0), tl.load(right, k[:, None] < K - done, 0.0))
        left += DEPTH
        right += DEPTH * N
    tl.store(out + m[:, None] * N + n[None, :], total, (m[:, None] < M) & (n[None, :] < N))


@triton.jit
def attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, tokens: tl.tensor, scale: tl.tensor,
    HEAD: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    """Flash attention on [heads, tokens, HEAD]. `scale` includes `LOG2_E`, and both tiles divide `tokens`."""
    head = tl.program_id(1).to(tl.int64) * tokens * HEAD
    features = tl.arange(0, HEAD)[None, :]
    mine = head + (tl.program_id(0) * QUERIES + tl.arange(0, QUERIES))[:, None] * HEAD
    query = tl.load(q + mine + features)
    top = tl.full((QUERIES,), float("-inf"), tl.float32)
    weight = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, HEAD), tl.float32)
    for first in range(0, tokens, KEYS):
        theirs = head + (first + tl.arange(0, KEYS))[:, None] * HEAD
        score = tl.dot(query, tl.trans(tl.load(k + theirs + features)))
        new_top = tl.maximum(top, tl.max(score, 1) * scale)
        share = tl.exp2(score * scale - new_top[:, None])
        fade = tl.exp2(top - new_top)
        weight = weight * fade + tl.sum(share, 1)
        total = tl.dot(share.to(query.dtype), tl.load(v + theirs + features), total * fade[:, None])
        top = new_top
    tl.store(out + mine + features, total / weight[:, None])

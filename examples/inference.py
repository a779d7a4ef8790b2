"""The matrix products of a language model's inference, as they are written for a GPU.

Weights are stored by rows, as `torch.nn.Linear` has them. A tile has at least 16 rows, even for one token.
"""

import triton
import triton.language as tl


@triton.jit
def _place(M: tl.tensor, N: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The rows and columns of this program's tile. Programs go down eight rows of tiles before they go across."""
    in_band = 8 * tl.cdiv(N, COLUMNS)
    band, place = tl.program_id(0) // in_band * 8, tl.program_id(0) % in_band
    height = min(tl.cdiv(M, ROWS) - band, 8)
    m = (band + place % height) * ROWS + tl.arange(0, ROWS)
    n = place // height * COLUMNS + tl.arange(0, COLUMNS)
    return m[:, None], n[None, :]


@triton.jit
def linear(
    x: tl.tensor, weights: tl.tensor, scales: tl.tensor | None, out: tl.tensor,
    M: tl.tensor, N: tl.tensor, K: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:  # fmt: skip
    """`x @ weights.T`, with the weights widened to the type of `x`, and each column times its scale if it has one."""
    m, n = _place(M, N, ROWS, COLUMNS)
    total = tl.zeros((ROWS, COLUMNS), tl.int32 if x.dtype.element_ty.is_int() else tl.float32)
    for first in range(0, K, DEPTH):
        k = first + tl.arange(0, DEPTH)
        left = tl.load(x + m * K + k[None, :], (m < M) & (k[None, :] < K), 0)
        right = tl.load(weights + n * K + k[:, None], (n < N) & (k[:, None] < K), 0)
        total += tl.dot(left, right.to(left.dtype))
    if scales is not None:
        total *= tl.load(scales + n, n < N, 0.0)
    tl.store(out + m * N + n, total, (m < M) & (n < N))


@triton.jit
def linear_int4(
    x: tl.tensor, weights: tl.tensor, scales: tl.tensor, out: tl.tensor,
    M: tl.tensor, N: tl.tensor, K: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr, GROUP: tl.constexpr,
) -> None:  # fmt: skip
    """Each byte holds two neighbours along K, plus 8. `GROUP` of them share one of `scales`, [K / GROUP, N]."""
    m, n = _place(M, N, ROWS, COLUMNS)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for group in range(tl.cdiv(K, GROUP)):
        k = group * GROUP + tl.arange(0, GROUP)
        left = tl.load(x + m * K + k[None, :], (m < M) & (k[None, :] < K), 0.0)
        packed = tl.load(weights + n * (K // 2) + k[:, None] // 2, (n < N) & (k[:, None] < K), 0)
        digits = (packed >> (k[:, None] % 2 * 4)) & 15
        scale = tl.load(scales + group * N + n, n < N, 0.0)
        total += tl.dot(left, ((digits.to(tl.float32) - 8) * scale).to(left.dtype))
    tl.store(out + m * N + n, total, (m < M) & (n < N))


@triton.jit
def decode_attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, tokens: tl.tensor, capacity: tl.tensor,
    group: tl.tensor, scale: tl.tensor, HEAD: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    """One token, for the `group` heads of queries that share one head of a cache of [heads, capacity, HEAD]."""
    head = tl.program_id(0).to(tl.int64)
    rows, columns = tl.arange(0, QUERIES)[:, None], tl.arange(0, HEAD)[None, :]
    mine = (head * group + rows) * HEAD + columns
    query = tl.load(q + mine, rows < group, 0.0)
    top = tl.full((QUERIES,), float("-inf"), tl.float32)
    weight = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, HEAD), tl.float32)
    for first in range(0, tokens, KEYS):
        keys = first + tl.arange(0, KEYS)
        theirs, is_theirs = (head * capacity + keys[:, None]) * HEAD + columns, keys[:, None] < tokens
        score = tl.dot(query, tl.trans(tl.load(k + theirs, is_theirs, 0.0)))
        score = tl.where(keys[None, :] < tokens, score * scale, float("-inf"))
        new_top = tl.maximum(top, tl.max(score, 1))
        share, fade = tl.exp(score - new_top[:, None]), tl.exp(top - new_top)
        weight = weight * fade + tl.sum(share, 1)
        total = tl.dot(share.to(query.dtype), tl.load(v + theirs, is_theirs, 0.0), total * fade[:, None])
        top = new_top
    tl.store(out + mine, total / weight[:, None], rows < group)

"""Kernels as models have them: any strides, any lengths, and a mask on every access."""

import triton
import triton.language as tl

LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def ragged_attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, tokens: tl.tensor, scale: tl.tensor,
    HEAD: tl.constexpr, PADDED: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    """Attention on [heads, tokens, HEAD], with tiles that need not divide `tokens`."""
    head = tl.program_id(1).to(tl.int64) * tokens * HEAD
    columns = tl.arange(0, PADDED)[None, :]
    rows = (tl.program_id(0) * QUERIES + tl.arange(0, QUERIES))[:, None]
    mine, is_mine = head + rows * HEAD + columns, (rows < tokens) & (columns < HEAD)
    query = tl.load(q + mine, is_mine, 0.0)
    scale *= LOG2_E
    top = tl.full((QUERIES,), float("-inf"), tl.float32)
    weight = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, PADDED), tl.float32)
    for first in range(0, tokens, KEYS):
        keys = first + tl.arange(0, KEYS)
        theirs, is_theirs = head + keys[:, None] * HEAD + columns, (keys[:, None] < tokens) & (columns < HEAD)
        score = tl.dot(query, tl.trans(tl.load(k + theirs, is_theirs, 0.0)))
        score = tl.where(keys[None, :] < tokens, score, float("-inf"))
        new_top = tl.maximum(top, tl.max(score, 1) * scale)
        share = tl.exp2(score * scale - new_top[:, None])
        fade = tl.exp2(top - new_top)
        weight = weight * fade + tl.sum(share, 1)
        total = tl.dot(share.to(query.dtype), tl.load(v + theirs, is_theirs, 0.0), total * fade[:, None])
        top = new_top
    tl.store(out + mine, total / weight[:, None], is_mine)


@triton.jit
def grouped_query_attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor,
    q_batch: tl.tensor, q_token: tl.tensor, q_head: tl.tensor,
    kv_batch: tl.tensor, kv_token: tl.tensor, kv_head: tl.tensor,
    tokens: tl.tensor, group: tl.tensor, scale: tl.tensor,
    HEAD: tl.constexpr, PADDED: tl.constexpr, CAUSAL: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    """Attention on [batch, tokens, heads, HEAD], in which `group` heads of queries share one of keys."""
    block, head, batch = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    rows, columns = block * QUERIES + tl.arange(0, QUERIES), tl.arange(0, PADDED)
    mine = batch * q_batch + head * q_head + rows[:, None] * q_token + columns[None, :]
    is_mine = (rows[:, None] < tokens) & (columns[None, :] < HEAD)
    query = tl.load(q + mine, is_mine, 0.0)
    shared = batch * kv_batch + head // group * kv_head
    top = tl.full((QUERIES,), float("-inf"), tl.float32)
    weight = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, PADDED), tl.float32)
    for first in range(0, min(tokens, (block + 1) * QUERIES) if CAUSAL else tokens, KEYS):
        keys = first + tl.arange(0, KEYS)
        at = shared + keys[None, :] * kv_token + columns[:, None]
        key = tl.load(k + at, (keys[None, :] < tokens) & (columns[:, None] < HEAD), 0.0)
        is_seen = keys[None, :] < tokens
        if CAUSAL:
            is_seen &= keys[None, :] <= rows[:, None]
        score = tl.where(is_seen, tl.dot(query, key) * scale, float("-inf"))
        new_top = tl.maximum(top, tl.max(score, 1))
        share = tl.exp(score - new_top[:, None])
        fade = tl.exp(top - new_top)
        weight = weight * fade + tl.sum(share, 1)
        at = shared + keys[:, None] * kv_token + columns[None, :]
        value = tl.load(v + at, (keys[:, None] < tokens) & (columns[None, :] < HEAD), 0.0)
        total = total * fade[:, None] + tl.dot(share.to(value.dtype), value)
        top = new_top
    tl.store(out + mine, total / weight[:, None], is_mine)


@triton.jit
def packed_attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, starts: tl.tensor, lengths: tl.tensor,
    token_pitch: tl.tensor, head_pitch: tl.tensor, scale: tl.tensor,
    HEAD: tl.constexpr, PADDED: tl.constexpr, CAUSAL: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    """Attention on [tokens, heads, HEAD], in which sequences follow one another as two tables say."""
    block, head, sequence = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    start, tokens = tl.load(starts + sequence), tl.load(lengths + sequence)
    if block * QUERIES >= tokens:
        return
    rows, columns = block * QUERIES + tl.arange(0, QUERIES)[:, None], tl.arange(0, PADDED)[None, :]
    first_token = start * token_pitch + head * head_pitch + columns
    mine, is_mine = first_token + rows * token_pitch, (rows < tokens) & (columns < HEAD)
    query = tl.load(q + mine, is_mine, 0.0)
    scale *= LOG2_E
    top = tl.full((QUERIES,), float("-inf"), tl.float32)
    weight = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, PADDED), tl.float32)
    for first in range(0, min(tokens, (block + 1) * QUERIES) if CAUSAL else tokens, KEYS):
        keys = first + tl.arange(0, KEYS)
        theirs, is_theirs = first_token + keys[:, None] * token_pitch, (keys[:, None] < tokens) & (columns < HEAD)
        score = tl.dot(query, tl.trans(tl.load(k + theirs, is_theirs, 0.0)))
        is_seen = keys[None, :] < tokens
        if CAUSAL:
            is_seen &= keys[None, :] <= rows
        score = tl.where(is_seen, score * scale, float("-inf"))
        new_top = tl.maximum(top, tl.max(score, 1))
        share, fade = tl.exp2(score - new_top[:, None]), tl.exp2(top - new_top)
        weight = weight * fade + tl.sum(share, 1)
        total = tl.dot(share.to(query.dtype), tl.load(v + theirs, is_theirs, 0.0), total * fade[:, None])
        top = new_top
    tl.store(out + mine, total / weight[:, None], is_mine)


@triton.jit
def described_attention(
    q: tl.tensor_descriptor, k: tl.tensor_descriptor, v: tl.tensor_descriptor, out: tl.tensor_descriptor,
    tokens: tl.tensor, scale: tl.tensor, HEAD: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    """Attention through descriptors of [heads, tokens, HEAD]. `KEYS` must divide `tokens`."""
    head, first_row = tl.program_id(1), tl.program_id(0) * QUERIES
    query = q.load((head, first_row, 0)).reshape(QUERIES, HEAD)
    scale *= LOG2_E
    top = tl.full((QUERIES,), float("-inf"), tl.float32)
    weight = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, HEAD), tl.float32)
    for first in range(0, tokens, KEYS):
        score = tl.dot(query, k.load((head, first, 0)).reshape(KEYS, HEAD).T)
        new_top = tl.maximum(top, tl.max(score, 1) * scale)
        share, fade = tl.exp2(score * scale - new_top[:, None]), tl.exp2(top - new_top)
        weight = weight * fade + tl.sum(share, 1)
        total = tl.dot(share.to(query.dtype), v.load((head, first, 0)).reshape(KEYS, HEAD), total * fade[:, None])
        top = new_top
    out.store((head, first_row, 0), (total / weight[:, None]).to(query.dtype).reshape(1, QUERIES, HEAD))


@triton.jit
def linear(
    x: tl.tensor, weights: tl.tensor, bias: tl.tensor, out: tl.tensor, M: tl.tensor, N: tl.tensor, K: tl.tensor,
    x_row: tl.tensor, weights_row: tl.tensor, out_row: tl.tensor,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:  # fmt: skip
    """`x @ weights.T + bias`. Programs go down eight rows of tiles before they go across."""
    in_band = 8 * tl.cdiv(N, COLUMNS)
    band, place = tl.program_id(0) // in_band * 8, tl.program_id(0) % in_band
    height = min(tl.cdiv(M, ROWS) - band, 8)
    m = (band + place % height) * ROWS + tl.arange(0, ROWS)
    n = place // height * COLUMNS + tl.arange(0, COLUMNS)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, K, DEPTH):
        k = first + tl.arange(0, DEPTH)
        left = tl.load(x + m[:, None] * x_row + k[None, :], (m[:, None] < M) & (k[None, :] < K), 0.0)
        right = tl.load(weights + n[None, :] * weights_row + k[:, None], (n[None, :] < N) & (k[:, None] < K), 0.0)
        total += tl.dot(left, right)
    total += tl.load(bias + n, n < N, 0.0).to(tl.float32)[None, :]
    tl.store(out + m[:, None] * out_row + n[None, :], total, (m[:, None] < M) & (n[None, :] < N))

"""The layers of a transformer, as they are usually written for a GPU: power-of-two tiles, and masks."""

import triton
import triton.language as tl


@triton.jit
def add(x: tl.tensor, y: tl.tensor, out: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)


@triton.jit
def swiglu(gate: tl.tensor, up: tl.tensor, out: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    x = tl.load(gate + at, inside, 0.0)
    tl.store(out + at, x * tl.sigmoid(x) * tl.load(up + at, inside, 0.0), inside)


@triton.jit
def rms_norm(source: tl.tensor, weight: tl.tensor, out: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    x = tl.load(source + at, inside, 0.0)
    scale = tl.rsqrt(tl.sum(x * x, 0) / width + 1e-5)
    tl.store(out + at, x * scale * tl.load(weight + columns, inside, 0.0), inside)


@triton.jit
def layer_norm(
    source: tl.tensor, weight: tl.tensor, bias: tl.tensor, out: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr
) -> None:
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    x = tl.load(source + at, inside, 0.0)
    centred = tl.where(inside, x - tl.sum(x, 0) / width, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred, 0) / width + 1e-5)
    y = centred * scale * tl.load(weight + columns, inside, 0.0) + tl.load(bias + columns, inside, 0.0)
    tl.store(out + at, y, inside)


@triton.jit
def layer_norm_backward(
    d_out: tl.tensor, source: tl.tensor, weight: tl.tensor, means: tl.tensor, scales: tl.tensor,
    d_source: tl.tensor, d_weights: tl.tensor, d_biases: tl.tensor,
    rows: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Each program takes `rows` rows, and leaves one row of partial sums for the weight and for the bias."""
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    w = tl.load(weight + columns, inside, 0.0)
    d_weight, d_bias = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for row in range(tl.program_id(0) * rows, (tl.program_id(0) + 1) * rows):
        at, scale = row * width + columns, tl.load(scales + row)
        normal = (tl.load(source + at, inside, 0.0) - tl.load(means + row)) * scale
        d = tl.load(d_out + at, inside, 0.0)
        along, level = tl.sum(normal * (w * d), 0) / width, tl.sum(w * d, 0) / width
        tl.store(d_source + at, (w * d - (normal * along + level)) * scale, inside)
        d_weight += d * normal
        d_bias += d
    tl.store(d_weights + tl.program_id(0) * width + columns, d_weight, inside)
    tl.store(d_biases + tl.program_id(0) * width + columns, d_bias, inside)


@triton.jit
def rope(
    source: tl.tensor, cos: tl.tensor, sin: tl.tensor, out: tl.tensor,
    HEADS: tl.constexpr, HALF: tl.constexpr, BLOCK_HEADS: tl.constexpr, BLOCK_HALF: tl.constexpr,
) -> None:  # fmt: skip
    """Each program turns the two halves of every head of one token."""
    token, heads, features = tl.program_id(0), tl.arange(0, BLOCK_HEADS)[:, None], tl.arange(0, BLOCK_HALF)[None, :]
    c, s = (
        tl.load(cos + token * HALF + features, features < HALF, 0.0),
        tl.load(sin + token * HALF + features, features < HALF, 0.0),
    )
    at, inside = (token * HEADS + heads) * 2 * HALF + features, (heads < HEADS) & (features < HALF)
    x, y = tl.load(source + at, inside, 0.0), tl.load(source + at + HALF, inside, 0.0)
    tl.store(out + at, x * c - y * s, inside)
    tl.store(out + at + HALF, y * c + x * s, inside)


@triton.jit
def cross_entropy(logits: tl.tensor, labels: tl.tensor, out: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    row = logits + tl.program_id(0).to(tl.int64) * width
    top, total = float("-inf"), 0.0
    for first in range(0, width, BLOCK):
        columns = first + tl.arange(0, BLOCK)
        x = tl.load(row + columns, columns < width, float("-inf"))
        new_top = tl.maximum(top, tl.max(x, 0))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(x - new_top), 0)
        top = new_top
    tl.store(out + tl.program_id(0), top + tl.log(total) - tl.load(row + tl.load(labels + tl.program_id(0))))


@triton.jit
def embedding(
    table: tl.tensor, tokens: tl.tensor, out: tl.tensor, count: tl.tensor, width: tl.tensor,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    inside = (rows < count)[:, None] & (columns < width)
    picked = tl.load(tokens + rows, rows < count, 0)[:, None]
    tl.store(out + rows[:, None] * width + columns, tl.load(table + picked * width + columns, inside), inside)


@triton.jit
def cumsum(source: tl.tensor, out: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    tl.store(out + at, tl.cumsum(tl.load(source + at, inside, 0.0), 0), inside)


@triton.jit
def transpose(source: tl.tensor, out: tl.tensor, M: tl.tensor, N: tl.tensor, BLOCK: tl.constexpr) -> None:
    m, n = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    tile = tl.load(source + m[:, None] * N + n[None, :], (m < M)[:, None] & (n < N)[None, :])
    tl.store(out + n[:, None] * M + m[None, :], tl.trans(tile), (n < N)[:, None] & (m < M)[None, :])


@triton.jit
def paged_decode(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, pages: tl.tensor, lengths: tl.tensor, out: tl.tensor,
    most_pages: tl.tensor, scale: tl.tensor, GROUP: tl.constexpr, HEAD: tl.constexpr, PAGE: tl.constexpr,
) -> None:  # fmt: skip
    """One token of one sequence, for the `GROUP` query heads that share a cache of [page, head, PAGE, HEAD]."""
    sequence, head, heads = tl.program_id(0), tl.program_id(1), tl.num_programs(1)
    slots, features = tl.arange(0, PAGE), tl.arange(0, HEAD)[None, :]
    mine = ((sequence * heads + head) * GROUP + tl.arange(0, GROUP))[:, None] * HEAD + features
    query, length = tl.load(q + mine) * scale, tl.load(lengths + sequence)
    top, weight = tl.full((GROUP,), float("-inf"), tl.float32), tl.zeros((GROUP,), tl.float32)
    total = tl.zeros((GROUP, HEAD), tl.float32)
    for step in range(tl.cdiv(length, PAGE)):
        page = tl.load(pages + sequence * most_pages + step)
        theirs, inside = ((page * heads + head) * PAGE + slots[:, None]) * HEAD + features, step * PAGE + slots < length
        score = tl.dot(query, tl.trans(tl.load(k + theirs, inside[:, None], 0.0)))
        score = tl.where(inside[None, :], score, float("-inf"))
        new_top = tl.maximum(top, tl.max(score, 1))
        share, fade = tl.exp(score - new_top[:, None]), tl.exp(top - new_top)
        weight = weight * fade + tl.sum(share, 1)
        total = tl.dot(share, tl.load(v + theirs, inside[:, None], 0.0), total * fade[:, None])
        top = new_top
    tl.store(out + mine, total / weight[:, None])

"""Kernels that index their tiles as NumPy code would."""

import triton
import triton.language as tl


@triton.jit
def places(ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> tl.tensor:
    """The offsets of this program's matrix, in an array that holds one for each program."""
    first = tl.program_id(0).to(tl.int64) * ROWS * COLUMNS
    return first + tl.arange(0, ROWS * COLUMNS).reshape(ROWS, -1)


@triton.jit
def solve_lower(matrices: tl.tensor, rhs: tl.tensor, out: tl.tensor, N: tl.constexpr, COLUMNS: tl.constexpr) -> None:
    """Solves `lower @ x = b` by forward substitution, for one lower triangular matrix in each program."""
    lower = tl.load(matrices + places(N, N))
    x = tl.load(rhs + places(N, COLUMNS))
    for i in tl.static_range(N):
        x[i] = (x[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    tl.store(out + places(N, COLUMNS), x)


@triton.jit
def route_top_k(
    logits: tl.tensor, experts: tl.tensor, gates: tl.tensor,
    TOKENS: tl.constexpr, EXPERTS: tl.constexpr, K: tl.constexpr,
) -> None:  # fmt: skip
    """Gives each token its `K` best experts. Their gates are a softmax of their logits, and the others' are zero."""
    scores = tl.load(logits + places(TOKENS, EXPERTS))
    tokens = tl.arange(0, TOKENS)[:, None]
    chosen = tl.argsort(scores, descending=True)[:, :K]
    best = scores[tokens, chosen]
    shares = tl.exp(best - best[:, :1])
    weights = tl.zeros_like(scores)
    weights[tokens, chosen] = shares / tl.sum(shares, 1, keep_dims=True)
    tl.store(experts + places(TOKENS, K), chosen)
    tl.store(gates + places(TOKENS, EXPERTS), weights)

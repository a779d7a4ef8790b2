"""The example kernels, against PyTorch."""

import pytest
import torch
import triton
from torch.testing import assert_close

from examples.indexing import route_top_k, solve_lower
from examples.kernels import LOG2_E, attention, matmul, rms_norm, softmax


@pytest.mark.parametrize("width,dtype", [(1, torch.float32), (127, torch.bfloat16), (1152, torch.float32)])
def test_softmax(mem, width, dtype):
    x, out = mem.put(torch.randn(5, width), dtype), mem.floats(5, width, dtype=dtype)
    softmax[(5,)](x, out, width)
    assert_close(out, x.softmax(1))


def test_rms_norm(mem):
    x, weight, out = mem.put(torch.randn(3, 5120)), mem.put(torch.randn(5120)), mem.floats(3, 5120)
    rms_norm[(3,)](x, weight, out, 1e-6, 5120)
    assert_close(out, torch.nn.functional.rms_norm(x, (5120,), weight, 1e-6))


@pytest.mark.parametrize(
    "tile,dtype", [((48, 96, 24), torch.half), ((7, 80, 5), torch.float32), ((64, 33, 72), torch.bfloat16)]
)
def test_matmul_with_ragged_edges(mem, tile, dtype):
    m, n, k = 100, 70, 130
    a, b, out = mem.whole_numbers(m, k, dtype=dtype), mem.whole_numbers(k, n, dtype=dtype), mem.floats(m, n)
    matmul[(triton.cdiv(m, tile[0]), triton.cdiv(n, tile[1]))](a, b, out, m, n, k, *tile)
    assert torch.equal(out, a.float() @ b.float())


@pytest.mark.parametrize("head", [72, 80, 160])
def test_attention(mem, head):
    q, k, v = (mem.put(torch.randn(2, 64, head), torch.half) for _ in range(3))
    out = mem.floats(2, 64, head)
    attention[(1, 2)](q, k, v, out, 64, head**-0.5 * LOG2_E, head, 64, 32)
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float())
    assert_close(out, expected, atol=3e-3, rtol=1e-2)


def test_a_triangular_solve(mem):
    lower, rhs = mem.put(torch.randn(2, 7, 7).tril() + 5 * torch.eye(7)), mem.put(torch.randn(2, 7, 3))
    solve_lower[(2,)](lower, rhs, out := mem.floats(2, 7, 3), 7, 3)
    assert_close(out, torch.linalg.solve_triangular(lower, rhs, upper=False))


def test_a_top_k_router(mem):
    logits, experts, gates = mem.put(torch.randn(10, 12)), mem.ints(10, 3), mem.floats(10, 12)
    route_top_k[(2,)](logits, experts, gates, 5, 12, 3)
    best = logits.topk(3)
    assert torch.equal(experts.long(), best.indices)
    assert_close(gates, torch.zeros_like(logits).scatter(1, best.indices, best.values.softmax(1)))

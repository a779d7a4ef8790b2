"""Dots of bf16 by instructions that flush subnormals: emulated Zen 4, AMX and Arm, and this machine, whatever it is."""

import functools
import platform

import anytile
import pytest
import torch
import triton
import triton.language as tl
from fuzz import foreign
from tiles import assert_same, get, put

from examples.padded import grouped_matmul, padded_attention

pytestmark = [
    pytest.mark.costly,
    pytest.mark.one_release,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the stand-ins are built for an x86-64 host"),
]
ROWS, DEPTH, COLUMNS = 20, 36, 150


@pytest.fixture(params=["host", "Zen4", "Amx", "ArmMatrix"])
def launch(request, cpu):
    if request.param == "host":
        return lambda function, grid, *args: function[grid](*args)
    return functools.partial(foreign.launch, getattr(foreign, request.param))


@triton.jit
def accumulate(a, b, total, left: tl.constexpr, right: tl.constexpr, order: tl.constexpr):
    turned = tl.permute(get(b, right), order.value)
    shape: tl.constexpr = tl.dot(get(a, left), turned).shape
    put(total, tl.dot(get(a, left), turned, get(total, shape)))


def multiply(launch, a, b, total, order=(0, 1)):
    """`b` lies in memory with its axes in such an order that the kernel must permute them by `order`."""
    stored, out = b.permute(*torch.tensor(order).argsort()).contiguous(), total.clone()
    launch(accumulate, (1,), a, stored, out, tuple(a.shape), tuple(stored.shape), order)
    return out


def whole_numbers(*shape):
    return torch.randint(-9, 10, shape).bfloat16()


@pytest.mark.parametrize(
    "batch,rows,depth,columns,order",
    [
        *(((), *sizes, order) for order in [(0, 1), (1, 0)] for sizes in [(8, 2, 1), (9, 2, 17), (37, 138, 161)]),
        ((), 13, 33, 16, (1, 0)),
        *(((3,), 14, 6, 70, order) for order in [(0, 1, 2), (0, 2, 1), (1, 2, 0), (2, 0, 1), (2, 1, 0)]),
        ((3,), 8, 4, 1, (0, 2, 1)),
    ],
)
def test_any_shape_in_any_order(launch, batch, rows, depth, columns, order):
    a, b = whole_numbers(*batch, rows, depth), whole_numbers(*batch, depth, columns)
    total = whole_numbers(*batch, rows, columns).float()
    assert torch.equal(multiply(launch, a, b, total, order), a.float() @ b.float() + total)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize(
    "left,right,addend",
    [
        (2.0**-130, 2.0**100, 0),
        (-(2.0**100), -(2.0**-133), 0),
        (2.0**-70, 2.0**-70, 0),
        (2.0**-130, float("inf"), 0),
        (0, 0, 2.0**-140),
    ],
)
def test_subnormals_are_kept_wherever_they_are(launch, order, left, right, addend):
    for row, k, column in [(0, 0, 0), (7, 17, 70), (ROWS - 1, DEPTH - 1, COLUMNS - 1)]:
        a, b, total = torch.zeros(ROWS, DEPTH), torch.zeros(DEPTH, COLUMNS), torch.zeros(ROWS, COLUMNS)
        a[row, k], b[k, column], total[row, column] = left, right, addend
        expected = (a.double()[:, :, None] * b.double()).sum(1) + total
        assert expected[row, column].float() != 0
        assert_same(multiply(launch, a.bfloat16(), b.bfloat16(), total, order), expected)


@pytest.mark.parametrize("exponent", [-55, -56, -57, -58])
def test_normal_products_may_cancel_to_a_subnormal(launch, exponent):
    a, b = torch.zeros(ROWS, DEPTH), torch.zeros(DEPTH, COLUMNS)
    a[:, :2], b[:2] = torch.tensor([129, 130]), torch.tensor([[129], [-128]])
    a, b = (it * 2.0 ** (exponent - 7) for it in (a, b))
    out = multiply(launch, a.bfloat16(), b.bfloat16(), torch.zeros(ROWS, COLUMNS))
    assert (out.double() == 2.0 ** (2 * exponent - 14)).all()


def test_a_sum_of_negative_zeros_keeps_its_sign(launch):
    a, b = -torch.zeros(ROWS, DEPTH).bfloat16(), torch.ones(DEPTH, COLUMNS).bfloat16()
    assert multiply(launch, a, b, -torch.zeros(ROWS, COLUMNS)).signbit().all()


def test_a_tiny_factor_changes_no_bit_of_another_row(launch):
    a, b = torch.randn(ROWS, DEPTH).bfloat16(), torch.randn(DEPTH, COLUMNS).bfloat16()
    total = torch.randn(ROWS, COLUMNS)
    before = multiply(launch, a, b, total)
    torch.testing.assert_close(before, (a.double() @ b.double() + total).float())
    a[0, 0] = 2.0**-100
    assert torch.equal(multiply(launch, a, b, total)[1:], before[1:])


@pytest.mark.parametrize("is_turned", [False, True])
def test_matmul_with_ragged_edges(launch, is_turned):
    a, b, out = whole_numbers(200, 151), whole_numbers(151, 300), torch.empty(200, 300)
    a[150], b[:, 290] = a[150] * 2.0**-130, b[:, 290] * 2.0**100
    b = b.T.contiguous().T if is_turned else b
    launch(grouped_matmul, (6,), a, b, out, 200, 300, 151, *a.stride(), *b.stride(), 300, 1, 128, 128, 64)
    assert torch.equal(out, (a.double() @ b.double()).float())


@pytest.mark.parametrize("sharpness", [1, 30])
def test_attention(launch, sharpness):
    (q, k, v, out), scale = torch.randn(4, 1, 128, 80).bfloat16(), sharpness * 80**-0.5
    launch(padded_attention, (2, 1), q, k, v, out, None, 128, 80, scale, 80, 128, 64, 32, True)
    expected = torch.nn.functional.scaled_dot_product_attention(
        q.float(), k.float(), v.float(), is_causal=True, scale=scale
    )
    torch.testing.assert_close(out.float(), expected, rtol=0.01, atol=0.01)


@pytest.mark.parametrize("arch,pairs", [("znver3", False), ("znver4", True), ("znver5", True), ("cooperlake", True)])
def test_the_instruction_is_used_where_it_exists(cpu, arch, pairs):
    x = whole_numbers(16, 16)
    source = accumulate.warmup(x, x, x.float(), (16, 16), (16, 16), (0, 1), grid=(1,)).asm["source"]
    assert ("dpbf16ps" in anytile.compile(source, "cpu", arch=arch).asm["llir"]) == pairs

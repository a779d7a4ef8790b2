"""Dots of any shape and type, powers, reductions and the place of NaN. NumPy gives the values."""

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from as_numpy import check, whole
from tiles import assert_same, get, put
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

NAN, INF = np.nan, np.inf


@triton.jit
def products(a, b):
    return a @ b, tl.dot(a, b, a @ b)


@pytest.mark.parametrize(
    "left,right",
    [
        ((5,), (5,)),
        ((3, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((3, 5), (5, 6)),
        ((2, 3, 5), (5, 6)),
        ((3, 5), (2, 5, 6)),
        ((2, 1, 3, 5), (3, 5, 2)),
    ],
    ids=str,
)
def test_a_dot_has_the_shapes_of_matmul(mem, left, right):
    check(mem, products, whole(*left, dtype=np.float16), whole(*right, dtype=np.float16, below=5))


@triton.jit
def mixed_product(a, b):
    return (a @ b,)


def test_the_operator_converts_its_operands_and_keeps_all_of_f32(mem):
    kernel = check(mem, mixed_product, whole(4, 16, dtype=np.float32, below=2**16), whole(16, 8, dtype=np.int8))
    assert "tf32" not in kernel.asm["source"]


@pytest.mark.parametrize(
    "left,right,result",
    [
        ("uint8", "uint8", "int32"),
        ("uint8", "int8", "int32"),
        ("int16", "int16", "int32"),
        ("uint16", "uint16", "uint32"),
        ("int32", "int32", "int32"),
        ("uint32", "int16", "int64"),
    ],
)
def test_a_dot_of_integers_is_exact_until_it_wraps(mem, left, right, result):
    @triton.jit
    def kernel(a, b, out, by_vector):
        dtype: tl.constexpr = out.dtype.element_ty
        x, y = get(a, (5, 20)), get(b, (20, 4))
        product = tl.dot(x, y, out_dtype=dtype) if dtype == tl.int64 else x @ y
        tl.static_assert(product.dtype == dtype)
        put(out, tl.dot(x, y, product))
        put(by_vector, tl.dot(x, y[:, 0], product[:, 0]))

    def extremes(dtype, shape):
        limits = np.iinfo(dtype)
        values = np.random.default_rng(0).integers(limits.min, limits.max, shape, dtype, endpoint=True)
        values[0, :2] = limits.max, limits.min
        return values

    a, b = extremes(left, (5, 20)), extremes(right, (20, 4))
    expected = 2 * (a.astype(result) @ b.astype(result))
    out, by_vector = mem.put(expected * 0, getattr(torch, result)), mem.put([0] * 5, getattr(torch, result))
    kernel[(1,)](mem.put(a), mem.put(b), out, by_vector)
    assert (out.tolist(), by_vector.tolist()) == (expected.tolist(), expected[:, 0].tolist())


@triton.jit
def powers(x, k, n):
    return x**3, x**0, x**-2, x**0.5, x**20, 2**x, x ** x[::-1], x**n, k**5, k**n, 3 ** (k & 15), n**n, tl.tanh(x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers_and_tanh(mem, dtype):
    x = np.array([-2, -0.0, 0, 0.3, 3, INF, NAN], dtype)
    check(mem, powers, x, np.array([-70, -1, 0, 1, 99], np.int32), 3, rtol=1e-6)


def test_a_negative_run_time_power_of_an_integer_is_as_in_pytorch(mem):
    @triton.jit
    def kernel(bases, exponents, out):
        put(out, get(bases, (6,)) ** get(exponents, (6,)))

    bases, exponents = mem.put([2, 1, -1, -1, 0, 3]), mem.put([-1, -5, -3, -4, 0, 40])
    kernel[(1,)](bases, exponents, out := mem.ints(6))
    assert out.tolist() == (bases.cpu() ** exponents.cpu()).tolist()


@triton.jit
def reductions(x):
    return (
        tl.any(x > 8),
        tl.any(x > 7, 1),
        tl.all(x, (0, 2), keep_dims=True),
        (x > -9).all(axis=-1),
        tl.mean(x),
        tl.sum(x, (0, -1)),
        x.argmax(),
        x.mean(axis=1, keepdims=True),
        tl.mean(x > 0, (0, 1)),
    )


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_any_all_and_mean(mem, dtype):
    check(mem, reductions, whole(2, 3, 5, dtype=dtype), rtol=1e-6)


@triton.jit
def orders(x):
    return tl.argsort(x), tl.argsort(x, 0, descending=True)


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.uint8, np.int64], ids=lambda it: it.__name__)
def test_argsort_is_stable(mem, dtype):
    x = whole(3, 6, dtype=dtype, below=3)
    if x.dtype.kind == "f":
        x[0] = [0.0, NAN, -0.0, INF, -NAN, 0.0]
    if x.itemsize == 8:
        x[1] = x[1] * 2**33 + [2**31, 5, 0, 2**32 - 1, 1, 7]
    check(mem, orders, x)


@triton.jit
def places_of_nan(x):
    return tl.sort(x), tl.topk(x, 2), tl.topk(x[0], 1), tl.argmax(x, 1), tl.argmin(x, 1), tl.argmax(x, None)


def with_nans(extent):
    x = whole(4, extent, dtype=np.float32)
    x[0, 1], x[0, 2], x[0, -1], x[1], x[2, :2] = INF, -NAN, NAN, NAN, (-INF, NAN)
    return x


@pytest.mark.parametrize("extent", [5, 8])
def test_nan_has_one_place(mem, extent):
    check(mem, places_of_nan, with_nans(extent))


def test_the_largest_element_with_its_index_passes_over_nan(mem):
    @triton.jit
    def kernel(source, values, indices):
        value, index = tl.max(get(source, (4, 8)), 1, return_indices=True)
        put(values, value)
        put(indices, index)

    x = np.full((4, 8), -INF)
    x[0, :3], x[1], x[2, 0], x[3, :4] = (NAN, 6, 8), NAN, NAN, (3, 5, NAN, 5)
    x = mem.put(x, torch.float16)
    kernel[(1,)](x, values := mem.floats(4), indices := mem.ints(4))
    assert_same(values, torch.tensor([8, NAN, -INF, 5]))
    assert indices.tolist() == [2, 0, 1, 1]


def for_h100(function, **signature):
    return triton.compile(ASTSource(function, signature), target=GPUTarget("cuda", 90, 32))


@pytest.mark.releases
@pytest.mark.parametrize("dtype", ["fp16", "fp32"])
def test_triton_s_own_network_gives_nan_that_place(reference, dtype):
    """Only a kernel that is traced for a GPU uses it."""

    @triton.jit
    def kernel(source, out):
        x = get(source, (4, 8))
        put(out, tl.sort(x))
        put(out + 32, tl.topk(x, 2))
        put(out + 40, tl.topk(get(source + 24, (8,)), 1))

    source = for_h100(kernel, source=f"*{dtype}", out="*fp32").asm["source"]
    assert "tt.extern_elementwise" not in source
    x = with_nans(8).astype(dtype.replace("fp", "float"))
    anytile.compile(source, "reference")[(1,)](x, out := np.zeros(41, np.float32))
    np.testing.assert_array_equal(out, [*np.sort(x).ravel(), *np.sort(x)[:, :-3:-1].ravel(), x[3].max()])


@pytest.mark.parametrize("source,result", [((2, 4), (2, 32)), ((2, 32), (2, 64))], ids=str)
def test_a_gather_widens(mem, source, result):
    @triton.jit
    def kernel(x, picks, out, SOURCE: tl.constexpr, RESULT: tl.constexpr):
        put(out, tl.gather(get(x, SOURCE), get(picks, RESULT), 1))

    x, picks = mem.whole_numbers(*source), mem.put(torch.randint(0, source[1], result))
    kernel[(1,)](x, picks, out := mem.floats(*result), source, result)
    assert torch.equal(out, x.gather(1, picks.long()))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int64], ids=str)
def test_a_histogram_counts_integers_of_any_width(mem, dtype):
    @triton.jit
    def kernel(source, out):
        put(out, tl.histogram(get(source, (64,)), 32, mask=tl.arange(0, 64) > 0))

    x = torch.randint(0, 40, (64,))
    x[1] += 2**32 if dtype == torch.int64 else 0
    kernel[(1,)](mem.put(x, dtype), out := mem.ints(32))
    assert out.tolist() == [int((x[1:] == value).sum()) for value in range(32)]


@triton.jit
def scaled(a, b, scales, out):
    factors = get(scales, (16, 4))
    put(out, tl.dot_scaled(get(a, (16, 64)), factors, "e4m3", get(b, (64, 16)), factors, "e4m3"))


def test_a_scaled_dot_takes_fp8_scales(mem):
    a, b, scales = (mem.whole_numbers(*shape, dtype=torch.float8_e4m3fn) for shape in ((16, 64), (64, 16), (16, 4)))
    scaled[(1,)](a, b, scales, out := mem.floats(16, 16))
    factors = scales.cpu().float().repeat_interleave(16, 1)
    assert torch.equal(out.cpu(), (a.cpu().float() * factors) @ (b.cpu().float() * factors.T))


@triton.jit
def widening(source, picks, out):
    put(out, tl.gather(get(source, (2, 4)), get(picks, (2, 32)), 1))


@triton.jit
def counting(source, out):
    put(out, tl.histogram(get(source, (64,)), 32))


@triton.jit
def multiplying(source, out):
    put(out, get(source, (32, 32)) @ get(source, (32, 32)))


@pytest.mark.costly
@pytest.mark.parametrize(
    "function,types",
    [
        (widening, "fp32 i32 fp32"),
        (counting, "i16 i32"),
        (multiplying, "i16 i32"),
        (scaled, "fp8e4nv fp8e4nv fp8e4nv fp32"),
    ],
    ids=["gather", "histogram", "dot", "dot_scaled"],
)
def test_what_crashes_triton_compiles_when_it_is_traced_for_a_gpu(reference, function, types):
    signature = {name: f"*{it}" for name, it in zip(function.arg_names, types.split(), strict=True)}
    assert for_h100(function, **signature).asm["cubin"].startswith(b"\x7fELF")

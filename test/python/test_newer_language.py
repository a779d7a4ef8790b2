"""What Triton's language has gained since 3.6, at odd shapes. `make test` runs this under the oldest and the newest."""

import pytest
import torch
import triton
import triton.language as tl
from tiles import assert_same, get, positions, put

pytestmark = pytest.mark.releases

RELEASE = tuple(map(int, triton.__version__.split(".")[:2]))
newest = pytest.mark.skipif(RELEASE < (3, 9), reason="needs Triton 3.9")
FP8 = [torch.float8_e4m3fn, torch.float8_e5m2]


@newest
def test_a_descriptor_takes_rows_of_16_bits(mem):
    @triton.jit
    def kernel(source, rows, out):
        tile = tl.make_tensor_descriptor(source, (10, 12), (12, 1), (1, 12)).gather(get(rows, (10,)), 0)
        tl.make_tensor_descriptor(out, (10, 12), (12, 1), (1, 12)).scatter(tile, positions((10,)).to(tl.int16), 0)

    x, out = mem.whole_numbers(10, 12), mem.floats(10, 12)
    kernel[(1,)](x, mem.put(range(8, -2, -1), torch.int16), out)
    assert (out[-1] == 0).all() and torch.equal(out[:-1], x[:-1].flip(0))


@pytest.mark.parametrize("types", [(torch.float16, torch.bfloat16), (torch.bfloat16, torch.float16)])
def test_casts_between_the_two_floats_of_16_bits(mem, types):
    @triton.jit
    def kernel(x, out):
        start = tl.program_id(0) * 768
        put(out + start, get(x + start, (768,)).to(out.dtype.element_ty))

    x = mem.put(torch.arange(86 * 768).short()).view(types[0])
    kernel[(86,)](x, out := mem.floats(86 * 768, dtype=types[1]))
    assert_same(out, x.to(types[1]))


@newest
@pytest.mark.parametrize("dtype", FP8)
@pytest.mark.parametrize("value", [0.0, -0.0, 0.3, -1.5])
def test_fp8_constants(exact, dtype, value):
    """Not on a GPU, where stock Triton fails on one that it has to round."""

    @triton.jit
    def kernel(x, out, VALUE: tl.constexpr):
        at = positions((12,))
        put(out, tl.load(x + at, at < 5, other=VALUE))
        put(out + 12, tl.full((12,), VALUE, out.dtype.element_ty))

    kernel[(1,)](exact.put([2.0] * 5, dtype), out := exact.floats(24, dtype=dtype), value)
    assert_same(out, [2.0] * 5 + [value] * 19)


@newest
@pytest.mark.parametrize("dtype", [*FP8, torch.float16, torch.bfloat16, torch.float64])
def test_negation_keeps_the_sign_of_zero(exact, dtype):
    """Not on a GPU, where stock Triton cannot negate fp8."""

    @triton.jit
    def kernel(x, out):
        put(out, -get(x, (3,)))

    kernel[(1,)](exact.put([0.0, -0.0, 1.5], dtype), out := exact.floats(3, dtype=dtype))
    assert_same(out, [-0.0, 0.0, -1.5])


def test_a_constant_pointer(mem):
    @triton.jit
    def kernel(x: tl.const, out):
        put(out, get(x, (12,)) + tl.load(tl.make_block_ptr(x, (12,), (1,), (0,), (12,), (0,))))
        put(out + 12, tl.make_tensor_descriptor(x, (12,), (1,), (12,)).load([0]))
        put(out + 24, tl.load(tl.cat(x + positions((5,)), x + 5 + positions((7,)))))

    x = mem.whole_numbers(12)
    kernel[(1,)](x, out := mem.floats(36))
    assert torch.equal(out, torch.cat([2 * x, x, x]))


@newest
@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.int16, torch.bfloat16, torch.float32, torch.int64])
@pytest.mark.parametrize(("shape", "strict"), [((3, 5), False), ((3, 5), True), ((16,), True)])
def test_masked_atomic_loads_and_stores(mem, dtype, shape, strict):
    @triton.jit
    def kernel(x, out, SHAPE: tl.constexpr, STRICT: tl.constexpr):
        at = positions(SHAPE)
        tile = tl.atomic_load(x + at, at < 13, sem="acquire" if STRICT else "relaxed")
        tl.atomic_store(out + at, tile, at < 11, sem="release" if STRICT else "relaxed")

    x, out = mem.whole_numbers(13, dtype=dtype), mem.floats(11, dtype=dtype)
    kernel[(1,)](x, out, shape, strict)
    assert torch.equal(out, x[:11])


@newest
@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.int64])
def test_a_poll_of_a_tile(mem, dtype):
    @triton.jit
    def kernel(x, out):
        at = positions((6,))
        put(out, tl.atomic_poll(x + at, at, timeout_ns=1000))
        put(out + 6, tl.atomic_poll(x + at[:3], at[:3]).to(tl.int32).sum())

    kernel[(1,)](mem.put([0, 1, 2, 0, 4, 0], dtype), out := mem.ints(7))
    assert out.tolist() == [1, 1, 1, 0, 1, 0, 3]


@newest
def test_newer_builtins(mem):
    @triton.jit
    def kernel(x, out):
        tile = tl.load(x + positions((6,)), cache_modifier=".cs")
        put(out, tl.squeeze(tl.unsqueeze(tile, 0), 0))
        put(out + 6, tl.clamp(tile.to(tl.int32), 1, 4))
        put(out + 12, tl.fdiv(tile, 2.0, approx=True))
        put(out + 18, tl.expect_zero(tile, tile == 0))
        put(out + 24, tl.topk(tile, 3, descending=False))
        put(out + 27, tl.cumprod(tile[:3].to(tl.bfloat16), dtype=tl.float32))
        put(out + 30, tl.cumsum(tile.to(tl.bfloat16)))

    x = torch.tensor([5.0, 3, 2, 0, 1, 4])
    kernel[(1,)](mem.put(x), out := mem.floats(36), debug=True)
    assert_same(out, torch.cat([x, x.clamp(1, 4), x / 2, x, x.sort()[0][:3], x[:3].cumprod(0), x.cumsum(0)]))

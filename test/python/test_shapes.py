"""Ops that move lanes: reshapes, gathers, slices and their kin."""

import anytile.language as al
import pytest
import torch
import triton
import triton.language as tl
from tiles import assert_same, get, positions, put


@pytest.mark.parametrize(
    "before,after",
    [
        ((3, 4, 1), (4, 3, 1)),
        ((15, 16, 1), (10, 12, 2)),
        ((96,), (3, 32)),
        ((96,), (32, 3)),
        ((1024, 3), (3072,)),
        ((5, 2), (10,)),
    ],
)
def test_reshape_keeps_row_major_order(mem, before, after):
    @triton.jit
    def kernel(source, out, before: tl.constexpr, after: tl.constexpr):
        x = tl.reshape(get(source, before), after)
        put(out, tl.cumsum(x, 0))

    x = mem.put(torch.randint(0, 100, before))
    out = mem.ints(*after)
    kernel[(1,)](x, out, before, after)
    assert_same(out, x.reshape(after).cumsum(0))


def test_permute_broadcast_and_interleave(mem):
    @triton.jit
    def kernel(source, out):
        x = tl.permute(get(source, (3, 5, 6)), (2, 0, 1))
        put(out, tl.interleave(x, tl.broadcast_to(tl.sum(x, 1, keep_dims=True), x.shape)))

    x, out = mem.whole_numbers(3, 5, 6), mem.floats(6, 3, 10)
    kernel[(1,)](x, out)
    x = x.permute(2, 0, 1)
    assert torch.equal(out, torch.stack([x, x.sum(1, keepdim=True).expand_as(x)], -1).flatten(2))


@pytest.mark.parametrize("axis,shape", [(0, (9, 7)), (1, (6, 40))])
def test_gather_with_loaded_indices(mem, axis, shape):
    @triton.jit
    def kernel(source, indices, out, shape: tl.constexpr, axis: tl.constexpr):
        put(out, tl.gather(get(source, (6, 7)), 5 - get(indices, shape), axis))

    x, indices, out = mem.put(torch.randn(6, 7)), mem.put(torch.randint(0, 6, shape)), mem.floats(*shape)
    kernel[(1,)](x, indices, out, shape, axis)
    assert torch.equal(out, x.gather(axis, 5 - indices.long()))


@pytest.mark.parametrize(
    "first,second,axis", [((3,), (3,), 0), ((3,), (5,), 0), ((4,), (4,), 0), ((2, 8), (2, 3), -1), ((1, 5), (6, 5), 0)]
)
def test_cat_keeps_order(mem, first, second, axis):
    @triton.jit
    def kernel(a, b, out, first: tl.constexpr, second: tl.constexpr, axis: tl.constexpr):
        put(out, tl.cat(get(a, first), get(b, second), dim=axis))

    a, b = mem.put(torch.randn(first)), mem.put(torch.randn(second))
    expected = torch.cat([a, b], axis)
    out = mem.floats(*expected.shape)
    kernel[(1,)](a, b, out, first, second, axis)
    assert torch.equal(out, expected)


def test_indexing_follows_numpy(mem):
    @triton.jit
    def kernel(out, row):
        x = positions((4, 5, 6))
        put(out, x[1:, ::2, -2:])
        put(out + 18, x[row, ..., ::-3])
        put(out + 28, x[-row, None, 4:0:-2, 1])
        put(out + 30, x[3][4][5])
        put(out + 31, x[..., :100, 0][:, -1])

    x, out = torch.arange(120).view(4, 5, 6).numpy(), mem.ints(35)
    kernel[(1,)](out, 3)
    parts = x[1:, ::2, -2:], x[3, ..., ::-3], x[-3, None, 4:0:-2, 1], x[3][4][5], x[..., :100, 0][:, -1]
    assert out.tolist() == [lane for part in parts for lane in part.flatten()]


def test_assignment_rebinds_one_name(mem):
    @triton.jit
    def kernel(out, kept, row):
        x = positions((3, 6)).to(tl.float64)
        y = x
        x[row, ::-2] = tl.arange(0, 3)
        x[:, 0] += 100
        x[0][1:3] = 0.1
        if row > 0:
            x[1:, 2:4] = x[:1, 4:]
        put(out, x)
        put(kept, y)

    out, kept = mem.floats(3, 6, dtype=torch.float64), mem.floats(18)
    kernel[(1,)](out, kept, 2)
    x = torch.arange(18).view(3, 6).double().numpy()
    x[2, ::-2], x[:, 0], x[0][1:3] = range(3), x[:, 0] + 100, 0.1
    x[1:, 2:4] = x[:1, 4:]
    assert out.tolist() == x.tolist() and kept.tolist() == list(range(18))


def test_slices_of_pointers_and_masks(mem):
    @triton.jit
    def kernel(source, out):
        i = tl.arange(0, 12)
        put(out, tl.load((source + i)[1::2], (i % 3 != 0)[1::2], -1))

    out = mem.ints(6)
    kernel[(1,)](mem.put(torch.arange(12)), out)
    assert out.tolist() == [1, -1, 5, 7, -1, 11]


def test_every_run_time_offset_is_clamped(mem):
    @triton.jit(do_not_specialize=["offset"])
    def kernel(taken, changed, offset: tl.int64):
        x = tl.arange(0, 12)
        put(taken, al.extract_slice(x, (offset,), (5,)))
        put(changed, al.insert_slice(x, tl.arange(100, 107), (offset,)))

    for offset in [*range(-2, 14), 2**32 + 1, -(2**40)]:
        taken, changed = mem.ints(5), mem.ints(12)
        kernel[(1,)](taken, changed, offset)
        start, place = min(max(offset, 0), 7), min(max(offset, 0), 5)
        assert taken.tolist() == list(range(start, start + 5))
        assert changed.tolist() == [*range(place), *range(100, 107), *range(place + 7, 12)]


@pytest.mark.parametrize("head", [80, 128])
def test_rotary_halves(mem, head):
    @triton.jit
    def kernel(source, out, HEAD: tl.constexpr):
        x = get(source, (5, HEAD))
        put(out, tl.cat(-x[:, HEAD // 2 :], x[:, : HEAD // 2], dim=1))

    x, out = mem.put(torch.randn(5, head)), mem.floats(5, head)
    kernel[(1,)](x, out, head)
    assert torch.equal(out, torch.cat([-x[:, head // 2 :], x[:, : head // 2]], 1))


def test_tensor_ops_and_listed_constants_in_ir(mem):
    text = """
    tt.func public @kernel(%out: !tt.ptr<i32>, %n: i32) {
      %at = arith.index_cast %n : i32 to index
      %x = arith.constant dense<[[1, 2, 3, 4, 5], [6, 7, 8, 9, 10], [11, 12, 13, 14, 15]]> : tensor<3x5xi32>
      %row = tensor.extract_slice %x[%at, 0] [1, 3] [1, 2] : tensor<3x5xi32> to tensor<3xi32>
      %lane = tensor.extract %x[%at, %at] : tensor<3x5xi32>
      %y = tensor.insert_slice %row into %x[0, %at] [3, 1] [1, 1] : tensor<3xi32> into tensor<3x5xi32>
      %zero = arith.constant 0 : index
      %z = tensor.insert %lane into %y[%zero, %zero] : tensor<3x5xi32>
      %flat = tt.reshape %z : tensor<3x5xi32> -> tensor<15xi32>
      %i = tt.make_range {start = 0 : i32, end = 15 : i32} : tensor<15xi32>
      %base = tt.splat %out : !tt.ptr<i32> -> tensor<15x!tt.ptr<i32>>
      %p = tt.addptr %base, %i : tensor<15x!tt.ptr<i32>>, tensor<15xi32>
      tt.store %p, %flat : tensor<15x!tt.ptr<i32>>
      tt.return
    }"""
    out = mem.ints(3, 5)
    mem.compile(text)[(1,)](out, 2)
    assert out.tolist() == [[13, 2, 11, 4, 5], [6, 7, 13, 9, 10], [11, 12, 15, 14, 15]]


def test_ranges_at_the_ends_of_int32(mem):
    @triton.jit
    def kernel(out):
        put(out, tl.arange(2147483644, 2147483647))
        put(out + 3, tl.arange(-2, 1))

    out = mem.ints(6)
    kernel[(1,)](out)
    assert out.tolist() == [2**31 - 4, 2**31 - 3, 2**31 - 2, -2, -1, 0]


def test_a_tile_that_padding_would_take_past_the_cap(host):
    @triton.jit
    def kernel(out):
        put(out, tl.sum(tl.sum(tl.arange(0, 1025)[:, None] ^ tl.arange(0, 513)[None, :], 1), 0))

    out = host.ints(1)
    kernel[(1,)](out)
    assert out.item() == (torch.arange(1025)[:, None] ^ torch.arange(513)).sum()

"""Block pointers and tensor descriptors."""

import pytest
import torch
import triton
import triton.language as tl
from tiles import assert_same, get, positions, put
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def read_block(
    source, out, rows, columns, pitch, shape: tl.constexpr, checked: tl.constexpr, padding: tl.constexpr = ""
):
    block = tl.make_block_ptr(source, (rows, columns), (pitch, 1), (0, 0), shape, (1, 0))
    put(out, tl.load(block, boundary_check=checked, padding_option=padding))


def test_a_block_touches_only_its_own_lanes(mem):
    @triton.jit
    def kernel(out):
        tl.store(tl.make_block_ptr(out, (16,), (1,), (0,), (6,), (0,)), tl.arange(0, 6), boundary_check=(0,))

    out, x, copy = mem.ints(16), mem.whole_numbers(4, 6), mem.floats(4, 6)
    kernel[(1,)](out)
    read_block[(1,)](x, copy, 4, 6, 6, (4, 6), ())
    assert out.tolist() == [*range(6), *[-7] * 10] and torch.equal(copy, x)


@pytest.mark.parametrize("padding,fill", [("zero", 0), ("nan", float("nan"))])
def test_the_checks_asked_for_are_kept(mem, padding, fill):
    x, out = mem.put(torch.rand(6, 5)), mem.floats(6, 8)
    read_block[(1,)](x, out, 6, 5, 5, (6, 8), (0, 1), padding)
    assert_same(out, torch.nn.functional.pad(x, (0, 3), value=fill))


def test_no_other_check_is_added(mem):
    x, out = mem.whole_numbers(6, 3), mem.floats(6, 3)
    read_block[(1,)](x, out, 1, 1, 3, (6, 3), ())
    assert torch.equal(out, x)


@triton.jit
def moved(block, step):
    return block.advance((0, step))


@pytest.mark.parametrize("starts,expected", [([2, 1], [[3, 4], [7, 8]]), ([4, -1], [[5, 0], [0, 6]])])
def test_each_row_starts_at_its_own_column(mem, starts, expected):
    @triton.jit
    def kernel(source, starts, out):
        shift = get(starts, (2,))[:, None]
        origin = tl.make_block_ptr(source, (2, 5), (5, 1), (0, 0), (2, 2), (1, 0))
        made = tl.make_block_ptr(source, (2, 5), (5, 1), (0, shift), (2, 2), (1, 0))
        put(out, tl.load(made, boundary_check=(1,)))
        put(out + 4, tl.load(origin + shift, boundary_check=(1,)))
        put(out + 8, tl.load(shift + (origin + 3) - 3, boundary_check=(1,)))
        put(out + 12, tl.load(moved(origin, shift), boundary_check=(1,)))

    out = mem.ints(4, 2, 2)
    kernel[(1,)](mem.put(torch.arange(1, 11)), mem.put(starts), out)
    assert out.tolist() == [expected] * 4


def test_shifts_are_carried_through_loops_and_stores(mem):
    @triton.jit
    def kernel(out, starts, count):
        i = tl.arange(0, 3)
        shift = tl.load(starts + i, i < 2)[:, None]
        block = tl.make_block_ptr(out, (3, 12), (12, 1), (0, 0), (3, 2), (1, 0))
        for step in range(count):
            block = tl.advance(block, (0, shift))
            block.store(step + 1, boundary_check=(1,))
            if step == 0:
                block += 3

    out = mem.put(torch.zeros(3, 12, dtype=torch.int32))
    kernel[(1,)](out, mem.put([1, 4]), 2)
    assert out.tolist() == [
        [0, 1, 1, 0, 0, 2, 2, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 2],
        [1, 1, 0, 2, 2, *[0] * 7],
    ]


def test_offsets_pick_rows_or_shift_columns(mem):
    @triton.jit
    def kernel(source, picks, by_row, by_column):
        p = get(picks, (3,))
        put(
            by_row,
            tl.load(tl.make_block_ptr(source, (6, 3), (3, 1), ((p - tl.arange(0, 3))[:, None], 0), (3, 3), (1, 0))),
        )
        put(by_column, tl.load(tl.make_block_ptr(source, (6, 3), (3, 1), (p, 0), (3, 3), (1, 0)), boundary_check=(0,)))

    by_row, by_column = mem.ints(3, 3), mem.ints(3, 3)
    kernel[(1,)](mem.put(torch.arange(18)), mem.put([4, 0, 2]), by_row, by_column)
    assert by_row.tolist() == [[12, 13, 14], [0, 1, 2], [6, 7, 8]]
    assert by_column.tolist() == [[12, 1, 8], [15, 4, 11], [0, 7, 14]]


def test_block_offsets_have_64_bits(mem):
    @triton.jit
    def kernel(source, out, far):
        put(out, tl.load(tl.make_block_ptr(source - far, (far + 2,), (1,), (far,), (3,), (0,)), boundary_check=(0,)))

    out = mem.ints(3)
    kernel[(1,)](mem.put([4, 5]), out, 2**33)
    assert out.tolist() == [4, 5, 0]


@pytest.mark.parametrize("flag,expected", [(0, [0, 1, 2, 3, 4, 5]), (1, [4, 5, 6, 7, 0, 0])])
def test_block_pointers_in_older_ir(mem, flag, expected):
    text = """
    tt.func public @kernel(%source: !tt.ptr<i32>, %out: !tt.ptr<i32>, %flag: i32) {
      %zero = arith.constant 0 : i32
      %four = arith.constant 4 : i32
      %one = arith.constant 1 : i64
      %eight = arith.constant 8 : i64
      %from = tt.make_tensor_ptr %source, [%eight], [%one], [%zero] {order = array<i32: 0>} : <tensor<6xi32>>
      %to = tt.make_tensor_ptr %out, [%one], [%one], [%zero] {order = array<i32: 0>} : <tensor<6xi32>>
      %moves = arith.cmpi ne, %flag, %zero : i32
      %chosen = scf.if %moves -> !tt.ptr<tensor<6xi32>> {
        %later = tt.advance %from, [%four] : <tensor<6xi32>>
        scf.yield %later : !tt.ptr<tensor<6xi32>>
      } else {
        scf.yield %from : !tt.ptr<tensor<6xi32>>
      }
      %x = tt.load %chosen {boundaryCheck = array<i32: 0>, padding = 1 : i32} : !tt.ptr<tensor<6xi32>>
      tt.store %to, %x : !tt.ptr<tensor<6xi32>>
      tt.return
    }"""
    out = mem.ints(6)
    mem.compile(text)[(1,)](mem.put(torch.arange(8)), out, flag)
    assert out.tolist() == expected


@pytest.fixture
def allocator():
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))


@pytest.mark.parametrize("shape", [(4, 24), (3, 3), (4, 2), (4, 16)])
def test_descriptors_made_in_the_kernel(mem, allocator, shape):
    @triton.jit
    def kernel(source, out, shape: tl.constexpr):
        reader = tl.make_tensor_descriptor(source, (5, 20), (20, 1), (shape[0], shape[1]))
        writer = tl.make_tensor_descriptor(out, (6, 32), (32, 1), (shape[0], shape[1]))
        writer.store((1, 4), reader.load((3, 4)) + 1)

    x, out = mem.whole_numbers(5, 20), mem.floats(6, 32)
    kernel[(1,)](x, out, shape)
    expected = torch.full((6, 32), -7.0)
    expected[1 : 1 + shape[0], 4 : 4 + shape[1]] = (
        torch.nn.functional.pad(x[3:, 4:], (0, 30, 0, 9))[: shape[0], : shape[1]] + 1
    )
    assert_same(out, expected)


def test_descriptors_made_on_the_host(mem):
    @triton.jit
    def kernel(reader, legal, sums):
        tile = reader.load((2, 8))
        sums.atomic_add((0, 0), tl.where(tile == tile, tile, 100) + tl.sum(legal.load((0, 0))))

    x, sums = mem.put(torch.ones(4, 16)), mem.put(torch.ones(4, 16))
    descriptors = [TensorDescriptor.from_tensor(*it) for it in ((x, [3, 12], "nan"), (x, [2, 4]), (sums, [3, 12]))]
    kernel[(1,)](*descriptors)
    expected = torch.ones(4, 16)
    expected[:3, :12], expected[:2, :8] = 109, 10
    assert_same(sums, expected)


def test_descriptor_gather_and_scatter(mem):
    @triton.jit
    def kernel(source, out):
        rows = 9 - positions((10,))
        tile = tl.make_tensor_descriptor(source, (9, 12), (12, 1), (1, 12)).gather(rows, 0)
        tl.make_tensor_descriptor(out, (10, 12), (12, 1), (1, 12)).scatter(tile, 9 - rows, 0)

    x, out = mem.whole_numbers(9, 12), mem.floats(10, 12)
    kernel[(1,)](x, out)
    assert (out[0] == 0).all() and torch.equal(out[1:], x.flip(0))


def test_atomics_go_through_a_block_pointer(mem):
    @triton.jit
    def kernel(data, old):
        block = tl.make_block_ptr(data, (3, 4), (4, 1), (1, 1), (3, 5), (1, 0))
        tl.atomic_add(block, positions((3, 5)), boundary_check=(0, 1))
        tl.debug_barrier()
        block.atomic_max(7, tl.arange(0, 5) > 0, boundary_check=(0, 1))
        corner = tl.make_block_ptr(data, (3, 4), (4, 1), (0, 0), (1, 3), (1, 0))
        put(old, tl.atomic_cas(corner, tl.arange(1, 4), 9))

    kernel[(1,)](data := mem.put(torch.ones(3, 4).int()), old := mem.ints(3))
    assert (data.tolist(), old.tolist()) == ([[9, 1, 1, 1], [1, 1, 7, 7], [1, 6, 7, 8]], [1, 1, 1])


@pytest.mark.parametrize("first", [0, 2])
def test_a_condition_chooses_a_block_pointer_or_a_descriptor(mem, first):
    @triton.jit
    def kernel(a, b, out, first):
        left = tl.make_block_ptr(a, (4, 8), (8, 1), (0, 0), (2, 5), (1, 0))
        right = tl.make_block_ptr(b, (4, 8), (8, 1), (1, 2), (2, 5), (1, 0))
        put(out, tl.load(left if first > 0 else right))
        one, two = (
            tl.make_tensor_descriptor(a, (4, 8), (8, 1), (2, 5)),
            tl.make_tensor_descriptor(b, (4, 8), (8, 1), (2, 5)),
        )
        put(out + 10, (one if first > 0 else two).load((2, 0)))

    a, b = mem.whole_numbers(4, 8), mem.whole_numbers(4, 8)
    kernel[(1,)](a, b, out := mem.floats(4, 5), first)
    assert torch.equal(out, torch.cat([a[:2, :5], a[2:, :5]] if first else [b[1:3, 2:7], b[2:, :5]]))


@pytest.mark.parametrize("on_host", [False, True])
def test_a_descriptor_s_last_stride_need_not_be_one(mem, on_host):
    @triton.jit
    def kernel(source, out, pitch, ON_HOST: tl.constexpr):
        turned = source if ON_HOST else tl.make_tensor_descriptor(source, (5, 7), (1, pitch), (4, 8))
        tl.make_tensor_descriptor(out, (4, 8), (16, 2), (4, 8)).store((0, 0), turned.load((2, 0)))

    x, out = mem.whole_numbers(7, 5), mem.floats(4, 16)
    kernel[(1,)](TensorDescriptor.from_tensor(x.T, [4, 8]) if on_host else x, out, 5, on_host)
    assert torch.equal(out[:, ::2], torch.nn.functional.pad(x.T[2:], (0, 1, 0, 1))) and (out[:, 1::2] == -7).all()

"""Ops that can be seen from outside, or can trap: each acts once on each real lane."""

import os
import re
import sys

import anytile
import pytest
import torch
import triton
import triton.language as tl
from tiles import assert_same, get, put


def test_division_by_lanes_that_padding_would_zero(mem):
    @triton.jit
    def kernel(divisors, out):
        i = tl.arange(0, 6)
        put(out, 60 // (6 - i))
        put(out + 6, (i - 2147483647) % get(divisors, (6,)))
        put(out + 12, (i - 2147483641 - 2 * i) // (5 - 2 * i + 6))

    out = mem.ints(3, 6)
    kernel[(1,)](mem.put([2, -3, 5, 7, -1, 11]), out)
    i = torch.arange(6)
    assert_same(
        out,
        torch.stack(
            [
                60 // (6 - i),
                (i - 2147483647).fmod(torch.tensor([2, -3, 5, 7, -1, 11])),
                (-i - 2147483641).div(11 - 2 * i, rounding_mode="trunc"),
            ]
        ),
    )


def test_a_mean_over_an_odd_count_is_exact(mem):
    @triton.jit
    def kernel(source, out):
        put(out, tl.sum(get(source, (5, 3)), 1) / 3)

    out = mem.floats(5)
    kernel[(1,)](mem.put(torch.arange(15.0)), out)
    assert out.tolist() == [1, 4, 7, 10, 13]


@pytest.mark.parametrize(
    "atomic,dtype,combine",
    [
        (tl.atomic_add, torch.int64, torch.add),
        (tl.atomic_add, torch.half, torch.add),
        (tl.atomic_add, torch.float32, torch.add),
        (tl.atomic_max, torch.float32, torch.maximum),
        (tl.atomic_min, torch.int32, torch.minimum),
        (tl.atomic_and, torch.int32, torch.bitwise_and),
        (tl.atomic_or, torch.int32, torch.bitwise_or),
        (tl.atomic_xor, torch.int32, torch.bitwise_xor),
        (tl.atomic_xchg, torch.int32, lambda old, new: new),
    ],
)
def test_every_atomic(mem, atomic, dtype, combine):
    @triton.jit
    def kernel(target, values, seen, NAME: tl.constexpr):
        i = tl.arange(0, 7)
        put(seen, getattr(tl, NAME)(target + i, get(values, (7,))))

    target, values, seen = (mem.whole_numbers(7, dtype=dtype) for _ in range(3))
    before = target.clone()
    kernel[(1,)](target, values, seen, atomic.__name__)
    assert torch.equal(seen, before) and torch.equal(target, combine(before, values))


def test_atomics_from_many_programs_all_count(mem):
    @triton.jit
    def kernel(counts, sums):
        i = tl.arange(0, 7)
        tl.atomic_add(counts + i % 2, 1)
        tl.atomic_add(sums + i % 2, 1.0, i < 5)

    counts, sums = mem.put([0, 0]), mem.put([0.0, 0.0])
    kernel[(300,)](counts, sums)
    assert counts.tolist() == [1200, 900] and sums.tolist() == [900, 600]


def test_an_atomic_with_no_mask_in_ir(mem):
    text = """
    tt.func public @kernel(%target: !tt.ptr<i32>) {
      %i = tt.make_range {start = 0 : i32, end = 6 : i32} : tensor<6xi32>
      %base = tt.splat %target : !tt.ptr<i32> -> tensor<6x!tt.ptr<i32>>
      %p = tt.addptr %base, %i : tensor<6x!tt.ptr<i32>>, tensor<6xi32>
      %old = tt.atomic_rmw add, acq_rel, gpu, %p, %i : (tensor<6x!tt.ptr<i32>>, tensor<6xi32>) -> tensor<6xi32>
      %again = tt.atomic_rmw add, acq_rel, gpu, %p, %old : (tensor<6x!tt.ptr<i32>>, tensor<6xi32>) -> tensor<6xi32>
      tt.return
    }"""
    target = mem.put([10] * 6)
    mem.compile(text)[(1,)](target)
    assert target.tolist() == [20, 21, 22, 23, 24, 25]


def test_compare_and_swap(mem):
    @triton.jit
    def kernel(target, seen):
        i = tl.arange(0, 5)
        put(seen, tl.atomic_cas(target + i, i % 2, i + 10))

    target, seen = mem.put([0, 0, 0, 1, 1]), mem.ints(5)
    kernel[(1,)](target, seen)
    assert target.tolist() == [10, 0, 12, 13, 1] and seen.tolist() == [0, 0, 0, 1, 1]


def test_a_lock_guards_a_tile(mem):
    @triton.jit
    def kernel(lock, total):
        i = tl.arange(0, 24)
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        tl.store(total + i, tl.load(total + i) + i)
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0)

    total = mem.put([0] * 24)
    kernel[(50,)](mem.put([0]), total)
    assert total.tolist() == [50 * i for i in range(24)]


@triton.jit(debug=True)
def checked(out, limit):
    i = tl.arange(0, 6)
    tl.device_assert(i < limit, "too far")
    put(out, i + 2147483642)  # Overflow is checked too, and lane 6 would overflow.


def test_assertions_see_only_real_lanes(mem):
    out = mem.ints(6)
    checked[(1,)](out, 6)
    assert out[-1].item() == 2**31 - 1


def test_a_failed_assertion_names_its_line(exact):
    if exact.way == "linalg":
        pytest.skip("`cf.assert` aborts, so test_linalg.py runs it in another process")
    with pytest.raises(
        anytile.KernelError, match=r"test_effects.py:\d+:\d+: error: assertion failed: too far.*\n.*device_assert"
    ):
        checked[(1,)](exact.ints(6), 5)


def test_print_shows_real_lanes_at_their_indices(mem, capfd):
    @triton.jit
    def kernel():
        tl.device_print("x", tl.arange(0, 7) * 10)

    kernel[(1,)]()
    if mem.is_gpu:
        torch.cuda.synchronize()
    lines = set(re.findall(r"idx \( *(\d+)\)(?: \+ \((\d+)\))? x: (\d+)", capfd.readouterr().out))
    assert sorted((int(lane) + int(start or 0), int(value)) for lane, start, value in lines) == [
        (i, 10 * i) for i in range(7)
    ]


@triton.jit
def assembly(counter, out):
    i = tl.arange(0, 6)
    doubled = tl.inline_asm_elementwise("add.s32 $0, $1, $1;", "=r,r", [i], tl.int32, True, 1)
    packed = tl.inline_asm_elementwise("not.b32 $0, $1;", "=r,r", [i.to(tl.int8)], tl.int8, True, 4)
    stored = tl.inline_asm_elementwise(
        "st.global.u32 [$1], $2; mov.u32 $0, 0;", "=r,l,r", [counter + i, i], tl.int32, False, 1
    )
    put(out, doubled + 100 * packed.to(tl.int32) + stored)


def test_inline_assembly_that_touches_memory_runs_only_on_a_gpu(mem):
    target, out = mem.ints(6), mem.ints(6)
    if mem.is_gpu:
        assembly[(1,)](target, out)
        assert target.tolist() == list(range(6)) and out.tolist() == [2 * i + 100 * ~i for i in range(6)]
    else:
        problem = "inline assembly is not supported" if mem.is_xe else "the PTX instruction 'st.global.u32' runs only"
        with pytest.raises(anytile.CompileError, match=r"test_effects.py:\d+:\d+: error: " + problem):
            assembly[(1,)](target, out)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_child_can_launch(cpu):
    out = cpu.ints(6)
    checked[(8,)](out, 6)
    if (child := os.fork()) == 0:
        checked[(8,)](out, 7)
        os._exit(out[0].item() != 2147483642)
    assert os.waitpid(child, 0)[1] == 0

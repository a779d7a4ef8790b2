"""`range` with a step that is known only at run time, and counters that are read after their loops."""

# ruff: noqa: B007

import itertools
import re

import anytile
import pytest
import torch
import triton
import triton.language as tl
from gpu import H100, assert_same_numbers, uses_tma
from triton.compiler import ASTSource, CompilationError

ROOM = 8


@triton.jit
def walk(bounds, out, TRITON_RANGE: tl.constexpr):
    """Each program writes its loop's counters, then the counter's value after the loop."""
    bounds += 3 * tl.program_id(0)
    start, end, step = tl.load(bounds), tl.load(bounds + 1), tl.load(bounds + 2)
    out += 8 * tl.program_id(0)
    i = tl.full((), 99, start.dtype)
    if TRITON_RANGE:
        for i in tl.range(start, end, step=step, num_stages=2):
            tl.store(out, i)
            out += 1
    else:
        for i in range(start, end, step):
            tl.store(out, i)
            out += 1
    tl.store(out, i)


def check_walks(mem, cases, dtype, triton_range=False):
    out = mem.put(torch.full((len(cases), ROOM), 77), dtype)
    walk[(len(cases),)](mem.put(cases, dtype), out, triton_range)
    for case, row in zip(cases, out.tolist(), strict=True):
        counters = list(range(*case))
        expected = counters + (counters[-1:] or [99])
        assert row == expected + [77] * (ROOM - len(expected)), case


@pytest.mark.parametrize("triton_range", [False, True])
def test_a_run_time_step_has_either_sign(mem, triton_range):
    check_walks(mem, list(itertools.product((-2, 0, 4), (-2, 1, 4), (-5, -2, -1, 1, 3))), torch.int32, triton_range)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32, torch.int64], ids=str)
def test_counting_down_spans_the_whole_type(mem, dtype):
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    half = low // 2
    cases = [
        (low + 2, low, -1),
        (low, 0, -1),
        (low, high, -1),
        (high, half, half),
        (5, low, half),
        (half, -half, -half),
    ]
    check_walks(mem, cases, dtype)


def test_other_steps_that_are_not_constexprs(mem):
    @triton.jit
    def kernel(out, n):
        step = -2
        digits = 0
        for i in range(n, 0, step):
            digits = digits * 10 + i
        tl.store(out, digits)
        for unsigned in range(n.to(tl.uint32), 0, tl.num_programs(0) * -3):
            tl.store(out + 1, unsigned)
        step = 1
        for _ in range(2):  # The step is positive only the first time.
            for i in range(2, 2 + 2 * step, step):
                digits = digits * 10 + i
            step = -step
        tl.store(out + 2, digits)

    kernel[(1,)](out := mem.ints(3), 5)
    assert out.tolist() == [531, 2, 5312321]


def test_a_step_is_followed_through_every_assignment(reference):
    @triton.jit
    def kernel(out, given, SIGN: tl.constexpr):
        scaled, unpacked = tl.num_programs(0) * SIGN, tl.num_programs(0) - 2
        lowered = 1
        lowered -= 2
        copied = 1
        copied = copied * lowered
        given = given * 1
        for turn in tl.static_range(-1, 1):
            if turn < 0:
                counted = tl.num_programs(0) * turn
        narrowed = (tl.num_programs(0) * 255).to(tl.int8)
        signed = tl.num_programs(0) * SIGN
        for i in range(3, 0, signed):
            tl.atomic_add(out, i)
        for i in range(3, 0, scaled):
            tl.atomic_add(out + 1, i)
        for i in range(3, 0, unpacked):
            tl.atomic_add(out + 2, i)
        for i in range(3, 0, copied):
            tl.atomic_add(out + 3, i)
        for i in range(3, 0, given):
            tl.atomic_add(out + 4, i)
        for i in range(3, 0, counted):
            tl.atomic_add(out + 5, i)
        for i in range(3, 0, narrowed):
            tl.atomic_add(out + 6, i)

    kernel[(1,)](out := reference.put([0] * 7), -1, -1)
    assert out.tolist() == [6] * 7


def test_the_end_of_a_range_is_evaluated_once(mem):
    @triton.jit
    def kernel(ticket, out):
        for i in range(tl.atomic_add(ticket, 1)):
            tl.store(out, i)

    kernel[(1,)](ticket := mem.put([3]), out := mem.ints(1))
    assert (ticket.item(), out.item()) == (4, 2)


def counters(out, n, m):
    """Runs as Python too."""
    for i in range(1, n):
        pass
    record(out, 0, i)
    for i in range(m):  # If this is empty, `i` keeps its value.
        i = i * 10
    record(out, 1, i)
    for i in range(n, -1, -2):
        pass
    record(out, 2, i)
    total = 0
    for i in range(n):
        for i in range(m):
            pass
        total = total * 10 + i
    record(out, 3, total)
    j = 7
    for k in range(3):
        total = total * 10 + j
        for j in range(m - k):
            pass
    record(out, 4, total)
    if m > 0:
        for j in range(n):
            pass
    record(out, 5, j)


@triton.jit
def record(out, at, value):
    tl.store(out + at, value)


def test_a_counter_has_python_s_value_after_its_loop(mem):
    kernel = triton.jit(counters)
    in_python = type(counters)(counters.__code__, {"record": list.__setitem__, "range": range})
    for n, m in (4, 2), (3, 0):
        in_python(expected := [0] * 6, n, m)
        kernel[(1,)](out := mem.ints(6), n, m)
        assert out.tolist() == expected


@triton.jit
def doubtful(out, n, CASE: tl.constexpr, READS: tl.constexpr):
    if CASE == "not an integer":
        i = tl.arange(0, 4)
        for i in range(n):
            tl.store(out, i)
    elif CASE == "another type":
        for i in range(n):
            i = i.to(tl.int64)
            tl.store(out, i)
    else:
        for _ in range(n):
            for j in range(n):
                tl.store(out, j)
            if READS:
                tl.store(out, j)
    if READS:
        tl.store(out, i)


@pytest.mark.parametrize("case", ["not an integer", "another type", "may be empty"])
def test_a_counter_without_a_value_is_refused_only_if_it_is_read(reference, case):
    doubtful[(1,)](out := reference.ints(1), 3, case, False)
    assert out.item() == 2
    with pytest.raises(CompilationError, match=rf"(?s)test_loops\.py:\d+:.*cannot be read after its loop.*{case}"):
        doubtful[(1,)](out, 3, case, True)


def test_a_counter_without_a_value_cannot_leave_a_branch(reference):
    @triton.jit
    def kernel(out, n):
        i = 7
        if n > 0:
            for i in range(n):
                i = i.to(tl.int64)
        tl.store(out, i)

    with pytest.raises(CompilationError, match="cannot be read after its loop"):
        kernel[(1,)](reference.ints(1), 3)


def compile_for_h100(function, signature, **constants):
    aligned = {(at,): [["tt.divisibility", 16]] for at in range(len(signature))}
    source = ASTSource(function, signature | dict.fromkeys(constants, "constexpr"), constants, aligned)
    return triton.compile(source, target=H100, options={"anytile_tma": False, "anytile_trim": False})


def test_a_step_that_cannot_be_negative_compiles_as_in_triton(reference, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))  # Stock's entry may name another checkout's file.

    @triton.jit
    def kernel(out, n, BLOCK: tl.constexpr):
        step = 4
        for i in range(0, n, step):
            tl.store(out + i, i)
        program, programs = tl.program_id(0), tl.num_programs(0)
        for i in tl.range(program, n, programs):
            for j in range(i, n, programs.to(tl.int64) * BLOCK * tl.num_programs(1) + step):
                tl.store(out + j, i)
        for i in range(n, 0, -BLOCK):
            tl.store(out + i, i)

    ours = compile_for_h100(kernel, {"out": "*i32", "n": "i32"}, BLOCK=8).asm["source"]
    anytile.disable()
    assert ours == compile_for_h100(kernel, {"out": "*i32", "n": "i32"}, BLOCK=8).asm["source"]


@triton.jit
def strided_matmul(a, b, out, k, step):
    rows, inner = tl.arange(0, 64), tl.arange(0, 32)
    total = tl.zeros((64, 64), tl.float32)
    for at in range(32 * tl.program_id(0), k, step):
        left = tl.load(a + rows[:, None] * k + (at + inner)[None, :], (at + inner)[None, :] < k, 0)
        right = tl.load(b + (at + inner)[:, None] * 64 + rows[None, :], (at + inner)[:, None] < k, 0)
        total = tl.dot(left, right, total)
    tl.store(out + rows[:, None] * 64 + rows[None, :], total)


def test_triton_pipelines_and_vectorises_a_loop_with_a_run_time_step(reference):
    def copies():
        signature = {"a": "*fp16", "b": "*fp16", "out": "*fp32", "k": "i32", "step": "i32"}
        return re.findall(
            r"cp\.async\.c\w\.shared\.global|0x10,", compile_for_h100(strided_matmul, signature).asm["ptx"]
        )

    ours = copies()
    anytile.disable()
    assert ours and ours == copies()


def test_a_loop_with_a_run_time_step_gets_tma(gpu):
    a, b = gpu.whole_numbers(64, 160, dtype=torch.half), gpu.whole_numbers(160, 64, dtype=torch.half)
    kernel = gpu.launch(strided_matmul, (1,), a, b, out := gpu.floats(64, 64), 160, 32)
    assert uses_tma(kernel)
    assert_same_numbers(out, a.float() @ b.float())

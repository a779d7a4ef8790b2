"""`break`, `continue` and `return` in loops, and arguments that happen to be 1. Python gives the values."""

import random
import runpy

import numpy as np
import pytest
import triton
import triton.language as tl
from as_numpy import check, in_numpy, whole
from tiles import get, put


@triton.jit
def break_and_continue(x, n):
    total, skipped = tl.zeros((5,), tl.int32), 0
    for i in range(n):
        if x[i, 0] < -3:
            skipped += 1
            continue
        row = x[i] * 2
        if row[1] > 0:
            if row[2] > 8:
                break
            sign = 1
        else:
            sign = -1
        total += sign * row
    else:
        total += 1000
    return total, skipped, i


@triton.jit
def nested(x, n):
    count = 0
    for i in range(n - 1, -1, -2):
        j = 0
        while True:
            j += 1
            if j > 4:
                break
            elif x[i, j] % 2 == 0:
                continue
            x[i, j] = count
            count += 1
        if count > 6:
            break
    return x, count


@triton.jit
def find(x, n, wanted):
    for i in range(n):
        for j in tl.static_range(5):
            if x[i, j] == wanted:
                return i, x[i] + j
    return -1, x[0]


@triton.jit
def collatz(n):
    steps = 0
    while True:
        if n == 1:
            return steps
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1


@triton.jit
def returns(x, n):
    row, values = find(x, n, x[5, 3])
    missing, first = find(x, n, 99)
    return row, values, missing, first, collatz(n), collatz(1)


@triton.jit
def unrolled(x, n):
    total = tl.zeros((), tl.int32)
    for i in tl.static_range(1, 9):
        if i == 6:
            break
        if i == 2 or x[i, 1] < -4:
            continue
        part = x[i, :i]
        total += tl.sum(part)
        if total > n:
            break
    for weight in (1, 10, 100):
        if total * weight > 50:
            break
    return total, i + n, weight + n


@pytest.mark.parametrize("function", [break_and_continue, nested, returns, unrolled], ids=lambda it: it.__name__)
def test_jumps_mean_what_they_do_in_python(mem, function):
    for x, n in ((whole(9, 5), 9), (-whole(9, 5), 7), (whole(9, 5) // 4, 6)):
        check(mem, function, x, n)


def test_a_kernel_returns_from_a_loop_and_tests_nothing_after_a_break(mem):
    @triton.jit
    def kernel(source, out, n):
        at = 0
        while tl.load(source + at) > 0:
            at += 1
            if at == n:
                at += 2**28  # The test would load from far outside.
                break
        for i in range(n):
            if tl.load(source + i) == 3:
                return
            tl.store(out + i, at)

    kernel[(1,)](mem.put([1, 2, 3, 4]), out := mem.ints(4), 4)
    assert out.tolist() == [2**28 + 4, 2**28 + 4, -7, -7]


@triton.jit
def count_until(start, end, step, limit):
    count, last = 0, start
    for last in range(start, end, step):  # noqa: B007
        if count == limit:
            break
        count += 1
    return count, last


@pytest.mark.parametrize(
    "bounds",
    [(2**31 - 8, 2**31 - 1, 5), (-(2**31), 2**31 - 1, 2**30), (9, -9, -4), (3, 3, 2), (5, 9, -2), (2, 2**31 - 1, 3)],
    ids=str,
)
def test_a_loop_with_a_break_takes_any_range(host, bounds):
    @triton.jit(do_not_specialize=["start", "end", "step"])
    def kernel(out, start, end, step):
        put(out, tl.stack(count_until(start, end, step, 7)))

    kernel[(1,)](out := host.ints(2), *bounds)
    assert tuple(out.tolist()) == in_numpy(count_until)(*bounds, 7)


def test_a_jump_that_a_constexpr_rules_out_leaves_the_loop_as_it_is(reference):
    @triton.jit
    def kernel(out, n, STOPS: tl.constexpr):
        for i in tl.range(n, num_stages=2):
            if STOPS:  # noqa: SIM102
                if i > 1:
                    break
            tl.store(out + i, i)

    for stops, expected in ((False, [0, 1, 2]), (True, [0, 1, -7])):
        source = kernel[(1,)](out := reference.ints(3), 3, stops).asm["source"]
        assert (out.tolist(), "scf.while" in source, "tt.num_stages" in source) == (expected, stops, not stops)


@triton.jit
def halve(x, scale):
    for _ in range(2):
        scale *= 0.5
    return x * scale


@triton.jit
def changed_arguments(x, a, b, c, d):
    for _ in range(3):
        while a < 5:
            a *= 2
    if x[0] > 100:
        x += 1
    else:
        b = b + 3
    for i in range(4):
        if i == 2:
            c -= 7
            break
    if x[0] < 100:
        d += 1
        if x[1] > 100:
            return x * 1.0, a, b, c, d
    return halve(x, 2.0), a, b, c, d


@pytest.mark.parametrize("number", [1, 2])
def test_an_argument_of_one_may_change(mem, number):
    check(mem, changed_arguments, whole(3), *[number] * 4)


def test_an_argument_of_one_has_a_scalar_s_methods_and_stays_a_constant_unless_it_changes(reference):
    @triton.jit
    def kernel(out, stride, strides, CHANGES: tl.constexpr):
        for _ in range(2):
            if CHANGES:
                stride += 1
                strides = (strides[0] * 2, strides[1])
        tl.static_assert((get(out, (2,)).to(tl.int8) * stride).dtype == (tl.int32 if CHANGES else tl.int8))
        tl.store(out, stride.to(tl.int64) * strides[0] * strides[1])

    for changes, expected in ((False, 5), (True, 60)):
        kernel[(1,)](out := reference.ints(2), 1, (1, 5), changes)
        assert out[0] == expected


@triton.jit
def chosen_values(x, n):
    a, b = (x, n) if n > 2 else (-x, 0)
    return a, b, x * 0.5 if n > 9 else 2 + tl.zeros((3,), tl.float32)


def test_a_condition_chooses_between_tuples(mem):
    for n in (2, 3):
        check(mem, chosen_values, whole(3, dtype=np.float32), n)


@triton.jit
def lagging(x, n):
    before = earlier = x
    for _ in range(n):
        earlier, before = before, x
        x = x + 1
    return earlier, before, x


def test_variables_that_start_as_one_value_are_each_carried(host):
    check(host, lagging, whole(3), 5)


@triton.jit
def unlike_the_first_round(x, n):
    tiles, is_first, k = (x, x * 3, x * 5), 1, 0
    chosen, power, total = x, x, x
    for _ in range(n):
        chosen, power = tiles[k], x ** (k + 1)
        k += 1
        if is_first == 1:
            is_first = 0
            continue
        total = total + chosen
    return chosen, power, total


def test_what_is_known_in_the_first_round_does_not_decide_what_is_carried(host):
    check(host, unlike_the_first_round, whole(3), 3)


def test_a_kernel_may_choose_its_kind_of_range(reference):
    @triton.jit
    def kernel(out, N: tl.constexpr, UNROLLS: tl.constexpr):
        for i in (tl.static_range if UNROLLS else range)(N):
            tl.store(out + i, i)

    for count, unrolls in ((np.int64(3), True), (3, False)):
        kernel[(1,)](out := reference.ints(3), count, unrolls)
        assert out.tolist() == [0, 1, 2]


def random_statements(rng, depth, counters, is_in_loop):
    """They update rows of `x` and `y`. Unary plus copies in NumPy, and gives the same tile in a kernel."""
    lines = []
    for _ in range(rng.randint(1, 3)):
        i, j = (f"({rng.choice([*counters, 's'])} + {rng.randrange(4)}) & 3" for _ in range(2))
        a, b = rng.choice(["xx", "xx", "xy", "yx", "yy"])
        test = rng.choice([f"{a}[{i}, 0] & 1", f"{b}[{j}, 1] > 0", "s & 2", f"{i} == 1"])
        kind = rng.choice(["update"] * 3 + (["if", "if", "loop"] if depth else []) + ["jump"] * is_in_loop)
        if kind == "update":
            updates = [f"{a}[{i}] += {b}[{j}]", f"{a}[{i}], {b}[{j}] = +{b}[{j}], +{a}[{i}]", f"{a}[{i}] = row"]
            updates += [f"row = +{a}[{i}]", f"{a} = +{b}", "x, y = y, x", f"{a} = {b} + 1", f"s += {a}[{i}, 2]"]
            lines.append(rng.choice([*updates, f"{a}[[{i}, {j}], 1:] -= 1"]))
        elif kind == "jump":
            lines += [f"if {test}:", "    s += 1", "    " + rng.choice(["break", "continue", "return x, -y, row, s"])]
        elif kind == "if":
            for head in [f"if {test}:", "else:"][: rng.randint(1, 2)]:
                lines += [head, *(f"    {it}" for it in random_statements(rng, depth - 1, counters, is_in_loop))]
        else:
            name = f"i{depth}"
            heads = [[f"for {name} in range(n):"], [f"for {name} in tl.static_range(2):"]]
            lines += rng.choice([*heads, [f"w{depth} = 0", f"while w{depth} < n:", f"    w{depth} += 1"]])
            inner = [*counters, f"w{depth}" if lines[-1].endswith("1") else name]
            lines += [f"    {it}" for it in random_statements(rng, depth - 1, inner, True)]
    return lines


def check_random_flow(mem, tmp_path, seeds):
    for seed in seeds:
        body = random_statements(random.Random(seed), 2, ["i"], True)
        lines = ["s = n * 0", "for i in range(n):", *(f"    {it}" for it in body), "return x, y, row, s"]
        source = "@triton.jit\ndef function(x, y, row, n):\n" + "".join(f"    {line}\n" for line in lines)
        (path := tmp_path / f"seed{seed}.py").write_text(source)
        scope = runpy.run_path(str(path), {"triton": triton, "tl": tl})
        check(mem, scope["function"], whole(4, 5), whole(4, 5, below=4), whole(5), 3)


def test_random_loops_agree_with_python(cpu, tmp_path):
    check_random_flow(cpu, tmp_path, range(8))


@pytest.mark.slow
def test_many_random_loops_agree_with_python(mem, tmp_path):
    check_random_flow(mem, tmp_path, range(100, 200 if mem.way == "cpu" else 115))

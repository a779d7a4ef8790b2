"""Lists as indices, and the forms of assignment to a part of a tile. NumPy gives the expected values."""

import math

import anytile.language as al
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from tiles import assert_same, get, positions, put
from triton.compiler import CompilationError

KEYS = [
    "[4, 1]",
    "[-1]",
    "[2, 2, n]",
    ":, [2, 0]",
    "..., (3, 0, 1)",
    "None, 1::2, [0, 2], ::-1",
    "[4, 1], [0, 2]",
    "[4, 1], :, [0, 3]",
    "n, :, [0, 3]",
    ":, 1, [3, 0]",
    ":, [0, 1], ..., [3, 0]",
    ":, [0, 1], None, [3, 0]",
    "[[4], [1]], [0, 2, 1]",
    "..., [[0, 1], [3, n]]",
]
GLOBAL_ROWS = tl.constexpr([4, 1])


def kernel_of(tmp_path, *lines):
    """A kernel `(out, values, n)` with this body, in which `x` starts as the tile of positions (5, 3, 4)."""
    source = "@triton.jit\ndef kernel(out, values, n):\n    x = positions((5, 3, 4))\n"
    (path := tmp_path / "kernel.py").write_text(source + "".join(f"    {line}\n" for line in lines))
    scope = dict(globals())
    exec(compile(path.read_text(), str(path), "exec"), scope)
    return scope["kernel"]


def check_key(mem, tmp_path, key):
    x = np.arange(60).reshape(5, 3, 4)
    index = eval(f"np.s_[{key}]", {"np": np, "n": -2})
    read = x[index]
    values = -1 - np.arange(read.size).reshape(read.shape)
    x[index] = values
    kernel = kernel_of(
        tmp_path,
        f"tl.static_assert(x[{key}].shape == {read.shape})",
        f"put(out + 60, x[{key}])",
        f"x[{key}] = get(values, {read.shape})",
        "put(out, x)",
    )
    kernel[(1,)](out := mem.ints(60 + read.size), mem.put(values), -2)
    assert out.tolist() == [*x.ravel(), *read.ravel()]


@pytest.mark.parametrize("key", KEYS)
def test_lists_follow_numpy(reference, tmp_path, key):
    check_key(reference, tmp_path, key)


@pytest.mark.parametrize("key", ["[4, n, 4]", "[4, 1], :, [0, 3]"])
def test_lists_on_every_target(mem, tmp_path, key):
    check_key(mem, tmp_path, key)


@triton.jit
def pick(x, key):
    return x[key]


def test_a_list_stays_a_list_and_a_tuple_a_tuple(reference):
    @triton.jit
    def kernel(out, n):
        x = positions((5, 3))
        named = [4, 1]
        CONSTANT: tl.constexpr = [4, 1]
        for _ in range(n):
            put(out, x[named])
        put(out + 6, x[CONSTANT])
        put(out + 12, x[GLOBAL_ROWS])
        put(out + 18, pick(x, named))
        put(out + 24, x[[row + 1 for row in (3, 0)]])
        put(out + 30, x[[4] + [1]])  # noqa: RUF005
        put(out + 36, x[[0, 4, 1][1:]])
        pair = (4, 1)
        put(out + 42, x[pair])
        put(out + 43, x[[(4, 1)][0]])

    kernel[(1,)](out := reference.ints(44), 2)
    assert out.tolist() == [12, 13, 14, 3, 4, 5] * 7 + [13, 13]


def test_a_list_is_assigned_a_broadcast_value_and_updated_once(mem):
    @triton.jit
    def kernel(out):
        x = positions((5, 3))
        x[[4, 1]] = -1
        x[[0, 2]] = tl.arange(7, 10)
        x[:, [1, 1]] += 100
        put(out, x)

    x = np.arange(15).reshape(5, 3)
    x[[4, 1]] = -1
    x[[0, 2]] = np.arange(7, 10)
    x[:, [1, 1]] += 100
    kernel[(1,)](out := mem.ints(5, 3))
    assert out.tolist() == x.tolist()


@pytest.mark.parametrize(
    "line,message",
    [
        ("x[[5]]", "index 5 is out of range"),
        ("x[[True, False]]", r"mask of shape \(2,\) does not match"),
        ("x[[n > 0] * 5]", "reading through a mask"),
        ("x[[0.5]]", "only integers"),
        ("x[[tl.arange(0, 2), 1]]", "must have one length"),
        ("x[[[0], [1, 2]]]", "must have one length"),
        ("x[[0, 1], [0, 1, 2]]", "cannot be broadcast"),
        ("x[[0], 0, 0, 0]", "too many indices"),
        ("x[[0, 1]] = x", "cannot assign a tile of shape"),
        ("x[[0, 1]][0] = 9", "gives a copy"),
        ("x[0], x[1] = 1, 2, 3", "cannot unpack 3 values into 2"),
        ("x[0], x[1] = x", "cannot unpack 5 values into 2"),
        ("x[0], x[1] = n", "only a tuple, a list or a tile"),
        ("tl.cat(x, x, n)", "must be a constexpr"),
        ("tl.cat(x, x, 3)", "has no axis 3"),
    ],
)
def test_refusals_give_their_line(reference, tmp_path, line, message):
    with pytest.raises(CompilationError, match=rf"(?s)kernel\.py:4:.*{message}"):
        kernel_of(tmp_path, line)[(1,)](reference.ints(1), reference.ints(1), 2)


@triton.jit
def take(ticket):
    return tl.atomic_add(ticket, 1)


def test_each_index_is_evaluated_once_and_in_python_s_order(mem):
    @triton.jit
    def kernel(ticket, out):
        x = tl.zeros((7, 9), tl.int32)
        x[take(ticket)] += take(ticket)
        x[take(ticket)][take(ticket)] += 50
        x[take(ticket)][take(ticket)] = take(ticket)
        put(out, x)

    x = np.zeros((7, 9), int)
    x[0], x[2, 3], x[5, 6] = 1, 50, 4
    kernel[(1,)](ticket := mem.put([0]), out := mem.ints(7, 9))
    assert (out.tolist(), ticket.item()) == (x.tolist(), 7)


def test_every_form_of_assignment_keeps_a_constant_s_precision(mem):
    @triton.jit
    def kernel(out):
        x = tl.zeros((11,), tl.float64)
        x[0], x[1] = 0.1, 0.2
        x[2], other, x[3] = 0.3, 2, 0.4
        [x[4], x[5:6]] = [0.7, 0.7]
        x[6:8][0] = 0.8
        x[7] += 0.9
        x[[8]] = 1.1
        x[9]: tl.float64 = other
        put(out, al.insert_slice(x, 1.3, (10,)))

    kernel[(1,)](out := mem.floats(11, dtype=torch.float64))
    assert out.tolist() == [0.1, 0.2, 0.3, 0.4, 0.7, 0.7, 0.8, 0.9, 1.1, 2, 1.3]


@pytest.mark.parametrize(
    "dtype,constants,expected",
    [
        (torch.int32, (16777217.0, -2147483647.0, -2.9), (16777217, -2147483647, -2)),
        (torch.int64, (2.0**53 - 1, -1e18, 2**40 + 1), (2**53 - 1, -(10**18), 2**40 + 1)),
        (torch.float64, (-0.0, 10**30, 2**40 + 1), (-0.0, 1e30, 2**40 + 1)),
        # Just past a tie, which rounding to f32 first would land on.
        (torch.float16, (1 + 2**-11 + 2**-40, -1e300, 1e-300), (1 + 2**-10, -math.inf, 0)),
        (torch.bfloat16, (1 + 3 * 2**-8 - 2**-40, -0.0, 0.5), (1 + 2**-7, -0.0, 0.5)),
    ],
    ids=str,
)
def test_a_constant_is_rounded_once(mem, dtype, constants, expected):
    @triton.jit
    def kernel(out, A: tl.constexpr, B: tl.constexpr, C: tl.constexpr):
        x = get(out, (3,))
        x[0], x[1] = A, B
        put(out, al.insert_slice(x, C, (2,)))

    kernel[(1,)](out := mem.put([7, 7, 7], dtype), *constants)
    assert_same(out, torch.tensor(expected, dtype=dtype))


def test_an_integer_given_third_to_cat_is_the_axis(mem):
    @triton.jit
    def kernel(out):
        x = positions((2, 3))
        put(out, tl.cat(x, -x, 1))
        put(out + 12, tl.cat(x, -x, -1))
        put(out + 24, tl.cat(x, -x, 0))
        put(out + 36, tl.cat(x, -x, False))
        put(out + 48, tl.cat(x, -x, False, 1))
        put(out + 60, tl.sum(tl.cat(tl.arange(0, 4), tl.arange(4, 8), 1)))  # One axis: Triton's `can_reorder`.

    x = np.arange(6).reshape(2, 3)
    kernel[(1,)](out := mem.ints(61))
    assert out.tolist() == [item for axis in (1, 1, 0, 0, 1) for item in np.concatenate([x, -x], axis).ravel()] + [28]

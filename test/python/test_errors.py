"""Bad input gets an error that names its line."""

import inspect

import anytile
import anytile.language as al
import numpy as np
import pytest
import triton
import triton.language as tl
from triton.compiler.errors import CompilationError


def place_of(function, marker):
    lines, first = inspect.getsourcelines(function.fn)
    return (
        f"test_errors.py:{first + next(at for at, line in enumerate(lines) if line.endswith(f'# {marker}' + chr(10)))}:"
    )


@triton.jit
def misuse(out, n, WHAT: tl.constexpr):
    x = tl.zeros((5, 80), tl.float32)
    if WHAT == "run time":
        x = x[:, n : 2 * n]  # run time
    elif WHAT == "out of range":
        x = x[5, :]  # out of range
    elif WHAT == "empty":
        x = tl.max(x[3:3], 0)  # empty
    elif WHAT == "fit":
        x = al.extract_slice(x, (0, 41), (5, 40))  # fit
    elif WHAT == "too many":
        x = x[0, 0, 0]  # too many
    elif WHAT == "positive":
        x = tl.zeros((-1, 3), tl.float32)  # positive
    elif WHAT == "past its end":
        x = tl.arange(4, 3)  # past its end


@pytest.mark.parametrize("what", ["run time", "out of range", "empty", "fit", "too many", "positive", "past its end"])
def test_a_misused_shape(cpu, what):
    with pytest.raises(CompilationError) as caught:
        misuse[(1,)](cpu.floats(1), 3, what)
    assert place_of(misuse, what) in str(caught.value)
    messages, error = [], caught.value
    while error:
        messages.append(getattr(error, "error_message", None) or "")
        error = error.__cause__
    assert what in " ".join(messages)


@triton.jit
def undefined(x, n, WHAT: tl.constexpr):
    at = tl.arange(0, 6)
    if WHAT == "load":
        tl.store(x, tl.sum(tl.load(x + at + n), 0))  # load
    elif WHAT == "store":
        tl.store(x + at - n, 1)  # store
    else:
        tl.store(x + at, 7 // (at - n))  # division


@pytest.mark.parametrize("what", ["load", "store", "division"])
def test_the_reference_refuses_what_is_undefined(reference, what):
    with pytest.raises(anytile.KernelError, match=place_of(undefined, what)):
        undefined[(1,)](np.zeros(6, np.int32), 2, what)


def kernel(body, arguments="%p: !tt.ptr<i32>"):
    return f"tt.func public @k({arguments}) {{\n{body}\ntt.return\n}}"


def test_poison_may_be_computed_with_but_not_stored():
    def run(condition):
        body = f"""%junk = ub.poison : i32
        %one = arith.constant 1 : i32
        %keep = arith.constant {condition}
        %sum = arith.addi %junk, %one : i32
        %chosen = arith.select %keep, %sum, %one : i32
        tt.store %p, %chosen : !tt.ptr<i32>"""
        out = np.zeros(1, np.int32)
        anytile.compile(kernel(body), "reference")[(1,)](out)
        return out[0]

    assert run("false") == 1
    with pytest.raises(anytile.KernelError, match=r"<text>:7:.*poison"):
        run("true")


RANGE = "%r = tt.make_range {start = 0 : i32, end = 6 : i32} : tensor<6xi32>\n"


@pytest.mark.parametrize("target", ["cpu", "reference", "cuda"])
@pytest.mark.parametrize(
    "text,line",
    [
        (kernel("%x = tt.teleport %p : i32"), 2),
        (kernel("%x = memref.alloc() : memref<4xf32>"), 2),
        (kernel(RANGE + "%x = tt.reshape %r : tensor<6xi32> -> tensor<2x4xi32>"), 3),
        (kernel(RANGE + "%x = tt.broadcast %r : tensor<6xi32> -> tensor<12xi32>"), 3),
        (kernel("%x = tt.make_range {start = 0 : i32, end = 6 : i32} : tensor<8xi32>"), 2),
        (kernel("%x = arith.constant dense<0> : tensor<2048x2048xi32>"), 2),
        (kernel("%x = arith.constant 0 : i7"), 2),
        (kernel("tt.call @k(%p) : (!tt.ptr<i32>) -> ()" + "\n" + RANGE), 2),
        (kernel(RANGE)[:-30], 2),
        ("\n" + "module {" * 5000, 2),
        ("", 1),
    ],
    ids=lambda it: None if isinstance(it, int) else "ir",
)
def test_bad_ir(target, text, line):
    with pytest.raises(anytile.CompileError, match=rf"^<text>:{line}:\d+: error: "):
        anytile.compile(text, target)


@pytest.mark.parametrize(
    "arguments,error",
    [
        ((), "takes 2 arguments"),
        ((np.zeros(1, np.int64), 1), "points to i32"),
        (([1, 2], 1), "expected an array"),
        ((np.zeros(1, np.int32), 1.5), "integer"),
        ((np.zeros(1, np.int32), 1 << 40), "does not fit"),
    ],
)
def test_bad_arguments(arguments, error):
    compiled = anytile.compile(kernel("tt.store %p, %n : !tt.ptr<i32>", "%p: !tt.ptr<i32>, %n: i32"))
    with pytest.raises((TypeError, OverflowError), match=error):
        compiled[(1,)](*arguments)


def test_a_function_from_outside_triton_is_refused_with_its_line(reference):
    @triton.jit
    def kernel(out):
        tl.store(out, np.sum(tl.arange(0, 4)))  # foreign

    with pytest.raises(RuntimeError, match=f"{place_of(kernel, 'foreign')}18: .*np.sum\nnote: "):
        kernel[(1,)](reference.ints(1))

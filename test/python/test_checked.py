"""Checked mode: each fault is an exception that names its line, program and element."""

import anytile
import anytile.language as al
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from commands import command, python
from triton.tools.tensor_descriptor import TensorDescriptor

from examples.kernels import softmax


@pytest.fixture(autouse=True)
def checked():
    anytile.enable(checked=True)
    yield
    anytile.disable()


def fault(launch):
    with pytest.raises(anytile.KernelError) as caught:
        launch()
    return str(caught.value)


@triton.jit
def copy(source, out, shift, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + at + shift, at < n)
    tl.store(out + at, x, at < n)


def test_a_load_past_the_end_names_its_line_program_and_element():
    message = fault(lambda: copy[(3,)](torch.zeros(29), torch.zeros(30), 0, 30, 12))
    assert message.startswith(f"{__file__}:{copy.fn.__code__.co_firstlineno + 3}:")
    assert "this load is out of the bounds of source in element [5], in program (2, 0, 0)" in message
    assert message.endswith("x = tl.load(source + at + shift, at < n)")


def test_a_store_past_the_end_writes_nothing_there():
    whole = torch.zeros(40)
    message = fault(lambda: copy[(1,)](torch.ones(12), whole[:9], 0, 12, 12))
    assert "store is out of the bounds of out in element [9]" in message
    assert not whole[9:].any()


def test_straying_into_another_argument_is_a_fault():
    whole = np.zeros(24, "f4")
    assert "element [0]" in fault(lambda: copy[(1,)](whole[12:], whole[:12], -2, 12, 12))


def test_masked_elements_may_point_anywhere_and_the_process_goes_on():
    source, out = torch.arange(30.0), torch.zeros(30)
    fault(lambda: copy[(3,)](source, out, 2**40, 30, 12))
    copy[(3,)](source, out, 0, 30, 12)
    assert torch.equal(out, source)


def test_a_pointer_that_is_carried_or_chosen_is_followed():
    @triton.jit
    def kernel(a, b, rounds):
        at = tl.where(tl.arange(0, 3) < 1, a, b)[:, None] + tl.arange(0, 2)[None, :]
        for _ in range(rounds):
            tl.atomic_add(at, 1)
            at += 2

    a, b = torch.zeros(6, dtype=torch.int32), torch.zeros(100, dtype=torch.int32)[50:55]
    kernel[(1,)](a, b, 2)
    assert a.tolist() == [1, 1, 1, 1, 0, 0]
    assert "atomic is out of the bounds of a and b in element [1, 1]" in fault(lambda: kernel[(1,)](a, b, 3))


def test_block_pointers_and_descriptors_are_checked():
    @triton.jit
    def blocks(x):
        tl.store(tl.make_block_ptr(x, (9,), (1,), (6,), (6,), (0,)), 1.0)

    @triton.jit
    def described(x):
        x.store([0], x.load([4]))

    assert "element [3]" in fault(lambda: blocks[(1,)](torch.zeros(9)))
    assert "element [2]" in fault(lambda: described[(1,)](TensorDescriptor(torch.zeros(6), [16], [1], [4])))


@triton.jit
def divide(x, y, n, REMAINDER: tl.constexpr):
    at = tl.arange(0, 6)
    a, b = tl.load(x + at, at < n, 0), tl.load(y + at, at < n, 0)
    tl.store(x + at, a % b if REMAINDER else a // b, at < n)


@pytest.mark.parametrize("remainder", [False, True])
def test_a_division_by_zero_counts_only_where_its_result_is_used(remainder):
    x, y = torch.full((6,), 7), torch.tensor([2, 3, 4, 0, 1, 1])
    divide[(1,)](x, y, 3, remainder)
    assert x[:3].tolist() == ([1, 1, 3] if remainder else [3, 2, 1])
    message = fault(lambda: divide[(1,)](x, y, 5, remainder))
    assert "division by zero in element [3], in program (0, 0, 0)" in message
    assert "a // b" in message


@pytest.mark.parametrize("offset", [-1, 5])
def test_a_clamped_slice(offset):
    @triton.jit
    def kernel(out, offset):
        tl.store(out + tl.arange(0, 3), al.extract_slice(tl.arange(0, 7), (offset,), (3,)))

    out = torch.zeros(3, dtype=torch.int32)
    kernel[(1,)](out, 4)
    assert out.tolist() == [4, 5, 6]
    assert "clamped: its offset on axis 0 is not from 0 to 4" in fault(lambda: kernel[(1,)](out, offset))


def test_device_asserts_are_on_and_integers_still_wrap():
    @triton.jit
    def kernel(x):
        at = x + tl.arange(0, 3)
        tl.device_assert(tl.load(at) > 0, "positive")
        tl.store(at, tl.load(at) * 2)

    x = torch.tensor([1, 2**30, 3], dtype=torch.int32)
    kernel[(1,)](x)
    assert x.tolist() == [2, -(2**31), 6]
    assert "positive" in fault(lambda: kernel[(1,)](x))


def test_a_correct_kernel_gives_the_same_answer():
    x, out = torch.randn(7, 100), torch.empty(7, 100)
    softmax[(7,)](x, out, 100)
    torch.testing.assert_close(out, x.softmax(1))


def test_a_kernel_that_was_compiled_unchecked_is_compiled_again():
    whole = torch.zeros(40)
    anytile.enable("cpu")
    copy[(1,)](whole[:5], whole[20:], 0, 7, 7)
    assert "element [5]" in fault(lambda: copy[(1,)](whole[:5], whole[20:], 0, 7, 7, anytile_checked=True))
    anytile.enable(checked=True)
    assert "element [5]" in fault(lambda: copy[(1,)](whole[:5], whole[20:], 0, 7, 7))


def test_ir_is_checked_too():
    text = copy.warmup(torch.zeros(1), torch.zeros(1), 2, 5, 6, grid=(1,)).asm["source"]
    kernel = anytile.compile(text, checked=True)
    assert "element [3]" in fault(lambda: kernel[(1,)](np.zeros(5, "f4"), np.zeros(5, "f4"), 2, 5))
    with pytest.raises(ValueError, match="checked mode needs"):
        anytile.compile(text, "xe", checked=True)


SCRIPT = """
import anytile, numpy as np
from examples.kernels import softmax
{}
try:
    softmax[(3,)](np.ones((4, 5), "f4")[:2], np.ones((3, 5), "f4"), 5)
except anytile.KernelError as error:
    print(error)
"""


@pytest.mark.usefixtures("without_torch")
def test_the_environment_or_the_command_line_switches_it_on(tmp_path):
    assert "in program (2, 0, 0)" in python(tmp_path, SCRIPT.format("anytile.enable()"), ANYTILE_CHECKED="1")
    (tmp_path / "plain.py").write_text(SCRIPT.format(""))
    assert "in program (2, 0, 0)" in command("run", "--checked", tmp_path / "plain.py")

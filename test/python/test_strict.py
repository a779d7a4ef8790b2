"""Strict mode: unwritten memory, the gaps of a view, promises and tables of pointers. Races have their own file."""

import re

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl


@pytest.fixture(autouse=True)
def strict():
    anytile.enable("cpu", checked="strict")
    yield
    anytile.disable()


def fails(pattern):
    return pytest.raises(anytile.KernelError, match="(?s)" + pattern)


@triton.jit
def copy(source, out, count, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, tl.load(source + i, i < count), i < count)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64, torch.int16, torch.uint8, torch.bool])
def test_memory_that_a_kernel_has_half_filled(dtype):
    values, half, out = torch.arange(6).to(dtype), torch.empty(6, dtype=dtype), torch.zeros(6, dtype=dtype)
    copy[(1,)](values, half, 3, 6)
    copy[(1,)](half, out, 3, 6)
    assert out[:3].tolist() == values[:3].tolist()
    with fails(r"this load reads memory that was never written, first at offset 3 of source.*the value is used here"):
        copy[(1,)](half, out, 4, 6)


MAKERS = {
    "empty_like": lambda: torch.empty_like(torch.zeros(6)),
    "new_empty": lambda: torch.zeros(1).new_empty(6),
    "empty_strided": lambda: torch.empty_strided((6,), (1,)),
    "a view": lambda: torch.empty(3, 6)[1],
    "numpy": lambda: np.empty(6, np.float32),
    "numpy like": lambda: np.empty_like(np.zeros(6, np.float32)),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_what_the_host_writes_counts(make):
    array, out = make(), torch.zeros(6)
    array[:5] = 2
    copy[(1,)](array, out, 5, 6)
    assert out.tolist() == [2, 2, 2, 2, 2, 0]
    with fails("never written, first at offset 5"):
        copy[(1,)](array, out, 6, 6)


def test_no_value_that_was_written_looks_unwritten():
    pattern = torch.empty(256, dtype=torch.uint8).clone()
    out = torch.zeros(256, dtype=torch.uint8)
    by_kernel = torch.empty_like(pattern)
    copy[(1,)](pattern, by_kernel, 256, 256)
    copy[(1,)](by_kernel, out, 256, 256)
    assert out.equal(pattern)
    for value in range(256):
        copy[(1,)](torch.empty_like(pattern).fill_(value), out, 256, 256)
        assert (out == value).all()


@pytest.mark.parametrize("rows", [2, 3])
def test_unwritten_values_may_be_loaded_and_discarded(rows):
    @triton.jit
    def kernel(source, out, rows):
        i, j = tl.arange(0, 4)[:, None], tl.arange(0, 8)[None, :]
        total = tl.zeros((4, 8), tl.float32)
        for _ in range(2):
            total += tl.load(source + i * 8 + j)
        tl.store(out + tl.arange(0, 8), tl.sum(tl.where(i < rows, total, 0), 0))

    source, out = torch.empty(4, 8), torch.zeros(8)
    source[:2] = torch.randn(2, 8)
    if rows == 3:
        with fails(r"total \+= tl.load.*the value is used here.*tl.store"):
            kernel[(1,)](source, out, rows)
    else:
        kernel[(1,)](source, out, rows)
        torch.testing.assert_close(out, 2 * source[:2].sum(0))


def test_an_atomic_needs_a_value_to_update():
    @triton.jit
    def kernel(out):
        tl.atomic_xchg(out, 5)
        tl.atomic_add(out + tl.arange(0, 2), 1)

    with fails("this atomic updates memory that was never written, at offset 1 of out"):
        kernel[(1,)](torch.empty(2, dtype=torch.int32))


def test_a_backward_pass_is_followed_too():
    class Careless(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x.clone()

        @staticmethod
        def backward(context, gradient):
            copy[(1,)](torch.empty(6), gradient.contiguous(), 6, 6)

    with fails("never written"):
        Careless.apply(torch.ones(6, requires_grad=True)).sum().backward()


VIEWS = {
    "rows": lambda whole: whole.reshape(6, 10)[:, :6],
    "every other": lambda whole: whole[::2],
    "turned": lambda whole: whole.reshape(6, 10)[1:5, 2:7].T,
    "three axes": lambda whole: whole.reshape(3, 4, 5)[:, :2, ::2],
    "backwards": lambda whole: whole.reshape(6, 10)[::-2, :4],
    "windows": lambda whole: np.lib.stride_tricks.as_strided(whole, (2, 5, 3), (120, 8, 4)),
    "repeated": lambda whole: np.lib.stride_tricks.as_strided(whole, (3, 4), (0, 20)),
}


@pytest.mark.parametrize("cut", VIEWS.values(), ids=VIEWS)
def test_exactly_the_elements_of_a_view_may_be_touched(cut):
    view, out = cut(np.arange(60, dtype=np.int32)), np.zeros(2, np.int32)

    @triton.jit(do_not_specialize=["start"])
    def pair(source, out, start):
        tl.store(out + tl.arange(0, 2), tl.load(source + start + tl.arange(0, 2), tl.arange(0, 2) < tl.load(out)))

    for at in range(view.min(), view.max()):
        for count in (1, 2):
            out[0] = count
            if all(at + step in view for step in range(count)):
                pair[(1,)](view, out, at - int(view.flat[0]))
                assert out[0] == at
            else:
                with fails("this load falls between the elements of a strided view"):
                    pair[(1,)](view, out, at - int(view.flat[0]))


@triton.jit
def promising(source, out, start, count, KIND: tl.constexpr):
    i = start + tl.arange(0, 16)
    pointers = source + i
    if KIND == "argument":
        tl.multiple_of(start, 8)
    if KIND == "tile":
        tl.multiple_of(i, 8)
    if KIND == "pointers":
        tl.multiple_of(pointers[None, :] + 16 * tl.arange(0, 2)[:, None], (32, 32))
    if KIND == "contiguous":
        pointers = source + tl.max_contiguous(i % count, 8)
    if KIND == "constant":
        tl.max_constancy(i // 8, 8)
    if KIND == "assume":
        tl.assume(start % 4 == 0)
    tl.store(out + tl.arange(0, 16), tl.load(pointers))


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("argument", "tl.multiple_of(start, 8)"),
        ("tile", "tl.multiple_of(i, 8)"),
        ("pointers", "tl.multiple_of(pointers"),
        ("contiguous", "pointers = source + tl.max_contiguous"),
        ("constant", "tl.max_constancy"),
        ("assume", "tl.assume"),
    ],
)
def test_a_promise_must_be_true(kind, line):
    source, out = torch.arange(64.0), torch.zeros(16)
    promising[(1,)](source, out, 8, 24, kind)
    assert out.equal(source[8:24])
    with fails(r"promises .* false.*\n    " + re.escape(line)):
        promising[(1,)](source, out, 11, 24, kind)
    promising[(1,)](source, out, 11, 64, kind, anytile_checked=True)
    assert out.equal(source[11:27])


def test_ir_is_checked_too():
    text = promising.warmup(torch.zeros(1), torch.zeros(1), 11, 24, "tile", grid=(1,), anytile_checked=False)
    with fails("tl.multiple_of promises a multiple of 8"):
        anytile.compile(text.asm["source"], checked="strict")[1](torch.zeros(64), torch.zeros(16), 11, 24)


@triton.jit
def sum_rows(table, out, N: tl.constexpr):
    row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.int32))
    tl.store(out + tl.program_id(0), tl.sum(tl.load(row + tl.arange(0, N)), 0))


@pytest.mark.parametrize("way", ["strict", "reference"])
def test_a_pointer_from_a_table_must_lead_into_a_live_array(way):
    if way == "reference":
        anytile.enable("reference")
    rows = {"torch": torch.arange(3, dtype=torch.int32), "numpy": np.full(3, 7, np.int32)}
    table, out = torch.tensor([rows["torch"].data_ptr(), rows["numpy"].ctypes.data]), torch.zeros(2, dtype=torch.int32)
    sum_rows[(2,)](table, out, 3)
    assert out.tolist() == [3, 21]
    with fails(r"live array.*in program \(0, 0, 0\)"):
        sum_rows[(2,)](table, out, 4)
    rows["torch"].untyped_storage().resize_(0)
    with fails("live array"):
        sum_rows[(1,)](table, out, 3)


def test_a_pointer_from_a_table_must_be_aligned():
    row = torch.zeros(8, dtype=torch.int32)
    with fails("not a multiple of its element's 4 bytes"):
        sum_rows[(1,)](torch.tensor([row.data_ptr() + 2]), row, 3)


@pytest.mark.parametrize("address", [0, 1 << 20, 1 << 46, -8])
@pytest.mark.parametrize("checked", [True, "strict"])
def test_a_wild_pointer_is_survived(address, checked):
    with fails("this load is through a pointer that is null, or leads to no memory that can be read"):
        sum_rows[(1,)](torch.tensor([address]), torch.zeros(1, dtype=torch.int32), 3, anytile_checked=checked)


@pytest.mark.parametrize("target", ["cpu", "reference"])
def test_an_address_may_be_given_as_an_integer(target):
    source, out = torch.arange(6.0), torch.zeros(6)
    text = copy.warmup(source, out, 6, 7, grid=(1,)).asm["source"]
    kernel = anytile.compile(text, target, checked="strict" if target == "cpu" else None)
    kernel[1](source.data_ptr(), out.data_ptr(), 6)
    assert out.equal(source)
    with fails("live array|outside every argument"):
        kernel[1](source.data_ptr(), out.data_ptr(), 7)


@triton.jit
def fetch(source, at):
    return tl.load(source + 12 // at)


@triton.jit
def fetch_twice(source, first, second):
    near = fetch(source, first)
    return near + fetch(source, second)


@pytest.mark.parametrize("way", [{"checked": True}, {"checked": "strict"}, {"device": "reference"}], ids=str)
@pytest.mark.parametrize("second", [2, 0])
def test_a_fault_names_each_call_that_led_to_it(way, second):
    @triton.jit
    def kernel(source, out, first, second):
        tl.store(out, fetch_twice(source, first, second))

    anytile.enable(**way)
    with pytest.raises(anytile.KernelError) as caught:
        kernel[(1,)](torch.zeros(4), torch.zeros(1), 6, second)
    lines = str(caught.value).splitlines()
    assert lines[0].endswith("in program (0, 0, 0)") and lines[2].endswith("note: called from here")
    assert [line.strip() for line in lines[1::2]] == [
        "return tl.load(source + 12 // at)",
        "return near + fetch(source, second)",
        "tl.store(out, fetch_twice(source, first, second))",
    ]


def test_the_setting(monkeypatch):
    with pytest.raises(ValueError, match="checked must be True, False or \"strict\", not 'stricter'"):
        anytile.enable(checked="stricter")
    monkeypatch.setenv("ANYTILE_CHECKED", "strict")
    anytile.enable()
    with fails("never written"):
        copy[(1,)](torch.empty(6), torch.zeros(6), 6, 6)
    anytile.disable()
    assert not torch.overrides._get_current_function_mode_stack() and not hasattr(np.empty, "__wrapped__")

"""What may be passed as an array: read-only ones, those of other libraries, and those of the wrong type."""

import mmap
import os

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from anytile import _native, arrays


@triton.jit
def add_one(source, out):
    at = tl.arange(0, 5)
    tl.store(out + at, (tl.load(source + at).to(tl.float32) + 1).to(out.dtype.element_ty))


def frozen(values, dtype="i4"):
    """In pages that cannot be written, so that a write would end the process."""
    with open(os.memfd_create("frozen"), "w+b", buffering=0) as file:
        file.write(np.array(values, dtype).tobytes())
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), dtype)


class Foreign:
    """An array that has nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OldForeign(Foreign):
    """One from before DLPack had versions."""

    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


# Read-only arrays


def test_a_read_only_array_is_read_and_never_written(mem):
    add_one[(1,)](frozen(range(5)), out := np.zeros(5, "i4"))
    assert out.tolist() == [1, 2, 3, 4, 5]
    for wrap in (np.asarray, Foreign):
        with pytest.raises(anytile.KernelError, match="read-only"):
            add_one[(1,)](out, wrap(weights := frozen([0] * 5)))
        assert not weights.any()


def test_a_read_only_array_may_meet_a_store_that_does_not_happen(mem):
    @triton.jit
    def kernel(x, out, in_place):
        at = tl.arange(0, 3)
        tl.store((x if in_place else out) + at, tl.load(x + 2 - at) * 2)

    kernel[(1,)](frozen([9, 1, 2, 3])[1:], out := np.zeros(3, "i4"), False)
    assert out.tolist() == [6, 4, 2]
    with pytest.raises(anytile.KernelError, match="read-only"):
        kernel[(1,)](frozen([1, 2, 3]), out, True)


def test_a_read_only_input_is_not_copied(cpu):
    @triton.jit
    def second(pointer):
        return pointer + 1

    @triton.jit
    def kernel(table, out):
        tl.store(second(out) + tl.load(second(table)), table.to(tl.int64))

    kernel[(1,)](table := frozen([0, 1]), out := np.zeros(3, "i8"))
    assert out[2] == table.ctypes.data


def test_a_read_only_view_of_an_output(cpu):
    x = np.zeros(5, "i4")
    view = np.broadcast_to(x, 5)
    add_one[(1,)](view, x)
    with pytest.raises(anytile.KernelError, match=r"test_arrays.py:\d+:\d+: error: argument 1 is read-only"):
        add_one[(1,)](x, view)
    assert x.tolist() == [1] * 5


@triton.jit
def writes(unused, x, HOW: tl.constexpr):
    at = tl.arange(0, 4)
    if HOW == "atomic":
        tl.atomic_add(x + at, tl.load(unused + at))
    elif HOW == "swap":
        tl.atomic_cas(x, 0, tl.load(unused))
    elif HOW == "integer":
        tl.store((x.to(tl.int64) + 4).to(tl.pointer_type(tl.int32)), 1)
    elif HOW == "block":
        tl.store(tl.make_block_ptr(x, (4,), (1,), (0,), (4,), (0,)), at)
    elif HOW == "descriptor":
        tl.make_tensor_descriptor(x, [4], [1], [4]).store([0], at)
    else:
        pointer = x
        for _ in range(tl.load(unused)):
            pointer += 1
        tl.store(pointer, 1)


@pytest.mark.parametrize("how", ["atomic", "swap", "integer", "block", "descriptor", "loop"])
def test_every_kind_of_write_is_seen(cpu, how):
    text = writes.warmup(np.ones(4, "i4"), np.ones(4, "i4"), how, grid=(1,)).asm["source"]
    assert [bool(place) for place in _native.written_arguments(text, "<text>")] == [False, True]
    with pytest.raises(anytile.KernelError, match="read-only"):
        anytile.compile(text, checked=True)[(1,)](frozen([1] * 4), frozen([0] * 4))


def test_copies_on_the_gpu_go_back_only_to_writable_arrays(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "cuda", torch.Tensor.clone)
    whole = np.zeros(8, "u1")
    first, second = whole[:4], np.broadcast_to(whole[4:], 4)

    def fill(position):
        with arrays.on_gpu((first, Foreign(second))) as staged:
            assert staged[1].data_ptr() - staged[0].data_ptr() == 4
            arrays.bytes_between(staged[position].data_ptr(), staged[position].data_ptr() + 4)[:] = 7

    fill(0)
    with pytest.raises(anytile.KernelError, match="read-only"):
        fill(1)
    assert whole.tolist() == [7, 7, 7, 7, 0, 0, 0, 0]


# DLPack


@pytest.mark.parametrize("wrap", [Foreign, OldForeign])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.bfloat16, torch.float8_e5m2], ids=str)
def test_an_array_that_has_only_dlpack(mem, wrap, dtype):
    source, out = mem.put(torch.arange(7.0).to(dtype)), mem.floats(5)
    add_one[(1,)](wrap(source[2:]), out=wrap(out))
    assert out.tolist() == [3, 4, 5, 6, 7]


def test_ir_takes_dlpack_too(mem):
    text = add_one.warmup(mem.floats(5, dtype=torch.bfloat16), mem.floats(5), grid=(1,)).asm["source"]
    mem.compile(text)[(1,)](Foreign(torch.ones(5, dtype=torch.bfloat16)), Foreign(out := np.zeros(5, "f4")))
    assert out.tolist() == [2] * 5


def test_dlpack_gives_checked_mode_the_strides(cpu):
    whole = np.arange(10, dtype="i4")
    add_one[(1,)](Foreign(whole[:5:4]), out := np.zeros(5, "i4"), anytile_checked=True)
    assert out.tolist() == [1, 2, 3, 4, 5]
    with pytest.raises(anytile.KernelError, match="out of the bounds of source"):
        add_one[(1,)](Foreign(whole[:5:3]), out, anytile_checked=True)


def test_dlpack_that_a_kernel_cannot_take(cpu):
    elsewhere = Foreign(np.zeros(5))
    elsewhere.__dlpack_device__ = lambda: (2, 0)
    with pytest.raises(TypeError, match="not in the CPU's memory"):
        add_one[(1,)](elsewhere, np.zeros(5))
    with pytest.raises(TypeError, match="complex64"):
        add_one[(1,)](Foreign(np.zeros(5, "c8")), np.zeros(5))


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_the_autotuner_resets_and_restores_any_array(cpu, wrap):
    @triton.jit
    def kernel(x, total, N: tl.constexpr):
        at = x + tl.program_id(0) * N + tl.arange(0, N)
        tl.store(at, tl.load(at) + 1)
        tl.atomic_add(total, tl.sum(tl.load(at), 0))

    def thrice(launch, quantiles):
        return [launch() or 1.0 for _ in quantiles]

    configs = [triton.Config({"N": 3}), triton.Config({"N": 5})]
    tuned = triton.autotune(configs, [], reset_to_zero=["total"], restore_value=["x"], do_bench=thrice)(kernel)
    x, total = np.ones(15, "i4"), np.full(1, 99, "i4")
    tuned[lambda meta: (15 // meta["N"],)](wrap(x), total=wrap(total))
    assert (x.tolist(), total[0]) == ([2] * 15, 30)


# Tensors that cannot be reached


@pytest.mark.parametrize("settings", [{"checked": True}, {"device": "reference"}, {"device": "xe"}], ids=str)
@pytest.mark.parametrize("kept_bytes", [0, 16])
def test_a_tensor_whose_storage_was_freed_or_shrunk(cpu, settings, kept_bytes):
    anytile.enable(**settings)
    tensor = torch.zeros(7)[2:]
    tensor.untyped_storage().resize_(kept_bytes)
    for argument in (tensor, triton.reinterpret(tensor, tl.int32)):
        with pytest.raises(anytile.KernelError, match=r"out of the bounds|outside"):
            add_one[(1,)](argument, torch.zeros(5))


def test_a_reinterpreted_tensor_on_another_device(host):
    elsewhere = triton.reinterpret(torch.zeros(5, dtype=torch.int32, device="meta"), tl.float32)
    with pytest.raises(TypeError, match="a tensor on meta"):
        add_one[(1,)](elsewhere, torch.zeros(5))


# The types of arrays that IR takes


def copy_of(element):
    pointer = f"!tt.ptr<{element}>"
    return f"""tt.func public @copy(%source: {pointer}, %out: {pointer}) {{
      %x = tt.load %source : {pointer}
      tt.store %out, %x : {pointer}
      tt.return
    }}"""


@pytest.mark.parametrize("target", ["cpu", "reference", "xe", "cuda"])
@pytest.mark.parametrize(
    ("element", "wrong"),
    [
        ("f32", [np.zeros(1, "i4"), torch.zeros(1).int(), triton.reinterpret(torch.zeros(1), tl.int32)]),
        ("i64", [np.zeros(1), torch.zeros(1, dtype=torch.complex64), Foreign(np.zeros(1))]),
        ("bf16", [np.zeros(1, "f2"), np.zeros(1, "i2"), torch.zeros(1).half(), torch.zeros(1, dtype=torch.uint16)]),
        ("f8E5M2", [torch.zeros(1, dtype=torch.float8_e4m3fn), torch.zeros(1, dtype=torch.uint8)]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ir_refuses_another_type_of_the_same_size(target, element, wrong):
    kernel = anytile.compile(copy_of(element), target)
    for array in wrong:
        with pytest.raises(TypeError, match=f"argument 0 points to {element}, but was given"):
            kernel[(1,)](array, array)


@pytest.mark.parametrize(
    ("element", "source", "out"),
    [
        ("i32", np.full(1, -1, "i4"), np.zeros(1, "u4")),
        ("bf16", torch.full((1,), -1, dtype=torch.int16).view(torch.bfloat16), np.zeros(1, "u2")),
        ("f32", triton.reinterpret(torch.full((1,), -1, dtype=torch.int32), tl.float32), np.zeros(1, "f4")),
    ],
    ids=["either sign", "bits in NumPy", "reinterpreted"],
)
def test_ir_takes_what_holds_its_type(element, source, out):
    anytile.compile(copy_of(element))[(1,)](source, out)
    assert set(out.tobytes()) == {0xFF}

"""The OpenCL launcher, on Intel's runtime for CPUs. Most other tests run there too, through the `mem` fixture."""

import dataclasses
import itertools
import multiprocessing
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from anytile import _native
from anytile.opencl import Device, choose, choosing
from commands import command, environment_of, python
from fuzz.opencl import stand_in_settings, use_runtime
from tiles import get, put

pytestmark = pytest.mark.one_release
needs_runtime = pytest.mark.skipif(not use_runtime(), reason="there is no OpenCL runtime: run make build/opencl")

ATTENTION = Path(__file__).with_name("attention.ttgir")


@pytest.fixture
def without(opencl, monkeypatch):
    """Takes features off the device."""

    def enable(features):
        monkeypatch.setenv("ANYTILE_OPENCL_WITHOUT", features)
        anytile.enable("opencl")

    return enable


@pytest.fixture(params=["", "host_memory"], ids=["shared", "copied"])
def either_memory(request, without):
    without(request.param)


@triton.jit(do_not_specialize=["source_step", "out_step"], do_not_specialize_on_alignment=["source", "out"])
def increment(source, source_step, out, out_step):
    at = tl.program_id(0) * 5 + tl.arange(0, 5)
    tl.store(out + at * out_step, tl.load(source + at * source_step) + 1)


@pytest.mark.usefixtures("either_memory")
def test_views_of_arrays_and_of_tensors():
    base, out = np.arange(40, dtype=np.int16), torch.zeros(10, 3, dtype=torch.int16)
    base.flags.writeable = False
    increment[(2,)](base[::-3], -3, out[:, 1], 3)
    assert out.tolist() == [[0, 40 - 3 * row, 0] for row in range(10)]
    with pytest.raises(anytile.KernelError, match="argument 2 is read-only"):
        increment[(2,)](out, 1, base, 1)
    assert base.tolist() == list(range(40))


@triton.jit
def write_then_read(first, second, out):
    at = tl.arange(0, 6)
    tl.store(first + at, at + 10)
    tl.store(out + at, tl.load(second + at))


@pytest.mark.usefixtures("either_memory")
def test_arguments_that_overlap_see_each_other():
    whole, out = np.zeros(9, np.int8), np.zeros(6, np.int8)
    write_then_read[(1,)](whole[:6], torch.from_numpy(whole)[3:], out)
    assert out.tolist() == [13, 14, 15, 0, 0, 0] and whole.tolist() == [10, 11, 12, 13, 14, 15, 0, 0, 0]


@pytest.mark.usefixtures("either_memory")
def test_threads_write_interleaved_views():
    whole = np.zeros((1000, 4), np.int16)

    def work(column):
        for _ in range(50):
            increment[(200,)](whole[:, column], 4, whole[:, column], 4)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (whole == 50).all()


SCALARS = ("i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64")


@pytest.mark.usefixtures("either_memory")
def test_every_kind_of_argument():
    arguments = "".join(f"%{kind}: {kind}, %to_{kind}: !tt.ptr<{kind}>, " for kind in SCALARS)
    stores = "".join(f"tt.store %to_{kind}, %{kind} : !tt.ptr<{kind}>\n" for kind in SCALARS)
    text = f"tt.func public @scalars({arguments}%unused: !tt.ptr<f32>) {{\n{stores}tt.return\n}}"
    values = [True, -3, -300, -70_000, -(2**40), 0.5, -1.5, 2.25, 1e300]
    types = "bool int8 int16 int32 int64 float16 bfloat16 float32 float64"
    kernel = anytile.compile(text, "opencl")
    for unused in (None, np.zeros(0, np.float32)):
        outs = [torch.zeros(1, dtype=getattr(torch, name)) for name in types.split()]
        kernel[(0,)](*itertools.chain(*zip(values, outs, strict=True)), unused)
        assert not any(outs)
        kernel[(1,)](*itertools.chain(*zip(values, outs, strict=True)), unused)
        assert [out.item() for out in outs] == values


@triton.jit
def through_table(table, out):
    tl.store(out, tl.load(tl.load(table).to(tl.pointer_type(tl.int32))))


@triton.jit
def through_integer(source, out):
    tl.store(out, tl.load((source.to(tl.int64) + 4).to(tl.pointer_type(tl.int32))))


def test_only_a_device_with_the_host_s_memory_follows_loaded_pointers(without):
    source, out = np.array([5, 6], np.int32), np.zeros(1, np.int32)
    table = np.array([source.ctypes.data])
    through_table[(1,)](table, out)
    assert out[0] == 5
    without("host_memory")
    with pytest.raises(
        anytile.CompileError, match=r"test_opencl.py:\d+:\d+: error: this address comes from no pointer"
    ):
        through_table[(1,)](table, out)
    kernel = anytile.compile(through_integer[(1,)](source, out).asm["source"], "opencl")
    assert out[0] == 6
    source[1] = 7
    kernel[(1,)](source.ctypes.data, out)
    assert out[0] == 7
    with pytest.raises(anytile.KernelError, match="argument 0 is an address in no array"):
        kernel[(1,)](4096, out)


def test_a_tensor_on_another_device_is_refused(opencl):
    with pytest.raises(TypeError, match=r"host's memory, not a tensor on meta: pass tensor.cpu\(\)"):
        increment[(1,)](torch.zeros(5, dtype=torch.int16, device="meta"), 1, np.zeros(5, np.int16), 1)


@triton.jit
def guarded(indices, out):
    at = tl.load(indices + tl.program_id(1) * 70 + tl.arange(0, 70))
    tl.device_assert(at >= 0, "too low")
    tl.device_assert(at < 4, "too high")
    tl.store(out + at, 1)


@pytest.mark.usefixtures("either_memory")
def test_a_failed_assertion_raises_and_ends_its_program():
    indices, out = np.zeros((3, 70), np.int64), np.zeros(4, np.int32)
    indices[2] = 3
    indices[2, 69] = 2**44
    with pytest.raises(
        anytile.KernelError, match=r"py:\d+:\d+: error: assertion failed: too high, in program \(0, 2, 0\)"
    ):
        guarded[(1, 3)](indices, out, debug=True, sanitize_overflow=False)
    assert out.tolist() == [1, 0, 0, 0]
    indices[2, 69] = 2
    guarded[(1, 3)](indices, out, debug=True, sanitize_overflow=False)
    assert out.tolist() == [1, 0, 1, 1]


@triton.jit
def accumulate(source, total):
    tl.atomic_add(total + tl.arange(0, 32) % 2, tl.load(source + tl.arange(0, 32)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_added_by_swaps_without_float_atomics(without, dtype):
    without("float_atomics")
    total = np.zeros(2, dtype)
    launched = accumulate[(300,)](np.arange(32, dtype=dtype), total)
    assert total.tolist() == [300 * 240, 300 * 256]
    assert b"atomic_float" not in anytile.compile(launched.asm["source"], "opencl").asm["spv"]
    assert b"atomic_float" in anytile.compile(launched.asm["source"], "xe").asm["spv"]


@triton.jit
def convert(source, out):
    tl.store(out, tl.load(source))


def test_only_a_kernel_with_f64_needs_it(without):
    without("f64")
    out = torch.zeros(1, dtype=torch.bfloat16)
    launched = convert[(1,)](torch.tensor([2**60 + 2**52 + 1]), out)
    assert out.item() == 2**60 + 2**53
    assert "double" not in anytile.compile(launched.asm["source"], "opencl").asm["llir"]
    with pytest.raises(anytile.CompileError, match=r"test_opencl.py:\d+:\d+: error: this device has no f64"):
        convert[(1,)](np.zeros(1), out)


@triton.jit
def product(a, b, out):
    put(out, tl.dot(get(a, (8, 32)), get(b, (32, 32))))


def test_a_device_gets_only_the_instructions_that_it_has(without):
    without("block_io dpas")
    a, b = (torch.randint(-3, 4, shape).half() for shape in ((8, 32), (32, 32)))
    launched = product[(1,)](a, b, out := torch.zeros(8, 32))
    assert torch.equal(out, a.float() @ b.float())
    on_device, emulated = (anytile.compile(launched.asm["source"], target) for target in ("opencl", "xe"))
    for name in (b"2d_block", b"matrix_mad"):
        assert name in emulated.asm["spv"] and name not in on_device.asm["spv"]
    for kernel in (launched, on_device):
        assert {it.reason for it in anytile.explain(kernel).accesses} == {"the device has no 2D block messages"}


def test_the_driver_s_binary_is_kept(opencl, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    builds, build = [], _native.build_opencl
    monkeypatch.setattr(_native, "build_opencl", lambda *request: builds.append(request) or build(*request))
    text = "tt.func public @set(%to: !tt.ptr<i32>, %x: i32) {\ntt.store %to, %x : !tt.ptr<i32>\ntt.return\n}"

    def builds_so_far():
        anytile.compile(text, "opencl")[(1,)](out := np.zeros(1, np.int32), 7)
        assert out[0] == 7
        return len(builds)

    assert [builds_so_far(), builds_so_far()] == [1, 1]
    (kept,) = tmp_path.glob("*/opencl.bin")
    kept.write_bytes(kept.read_bytes()[:100])
    assert [builds_so_far(), builds_so_far()] == [2, 2]
    kept.write_bytes(anytile.cache.seal(b"what another driver built"))
    assert builds_so_far() == 3
    monkeypatch.setenv("ANYTILE_OPENCL_OPTIONS", "-cl-opt-disable")
    assert [builds_so_far(), builds_so_far()] == [4, 4]
    monkeypatch.setenv("ANYTILE_OPENCL_OPTIONS", "-no-such-option")
    with pytest.raises(anytile.CompileError, match=r"(?s)clBuildProgram failed.*while building set for"):
        builds_so_far()


def test_a_fork_gets_an_error(opencl):
    row = np.zeros(5, np.int16)
    increment[(1,)](row, 1, row, 1)

    def launch():
        with pytest.raises(anytile.KernelError, match="cannot be used in the fork"):
            increment[(1,)](row, 1, row, 1)

    child = multiprocessing.get_context("fork").Process(target=launch, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_device_is_chosen_by_number_kind_or_name(monkeypatch):
    for name in ("ANYTILE_OPENCL_DEVICE", "ANYTILE_OPENCL_WITHOUT"):
        monkeypatch.delenv(name, raising=False)
    names = [
        ("Xeon", "cpu", ""),
        ("Radeon", "gpu", "it lacks SPIR-V 1.3"),
        ("Iris", "gpu", ""),
        ("Arc B580", "gpu", ""),
    ]
    found = [Device(at, name, kind, "1.0", problem, *[True] * 6, 512) for at, (name, kind, problem) in enumerate(names)]
    monkeypatch.setattr(choosing, "devices", lambda: found)
    assert [choose(f"opencl{choice}").number for choice in ("", ":0", ":cpu", ":gpu", ":ARC")] == [2, 0, 0, 2, 3]
    for choice in ("1", "9", "nvidia"):
        with pytest.raises(anytile.Error, match=rf"(?s)matches '{choice}'.*opencl:1 is Radeon.*it lacks SPIR-V 1.3"):
            anytile.enable(f"opencl:{choice}")

    monkeypatch.setenv("ANYTILE_OPENCL_DEVICE", "arc")
    monkeypatch.setenv("ANYTILE_OPENCL_WITHOUT", "dpas,f64")
    assert choose() == dataclasses.replace(found[3], dpas=False, f64=False) and choose("opencl:0").number == 0
    assert choose(found[2].key) == found[2]
    monkeypatch.setenv("ANYTILE_OPENCL_WITHOUT", "xmx")
    with pytest.raises(ValueError, match="names 'xmx': use some of block_io, "):
        choose()


@pytest.mark.usefixtures("without_torch")
def test_errors_say_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    words = "explain", ATTENTION, "--target", "opencl"
    assert re.search(r"(?s)finds no device.*intel-opencl-icd.*intel-opencl-rt", command(*words, status=1))
    assert re.search(r"opencl +no OpenCL device is available\n", command("doctor"))
    (tmp_path / "libOpenCL.so.1").write_text("This hides the loader.")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert re.search(r"(?s)loader cannot be opened.*install ocl-icd-libopencl1", command(*words, status=1))


@needs_runtime
@pytest.mark.usefixtures("without_torch")
def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.setenv("ANYTILE_OPENCL_WITHOUT", "block_io")
    assert "the device has no 2D block messages" in command("explain", ATTENTION, "--target", "opencl")
    assert re.search(r"opencl +opencl:0 is .*; has f64", command("doctor"))
    script = tmp_path / "script.py"
    script.write_text(
        "import triton, triton.language as tl\n"
        "@triton.jit\n"
        "def greet():\n"
        "    tl.device_print('hello', tl.program_id(0) + 7)\n"
        "print(greet[(1,)]().metadata.device)\n"
    )
    assert command("run", "--device", "opencl", script) == "pid (0, 0, 0) idx () hello: 7\nopencl\n"


ON_THE_STAND_IN = f"""
import anytile, numpy as np
print(*anytile.opencl.devices(), sep="\\n")
rng = np.random.default_rng(0)
q, k, v, bias = (rng.normal(0, 0.5, shape).astype("f2") for shape in ((32, 32), (96, 32), (96, 32), (32, 96)))
kernel = anytile.compile({str(ATTENTION)!r}, "opencl")
kernel[(1,)](q, k, v, bias, out := np.zeros((32, 32), "f4"), 96)
weights = np.exp(q.astype("f4") @ k.astype("f4").T + bias)
assert np.allclose(out, weights / weights.sum(1, keepdims=True) @ v, 1e-2, 1e-3)
assert b"2d_block_read" in kernel.asm["spv"] and b"matrix_mad" in kernel.asm["spv"]
"""


@pytest.mark.slow
@needs_runtime
@pytest.mark.usefixtures("without_torch")
def test_a_gpu_is_preferred_and_gets_block_messages_and_dpas(tmp_path):
    lines = python(tmp_path, ON_THE_STAND_IN, **stand_in_settings(tmp_path)).splitlines()
    assert re.fullmatch(r"opencl:1 is Old GPU \(gpu, .*unusable: it lacks SPIR-V 1.3", lines[1])
    assert re.fullmatch(r"opencl:2 is Stand-in GPU .*has block_io, dpas, tf32, f64, float_atomics", lines[2])


def _runs():
    for family, way, count in [("ops", "opencl-auto", 60), ("addresses", "opencl-auto", 60)]:
        yield pytest.param(family, way, range(3), id=f"{family}-start")
        yield pytest.param(family, way, range(3, count), id=f"{family}-rest", marks=pytest.mark.slow)
    for family in ("ops", "addresses"):
        yield pytest.param(family, "opencl-stand-in", range(60, 90), id=f"{family}-stand-in", marks=pytest.mark.slow)


@needs_runtime
@pytest.mark.parametrize("family,way,seeds", list(_runs()))
def test_random_programs_agree(family, way, seeds, tmp_path):
    """In a process of their own, since the tester forks, and this one may have used OpenCL."""
    words = ["-m", "fuzz", family, "--ways", way, "--jobs", "1", "--shrink", "0", "--seeds", *map(str, seeds)]
    done = subprocess.run(
        [sys.executable, *words], cwd=ATTENTION.parents[1], env=environment_of(tmp_path), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) agree, 0 fail", done.stdout)[1]) > 0.6 * len(seeds)

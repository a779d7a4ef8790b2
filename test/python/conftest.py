"""Most tests run in every way that this machine can run a kernel. Each buffer sits between guard bands."""

import os

import anytile
import pytest
import torch
from anytile import _native
from fuzz import stock
from fuzz.opencl import use_runtime
from fuzz.tester import validate_spirv
from gpu import Gpu, Launcher
from triton.runtime.jit import JITFunction

HAS_GPU = torch.cuda.is_available()
HOST_WAYS = ["cpu", "reference", "reference+pad", "reference+split"]
# "cubin" runs the legalised IR in the reference, and has stock Triton compile it for an H100.
# "xe" runs in the emulator, and has `spirv-val` check the binary.
# "linalg" runs the export, as stock MLIR and LLVM compile it.
WAYS = HOST_WAYS + (["cuda+auto", "cuda+pad", "cuda+split"] if HAS_GPU else ["cubin+auto"]) + ["xe+auto", "linalg"]
# "opencl" runs the SPIR-V on Intel's runtime for CPUs.
NEEDS_OPENCL = pytest.mark.skipif(not use_runtime(), reason="there is no OpenCL runtime: run make build/opencl")
OPENCL_WAY = pytest.param("opencl+auto", marks=[NEEDS_OPENCL, pytest.mark.slow])
STAND_INS = {"cubin": "reference", "linalg": "reference"}
GUARD_BYTES, GUARD_VALUE = 1024, 0xFF


def check_binary(text, device, policy):
    """For the ways that run something other than what a device would."""
    if device == "cubin":
        assert anytile.compile(text, "cuda", policy=policy).asm["cubin"].startswith(b"\x7fELF")
    if device == "xe":
        validate_spirv(anytile.compile(text, "xe", policy=policy).asm["spv"])


class Memory:
    """Makes a test's buffers. A stray read meets NaN or -1, and a stray write fails the test."""

    def __init__(self, way):
        self.way = way
        self.is_gpu = way.startswith("cuda")
        self.is_xe = way.startswith(("xe", "opencl"))
        self.is_opencl = way.startswith("opencl")
        self.is_legalised = "+" in way
        self.buffers = []

    def put(self, values, dtype=None):
        values = torch.as_tensor(values, dtype=dtype)
        values = values.int() if dtype is None and values.dtype == torch.int64 else values
        size = values.numel() * values.element_size() + 2 * GUARD_BYTES
        whole = torch.full((size,), GUARD_VALUE, dtype=torch.uint8, device="cuda" if self.is_gpu else "cpu")
        self.buffers.append(whole)
        return whole[GUARD_BYTES:-GUARD_BYTES].view(values.dtype).view(values.shape).copy_(values)

    def ints(self, *shape):
        return self.put(torch.full(shape, -7))

    def floats(self, *shape, dtype=torch.float32):
        return self.put(torch.full(shape, -7.0), dtype)

    def whole_numbers(self, *shape, dtype=torch.float32):
        """Small enough that every sum is exact."""
        return self.put(torch.randint(-3, 4, shape).float(), dtype)

    def compile(self, text):
        """A kernel from IR."""
        target, _, policy = self.way.partition("+")
        check_binary(text, target, policy)
        return anytile.compile(text, STAND_INS.get(target, target), policy=policy or None)


def _run_exports(patch):
    def interpret(text, name, policy):
        return stock.INTERPRET(text, name, policy)[0], stock.Executable(text)

    def launch(executable, x, y, z, packed, *rest, others=_native.launch):
        if isinstance(executable, stock.Executable):
            return executable.run((x, y, z), packed)
        return others(executable, x, y, z, packed, *rest)

    patch.setattr(_native, "interpret", interpret)
    patch.setattr(_native, "launch", launch)
    patch.setattr("anytile.cpu.driver.CpuDriver.get_current_device", lambda self: "linalg")


def _in_way(way, monkeypatch):
    device, _, policy = way.partition("+")
    monkeypatch.delenv("ANYTILE_POLICY", raising=False)
    anytile.enable(STAND_INS.get(device, device), policy=policy or None)
    memory, sources = Memory(way), set()
    with monkeypatch.context() as patch:
        if device in ("cubin", "xe"):
            run = JITFunction.run
            patch.setattr(JITFunction, "run", lambda *args, **kwargs: _noting(sources, run(*args, **kwargs)))
        if device == "linalg":
            _run_exports(patch)
        torch.manual_seed(0)
        yield memory
    anytile.disable()
    for source in sources:
        check_binary(source, device, policy)
    for whole in memory.buffers:
        bands = torch.cat([whole[:GUARD_BYTES], whole[-GUARD_BYTES:]])
        assert (bands == GUARD_VALUE).all(), "the kernel wrote outside its buffer"


def _noting(sources, kernel):
    sources.add(kernel.asm["source"])
    return kernel


def _fixture(ways):
    @pytest.fixture(params=ways)
    def fixture(request, monkeypatch):
        yield from _in_way(request.param, monkeypatch)

    return fixture


mem = _fixture([*WAYS, OPENCL_WAY])
host = _fixture(HOST_WAYS)
exact = _fixture([*HOST_WAYS, "xe+auto", "linalg", OPENCL_WAY])
cpu = _fixture(["cpu"])
reference = _fixture(["reference"])
xe = _fixture(["xe+auto"])
opencl = _fixture([pytest.param("opencl", marks=NEEDS_OPENCL)])


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setenv("ANYTILE_BOUND_WAITS", "1")
    for memory in _in_way("cuda" if HAS_GPU else "reference", monkeypatch):
        yield Gpu(memory)


@pytest.fixture
def idle_gpu(gpu, monkeypatch):
    """For launches that are too large for the reference."""
    monkeypatch.setattr(Launcher, "__call__", lambda *_: None)
    return gpu


@pytest.fixture
def without_torch(tmp_path_factory, monkeypatch):
    """Hides PyTorch from a test's processes. Triton imports it if it can, which is most of a short script's time."""
    if not HAS_GPU:
        folder = tmp_path_factory.mktemp("without_torch")
        (folder / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)

"""Launches a kernel as anytile would on an H100, or on another of Triton's GPUs.

With no GPU, a launch takes the same path as far as Triton's driver. That is a stand-in, which checks what it is given
and runs the variant's own IR: in the emulator if it is native, and otherwise in the reference.
"""

import contextlib
import ctypes
import struct
import zlib
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import anytile
import torch
import triton
from anytile import _native
from anytile.cuda.rewriting import Settings
from anytile.cuda.stock import BACK_ENDS
from anytile.host import HostLauncher
from triton.backends import backends
from triton.backends.compiler import GPUTarget
from triton.runtime.cache import get_cache_manager

H100 = GPUTarget("cuda", 90, 32)


class TensorMap(NamedTuple):
    address: int
    extents: tuple
    strides: tuple
    box: tuple
    element_bytes: int
    swizzle_bytes: int

    def for_reference(self):
        return self.address, *self.extents, *self.strides, False

    def for_emulator(self):
        def inner_first(numbers, count):
            return *reversed(numbers), *[0] * (count - len(numbers))

        head = self.address, len(self.box), self.element_bytes, self.swizzle_bytes
        strides = [stride * self.element_bytes for stride in self.strides[:-1]]
        axes = *inner_first(self.box, 5), *inner_first(self.extents, 5), *inner_first(strides, 4)
        return [ctypes.create_string_buffer(struct.pack("<Q3I5I5Q4Q16x", *head, *axes))]


def _passed(kinds, arguments, expand):
    for kind, argument in zip(kinds, arguments, strict=True):
        if isinstance(kind, tuple):
            yield from _passed(kind, argument, expand)
        elif kind == "nvTmaDesc":
            yield from expand(argument)
        elif kind != "constexpr":
            yield argument


def emulate(thread_code, grid, arguments):
    """Each kernel and grid has its own order of warps, which is the same in every run."""
    (_, types), executable = _native.emulate_hopper(
        thread_code, "<threads>", zlib.crc32(thread_code.encode()) + grid[0]
    )
    values = [ctypes.addressof(value) if isinstance(value, ctypes.Array) else value for value in arguments]
    scratch = 0, 0
    HostLauncher(types, checks_bounds=True)(executable, grid, [*values, *scratch])


class Launcher:
    global_scratch_size = 0

    def __init__(self, source, metadata):
        entry = get_cache_manager(metadata.hash)
        binary = "hsaco" if metadata.target.backend == "hip" else "cubin"
        self.ttir, self.binary = (Path(entry.get_file(f"{source.name}.{kind}")) for kind in ("ttir", binary))
        self.kinds, self.metadata = list(source.signature.values()), metadata
        threads = entry.get_file(f"{source.name}.threads")
        self.thread_code = threads and Path(threads).read_text()
        self.kernel = None if threads else anytile.compile(self.ttir, "reference")

    def __call__(self, x, y, z, stream, function, packed, described, enter, exit, *arguments):
        assert function == self.binary.read_bytes()
        assert packed == (self.metadata.num_warps, self.metadata.num_ctas, self.metadata.shared)
        if self.thread_code:
            emulate(self.thread_code, (x, y, z), list(_passed(self.kinds, arguments, TensorMap.for_emulator)))
        else:
            self.kernel[(x, y, z)](*_passed(self.kinds, arguments, TensorMap.for_reference))


class StandIn:
    """For Triton's NVIDIA or AMD driver. The handle of a loaded function is its binary."""

    multiprocessors = 2
    """Few, so that each block of a persistent kernel runs several programs."""

    def __init__(self, target=H100):
        self.utils, self.launcher_cls, self.target = self, Launcher, target

    def get_current_target(self):
        return self.target

    def get_current_device(self):
        return f"stand-in for {self.target.arch}"

    def get_current_stream(self, device):
        return 0

    def get_device_properties(self, device):
        return {"max_shared_mem": 232448, "multiprocessor_count": self.multiprocessors}

    def load_binary(self, name, cubin, shared, device):
        return name, cubin, 0, 0, 1024

    def unload_module(self, module):
        pass

    def fill_tma_descriptor(self, address, swizzle, size, element_type, box, extents, strides, pads_with_nan):
        """With the rules of `cuTensorMapEncodeTiled`."""
        assert address % 16 == 0 and len(box) == len(extents) == len(strides) <= 5 and strides[-1] == 1
        assert all(0 < extent < 2**31 for extent in extents) and not pads_with_nan
        assert all(0 < stride * size < 2**40 and stride * size % 16 == 0 for stride in strides[:-1])
        assert all(0 < extent <= 256 for extent in box) and box[-1] * size % 16 == 0
        assert swizzle == 0 or box[-1] * size <= 16 << swizzle
        return TensorMap(address, extents, strides, box, size, 16 << swizzle if swizzle else 0)


@contextlib.contextmanager
def standing_in(target=H100):
    with (
        mock.patch.object(backends[BACK_ENDS[target.backend]].driver, "is_active", staticmethod(lambda: True)),
        mock.patch.object(triton.runtime.driver, "_default", StandIn(target)),
    ):
        anytile.enable(target.backend)
        try:
            yield
        finally:
            anytile.enable("reference")


class Gpu:
    def __init__(self, memory):
        self.memory = memory

    def __getattr__(self, name):
        return getattr(self.memory, name)

    def active(self):
        """While this is entered, Triton launches on the GPU or on its stand-in."""
        return contextlib.nullcontext() if self.is_gpu else standing_in()

    def launch(self, function, grid, *args, anytile_native=False, **kwargs):
        """Each test says which route it is about, and most are about the one through Triton."""
        with self.active():
            return function[grid](*args, anytile_native=anytile_native, **kwargs)


def settings_of(kernel):
    return Settings.from_json(kernel.metadata.anytile_settings)


def uses_tma(kernel):
    return "cp.async.bulk.tensor" in kernel.asm["ptx"]


def assert_same_numbers(actual, expected):
    torch.testing.assert_close(actual.cpu().float(), expected.cpu().float(), rtol=0, atol=0, equal_nan=True)

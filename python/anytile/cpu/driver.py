"""The launching half of the back end."""

from __future__ import annotations

import operator
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from anytile import _native, cache, opencl, versions
from anytile.cpu.compiler import INTERPRETED, device_of, interpret, opencl_device
from anytile.cpu.variants import Variants
from anytile.errors import CacheError, compiling
from anytile.host import HostLauncher, flatten


def _values(kinds: Sequence[Any], arguments: Sequence[Any]) -> Iterator[Any]:
    for kind, argument in zip(kinds, arguments, strict=False):
        if isinstance(kind, tuple):
            yield from _values(kind, argument)
        elif kind != "constexpr":
            yield from flatten(argument)


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        is_native = metadata.device == "cpu"
        self._launch = (opencl.Launcher if metadata.device == "opencl" else HostLauncher)(
            metadata.argument_types,
            checks_bounds=not is_native,
            is_checked=is_native and metadata.anytile_checked,
            text=metadata.text,
            file="<ttir>",
            name=metadata.name,
        )
        self._kinds = list(source.signature.values())
        passed = [position for position, kind in enumerate(self._kinds) if kind != "constexpr"]
        self._values: Callable[[Any], Sequence[Any]] = lambda arguments: tuple(_values(self._kinds, arguments))
        is_flat = not any(isinstance(kind, tuple) or kind.startswith("tensordesc") for kind in self._kinds)
        if is_flat and len(passed) > 1:
            self._values = operator.itemgetter(*passed)
        self.variants = Variants(metadata) if hasattr(metadata, "bounds") else None

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: Any,
        executable: _native.Executable,
        packed_metadata: Any,
        launch_metadata: Any,
        enter_hook: Callable[[Any], None] | None,
        exit_hook: Callable[[Any], None] | None,
        *arguments: Any,
    ) -> None:
        values = self._values(arguments)
        if self.variants and x * y * z >= self.variants.least_programs:
            executable = self.variants.choose(executable, x * y * z, values)
        if enter_hook is not None:
            enter_hook(launch_metadata)
        self._launch(executable, (x, y, z), values)
        if exit_hook is not None:
            exit_hook(launch_metadata)


class Event:
    """A launch has finished when it returns, so a clock can stand in for a CUDA event."""

    def __init__(self, enable_timing: bool = True) -> None:
        self.seconds = 0.0

    def record(self) -> None:
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: Event) -> float:
        return (end.seconds - self.seconds) * 1000


def _triton_reads_default_backend() -> bool:
    """Triton 3.6 does not, and would fail on finding two active drivers."""
    return "TRITON_DEFAULT_BACKEND" in sys.modules["triton.runtime.driver"]._create_driver.__code__.co_consts


class CpuDriver(DriverBase):
    launcher_cls = Launcher

    def __init__(self, device: str = "cpu", policy: str | None = None) -> None:
        super().__init__()
        if opencl.is_named(device):
            device = opencl.choose(device).key
        if device != "cpu":
            arch = f"{device}+{policy}" if policy else device
        else:
            with compiling():
                arch = _native.host_cpu()[0]
        self.target = GPUTarget("cpu", arch, 1)
        self.utils = self

    @classmethod
    def is_active(cls) -> bool:
        """Triton allows one active driver, so beside a GPU this one waits to be asked for."""
        from triton.backends import backends

        if os.environ.get("TRITON_DEFAULT_BACKEND") == "cpu" and _triton_reads_default_backend():
            return True
        return not any(backend.driver.is_active() for name, backend in backends.items() if name != "cpu")

    def get_current_target(self) -> GPUTarget:
        return self.target

    def get_current_device(self) -> str:
        """Triton keeps each device's kernels apart by this, so it must not be a GPU's number."""
        return str(self.target.arch)

    def set_current_device(self, device: Any) -> None:
        """There is only one."""

    def get_current_stream(self, device: Any = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_properties(self, device: Any) -> dict[str, int]:
        """Nothing runs out. Callers divide these by what a kernel uses, so a kernel claims one of each."""
        cores = _native.thread_count()
        return {"max_shared_mem": 1 << 30, "max_num_regs": 1 << 16, "multiprocessor_count": cores, "warpSize": 1}

    def load_binary(self, name: str, sealed: bytes, shared: int, device: Any) -> tuple[Any, Any, int, int, int]:
        """The module, the function, its registers, its spills and its limit on threads."""
        if (binary := cache.unseal(sealed)) is None:
            raise CacheError(f"error: Triton's cache has a damaged copy of {name}\nnote: delete the cache")
        with compiling():
            if device_of(self.target)[0] in INTERPRETED:
                warps, text = binary.decode().split("\n", 1)
                executable = interpret(self.target, text, name, int(warps))[1]
            elif device_of(self.target)[0] == "opencl":
                executable = opencl.Program.from_bytes(binary).load(opencl_device(self.target))
            else:
                executable = _native.load(binary)
        versions.spare_cpu_kernels()
        return versions.CPU_MODULE, executable, 1, 0, 1 << 30

    def unload_module(self, module: Any) -> None:
        """It is a GPU's, whose driver is not active, so it stays loaded."""

    def map_python_to_cpp_type(self, ty: str) -> str:
        if ty.startswith("*"):
            return "void*"
        if ty[0] in "iu":
            return f"{'u' if ty[0] == 'u' else ''}int{max(int(ty[1:]), 8)}_t"
        return "double" if ty == "fp64" else "float"

    def get_benchmarker(self) -> Any:
        from triton.testing import do_bench

        return do_bench

    def get_device_interface(self) -> Any:
        return SimpleNamespace(Event=Event, synchronize=lambda: None)

    def get_empty_cache_for_benchmark(self) -> None:
        """Benchmarks run with warm caches."""

    def clear_cache(self, buffer: None) -> None:
        """See `get_empty_cache_for_benchmark`."""

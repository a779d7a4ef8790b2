"""The CPU's driver, with the answers that Triton's CUDA driver would give."""

import functools
import time
from collections.abc import Callable
from typing import Any

import torch
from triton.backends.compiler import GPUTarget

from anytile.as_cuda import gpu, places
from anytile.cpu.driver import CpuDriver


class _DeviceIndex(int):
    """0 to a script. Triton keeps each device's kernels apart by it, and these are not those of a real GPU 0."""

    def __hash__(self) -> int:
        return id(self)


@functools.cache
def _index_for(target: GPUTarget, claimed: GPUTarget) -> _DeviceIndex:
    return _DeviceIndex(0)


@functools.cache
def _cuda_target(capability: int) -> GPUTarget:
    """A kernel keeps its target from one `enable` to the next, so it must stay the same object."""
    return GPUTarget("cuda", capability, 32)


def _time_once(launch: Callable[[], Any], quantiles: Any = None, **options: Any) -> Any:
    """For the autotuner. Which configuration is fastest here says nothing of a GPU, so a rough answer will do."""
    launch()  # This one compiles.
    start = time.perf_counter()
    launch()
    milliseconds = (time.perf_counter() - start) * 1000
    return [milliseconds] * len(quantiles) if quantiles else milliseconds


class StandInDriver(CpuDriver):
    def __init__(self, device: str, policy: str | None, properties: gpu.Properties) -> None:
        super().__init__(device, policy)
        self._properties = properties
        self.claimed = _cuda_target(10 * properties.major + properties.minor)
        self._index = _index_for(self.target, self.claimed)

    def make_backend(self, stock: Callable[[Any], Any], target: Any) -> Any:
        """Replaces Triton's function. An equal target that the user has made is still compiled for a GPU."""
        return stock(self.target if target is self.claimed else target)

    def get_current_target(self) -> GPUTarget:
        return self.claimed

    def get_current_device(self) -> Any:
        return self._index

    def get_active_torch_device(self) -> Any:
        return places.GPU

    def get_device_capability(self, device: Any = None) -> tuple[int, int]:
        return self._properties.major, self._properties.minor

    def get_benchmarker(self) -> Any:
        return _time_once

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_device_properties(self, device: Any) -> dict[str, int]:
        return {
            "max_shared_mem": self._properties.shared_memory_per_block_optin,
            "max_num_regs": self._properties.regs_per_multiprocessor,
            "multiprocessor_count": self._properties.multi_processor_count,
            "warpSize": self._properties.warp_size,
            "sm_clock_rate": self._properties.clock_rate,
            "mem_clock_rate": self._properties.memory_clock_rate,
            "mem_bus_width": self._properties.memory_bus_width,
        }


def bench_without_graph(fn: Any, rep: int = 20, grad_to_none: Any = None, quantiles: Any = None, **rest: Any) -> Any:
    """Replaces `do_bench_cudagraph`, whose graph only spares the cost of launching."""
    from triton.testing import do_bench

    return do_bench(fn, rep=rep, grad_to_none=grad_to_none, quantiles=quantiles, **rest)

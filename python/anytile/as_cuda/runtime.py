"""What stands in for the functions of `torch.cuda` and `torch.accelerator`."""

import collections
import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any

import torch

from anytile.as_cuda import gpu, places, streams, tensors

_StockGenerator: Any = torch._C.Generator


class _AnyGenerator(type(_StockGenerator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, _StockGenerator)


class Generator(_StockGenerator, metaclass=_AnyGenerator):
    """The CPU's generator, which remembers the device that it was asked for."""

    def __new__(cls, device: Any = "cpu") -> Any:
        return super().__new__(cls) if places.resolve(device) is places.GPU else _StockGenerator(device)

    @property
    def device(self) -> Any:
        return places.GPU


class Device(contextlib.nullcontext[None]):
    """`torch.cuda.device`."""

    def __init__(self, device: Any) -> None:
        super().__init__()
        _check(device)
        self.idx = 0


def _check(device: Any = None) -> None:
    if isinstance(device, int):
        gpu.check_index(device)
    elif device is not None and not isinstance(device, Device) and places.resolve(device) is not places.GPU:
        raise ValueError(f"Expected a cuda device, but got: {device}")


def _of_device(answer: Any) -> Callable[..., Any]:
    def query(device: Any = None) -> Any:
        _check(device)
        return answer

    return query


def always(answer: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: answer


def refusing(what: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: gpu.refuse(what)


class Graph:
    """`torch.cuda.CUDAGraph`. It stays a class, since annotations name it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        gpu.refuse("a CUDA graph")


def profile_host(stock: Callable[..., Any], profiler: Any, *args: Any, **options: Any) -> Any:
    """Replaces the constructor of PyTorch's profiler. What would be the GPU's events are the CPU's."""
    options.pop("use_cuda", None)
    return stock(profiler, *args, **options | {"use_device": None, "use_cpu": True})


def real_metadata(extractors: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint compares what it notes of a tensor within an op, where no mode is on, with what it sees later."""
    return {name: functools.partial(tensors.without_modes, extract) for name, extract in extractors.items()}


def device_module(stock: Callable[..., Any], device: Any = None) -> Any:
    return stock("cuda" if device is None else device)


def _shared_functions() -> dict[str, Any]:
    """Memory is not counted, so each of its statistics is 0."""
    counters = ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved")
    idle = ("empty_cache", "reset_peak_memory_stats", "reset_accumulated_memory_stats", "synchronize")
    return {
        **dict.fromkeys(counters, always(0)),
        **dict.fromkeys(idle, always(None)),
        "is_available": always(True),
        "device_count": always(1),
        "memory_stats": lambda device=None: collections.defaultdict(int),
        "current_stream": streams.current_stream,
        "set_stream": streams.set_stream,
    }


def _memory_info(device: Any = None) -> tuple[int, int]:
    page = os.sysconf("SC_PAGE_SIZE")
    return os.sysconf("SC_AVPHYS_PAGES") * page, os.sysconf("SC_PHYS_PAGES") * page


def cuda_functions(properties: gpu.Properties) -> dict[str, Any]:
    """The host and the GPU share one default generator."""
    generator = torch.default_generator
    idle: tuple[str, ...] = ("init", "ipc_collect", "reset_max_memory_allocated", "set_per_process_memory_fraction")
    idle += ("set_sync_debug_mode", "_sleep")
    return {
        **_shared_functions(),
        **dict.fromkeys(idle, always(None)),
        "current_device": always(0),
        "is_initialized": always(True),
        "get_sync_debug_mode": always(0),
        "ExternalStream": streams.Stream,
        "set_device": _check,
        "device": Device,
        "device_of": lambda tensor: Device(0),
        "get_device_properties": _of_device(properties),
        "get_device_name": _of_device(properties.name),
        "get_device_capability": _of_device((properties.major, properties.minor)),
        "get_arch_list": lambda: [f"sm_{properties.major}{properties.minor}"],
        "is_bf16_supported": always(True),
        "mem_get_info": _memory_info,
        "memory_summary": always(""),
        "Event": streams.Event,
        "Stream": streams.Stream,
        "stream": streams.on_stream,
        "StreamContext": streams.on_stream,
        "default_stream": streams.default_stream,
        "default_generators": (generator,),
        **dict.fromkeys(("manual_seed", "manual_seed_all"), lambda seed: generator.manual_seed(int(seed))),
        **dict.fromkeys(("seed", "seed_all"), lambda: None),
        "initial_seed": generator.initial_seed,
        "get_rng_state": lambda device="cuda": generator.get_state(),
        "get_rng_state_all": lambda: [generator.get_state()],
        "set_rng_state": lambda new_state, device="cuda": generator.set_state(new_state),
        "set_rng_state_all": lambda new_states: generator.set_state(next(iter(new_states))),
        "is_current_stream_capturing": always(False),
        "CUDAGraph": Graph,
        "graph": Graph,
        "make_graphed_callables": Graph,
        # Whatever else reaches for CUDA calls this first.
        "_lazy_init": refusing("this call to CUDA"),
    }


def accelerator_functions() -> dict[str, Any]:
    return {
        **_shared_functions(),
        **dict.fromkeys(("current_device_index", "current_device_idx"), always(0)),
        **dict.fromkeys(("set_device_index", "set_device_idx"), _check),
        "current_accelerator": always(torch.device("cuda")),
        "device_index": Device,
        "get_memory_info": _memory_info,
    }

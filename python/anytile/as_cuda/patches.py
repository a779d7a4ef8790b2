"""Every place where standing in for a GPU changes PyTorch or Triton."""

from types import ModuleType
from typing import Any

import torch
import triton.compiler
import triton.testing
from triton.backends import backends

from anytile.as_cuda import autocast, extensions, gpu, legacy, places, runtime, streams, tensors, widening
from anytile.as_cuda.driver import StandInDriver, bench_without_graph
from anytile.as_cuda.runtime import always, refusing
from anytile.host import HostLauncher
from anytile.patching import Patch, hook, value

_CHECKPOINT = "torch.utils.checkpoint"
_EXTENSIONS = "torch.utils.cpp_extension"
_CUDA_VERSION = "12.8"


def _replace_all(modules: list[ModuleType], functions: dict[str, Any]) -> list[Patch]:
    return [
        Patch(module, name, value(function), "there is no GPU to ask")
        for module in modules
        for name, function in functions.items()
        if hasattr(module, name) and not isinstance(getattr(module, name), ModuleType)
    ]


def table(driver: StandInDriver, properties: gpu.Properties) -> list[Patch]:
    cuda_modules = [torch.cuda, torch.cuda.graphs, torch.cuda.memory, torch.cuda.random, torch.cuda.streams]
    ranges = dict.fromkeys(("range_push", "range_pop", "range_start", "range_end", "mark"), always(0))
    return [
        # PyTorch's view of the device
        *_replace_all(cuda_modules, runtime.cuda_functions(properties)),
        *_replace_all([torch.accelerator], runtime.accelerator_functions()),
        *_replace_all([torch.cuda.nvtx], ranges),
        *_replace_all([torch.cuda.profiler], dict.fromkeys(("start", "stop"), always(None))),
        *_replace_all([torch.cuda], legacy.TYPES),
        Patch(torch, "set_default_tensor_type", hook(legacy.set_default_type), "it takes those types"),
        Patch(torch.version, "cuda", lambda stock: stock or _CUDA_VERSION, "PyTorch may be built for the CPU alone"),
        Patch(torch.backends.cuda, "is_built", value(always(True)), "likewise"),
        Patch(torch, "Generator", value(runtime.Generator), "no mode sees a generator being made"),
        *_replace_all([torch], {"Event": streams.Event, "Stream": streams.Stream}),
        *_replace_all([torch._C], {"_cuda_getCurrentRawStream": always(0)}),
        Patch(torch, "get_device_module", hook(runtime.device_module), "its default is the accelerator's"),
        Patch(torch.autograd.profiler.profile, "__init__", hook(runtime.profile_host), "it would trace CUDA"),
        Patch(torch.backends.cudnn, "is_acceptable", value(always(False)), "an RNN would call cuDNN"),
        Patch("torch.nn.parallel.data_parallel", "_get_available_device_type", value(always(None)), "nothing to split"),
        Patch(_CHECKPOINT, "_allowed_determinism_checks_to_fns", runtime.real_metadata, "it compares devices"),
        Patch(torch.Tensor, "record_stream", value(always(None)), "it would refuse our streams"),
        Patch(torch.serialization, "_package_registry", places.with_locations, "a file says where a tensor was"),
        Patch(torch.autocast, "__enter__", hook(autocast.enter), "the CPU's autocast follows CUDA's"),
        Patch(torch.autocast, "__exit__", hook(autocast.leave), "and ends with it"),
        Patch(widening, "library", widening.register, "a GPU computes these ops in float32"),
        # Code for a real GPU
        Patch(torch, "compile", value(extensions.compile_eagerly), "Inductor would compile for the GPU"),
        Patch(torch.library.Library, "impl", hook(extensions.register_kernel), "a custom op may be for CUDA alone"),
        Patch(_EXTENSIONS, "_jit_compile", hook(extensions.build_extension), "a CUDA extension cannot run"),
        Patch(_EXTENSIONS, "CUDAExtension", value(refusing("a CUDA extension")), "likewise"),
        Patch("torch.distributed", "init_process_group", hook(extensions.start_process_group), "nor can NCCL"),
        # Triton
        Patch(triton.compiler, "make_backend", hook(driver.make_backend), "the CUDA target is the CPU"),
        Patch(triton.compiler.compiler, "make_backend", hook(driver.make_backend), "likewise"),
        Patch(backends["nvidia"].driver, "is_active", value(staticmethod(always(False))), "it would ask PyTorch"),
        Patch(triton.testing, "do_bench_cudagraph", value(bench_without_graph), "there are no graphs"),
        Patch(HostLauncher, "__call__", hook(tensors.without_modes), "a launch takes only the CPU's tensors"),
    ]

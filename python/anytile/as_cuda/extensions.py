"""Hooks on what would build or call code for a real GPU."""

import inspect
from collections.abc import Callable
from typing import Any

import torch

from anytile.as_cuda import gpu, places

Stock = Callable[..., Any]
_kernels: dict[str, dict[str, Any]] = {}
"""For each custom op, its Python kernels for "CPU" and "CUDA"."""


def register_kernel(stock: Stock, library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any) -> Any:
    """Replaces `Library.impl`. PyTorch picks the CPU's kernel for every tensor, so that one picks again."""
    key = dispatch_key or library.dispatch_key
    if key not in ("CPU", "CUDA") or library.ns == "aten":
        return stock(library, op_name, fn, dispatch_key, **options)
    name = (op_name if isinstance(op_name, str) else op_name.name()).split("::")[-1]
    entry = f"{library.ns}/{name}/CPU"

    def choose(*args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            tensors = [it for it in torch.utils._pytree.tree_leaves((args, kwargs)) if isinstance(it, torch.Tensor)]
            wanted = "CUDA" if any(map(places.is_on_gpu, tensors)) else "CPU"
        return kernels.get(wanted, fn)(*args, **kwargs)

    if entry not in torch.library._impls or entry not in _kernels:
        kernels = _kernels[entry] = {}
        stock(library, op_name, choose, "CPU", **options)
    _kernels[entry][key] = fn


def compile_eagerly(model: Any = None, **options: Any) -> Any:
    """Replaces `torch.compile`, which would generate code for the GPU that it is told of."""
    return compile_eagerly if model is None else model


def build_extension(stock: Stock, *args: Any, **options: Any) -> Any:
    """Replaces the function behind `load` and `load_inline` in `torch.utils.cpp_extension`."""
    given = inspect.signature(stock).bind(*args, **options).arguments
    if given.get("with_cuda") or any(str(file).endswith((".cu", ".cuh")) for file in given["sources"]):
        gpu.refuse(f"the CUDA extension {given['name']!r}")
    return stock(*args, **options)


def start_process_group(stock: Stock, backend: Any = None, *args: Any, **options: Any) -> Any:
    if "nccl" in str(backend):
        gpu.refuse('NCCL, unlike the back end "gloo",')
    return stock(backend or "gloo", *args, **options)

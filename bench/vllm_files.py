"""Imports the few files of vLLM that hold its Triton kernels, and stubs the rest of it.

Install it with `pip install --no-deps -r bench/requirements.txt`.
"""

import enum
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
import types
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import triton
import triton.language as tl

_REAL = (
    "vllm.model_executor.kernels.linear.mixed_precision.triton_w4a16",
    "vllm.model_executor.layers.batch_invariant",
    "vllm.model_executor.layers.fused_moe.fused_moe",
    "vllm.model_executor.layers.mamba.ops.",
    "vllm.model_executor.layers.quantization.awq_triton",
    "vllm.model_executor.layers.quantization.compressed_tensors.triton_scaled_mm",
    "vllm.model_executor.layers.quantization.utils.int8_utils",
    "vllm.utils.math_utils",
    "vllm.v1.attention.ops.",
)


class _Platform:
    """An H100."""

    def is_cuda(self) -> bool:
        return True

    is_cuda_alike = is_cuda

    def is_rocm(self) -> bool:
        return False

    is_xpu = is_rocm

    def has_device_capability(self, capability: int) -> bool:
        return capability <= 90

    def get_device_capability(self) -> tuple[int, int]:
        return 9, 0

    def get_device_name(self) -> str:
        return "NVIDIA H100 80GB HBM3"

    def fp8_dtype(self) -> Any:
        return torch.float8_e4m3fn


class KVQuantMode(enum.IntEnum):
    NONE = 0
    FP8_PER_TENSOR = 1
    INT8_PER_TOKEN_HEAD = 2
    FP8_PER_TOKEN_HEAD = 3


def _count_multiprocessors(device: int | None) -> int:
    return int(triton.runtime.driver.active.utils.get_device_properties(device)["multiprocessor_count"])


_STUBBED_VALUES: dict[str, dict[str, Any]] = {
    "vllm.envs": {"VLLM_BATCH_INVARIANT": False, "VLLM_TUNED_CONFIG_FOLDER": None},
    "vllm.model_executor.kernels.linear.mixed_precision.MPLinearKernel": {
        "MPLinearKernel": object,
        "MPLinearLayerConfig": object,
    },
    "vllm.model_executor.layers.fused_moe": {"get_config": lambda: None},
    "vllm.platforms": {"current_platform": _Platform()},
    "vllm.triton_utils": {"tl": tl, "triton": triton, "HAS_TRITON": True},
    "vllm.utils.platform_utils": {"num_compute_units": _count_multiprocessors},
    "vllm.v1.kv_cache_interface": {"KVQuantMode": KVQuantMode},
}


class _Stubs(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, root: Path) -> None:
        self._root = root

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name.partition(".")[0] != "vllm":
            return None
        if name.startswith(_REAL):
            return importlib.util.spec_from_file_location(name, self._root / f"{name.replace('.', '/')}.py")
        return importlib.machinery.ModuleSpec(name, self, is_package=True)

    def exec_module(self, module: types.ModuleType) -> None:
        vars(module).update(_STUBBED_VALUES.get(module.__name__, {}), __getattr__=_stub)


def _stub(name: str) -> Any:
    if name.startswith("__") or name == "envs":
        raise AttributeError(name)
    return mock.MagicMock(name=name)


def load(name: str) -> Any:
    """A module of vLLM's, by its name within the package."""
    if "vllm" not in sys.modules:
        spec = importlib.util.find_spec("vllm")
        if not spec or not spec.submodule_search_locations:
            raise ModuleNotFoundError("vLLM is needed: pip install --no-deps -r bench/requirements.txt")
        sys.meta_path.insert(0, _Stubs(Path(next(iter(spec.submodule_search_locations))).parent))
    return importlib.import_module(f"vllm.{name}")

"""What differs between Triton's releases. Each difference is probed for, not looked up by version.

The compiler reads the IR of every release, and prints that of 3.6: see `lib/Import/Versions.cpp`.
Triton is imported only inside the functions, since it imports anytile.
"""

import dataclasses
import functools
import inspect
import re
import warnings
from types import SimpleNamespace
from typing import Any

OLDEST, NEWEST = (3, 6), (3, 9)
CPU_MODULE = "cpu"
"""Stands for the handle of a loaded module. Our code is freed with its last reference."""


@dataclasses.dataclass(frozen=True)
class Features:
    block_pointers: bool
    """Its IR has them."""
    rounding_flag: bool
    """A host descriptor may ask for tf32."""
    gpu_barrier: bool
    flat_descriptors: bool
    cache_policies: bool


@functools.cache
def features() -> Features:
    from triton._C.libtriton import ir
    from triton.language import core
    from triton.tools.tensor_descriptor import TensorDescriptor

    context = ir.context()
    ir.load_dialects(context)
    builder = ir.builder(context)
    module = builder.create_module()
    function = builder.get_or_insert_function(module, "probe", builder.get_function_ty([], []), "public", False)
    module.push_back(function)
    builder.set_insertion_point_to_start(function.add_entry_block())
    builder.create_barrier()
    builder.ret([])
    descriptor = builder.create_tensor_descriptor_type(builder.get_block_ty(builder.get_float_ty(), [4]), False)
    return Features(
        block_pointers=hasattr(builder, "create_make_block_ptr"),
        rounding_flag=hasattr(TensorDescriptor, "round_f32_to_tf32"),
        gpu_barrier="gpu.barrier" in str(module),
        flat_descriptors="tensor<" not in str(descriptor),
        cache_policies=hasattr(core, "_CachePolicy"),
    )


def problem() -> str:
    """What is wrong with the installed version, if anything."""
    import triton

    if OLDEST <= tuple(map(int, re.findall(r"\d+", triton.__version__)[:2])) <= NEWEST:
        return ""
    return "anytile is tested with Triton {}.{} to {}.{}, and this is {}".format(*OLDEST, *NEWEST, triton.__version__)


@functools.cache
def warn_if_untested() -> None:
    if found := problem():
        warnings.warn(found, RuntimeWarning, stacklevel=3)


# A string comes first in each pattern, so that nothing inside one is changed.
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_BARRIER = re.compile(_STRING + r"|(gpu\.barrier)\b")
_DESCRIPTOR = re.compile(_STRING + r"|(!tt\.tensordesc|(?<![\w.]))<tensor<([^<>]*)>>")
_HINTS = re.compile(_STRING + r"|( cacheModifier = \w+(?: evictionPolicy = \w+)?| evictionPolicy = \w+)( \{)?")


def _cache_policy(match: re.Match[str]) -> str:
    hints = {"cacheModifier": "none", "evictionPolicy": "evict_normal", **dict(re.findall(r"(\w+) = (\w+)", match[1]))}
    policy = "#tt.cache_policy<cache_modifier = {cacheModifier}, eviction_policy = {evictionPolicy}>".format(**hints)
    return " {cachePolicy = " + policy + (", " if match[2] else "}")


def respell(text: str) -> str:
    """IR that the compiler printed, as the installed Triton reads it."""
    if "gpu.barrier" in text and not features().gpu_barrier:
        text = _BARRIER.sub(lambda it: "ttg.barrier all" if it[1] else it[0], text)
    if "tensordesc" in text and "tt.make_tensor_ptr" not in text and features().flat_descriptors:
        text = _DESCRIPTOR.sub(lambda it: f"{it[1]}<{it[2]}>" if it[2] else it[0], text)
    if ("cacheModifier" in text or "evictionPolicy" in text) and features().cache_policies:
        text = _HINTS.sub(lambda it: _cache_policy(it) if it[1] else it[0], text)
    return text


def loses_by_import(text: str) -> bool:
    """Whether this IR has ops that the importer replaces by slower ones, which a GPU is better off without."""
    return bool(re.search(r"tt\.(atomic_(load|store|poll)|approx_divf) ", text))


def method_of(operator: str | tuple[str, ...]) -> str:
    """The name of an operator's method, which the front end gives alone or with its reflection."""
    return operator if isinstance(operator, str) else operator[0]


@functools.cache
def spare_cpu_kernels() -> None:
    """Triton has the active driver unload a kernel that dies, whichever driver loaded it. This outlasts `disable`."""
    from triton.compiler import CompiledKernel

    if unload := getattr(CompiledKernel, "__del__", None):
        spared = (None, CPU_MODULE)  # Globals may be gone by the time that a kernel dies.
        CompiledKernel.__del__ = lambda it: getattr(it, "module", None) in spared or unload(it)


def encode_descriptor(address: int, shape: list[int], strides: list[int], layout: dict[str, Any]) -> Any:
    """The hardware's own descriptor."""
    from triton.backends.nvidia.driver import make_tensordesc_arg

    base = SimpleNamespace(data_ptr=lambda: address)
    tensor = SimpleNamespace(base=base, shape=shape, strides=strides, padding="zero", round_f32_to_tf32=False)
    return make_tensordesc_arg(*(tensor, layout, None)[: _arity(make_tensordesc_arg)])[0]


@functools.cache
def _arity(function: Any) -> int:
    return len(inspect.signature(function).parameters)

"""What differs between Triton's releases. Each difference is probed for, not looked up by version.

The compiler reads the IR of every release, and prints that of 3.6: see `lib/Import/Versions.cpp`.
Triton is imported only inside the functions, since it imports anytile.
"""

import dataclasses
import functools
import inspect
import re
import warnings
from collections.abc import Callable
from typing import Any

from anytile import _native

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


def respell(text: str) -> str:
    """IR that the compiler printed, as the installed Triton reads it."""
    found = features()
    return _native.respell(text, found.gpu_barrier, found.flat_descriptors, found.cache_policies)


def method_of(operator: str | tuple[str, ...]) -> str:
    """The name of an operator's method, which the front end gives alone or with its reflection."""
    return operator if isinstance(operator, str) else operator[0]


@functools.cache
def spare_cpu_kernels() -> None:
    """Triton has the active driver unload a kernel that dies, whichever driver loaded it. This outlasts `disable`."""
    from triton.compiler import CompiledKernel

    if unload := getattr(CompiledKernel, "__del__", None):
        spared = (None, CPU_MODULE)  # Globals may be gone by the time that a kernel dies.
        CompiledKernel.__del__ = lambda kernel: getattr(kernel, "module", None) in spared or unload(kernel)


def bare_launcher(launcher: Any) -> tuple[Callable[..., None], tuple[Any, ...]]:
    """What to call in place of Triton's launcher, and what that takes between the function and the metadata.

    In 3.6, a kernel with no scratch memory can skip the launcher's Python, which takes a microsecond.
    """
    from triton.backends.nvidia.driver import CudaLauncher

    if type(launcher) is not CudaLauncher or launcher.global_scratch_size or launcher.profile_scratch_size:
        return launcher, ()
    if list(inspect.signature(launcher).parameters)[-2:] != ["function", "args"]:
        return launcher, ()
    return launcher.launch, (launcher.launch_cooperative_grid, launcher.launch_pdl, None, None)


def tensor_map_encoder() -> Callable[..., Any]:
    """The active driver's binding of `cuTensorMapEncodeTiled`."""
    import triton

    utils = triton.runtime.driver.active.utils
    encode: Callable[..., Any] = getattr(utils, "fill_tma_descriptor_tiled", None) or utils.fill_tma_descriptor
    return encode

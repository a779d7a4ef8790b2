"""Switching anytile on and off."""

import contextlib
import importlib
import os
import threading
import warnings
from typing import Any

from anytile import freezing, loading, opencl, patching, torch_modes, versions
from anytile.errors import Error
from anytile.settings import STRICT, Checked, choose_as_cuda, choose_checked, choose_policy

DEVICES = ("cpu", "cuda", "hip", "reference", "xe", "opencl")

_lock = threading.RLock()
_undo = contextlib.ExitStack()
_is_enabling = False


def enable(
    device: str | None = None, *, policy: str | None = None, checked: Checked | None = None, as_cuda: bool | None = None
) -> None:
    """Gives plain `@triton.jit` kernels anytile's language, and runs them on `device`.

    `device` is "cpu", "cuda", "hip" for AMD, "reference", or "xe" for the Xe emulator. The default is the
    NVIDIA or AMD GPU where there is one, else the CPU. Beside another vendor's GPU, it is to warn and
    leave Triton as it is.
    "opencl" is an Intel GPU or CPU through OpenCL; "opencl:1", "opencl:cpu" or "opencl:arc" chooses among several.
    `policy` says how an odd axis is made legal for a GPU: "auto", "pad" or "split". Given one, the
    reference interpreter runs what a GPU would.
    `checked`, or `ANYTILE_CHECKED=1`, runs kernels on the CPU with their accesses, divisions and slices checked.
    As "strict", it also finds races, reads of unwritten memory and false promises.
    `as_cuda`, or `ANYTILE_AS_CUDA=1`, has the CPU stand in for a CUDA GPU, to PyTorch and to Triton.
    """
    global _is_enabling
    loading.require_library()
    versions.warn_if_untested()
    policy, checked = choose_policy(policy), choose_checked(checked)
    as_cuda = choose_as_cuda(as_cuda)
    with _lock:
        _is_enabling = True
        try:
            if as_cuda and device == "cuda":
                device = "cpu"
            device = device or ("cpu" if checked or as_cuda else default_device())
            if device is None:
                warnings.warn(left_alone(), RuntimeWarning, stacklevel=2)
                disable()
            else:
                _enable(device, policy, checked, as_cuda)
        except (ImportError, AttributeError) as error:
            if versions.problem():
                raise _misfit(str(error)) from error
            raise
        finally:
            _is_enabling = False


def enable_for_torch() -> None:
    """PyTorch has just been imported under `ANYTILE_AS_CUDA=1`, perhaps by `enable` itself."""
    if not _is_enabling:
        enable()


def disable() -> None:
    """Takes anytile's language off Triton, and makes the driver that was active before `enable` active again."""
    with _lock:
        _undo.close()
        freezing.thaw()


def default_device() -> str | None:
    """None where Triton runs kernels through a back end that anytile does not have."""
    active = _active_back_ends()
    if "nvidia" in active:
        return "cuda"
    if "amd" in active:
        return "hip"
    return None if active else "cpu"


def left_alone() -> str:
    """Explains why there is no default device."""
    return (
        f"kernels run through Triton's {' and '.join(_active_back_ends())} back end, which anytile does not support, "
        'so anytile is not enabled; anytile.enable("cpu") runs them on the CPU instead'
    )


def _active_back_ends() -> list[str]:
    """Those that Triton would run a kernel through, apart from our own."""
    import triton
    from triton.backends import backends

    chosen = os.environ.get("TRITON_DEFAULT_BACKEND", "")
    names = [chosen] if chosen in backends else list(backends)
    active = [name for name in names if name != "cpu" and backends[name].driver.is_active()]
    # Beside two vendors' GPUs, the user picks a driver with `set_active`.
    picked = triton.runtime.driver._active
    if len(active) > 1 and picked is not None:
        return [name for name in active if isinstance(picked, backends[name].driver)] or [type(picked).__name__]
    return active


def _enable(device: str, policy: str | None, checked: Checked, as_cuda: bool) -> None:
    """Whatever can fail comes before the first change."""
    import triton
    from triton.backends import Backend, backends

    from anytile import patches
    from anytile.checking import empties
    from anytile.cpu.compiler import CpuBackend
    from anytile.cpu.driver import CpuDriver

    if device not in DEVICES and not opencl.is_named(device):
        raise ValueError(f"unknown device {device!r}: use one of {', '.join(DEVICES)}")
    if checked and device != "cpu":
        raise ValueError(f'checked mode needs the device "cpu", not {device!r}')
    modes = []
    more_patches: list[patching.Patch] = []
    if checked == STRICT and _imports_torch():
        modes.append(empties.torch_mode())
    if as_cuda:
        driver, mode, more_patches = _stand_in(device, policy)
        modes.append(mode)
    else:
        driver = _gpu_driver(device) if device in ("cuda", "hip") else CpuDriver(device, policy)
    table = patches.table(driver, device, policy, checked) + more_patches + (patches.for_modes() if modes else [])
    if triton.knobs.runtime.interpret:
        from anytile.interpreting import patches as interpreter_patches

        table += interpreter_patches.table()
    if absent := patching.missing(table):
        raise _misfit(f"it has no {', '.join(absent)}")

    disable()
    _undo.push(patching.apply(table))
    if modes:
        torch_modes.install(modes, _undo)
    # The entry point registers this too, but only in an installed package. Like that, it outlasts `disable`.
    backends.setdefault("cpu", Backend(CpuBackend, CpuDriver))


def _imports_torch() -> bool:
    try:
        importlib.import_module("torch")
    except ImportError:
        return False
    return True


def _stand_in(device: str, policy: str | None) -> tuple[Any, Any, list[patching.Patch]]:
    """The driver, the mode and the patches with which the CPU stands in for a GPU."""
    if not _imports_torch():
        raise Error("the CPU can stand in for a CUDA GPU only with PyTorch, which cannot be imported")
    from anytile.as_cuda import driver, gpu, patches, tensors

    properties = gpu.describe()
    stand_in = driver.StandInDriver(device, policy, properties)
    return stand_in, tensors.AsCuda(), patches.table(stand_in, properties)


def _gpu_driver(device: str) -> Any:
    import triton

    from anytile.cuda import stock

    stock.require_gpu(device)
    name = stock.BACK_ENDS[device]
    driver_class = triton.backends.backends[name].driver
    if isinstance(picked := triton.runtime.driver._active, driver_class):
        return picked
    try:
        return triton.runtime.driver.default if _active_back_ends() == [name] else driver_class()
    except (RuntimeError, OSError) as error:
        raise Error(f"Triton's {name} driver cannot start, so anytile is not enabled: {error}") from error


def _misfit(reason: str) -> Error:
    import triton

    supported = "{}.{} to {}.{}".format(*versions.OLDEST, *versions.NEWEST)
    return Error(
        f"anytile is tested with Triton {supported}, and this is {triton.__version__}, "
        f"in which its hooks do not fit: {reason}"
    )

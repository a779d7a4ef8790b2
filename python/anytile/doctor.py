"""`anytile doctor`: versions, devices and problems. Each device is tried with a small kernel."""

import importlib.metadata
import os
import platform
import tempfile
import warnings
from collections.abc import Callable

import numpy as np

import anytile
from anytile import _native, activation, loading, versions


def _version_of(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def _triton() -> str:
    import triton

    if problem := versions.problem():
        raise anytile.Error(problem)
    if triton.knobs.runtime.interpret:
        raise anytile.Error("TRITON_INTERPRET is set, so kernels run in Triton's interpreter and not through anytile")
    return str(triton.__version__)


def _library() -> str:
    loading.require_library()
    return "loaded"


def _default_device() -> str:
    if device := activation.default_device():
        return device
    return f"none: {activation.left_alone()}"


def _back_end() -> str:
    owners = [entry.value for entry in importlib.metadata.entry_points(group="triton.backends", name="cpu")]
    if set(owners) != {"anytile.cpu"}:
        raise anytile.Error(f"Triton's back end named cpu comes from {owners or 'nowhere'}, and not anytile alone")
    return "registered as cpu"


def _cache() -> str:
    import triton

    folder: str = triton.knobs.cache.dir
    try:
        os.makedirs(folder, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(1 << 20))
    except OSError as error:
        raise anytile.Error(f"{folder} cannot be written ({error.strerror}): set TRITON_CACHE_DIR") from None
    return folder


def _try_kernel(device: str) -> None:
    import triton
    import triton.language as tl

    @triton.jit
    def reverse(row: tl.tensor) -> None:
        at = row + tl.arange(0, 5)
        tl.store(at, tl.load(at)[::-1])

    row = np.arange(5, dtype=np.float32)
    anytile.enable(device, checked=False, as_cuda=False)
    try:
        reverse[(1,)](row)
    finally:
        anytile.disable()
    if row.tolist() != [4, 3, 2, 1, 0]:
        raise anytile.Error(f"a kernel that reverses 0 to 4 gave {row}")


def _cpu() -> str:
    _try_kernel("cpu")
    return f"{_native.host_cpu()[0]}, {_native.thread_count()} threads"


def _gpu(device: str) -> str:
    from anytile.cuda import stock

    if not stock.has_gpu(device):
        return f"no {stock.BACK_ENDS[device].upper()} GPU is available"
    import torch

    _try_kernel(device)
    arch = stock.target_of(None, device).arch
    return f"{torch.cuda.get_device_name()}, " + (
        f"sm_{arch}" if device == "cuda" else f"{arch}, HIP {torch.version.hip}"
    )


def _xe() -> str:
    _try_kernel("xe")
    return "emulated"


def _opencl() -> str:
    from anytile import opencl

    try:
        found = opencl.devices()
    except anytile.Error:
        return "no OpenCL loader is installed"
    if any(not device.problem for device in found):
        _try_kernel("opencl")
    return "\n".join(map(str, found)) or "no OpenCL device is available"


def examine(device: str | None = None) -> tuple[str, bool]:
    """The report, and whether all is well. On `device`, more kernels are checked, and timed."""
    checks: dict[str, Callable[[], str]] = {
        "anytile": lambda: _version_of("anytile"),
        "Python": lambda: f"{platform.python_version()}, {platform.system()} on {platform.machine()}",
        "Triton": _triton,
        "PyTorch": lambda: _version_of("torch"),
        "NumPy": lambda: np.__version__,
        "back end": _back_end,
        "cache": _cache,
        "library": _library,
    }
    if not loading.problem:
        checks |= {
            "default": _default_device,
            "cpu": _cpu,
            "cuda": lambda: _gpu("cuda"),
            "hip": lambda: _gpu("hip"),
            "opencl": _opencl,
            "xe": _xe,
        }
    if device and not loading.problem:
        from anytile import checkup

        checks |= checkup.checks_on(device)
    width = max(map(len, checks)) + 2
    lines, problems = [], 0
    for name, check in checks.items():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # They would repeat the problems.
                found = check()
        except Exception as error:
            found, problems = f"problem: {error}", problems + 1
        lines.append(f"{name:<{width}}" + found.replace("\n", "\n" + " " * width))
    settings = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(("ANYTILE_", "TRITON_"))]
    if settings:
        lines.append(f"{'settings':<{width}}{' '.join(sorted(settings))}")
    noun = "problem" if problems == 1 else "problems"
    lines.append(f"\n{problems or 'No'} {noun} found.")
    return "\n".join(lines), problems == 0

"""Checks the options of `anytile.compile`. Triton and LLVM answer some wrong ones by ending the process."""

import functools
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

_USUAL_NAMES = {"arch", "enable_fp_fusion", "num_stages", "num_warps", "wide_transpose"}
_FUSION_VARIABLES = {"TRITON_DEFAULT_FP_FUSION", "TRITON_FORCE_DISABLE_FP_FUSION"}
_CAPABILITIES_OF_EVERY_TRITON = (80, 86, 89, 90)
_DEFAULT_CAPABILITY = 90
_CUDA_RANGES = {
    "num_warps": (1, 2, 4, 8, 16, 32),
    "num_ctas": (1, 2, 4, 8, 16),
    "num_stages": range(129),
    "maxnreg": range(1, 1025),
    "ptx_version": range(10, 1000),
    "warp_size": (32,),
}
_HIP_RANGES = {
    "num_ctas": (1,),
    "num_stages": range(129),
    "waves_per_eu": range(17),
    "matrix_instr_nonkdim": (0, 16, 32),
    "kpack": (1, 2),
}
_MOST_THREADS = 1024


def fuses_floats(requested: bool | None) -> bool:
    """Whether a product and a sum may be rounded as one, by the option `enable_fp_fusion` and Triton's switches."""
    if "triton" not in sys.modules and not _FUSION_VARIABLES & os.environ.keys():
        return requested is None or bool(requested)  # This spares a command the time to import Triton.
    from triton import knobs

    if getattr(knobs.language, "force_disable_fp_fusion", False):  # New in Triton 3.9.
        return False
    return bool(knobs.language.default_fp_fusion if requested is None else requested)


def _check_names(options: dict[str, Any]) -> None:
    unusual = {name for name in options.keys() - _USUAL_NAMES if not name.startswith("anytile_")}
    if unusual:
        from anytile.cpu.compiler import option_names

        if unknown := unusual - option_names():
            raise TypeError(f"unknown option {min(unknown)!r}")


def _check_ranges(options: dict[str, Any], ranges: Mapping[str, Sequence[int]]) -> None:
    for name, allowed in ranges.items():
        value = options.get(name)
        if value is None or (type(value) is int and value in allowed):
            continue
        if isinstance(allowed, range):
            raise ValueError(f"{name} must be an integer from {allowed[0]} to {allowed[-1]}, not {value!r}")
        raise ValueError(f"{name} must be one of {', '.join(map(str, allowed))}, not {value!r}")


def _capability(arch: Any) -> int:
    number = re.fullmatch(r"(?:sm_?)?([1-9][0-9]{1,2})a?", str(arch))
    if not number:
        raise ValueError(f"arch must be a compute capability such as 80 or 90, not {arch!r}")
    return int(number[1])


@functools.cache
def _assembles(capability: int, ptx_version: int | None) -> bool:
    """Asks the `ptxas` that Triton would use about an empty kernel."""
    from triton.backends.nvidia import compiler

    version = compiler.get_ptx_version_from_options(SimpleNamespace(ptx_version=ptx_version), capability)
    name = compiler.sm_arch_from_capability(capability)
    module = f".version {version // 10}.{version % 10}\n.target {name}\n.address_size 64\n.entry empty() {{ ret; }}\n"
    command = [compiler.get_ptxas(capability).path, f"--gpu-name={name}", "empty.ptx"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.ptx").write_text(module)
        return subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode == 0


def _for_cuda(options: dict[str, Any]) -> dict[str, Any]:
    _check_ranges(options, _CUDA_RANGES)
    capability, ptx_version = _DEFAULT_CAPABILITY, options.get("ptx_version")
    if "arch" in options:
        capability = _capability(options["arch"])
        options = options | {"arch": capability}
    elif ptx_version is not None:
        from triton.backends import backends

        if (gpu := backends["nvidia"].driver).is_active():
            capability = gpu().get_current_target().arch
    if capability not in _CAPABILITIES_OF_EVERY_TRITON and not _assembles(capability, None):
        raise ValueError(f"arch {capability} is not a compute capability that this release of Triton compiles for")
    if ptx_version is not None and not _assembles(capability, ptx_version):
        raise ValueError(f"this release of Triton cannot use ptx_version {ptx_version} for arch {capability}")
    return options


def _check_for_hip(options: dict[str, Any]) -> None:
    from anytile.cuda import amd, stock

    if "arch" in options and options["arch"] not in amd.ARCHS:
        raise ValueError(f"arch must be one of {', '.join(amd.ARCHS)}, not {options['arch']!r}")
    if options.get("anytile_native"):
        raise ValueError("anytile's own generator is for NVIDIA's sm90, and not for the target \"hip\"")
    lanes = stock.target_of(options.get("arch"), "hip").warp_size
    warps = [count for count in _CUDA_RANGES["num_warps"] if count * lanes <= _MOST_THREADS]
    _check_ranges(options, {**_HIP_RANGES, "num_warps": warps, "warp_size": (lanes,)})


def validated(target: str, given: dict[str, Any]) -> dict[str, Any]:
    """The options that were given a value, with an NVIDIA GPU's `arch` as a number."""
    options = {name: value for name, value in given.items() if value is not None}
    _check_names(options)
    if target == "cuda":
        return _for_cuda(options)
    if target == "hip":
        _check_for_hip(options)
    elif target != "cpu" and options.get("arch"):
        raise ValueError(f'arch is for the targets "cpu", "cuda" and "hip", not {target!r}')
    return options

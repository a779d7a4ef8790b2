"""The compiling half of the back end. The interpreter, the Xe emulator and OpenCL devices are more architectures."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import sys
from types import ModuleType
from typing import Any, NamedTuple

import triton
from triton import knobs
from triton.backends.compiler import BaseBackend, GPUTarget

from anytile import _native, cache, opencl, xe
from anytile.errors import compiling
from anytile.options import fuses_floats
from anytile.settings import STRICT, Checked, build_key, choose_checked

INTERPRETED = ("reference", "xe")


@dataclasses.dataclass(frozen=True)
class Options:
    enable_fp_fusion: bool = True
    debug: bool = False
    sanitize_overflow: bool = True
    arch: str = ""
    backend_name: str = "cpu"
    supported_fp8_dtypes: tuple[str, ...] = ("fp8e4nv", "fp8e5", "fp8e4b8", "fp8e5b16")
    deprecated_fp8_dot_operand_dtypes: tuple[str, ...] = ()
    # Every dot is computed in full precision, whichever is asked for.
    default_dot_input_precision: str = "ieee"
    allowed_dot_input_precisions: tuple[str, ...] = ("ieee", "tf32", "tf32x3", "bf16x3", "bf16x6")
    max_num_imprecise_acc_default: int = 0
    # A GPU's options are accepted, so that its kernels run unchanged, and have no effect on the CPU.
    num_warps: int = 4
    num_ctas: int = 1
    num_stages: int = 3
    maxnreg: int | None = None
    warp_size: int = 1
    launch_cooperative_grid: bool = False
    launch_pdl: bool = False
    enable_reflect_ftz: bool = True
    ptx_version: int | None = None
    ptx_options: str | None = None
    ir_override: str | None = None
    extern_libs: Any = None
    instrumentation_mode: str = ""
    fpsan_homomorphic_casts: bool = False
    sched4reg: bool = False
    clc: bool = False
    min_shared_mem: int | None = None
    waves_per_eu: int = 0
    matrix_instr_nonkdim: int = 0
    kpack: int = 1
    schedule_hint: str = "none"
    allow_flush_denorm: bool = False
    llvm_fn_attrs: Any = ""
    wgp_cu_mode: str = "wgp"
    grf_mode: str = "default"
    threads_per_warp: int = 1
    generate_native_code: bool = False
    anytile_policy: str | None = None
    anytile_trim: bool = True
    anytile_tma: bool | None = None
    anytile_merge: bool | None = None
    anytile_native: bool | None = None
    anytile_schedule: str = ""
    anytile_checked: Checked = False

    def hash(self) -> str:
        """A builtin can read any option as the kernel is traced, as `num_warps()` does."""
        return hashlib.sha256(str(vars(self)).encode()).hexdigest()


@functools.cache
def option_names() -> frozenset[str]:
    """Ours, and those of every installed back end, which may be newer than anytile."""
    from triton.backends import backends

    names = {field.name for field in dataclasses.fields(Options)}
    for backend in backends.values():
        for name, member in vars(sys.modules[backend.compiler.__module__]).items():
            if name.endswith("Options") and dataclasses.is_dataclass(member):
                names.update(field.name for field in dataclasses.fields(member))
    return frozenset(names)


def device_of(target: GPUTarget) -> tuple[str, str | None]:
    """The device and the policy, which an interpreter's architecture may name, as in `reference+pad`."""
    device, _, policy = str(target.arch).partition("+")
    if opencl.is_named(device):
        return "opencl", policy or None
    return (device, policy or None) if device in INTERPRETED else ("cpu", None)


def opencl_device(target: GPUTarget) -> opencl.Device:
    return opencl.choose(str(target.arch).partition("+")[0])


def interpret(target: GPUTarget, text: str, name: str, warps: int) -> tuple[tuple[str, str], _native.Executable]:
    device, policy = device_of(target)
    if device == "xe":
        return _native.emulate(text, name, policy, xe.options_of({"num_warps": warps}))
    return _native.interpret(text, name, policy)


class _Compiled(NamedTuple):
    interface: tuple[str, str]
    binary: bytes
    bounds: str


_MAX_RECENT = 64
_recent: dict[tuple[Any, ...], tuple[Options, _Compiled]] = {}


def _compile(text: str, options: Options) -> _Compiled:
    """An autotuner's configurations often differ only in options that leave the IR alone, so those share their code.

    The same options come again only when Triton's cache has been lost or switched off, and are compiled again.
    """
    key = text, options.enable_fp_fusion, options.anytile_checked, options.anytile_trim, options.arch
    first_options, result = _recent.get(key, (options, None))
    if first_options == options or knobs.compilation.always_compile:
        checked = options.anytile_checked
        interface, binary, _, bounds = _native.compile_cpu(
            text, "<ttir>", options.enable_fp_fusion, b"", "", bool(checked), checked == STRICT, options.anytile_trim
        )
        result = _Compiled(interface, binary, bounds)
        if len(_recent) >= _MAX_RECENT:
            _recent.clear()
        _recent[key] = options, result
    assert result is not None
    return result


def _read_bounds(text: str) -> list[list[int]]:
    return [list(map(int, bound.split(":"))) for bound in text.split()]


class CpuBackend(BaseBackend):
    checked: Checked | None = None
    """What `anytile.enable` chose."""

    def __init__(self, target: GPUTarget) -> None:
        if not target.arch and (active := triton.runtime.driver.active.get_current_target()).backend == "cpu":
            target = active  # Inductor names no architecture, and would not know of an interpreter.
        super().__init__(target)
        self.binary_ext = "o" if device_of(target)[0] == "cpu" else "text"
        if knobs.compilation.store_binary_only:
            self.binary_ext = "hsaco"  # Triton then keeps only the files that are named like a GPU's binary.

    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        return bool(target.backend == "cpu")

    def hash(self) -> str:
        with compiling():
            parts = build_key(), self.target.arch, _native.host_cpu(), self.binary_ext, choose_checked(self.checked)
        device = opencl_device(self.target) if device_of(self.target)[0] == "opencl" else None
        return hashlib.sha256(str((*parts, device)).encode()).hexdigest()

    def parse_options(self, options: dict[str, Any]) -> Options:
        known = {field.name for field in dataclasses.fields(Options)}
        given = {name: value for name, value in options.items() if name in known and value is not None}
        given["anytile_checked"] = choose_checked(given.get("anytile_checked", self.checked))
        if given["anytile_checked"] and not given.get("debug"):
            given |= {"debug": True, "sanitize_overflow": False}  # Assertions count, and integers still wrap.
        given["enable_fp_fusion"] = fuses_floats(given.get("enable_fp_fusion"))
        parsed = Options(**{**given, "arch": self.target.arch})
        # Triton refuses a keyword that is not an attribute of the options.
        vars(parsed).update(dict.fromkeys(sorted((option_names() - known) & options.keys())))
        return parsed

    def pack_metadata(self, metadata: Any) -> tuple[()]:
        return ()

    def get_codegen_implementation(self, options: Options) -> dict[str, Any]:
        return {"min_dot_size": lambda lhs, rhs: (1, 1, 1)}

    def get_module_map(self) -> dict[str, ModuleType]:
        from triton.language.extra.cuda import libdevice

        return {"triton.language.extra.libdevice": libdevice}

    def load_dialects(self, context: Any) -> None:
        """Triton's own dialects are all that its front end needs."""

    def add_stages(self, stages: dict[str, Any], options: Options, language: Any = None) -> None:
        def make_binary(module: Any, metadata: dict[str, Any]) -> bytes:
            text, (device, policy) = str(module), device_of(self.target)
            with compiling("<ttir>", text):
                if device == "opencl":
                    chosen = opencl_device(self.target)
                    metadata["xe_options"] = chosen.options_of(vars(options))
                    program = opencl.Program.compile(text, "<ttir>", policy, chosen, metadata["xe_options"])[0]
                    interface, binary = (program.name, program.types), program.to_bytes()
                elif device != "cpu":
                    interface = interpret(self.target, text, "<ttir>", options.num_warps)[0]
                    binary = f"{options.num_warps}\n{text}".encode()
                else:
                    interface, binary, bounds = _compile(text, options)
                    lengths, rows = map(_read_bounds, bounds.split(";"))
                    if (lengths or rows) and options.anytile_trim and not options.anytile_checked:
                        metadata.update(bounds=lengths, row_bounds=rows)
            metadata.update(name=interface[0], argument_types=interface[1], text=text)
            metadata.update(target=self.target, shared=1, device=device, policy=policy)
            return cache.seal(binary)

        stages["ttir"] = lambda module, metadata: module
        stages[self.binary_ext] = make_binary
        if knobs.runtime.add_stages_inspection_hook is not None:
            knobs.runtime.add_stages_inspection_hook(self, stages, options, language, None)

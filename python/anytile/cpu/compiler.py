"""The compiling half of the back end. The reference interpreter and the Xe emulator are two more architectures."""

from __future__ import annotations

import dataclasses
import hashlib
from types import ModuleType
from typing import Any

from triton import knobs
from triton.backends.compiler import BaseBackend, GPUTarget

from anytile import _native, cache, xe
from anytile.errors import compiling
from anytile.settings import build_key, choose_checked

INTERPRETED = ("reference", "xe")


@dataclasses.dataclass(frozen=True)
class Options:
    enable_fp_fusion: bool = True
    debug: bool = False
    sanitize_overflow: bool = True
    arch: str = ""
    backend_name: str = "cpu"
    supported_fp8_dtypes: tuple[str, ...] = ("fp8e4nv", "fp8e5")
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
    grf_mode: str = "default"
    anytile_policy: str | None = None
    anytile_trim: bool = True
    anytile_tma: bool | None = None
    anytile_checked: bool = False

    def hash(self) -> str:
        warps = self.num_warps if self.arch.startswith("xe") else 0
        ours = self.anytile_trim, self.anytile_checked
        return str((self.enable_fp_fusion, self.debug, self.sanitize_overflow, self.ir_override, warps, *ours))


def device_of(target: GPUTarget) -> tuple[str, str | None]:
    """The device and the policy, which an interpreter's architecture may name, as in `reference+pad`."""
    device, _, policy = str(target.arch).partition("+")
    return (device, policy or None) if device in INTERPRETED else ("cpu", None)


def interpret(target: GPUTarget, text: str, name: str, warps: int) -> tuple[tuple[str, str], _native.Executable]:
    device, policy = device_of(target)
    if device == "xe":
        return _native.emulate(text, name, policy, xe.options_of({"num_warps": warps}))
    return _native.interpret(text, name, policy)


class CpuBackend(BaseBackend):
    checked: bool | None = None
    """What `anytile.enable` chose."""

    def __init__(self, target: GPUTarget) -> None:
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
        return hashlib.sha256(str(parts).encode()).hexdigest()

    def parse_options(self, options: dict[str, Any]) -> Options:
        known = {field.name for field in dataclasses.fields(Options)}
        given = {name: value for name, value in options.items() if name in known and value is not None}
        if given.setdefault("anytile_checked", choose_checked(self.checked)) and not given.get("debug"):
            given |= {"debug": True, "sanitize_overflow": False}  # Assertions count, and integers still wrap.
        return Options(**{**given, "arch": self.target.arch})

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
                if device != "cpu":
                    interface = interpret(self.target, text, "<ttir>", options.num_warps)[0]
                    binary = f"{options.num_warps}\n{text}".encode()
                else:
                    interface, binary, _, bounds = _native.compile_cpu(
                        text, "<ttir>", options.enable_fp_fusion, b"", "", options.anytile_checked
                    )
                    if bounds and options.anytile_trim and not options.anytile_checked:
                        metadata.update(text=text, bounds=[list(map(int, it.split(":"))) for it in bounds.split()])
            metadata.update(name=interface[0], argument_types=interface[1], shared=1, device=device, policy=policy)
            return cache.seal(binary)

        stages["ttir"] = lambda module, metadata: module
        stages[self.binary_ext] = make_binary

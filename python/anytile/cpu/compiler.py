"""The compiling half of the back end. The reference interpreter and the Xe emulator are two more architectures."""

from __future__ import annotations

import dataclasses
import hashlib
from types import ModuleType
from typing import Any

from triton.backends.compiler import BaseBackend, GPUTarget

from anytile import _native, xe
from anytile.errors import compiling
from anytile.settings import build_key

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
    anytile_policy: str | None = None
    anytile_trim: bool = True
    anytile_tma: bool | None = None

    def hash(self) -> str:
        warps = self.num_warps if self.arch.startswith("xe") else 0
        return f"{self.enable_fp_fusion}-{self.debug}-{self.sanitize_overflow}-{warps}-{self.anytile_trim}"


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
    def __init__(self, target: GPUTarget) -> None:
        super().__init__(target)
        self.binary_ext = "o" if device_of(target)[0] == "cpu" else "text"

    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        return bool(target.backend == "cpu")

    def hash(self) -> str:
        with compiling():
            return hashlib.sha256(f"{build_key()}-{self.target.arch}-{_native.host_cpu()}".encode()).hexdigest()

    def parse_options(self, options: dict[str, Any]) -> Options:
        known = {field.name for field in dataclasses.fields(Options)}
        given = {name: value for name, value in options.items() if name in known and value is not None}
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
                    interface, binary, _, bounds = _native.compile_cpu(text, "<ttir>", options.enable_fp_fusion)
                    if bounds and options.anytile_trim:
                        metadata.update(text=text, bounds=[list(map(int, it.split(":"))) for it in bounds.split()])
            metadata.update(name=interface[0], argument_types=interface[1], shared=0, device=device, policy=policy)
            return binary

        stages["ttir"] = lambda module, metadata: str(module)
        stages[self.binary_ext] = make_binary

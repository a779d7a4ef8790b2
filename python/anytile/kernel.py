"""Compiling Triton IR directly."""

import collections
import os
from collections.abc import Callable, Sequence
from typing import Any

from anytile import _native, arrays, opencl, xe
from anytile.cuda.rewriting import Settings, rewrite
from anytile.elements import ElementChecker
from anytile.errors import CompileError, compiling
from anytile.host import HostLauncher, Trace, flatten
from anytile.options import fuses_floats, validated
from anytile.settings import STRICT, Checked, choose_checked, choose_policy
from anytile.source import read_source

TARGETS = ("reference", "cpu", "cuda", "hip", "xe", "opencl", "linalg")


class Kernel:
    """A compiled kernel. Launch it as `kernel[grid](*arguments)`.

    `asm` holds what the compiler made, by format; `asm["source"]` is what it was given.
    After a launch in the Xe emulator, `counts` holds its messages and bytes.
    """

    name: str

    def __init__(self, text: str, file: str, target: str, policy: str | None) -> None:
        self.asm: dict[str, Any] = {"source": text}
        self.file = file
        self.target = target
        self.policy = policy
        self.xe_options = xe.Options()
        self.gpu = Settings.device
        """Which GPU its shapes are made legal for."""
        self.trims = True
        """Whether the CPU takes off hand-made padding."""
        self.counts: collections.Counter[str] = collections.Counter()

    def __getitem__(self, grid: int | Sequence[int]) -> Callable[..., "Kernel"]:
        extents = [grid] if isinstance(grid, int) else list(grid)
        if not 1 <= len(extents) <= 3:
            raise ValueError(f"a grid has one to three axes, not {len(extents)}")

        def run(*arguments: Any) -> Kernel:
            self.launch((*extents, 1, 1)[:3], arguments)
            return self

        return run

    def launch(self, grid: Sequence[int], arguments: Sequence[Any]) -> None:
        raise NotImplementedError


class HostKernel(Kernel):
    def __init__(
        self, text: str, file: str, target: str, policy: str | None, options: dict[str, Any], checked: Checked = False
    ) -> None:
        super().__init__(text, file, target, policy)
        self._arch = str(options.get("arch") or "") if target == "cpu" else ""
        if target == "cpu":
            contract = fuses_floats(options.get("enable_fp_fusion"))
            self.trims = bool(options.get("anytile_trim", True))
            (self.name, types), self.asm["o"], self.asm["llir"], _ = _native.compile_cpu(
                text, file, contract, b"", self._arch, bool(checked), checked == STRICT, self.trims
            )
            if not self._arch:
                self._executable = _native.load(self.asm["o"])
        elif target == "xe":
            self.xe_options = xe.options_of(options)
            (self.name, types), self._executable = _native.emulate(text, file, policy, self.xe_options)
            self.asm = xe.Assembly(text, file, policy, self.xe_options)
        elif opencl.is_named(target):
            device = opencl.choose(target)
            self.target, self.xe_options = "opencl", device.options_of(options)
            program, made = opencl.Program.compile(text, file, policy, device, self.xe_options)
            self.name, types, self._executable = program.name, program.types, program.load(device)
            self.asm |= made
        else:
            (self.name, types), self._executable = _native.interpret(text, file, policy)
        self._launcher = (opencl.Launcher if self.target == "opencl" else HostLauncher)(
            types, checks_bounds=target != "cpu", is_checked=checked, text=text, file=file, name=self.name
        )
        self.argument_types = self._launcher.types
        self._check_elements = ElementChecker(self.argument_types)

    def launch(self, grid: Sequence[int], arguments: Sequence[Any], trace: Trace | None = None) -> None:
        if self._arch:
            raise ValueError(
                f"a kernel compiled with arch={self._arch!r} is for another machine: leave `arch` out to launch it"
            )
        values = [value for argument in arguments for value in flatten(argument)]
        values = [arrays.pointer_to(value) if arrays.is_foreign(value) else value for value in values]
        self._check_elements(values)
        self.counts = collections.Counter(self._launcher(self._executable, grid, values, trace))


def _as_pointer(kind: str) -> str:
    """A descriptor's entry in one of Triton's signatures, such as `tensordesc<f16[64,32]>`, counts as its base's."""
    if kind.startswith("tensordesc<"):
        kind = "*" + kind.removeprefix("tensordesc<").partition("[")[0]
    return kind.replace("*ui", "*i").replace("*si", "*i")


def _typed(argument: Any) -> Any:
    """The array that an argument of a launch on the GPU stands for, in a form that has a `dtype`."""
    if hasattr(argument, "block_shape"):
        return argument.base
    return arrays.adopt(argument) if arrays.is_foreign(argument) else argument


def gpu_for(target: str, arch: int | str | None) -> str:
    """The compiler's name for the GPU that these mean. For a target that is no such GPU, its default one."""
    if target not in ("cuda", "hip"):
        return Settings.device
    from anytile.cuda import stock

    found = stock.target_of(arch, target).arch
    return f"sm{found}" if target == "cuda" else str(found)


class CudaKernel(Kernel):
    """For the target "cuda" or "hip"."""

    native_variant: Any = None
    """What Triton launches, if anytile has generated its code."""

    def __init__(self, text: str, file: str, policy: str | None, options: dict[str, Any], target: str = "cuda") -> None:
        from triton import TritonError

        from anytile.cuda import dispatch, stock

        super().__init__(text, file, target, policy)
        self.gpu = gpu_for(target, options.get("arch"))
        if options.get("anytile_native"):
            self._compiled = self.native_variant = dispatch.compile_native_text(text, file, policy, options)
        else:
            legal = rewrite(text, file, Settings(policy or "auto", device=self.gpu))[0]
            try:
                self._compiled = stock.compile_text(legal, options, target)
            except (RuntimeError, TritonError) as error:
                vendor = stock.BACK_ENDS[target].upper()
                raise CompileError(f"{file}:1:1: error: Triton's {vendor} back end failed: {error}") from error
        self.name = self._compiled.name
        self.asm = {**self._compiled.asm, **self.asm}
        self._check_elements = ElementChecker(list(map(_as_pointer, self._compiled.src.signature.values())))

    def launch(self, grid: Sequence[int], arguments: Sequence[Any]) -> None:
        from anytile.cuda import stock

        self._check_elements([_typed(argument) for argument in arguments])
        with stock.active(self.target), arrays.on_gpu(tuple(arguments)) as staged:
            self._compiled[tuple(grid)](*staged)


class ExportedKernel(Kernel):
    """`asm["mlir"]` is for another back end to compile."""

    def __init__(self, text: str, file: str) -> None:
        super().__init__(text, file, "linalg", None)
        self.name, self.asm["mlir"] = _native.export_linalg(text, file)

    def launch(self, grid: Sequence[int], arguments: Sequence[Any]) -> None:
        raise ValueError('an export cannot be launched: give asm["mlir"] to a back end, or compile for "cpu"')


def compile(
    source: str | os.PathLike[str],
    target: str = "cpu",
    *,
    policy: str | None = None,
    checked: Checked | None = None,
    **options: Any,
) -> Kernel:
    """Compiles Triton IR, given as a path or as text, for one of the `TARGETS`.

    `policy` and `checked` are as for `enable`. `options` are Triton's, such as `num_warps` and `enable_fp_fusion`.
    For "cuda", `arch` is a compute capability such as 90; the default is this machine's GPU, or 90 without one.
    For "hip", `arch` is a name such as "gfx1100"; the default is this machine's GPU, or "gfx942" without one.
    For "cpu", `arch` is LLVM's name for another processor, such as "neoverse-n1", and the kernel cannot be launched.
    For "xe", `wide_transpose=True` allows the transposing load of 32 rows.
    The target "opencl" is "xe" for an OpenCL device, on which it is launched. It is chosen as for `enable`.
    """
    if target not in TARGETS and not opencl.is_named(target):
        raise ValueError(f"unknown target {target!r}: use one of {', '.join(TARGETS)}")
    if checked and target != "cpu":
        raise ValueError(f'checked mode needs the target "cpu", not {target!r}')
    options = validated(target, options)
    text, file = read_source(source)
    policy = choose_policy(policy)
    with compiling(file, text):
        if target in ("cuda", "hip"):
            return CudaKernel(text, file, policy, options, target)
        if target == "linalg":
            return ExportedKernel(text, file)
        return HostKernel(text, file, target, policy, options, target == "cpu" and choose_checked(checked))
